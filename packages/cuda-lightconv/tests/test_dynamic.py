"""`dynamic_conv` against a band matrix in float64, and with the rest of torch."""

import pytest
import torch
from hypothesis import given, settings, strategies as st
from torch.autograd import gradcheck, gradgradcheck

from tensorwrench.lightconv import dynamic_conv, lightconv

from .helpers import DTYPES, HALVES, LAYOUTS, VIEWS, from_bct, pretend, random_input, to_bct


def taps_order(layout):
    return ["BHKT".index(axis) for axis in layout.replace("C", "HK")]


def definition(x, taps, padding_l, *, layout, lengths, bias, softmax):
    rows = to_bct(x, layout)
    batch, _, frames = rows.shape
    taps = taps.permute([layout.replace("C", "HK").index(axis) for axis in "BHTK"])
    keep = torch.arange(frames) < (torch.full((batch,), frames) if lengths is None else lengths.cpu())[:, None, None]
    taps = taps.where(keep[..., None], 0)
    taps = taps.softmax(3) if softmax else taps
    k = torch.arange(frames) - torch.arange(frames)[:, None] + padding_l
    within = k.clamp(0, taps.shape[3] - 1)
    band = taps.gather(3, within.expand(*taps.shape[:2], -1, -1)) * (k == within)
    y = (rows.where(keep, 0).unflatten(1, (taps.shape[1], -1)) @ band.mT).flatten(1, 2)
    return from_bct((y if bias is None else y + bias[:, None]).where(keep, 0), layout)


def make(device, shape, heads, size, layout="BTC", dtype=torch.float32, lengths=None, taps_dtype=None):
    """x, taps, a bias and dy, for a shape given as (B, C, T). Frames past `lengths` hold NaNs."""
    x, dy = (random_input(shape, layout, dtype, device) for _ in range(2))
    taps = torch.randn(shape[0], heads, size, shape[2], dtype=torch.float64)
    for row, length in enumerate(lengths or ()):
        to_bct(x, layout)[row, :, length:] = to_bct(dy, layout)[row, :, length:] = taps[row, ..., length:] = torch.nan
    taps = taps.permute(taps_order(layout)).contiguous().to(device, taps_dtype or dtype)
    return x, taps, torch.randn(shape[1]).to(taps), dy


def results(function, tensors, padding_l, **options):
    x, taps, bias = (tensor.detach().requires_grad_() for tensor in tensors[:3])
    y = function(x, taps, padding_l, bias=bias, **options)
    return y.detach(), *torch.autograd.grad(y, (x, taps, bias), tensors[3])


def compare(tensors, padding_l, layout="BTC", lengths=None, softmax=True):
    """Allow each result one rounding to its dtype, and the accumulator's error on the scale of its largest value."""
    lengths = None if lengths is None else torch.tensor(lengths, device=tensors[0].device)
    options = {"layout": layout, "lengths": lengths, "softmax": softmax}
    ours = results(dynamic_conv, tensors, padding_l, **options)
    exact = results(definition, [tensor.cpu().double() for tensor in tensors], padding_l, **options)
    summing = 32 * torch.finfo(torch.promote_types(tensors[0].dtype, torch.float32)).eps
    for got, want, like in zip(ours, exact, [tensors[0], *tensors[:3]], strict=True):
        assert (got.dtype, got.device) == (like.dtype, like.device)
        scale = max(1, float(want.abs().max()))
        torch.testing.assert_close(got.cpu().double(), want, rtol=torch.finfo(got.dtype).eps / 2, atol=summing * scale)
    assert ours[0].is_contiguous()


