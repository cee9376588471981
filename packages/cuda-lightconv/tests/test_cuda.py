"""Each family of CUDA kernels at its edges, on the emulator and on a GPU, and what only a GPU can show."""

import pytest
import torch
from hypothesis import given, settings, strategies as st

from tensorwrench.lightconv import LightConv1d, _operators, lightconv
from tensorwrench.lightconv._kernels import kernels
from tools.cuda_emulator.backends import requested_bytes

from .helpers import DTYPES, HALVES, LAYOUTS, check, compare, pretend, random_input, results

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("layout", ["BCT", "BTC"])
@pytest.mark.parametrize(
    ("taps", "padding_l"), [(1, 0), (3, 1), (17, 16), (31, 15), (34, 1), (63, 31), (63, 57), (255, 127)]
)
def test_tensor_cores_for_each_number_of_steps(cuda_kernels, layout, taps, padding_l):
    check(cuda_kernels, (1, 16, 152), 1, taps, padding_l, layout, torch.float16)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("frames", [8, 28, 64, 129, 256, 512, 1032])
def test_tensor_cores_for_each_tile_shape(cuda_kernels, dtype, frames):
    check(
        cuda_kernels, (1, 80 if frames < 200 else 48 if frames < 300 else 16, frames), 1, 7, 3, "BCT", dtype, bias=True
    )


