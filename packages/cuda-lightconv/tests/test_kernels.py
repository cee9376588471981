"""What every backend must compute."""

import ctypes
import itertools
import mmap

import pytest
import torch
from hypothesis import given, settings, strategies as st

from tensorwrench.lightconv import lightconv

from .helpers import DTYPES, HALVES, LAYOUTS, VIEWS, check, compare, definition, from_bct, random_input, results, to_bct


@pytest.mark.parametrize(
    ("padding_l", "expected"), [(0, [321, 432, 43, 4]), (1, [210, 321, 432, 43]), (2, [100, 210, 321, 432])]
)
def test_worked_example(anywhere, padding_l, expected):
    x = torch.tensor([[[1.0, 2, 3, 4]]], device=anywhere)
    assert lightconv(x, torch.tensor([[1.0, 10, 100]], device=anywhere), padding_l).flatten().tolist() == expected


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_and_dtypes_with_lengths_and_bias(anywhere, layout, dtype):
    check(anywhere, (3, 18, 25), 3, 7, 2, layout, dtype, lengths=[25, 0, 11], bias=True)


@settings(max_examples=40)
@given(data=st.data())
def test_any_shape(anywhere, data):
    batch, heads, frames, taps = (data.draw(st.integers(1, most)) for most in (3, 3, 70, 40))
    shape = (batch, heads * data.draw(st.sampled_from([1, 2, 3, 6, 8, 16])), frames)
    padding_l = data.draw(st.integers(0, taps - 1))
    lengths = data.draw(st.none() | st.lists(st.integers(0, frames), min_size=batch, max_size=batch))
    layout, dtype = data.draw(st.sampled_from(LAYOUTS)), data.draw(st.sampled_from(DTYPES))
    check(anywhere, shape, heads, taps, padding_l, layout, dtype, lengths=lengths, bias=data.draw(st.booleans()))


@pytest.mark.parametrize("frames", [1, 3, 9])
@pytest.mark.parametrize("taps", [1, 2, 7])
def test_every_padding(anywhere, taps, frames):
    for padding_l in range(taps):
        check(anywhere, (2, 4, frames), 2, taps, padding_l, "TBC")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(0, 4, 5), (2, 4, 0), (2, 0, 5)])
def test_empty_input_has_zero_parameter_gradients(anywhere, shape, layout):
    x = random_input(shape, layout, torch.float32, anywhere)
    weight, bias = torch.randn(2, 3).to(x), torch.randn(shape[1]).to(x)
    y, dx, dw, db = results(lightconv, x, weight, bias, x, 1, layout, torch.zeros(shape[0], dtype=torch.int64))
    assert y.shape == dx.shape == x.shape
    assert torch.equal(dw, torch.zeros_like(weight))
    assert torch.equal(db, torch.zeros_like(bias))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("view", VIEWS)
def test_any_strides(native, view, layout, dtype):
    x, dy = (random_input((2, 16, 24), layout, dtype, native) for _ in range(2))
    weight = torch.randn(1, 5).to(x)
    compare(VIEWS[view](x), weight, 1, layout, dy=dy)
    compare(x, weight, 1, layout, dy=VIEWS[view](dy))


def test_strided_parameters_and_lengths(native):
    x = torch.randn(2, 6, 9, device=native)
    lengths = torch.tensor([9, 0, 4, 0], device=native)[::2]
    compare(x, torch.randn(4, 3).to(x).T, 1, lengths=lengths, bias=torch.randn(12).to(x)[::2])


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize(("channels", "frames"), [(32, 40), (6, 40), (16, 2)])
def test_float32_parameters_are_not_rounded(native, dtype, channels, frames):
    check(native, (2, channels, frames), 2, 9, dtype=dtype, weight_dtype=torch.float32, bias=True)


@pytest.mark.parametrize("scale", [1e-7, 1e6])
def test_float32_taps_may_lie_outside_float16s_range(native, scale):
    x = (torch.rand(1, 16, 40) * min(1 / scale, 1e4)).to(native, torch.float16)
    compare(x, torch.randn(1, 9, device=native) * scale, 4, dy=x)