@pytest.mark.parametrize("softmax", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_ragged_rows(anywhere, layout, dtype, softmax):
    lengths = [72, 0, 37]
    compare(make(anywhere, (3, 80, 72), 1, 7, layout, dtype, lengths), 2, layout, lengths, softmax)


@pytest.mark.parametrize("layout", ["BCT", "BTC"])
@pytest.mark.parametrize(
    ("size", "padding_l"), [(1, 0), (2, 0), (9, 8), (17, 3), (31, 15), (64, 63), (65, 1), (150, 75)]
)
def test_any_number_of_taps(native, layout, size, padding_l):
    compare(make(native, (1, 8, 133), 1, size, layout), padding_l, layout)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
@pytest.mark.parametrize(("per_head", "size"), [(1, 3), (8, 20), (16, 7), (24, 40)])
def test_small_heads(cuda_kernels, per_head, size, dtype):
    compare(make(cuda_kernels, (1, 2 * per_head, 70), 2, size, dtype=dtype), 1)


@settings(max_examples=15)
@given(data=st.data())
def test_any_shape(anywhere, data):
    batch, heads, per_head, frames, size = (data.draw(st.integers(1, most)) for most in (2, 3, 70, 90, 40))
    lengths = data.draw(st.none() | st.lists(st.integers(0, frames), min_size=batch, max_size=batch))
    layout, dtype = data.draw(st.sampled_from(LAYOUTS)), data.draw(st.sampled_from(DTYPES))
    taps_dtype = torch.float32 if dtype in HALVES and data.draw(st.booleans()) else dtype
    tensors = make(anywhere, (batch, heads * per_head, frames), heads, size, layout, dtype, lengths, taps_dtype)
    compare(tensors, data.draw(st.integers(0, size - 1)), layout, lengths, data.draw(st.booleans()))


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("layout", ["BCT", "BTC"])
def test_any_strides(native, layout, view):
    x, taps, bias, dy = make(native, (2, 64, 24), 1, 17, layout)
    taps = taps.mT.contiguous().mT if "expanded" not in view else taps[:1].expand(taps.shape)
    compare((VIEWS[view](x), taps, bias, VIEWS[view](dy)), 4, layout)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_card_with_little_shared_memory(cuda_kernels, dtype):
    pretend(cuda_kernels, shared_kib=64)
    compare(make(cuda_kernels, (1, 8, 70), 1, 40, dtype=dtype), 20)


def test_equal_taps_give_the_lightweight_convolution(anywhere):
    x, weight = torch.randn(2, 30, 12, device=anywhere), torch.randn(3, 5, device=anywhere)
    y = dynamic_conv(x, weight.expand(2, 30, 3, 5), 1, layout="BTC")
    torch.testing.assert_close(y, lightconv(x, weight, 1, layout="BTC"))


@pytest.mark.parametrize("size", [5, 70])
def test_masked_and_large_taps(anywhere, size):
    x, taps, bias, dy = make(anywhere, (1, 4, 20), 2, size)
    taps[..., ::8], taps[..., 1] = -torch.inf, -1e30
    compare((x, taps + 300, bias, dy), 2)


def test_an_infinity_reaches_only_the_windows_that_hold_it(anywhere):
    x, taps, _, _ = make(anywhere, (1, 64, 40), 1, 3)
    x[0, 20, 5] = torch.inf
    spoilt = ~dynamic_conv(x, taps, 2, layout="BTC", softmax=True).isfinite()
    assert spoilt.nonzero().tolist() == [[0, t, 5] for t in (20, 21, 22)]


@pytest.mark.parametrize("shape", [(0, 4, 5), (2, 0, 5), (2, 4, 0)])
def test_empty_inputs(anywhere, shape):
    tensors = make(anywhere, shape, 2, 3)
    y, dx, dtaps, _ = results(dynamic_conv, tensors, 1, layout="BTC", softmax=True)
    assert y.shape == dx.shape == tensors[0].shape and torch.equal(dtaps, torch.zeros_like(tensors[1]))


def test_the_thread_count_changes_nothing(cpu_kernels):
    tensors, before = make(cpu_kernels, (3, 192, 300), 3, 7), torch.get_num_threads()
    runs = []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            runs.append(results(dynamic_conv, tensors, 3, layout="BTC", softmax=True))
    finally:
        torch.set_num_threads(before)
    assert all(map(torch.equal, *runs))


def test_a_large_result_is_right(cpu_kernels):
    """It bypasses the cache."""
    compare(make(cpu_kernels, (33, 1024, 64), 16, 3), 1)


@pytest.mark.parametrize("softmax", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_first_and_second_derivatives(device, layout, softmax):
    leaves = [tensor.requires_grad_() for tensor in make(device, (2, 4, 4), 2, 3, layout, torch.float64)[:3]]

    def function(x, taps, bias):
        return dynamic_conv(x, taps, 1, layout=layout, lengths=torch.tensor([4, 2]), bias=bias, softmax=softmax)

    assert gradcheck(function, leaves, check_forward_ad=True, check_batched_grad=True, fast_mode=True)
    assert gradgradcheck(function, leaves, fast_mode=True)


def test_only_the_inputs_are_kept_for_the_backward_pass(device):
    x, taps = (tensor.requires_grad_() for tensor in make(device, (2, 8, 50), 2, 9)[:2])
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: kept.append(tensor.data_ptr()), lambda _: None):
        dynamic_conv(x, taps, 4, layout="BTC", softmax=True)
    assert kept == [x.data_ptr(), taps.data_ptr()]


def test_autocast_lowers_x_alone(device):
    x, taps, _, _ = make(device, (2, 8, 9), 2, 3)
    with torch.autocast(device.type, torch.bfloat16):
        y = dynamic_conv(x, taps, 1, layout="BTC")
    assert torch.equal(y, dynamic_conv(x.bfloat16(), taps, 1, layout="BTC"))


class Function(torch.nn.Module):
    def forward(self, x, taps, lengths):
        return dynamic_conv(x, taps, 2, layout="BTC", lengths=lengths, softmax=True)


def test_compile_and_export_take_other_sizes(device):
    def inputs(batch, frames):
        x, taps = (tensor.requires_grad_() for tensor in make(device, (batch, 8, frames), 2, 3)[:2])
        return x, taps, torch.arange(batch, device=device) + 2

    batch, frames = torch.export.Dim("batch"), torch.export.Dim("frames")
    shapes = ({0: batch, 1: frames}, {0: batch, 1: frames}, {0: batch})
    exported = torch.export.export(Function(), inputs(2, 5), dynamic_shapes=shapes).module()
    compiled = torch.compile(Function(), fullgraph=True, dynamic=True, backend="aot_eager")
    other = inputs(3, 11)
    outputs = [function(*other) for function in (Function(), exported, compiled)]
    gradients = [torch.autograd.grad(y.square().sum(), other[:2]) for y in outputs]
    for y, gradient in zip(outputs[1:], gradients[1:], strict=True):
        torch.testing.assert_close((y, gradient), (outputs[0], gradients[0]), rtol=0, atol=0)


def test_freed_taps_are_an_error(anywhere):
    x, taps, _, _ = make(anywhere, (2, 8, 9), 2, 3)
    taps.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match=r"taps, of shape .* freed"):
        dynamic_conv(x, taps, 1, layout="BTC")