@pytest.mark.parametrize(
    ("frames", "taps", "padding_l"), [(5, 3, 1), (127, 1, 0), (131, 17, 16), (515, 9, 0), (1023, 3, 2)]
)
def test_rows_that_start_anywhere(cuda_kernels, frames, taps, padding_l):
    pretend(cuda_kernels)
    lengths = [frames, frames - 4, 1, frames // 2] * (1 if frames > 200 else 2)
    check(cuda_kernels, (len(lengths), 16, frames), 1, taps, padding_l, "BCT", torch.float16, lengths=lengths)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_block_walks_several_tiles_and_rows(cuda_kernels, layout, dtype):
    pretend(cuda_kernels)
    check(cuda_kernels, (5, 32, 264), 2, 7, 5, layout, dtype, lengths=[264, 3, 0, 131, 256], bias=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
@pytest.mark.parametrize("batch", [23, 37])
def test_long_and_short_groups_cover_every_row(cuda_kernels, batch, dtype):
    pretend(cuda_kernels)
    check(cuda_kernels, (batch, 16, 8), 1, 3, 1, "TBC", dtype)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("layout", ["BTC", "TBC"])
def test_heads_that_straddle_tiles(cuda_kernels, layout, dtype):
    check(cuda_kernels, (2, 144, 20), 3, 4, 1, layout, dtype, bias=True)


@settings(max_examples=20)
@given(data=st.data())
def test_tensor_cores_on_any_shape(cuda_kernels, data):
    pretend(cuda_kernels)
    batch, heads, frames, taps = (data.draw(st.integers(1, most)) for most in (3, 2, 200, 70))
    frames = data.draw(st.sampled_from([frames + 4, frames // 8 * 8 + 8]))
    padding_l = data.draw(st.integers(0, taps - 1))
    lengths = data.draw(st.none() | st.lists(st.integers(0, frames), min_size=batch, max_size=batch))
    layout, dtype = data.draw(st.sampled_from(LAYOUTS)), data.draw(st.sampled_from(HALVES))
    weight_dtype = data.draw(st.sampled_from([dtype, torch.float32]))
    shape = (batch, 16 * heads, frames)
    check(cuda_kernels, shape, heads, taps, padding_l, layout, dtype, lengths=lengths, weight_dtype=weight_dtype)


@pytest.mark.parametrize(
    ("channels", "heads", "frames", "taps", "padding_l"),
    [(5, 5, 160, 40, 0), (18, 3, 257, 31, 15), (9, 9, 1027, 17, 16), (3, 3, 600, 130, 64)],
)
@pytest.mark.parametrize(("dtype", "weight_dtype"), [(torch.float16, torch.float32), (torch.bfloat16, None)])
def test_tensor_cores_for_small_heads(cuda_kernels, dtype, weight_dtype, channels, heads, frames, taps, padding_l):
    pretend(cuda_kernels)
    options = {"lengths": [frames, 0, frames // 3], "bias": True, "weight_dtype": weight_dtype}
    check(cuda_kernels, (3, channels, frames), heads, taps, padding_l, "BCT", dtype, **options)


@pytest.mark.parametrize("shared_kib", [64, 99, 163])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
@pytest.mark.parametrize("layout", ["BCT", "BTC"])
def test_the_tiles_of_smaller_cards(cuda_kernels, layout, dtype, shared_kib):
    pretend(cuda_kernels, shared_kib=shared_kib)
    check(cuda_kernels, (2, 16, 531), 1, 33, 7, layout, dtype, lengths=[531, 140], bias=True)


@pytest.mark.parametrize("taps", [16, 17, 33, 50, 70, 150])
def test_sliding_window_for_each_split_of_the_gradient(cuda_kernels, taps):
    check(cuda_kernels, (1, 5, 140), 1, taps, taps // 3)


@pytest.mark.parametrize(("heads", "per_head"), [(70, 1), (12, 6), (3, 24), (2, 40), (1, 64)])
def test_sliding_window_for_any_heads(cuda_kernels, heads, per_head):
    check(cuda_kernels, (2, heads * per_head, 9), heads, 3, layout="BTC", bias=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("channels", "frames"), [(32, 1), (32, 4), (6, 3)])
def test_few_frames(cuda_kernels, layout, dtype, channels, frames):
    check(cuda_kernels, (3, channels, frames), 2, 6, 4, layout, dtype, lengths=[frames, 0, 1], bias=True)


def test_few_frames_in_a_large_batch(cuda_kernels):
    check(cuda_kernels, (70, 64, 2), 1, 3, layout="TBC")


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64])
def test_taps_that_do_not_fit_in_shared_memory(cuda_kernels, dtype):
    pretend(cuda_kernels, shared_kib=99)
    check(cuda_kernels, (1, 16, 12), 1, 700, 350, "BTC", dtype)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("taps", [3, 63, 255])
def test_workspace_is_under_five_percent_of_x(cuda_kernels, taps, layout, dtype):
    pretend(cuda_kernels, multiprocessors=132)
    shape = [{"B": 64, "C": 1024, "T": 1024}[axis] for axis in layout]
    storage = torch.UntypedStorage(2**26 * dtype.itemsize, device=cuda_kernels)  # Its pages are never touched.
    weight = torch.ones(16, taps, dtype=dtype, device=cuda_kernels)
    x = weight.new_empty(0).set_(storage, 0, shape)
    arguments = (x, x, weight, None, taps // 2, layout, False)
    assert requested_bytes(kernels, cuda_kernels, 1, lambda: _operators.backward(*arguments))[0] < 0.05 * x.nbytes


@needs_gpu
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("taps", [3, 63])
def test_a_full_gpu_is_right_and_repeats_bit_for_bit(layout, dtype, taps):
    x, dy = (random_input((12, 1024, 1024), layout, dtype, "cuda") for _ in range(2))
    weight, lengths = torch.randn(16, taps).to(x), torch.randint(1025, (12,), device="cuda")
    compare(x, weight, taps // 2, layout, lengths, dy=dy)
    assert all(map(torch.equal, *[results(lightconv, x, weight, None, dy, 1, layout, lengths) for _ in range(2)]))


@needs_gpu
@pytest.mark.large_memory
@pytest.mark.parametrize("layout", LAYOUTS)
def test_more_than_two_billion_elements(layout):
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info()[0] < 16e9:
        pytest.skip("needs more GPU memory")
    row = random_input((1, 1024, 1024), layout, torch.float16, "cuda")
    weight, axis = torch.randn(16, 7, device="cuda"), layout.index("B")
    x = row.repeat([2100 if i == axis else 1 for i in range(3)])
    y, dx, dw = results(lightconv, x, weight, None, x, 3, layout, None)
    expected = results(lightconv, row, weight, None, row, 3, layout, None)
    assert torch.equal(y.narrow(axis, 2099, 1), expected[0])
    assert torch.equal(dx.narrow(axis, 2099, 1), expected[1])
    assert (dw / 2100 - expected[2]).norm() < 1e-5 * expected[2].norm()


def _training_step(lengths_device="cuda"):
    layer = LightConv1d(64, 7, 2, layout="BTC", bias=True, device="cuda")
    x = torch.randn(3, 200, 64, device="cuda", dtype=torch.float16, requires_grad=True)
    lengths = torch.tensor([200, 7, 130], device=lengths_device)

    def step():
        y = layer(x, lengths)
        return y.detach(), *torch.autograd.grad(y, (x, *layer.parameters()), y.detach())

    return x, step


@needs_gpu
@pytest.mark.parametrize("lengths_device", ["cpu", "cuda"])
def test_nothing_synchronises(lengths_device):
    _, step = _training_step(lengths_device)
    expected = step()
    torch.cuda.set_sync_debug_mode("error")
    try:
        got = step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(map(torch.equal, got, expected))


@needs_gpu
def test_kernels_follow_the_current_stream():
    x, step = _training_step()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        x.detach().normal_()
        got = step()
    torch.cuda.synchronize()
    assert all(map(torch.equal, got, step()))


@needs_gpu
def test_a_cuda_graph_replays_on_new_data():
    x, step = _training_step()
    torch.cuda.synchronize()
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        step()
    with torch.cuda.graph(graph, stream=stream):
        got = step()
    x.detach().normal_()
    graph.replay()
    assert all(map(torch.equal, got, step()))


@needs_gpu
@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
def test_a_cuda_graph_refuses_lengths_on_the_cpu():
    _, step = _training_step("cpu")
    step()
    with torch.cuda.graph(torch.cuda.CUDAGraph()), pytest.raises(ValueError, match="while a CUDA graph is captured"):
        step()


@needs_gpu
def test_lengths_on_a_gpu_are_clamped():
    x, weight = torch.randn(2, 16, 40, device="cuda"), torch.randn(1, 3, device="cuda")
    outputs = [lightconv(x, weight, 1, lengths=torch.tensor(n, device="cuda")) for n in ([-3, 99], [0, 40])]
    assert torch.equal(*outputs)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_gpu_that_is_not_the_current_one():
    check(torch.device("cuda", 1), (2, 32, 200), 2, 7, dtype=torch.float16, lengths=[200, 9], bias=True)
    assert torch.cuda.current_device() == 0