@pytest.mark.parametrize("value", [torch.inf, torch.nan])
@pytest.mark.parametrize("dtype", [torch.float32, *HALVES])
@pytest.mark.parametrize(
    ("layout", "channels", "frames", "taps"), [("BCT", 32, 70, 3), ("TBC", 32, 70, 3), ("BCT", 4, 470, 13)]
)
def test_a_non_finite_input_reaches_only_its_own_window(native, layout, channels, frames, taps, dtype, value):
    x = random_input((1, channels, frames), layout, dtype, native)
    to_bct(x, layout)[0, 3, 20] = value
    weight, bias = torch.randn(2, taps, device=native), torch.randn(channels, device=native)
    ours = results(lightconv, x, weight, bias, x, 2, layout, None)
    exact = results(definition, *[t.cpu().double() for t in (x, weight, bias, x)], 2, layout, None)
    for got, want in zip(ours, exact, strict=True):
        torch.testing.assert_close(got.cpu(), want.to(got.dtype), equal_nan=True, atol=1e-4, rtol=1e-2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("frames", [2, 40, 75])
@pytest.mark.parametrize("wanted", [0, 1])
def test_one_gradient_alone_equals_that_of_both(native, wanted, frames, dtype):
    inputs = [torch.randn(2, 32, frames).to(native, dtype), torch.randn(2, 5).to(native, dtype)]
    dy = torch.randn_like(inputs[0])
    both = results(lightconv, *inputs, None, dy, 1, "BCT", None)[1:]
    (alone,) = torch.autograd.grad(
        lightconv(*[t.requires_grad_(i == wanted) for i, t in enumerate(inputs)], 1), inputs[wanted], dy
    )
    assert torch.equal(alone, both[wanted])


@pytest.mark.large_memory
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("frames", [3, 64])
@pytest.mark.parametrize("layout", ["BCT", "BTC"])
@pytest.mark.parametrize("axis", "BCT")
def test_offsets_beyond_32_bits(native, axis, layout, frames, dtype):
    dense = random_input((3, 16, frames), layout, dtype, native)
    strides, far = list(dense.stride()), layout.index(axis)
    strides[far] = (2**32 // (dense.shape[far] - 1) // 8 + 1) * 8
    count = 2**32 + 2**12
    if native.type == "cuda":
        if torch.cuda.mem_get_info()[0] < 1.1 * count * dtype.itemsize:
            pytest.skip("needs more GPU memory")
        buffer = torch.empty(count, dtype=dtype, device=native)
    else:  # Only the pages that are touched take memory. The last flag is MAP_NORESERVE.
        buffer = torch.frombuffer(mmap.mmap(-1, count * dtype.itemsize, mmap.MAP_PRIVATE | 0x4000), dtype=dtype)
    x = buffer.as_strided(dense.shape, strides).copy_(dense)
    compare(x, torch.randn(1, 3).to(x), 1, layout, dy=x)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_many_tiles_on_the_cpu(cpu_kernels, layout, dtype):
    check(cpu_kernels, (3, 20, 1301), 4, 13, 9, layout, dtype, lengths=[1301, 433, 890], bias=True)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("shape", "heads", "taps"), [((2, 1100, 70), 11, 3), ((2, 24, 1100), 2, 255), ((300, 72, 1), 9, 4)]
)
def test_wide_long_and_short_inputs_on_the_cpu(cpu_kernels, layout, shape, heads, taps):
    check(cpu_kernels, shape, heads, taps, taps - 1, layout, bias=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("taps", range(1, 10))
def test_short_filters_over_long_rows_on_the_cpu(cpu_kernels, taps, dtype):
    for padding_l, frames in zip(range(taps), itertools.cycle([520, 67, 515, 64, 1024])):
        lengths = [frames, 0, 1, frames - 1, frames - 9, min(frames, 512), min(frames, 513), 8]
        check(cpu_kernels, (8, 10, frames), 2, taps, padding_l, "BCT", dtype, lengths=lengths, bias=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("channels", "frames", "heads", "taps"),
    [(40, 16, 2, 7), (40, 17, 2, 28), (24, 28, 2, 15), (70, 67, 70, 4), (37, 259, 37, 9), (6, 11_003, 2, 19)],
)
def test_vectors_that_span_two_rows_on_the_cpu(cpu_kernels, channels, frames, heads, taps, dtype):
    """Also several heads in one block, and a head's line in several pieces."""
    for padding_l in (0, taps // 2, taps - 1):
        lengths = [frames, 0, frames - 1, 3]
        check(cpu_kernels, (4, channels, frames), heads, taps, padding_l, "BCT", dtype, lengths=lengths, bias=True)


def test_a_non_finite_input_stays_in_its_own_channel_on_the_cpu(cpu_kernels):
    x = torch.randn(1, 32, 21)
    x[0, 5] = torch.nan
    assert lightconv(x, torch.randn(2, 9), 4).isnan().any(2).nonzero().tolist() == [[0, 5]]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("taps", [1, 4, 5, 8, 9, 31, 50])
def test_contiguous_channels_on_the_cpu(cpu_kernels, taps, dtype):
    for layout, heads, padding_l in [("BTC", 48, taps - 1), ("TBC", 2, 0), ("BTC", 3, taps // 2)]:
        check(cpu_kernels, (5, 48, 43), heads, taps, padding_l, layout, dtype, lengths=[43, 0, 1, 16, 37], bias=True)


@pytest.mark.parametrize("view", VIEWS)
def test_long_rows_with_any_strides_on_the_cpu(cpu_kernels, view):
    x, dy, weight = torch.randn(2, 4, 600), torch.randn(2, 4, 600), torch.randn(2, 8)
    compare(VIEWS[view](x), weight, 7, dy=dy)
    compare(x, weight, 7, lengths=torch.tensor([600, 77]), dy=VIEWS[view](dy))


@pytest.mark.parametrize("frames", [5, 67, 1024])
@pytest.mark.parametrize("padding_l", [0, 7])
def test_the_cpu_reads_nothing_outside_x(cpu_kernels, padding_l, frames):
    memory = torch.frombuffer(mmap.mmap(-1, 3 * 16384), dtype=torch.float32)
    for guard in (memory, memory[8192:]):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard.data_ptr()), ctypes.c_size_t(16384), 0) == 0
    for start in (4096, 8192 - 2 * frames):
        x = memory[start : start + 2 * frames].view(1, 2, frames).normal_()
        compare(x, torch.randn(1, 8), padding_l, dy=x)


@pytest.mark.parametrize("frames", [520, 521])
def test_large_results_in_fresh_and_in_used_memory(cpu_kernels, frames, monkeypatch):
    """Used memory is written past the cache."""
    x, weight, lengths = torch.randn(4, 1024, frames), torch.randn(16, 3), torch.tensor([frames, 0, 77, 512])
    expected = definition(x, weight, 1, lengths=lengths)
    y = torch.frombuffer(mmap.mmap(-1, x.nbytes, mmap.MAP_PRIVATE), dtype=x.dtype).view(x.shape)
    monkeypatch.setattr(torch, "empty_like", lambda _: y)
    for _ in range(2):
        assert lightconv(x, weight, 1, lengths=lengths) is y
        assert (y - expected).abs().max() < 1e-5
        y.fill_(torch.nan)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_long_weight_gradient_keeps_float32_accuracy(cpu_kernels, layout):
    x = from_bct(torch.rand(2, 4, 300_000) + 1, layout).contiguous()
    compare(x, torch.randn(1, 3), 1, layout, dy=x)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_results_do_not_depend_on_the_thread_count(cpu_kernels, layout):
    x, dy = (random_input((5, 48, 1500), layout, torch.float32, cpu_kernels) for _ in range(2))
    arguments = (x, torch.randn(2, 7), torch.randn(48), dy, 3, layout, None)
    runs, before = [], torch.get_num_threads()
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            runs.append(results(lightconv, *arguments))
    finally:
        torch.set_num_threads(before)
    assert all(map(torch.equal, *runs))