@pytest.mark.parametrize(
    ("taps", "options", "error", "message"),
    [
        (torch.ones(2, 3), {}, ValueError, r"\(B, H, K, T\) = \(2, H, K, 5\).* got \(2, 3\)"),
        (torch.ones(2, 5, 2, 3), {}, ValueError, r"= \(2, H, K, 5\).* got \(2, 5, 2, 3\)"),
        (torch.ones(2, 5, 2, 3), {"layout": "TBC"}, ValueError, r"\(T, B, H, K\) = \(2, 4, H, K\)"),
        (torch.ones(2, 2, 0, 5), {}, ValueError, "H and K positive"),
        (torch.ones(2, 3, 3, 5), {}, ValueError, "3 heads must divide x's 4 channels"),
        (torch.ones(2, 2, 1, 5), {}, ValueError, r"padding_l must be in \[0, 1\).* got 1"),
        (torch.ones(2, 2, 3, 5).double(), {}, TypeError, "taps must have x's dtype, torch.float32, got torch.float64"),
        ([1.0], {}, TypeError, "taps must be a tensor, got list"),
        (torch.ones(2, 2, 3, 5), {"lengths": torch.tensor([5, 6])}, ValueError, "got 6 in row 1"),
    ],
)
def test_bad_arguments(taps, options, error, message):
    with pytest.raises(error, match=message):
        dynamic_conv(torch.ones(2, 4, 5), taps, 1, **options)
