"""Compare each route of the CPU kernels with torch in float64, then print the backends. It needs no test library."""

import functools

import torch
from torch.nn import functional as F

from tensorwrench import ctc, lightconv, transducer

TOLERANCES = {torch.float64: 1e-9, torch.float32: 1e-5, torch.float16: 1e-3, torch.bfloat16: 1e-2}


def compare(ours, peer, *inputs):
    results = []
    for function, leaves in [(ours, inputs), (peer, [x.double() for x in inputs])]:
        leaves = [x.detach().requires_grad_() for x in leaves]
        y = function(*leaves)
        weights = (torch.arange(y.numel()) % 7 + 1).view(y.shape).to(y.dtype)
        results.append([y, *torch.autograd.grad(y, leaves, weights)])
    for got, expected in zip(*results, strict=True):
        error = (got - expected).norm() / expected.norm()
        assert error < TOLERANCES[inputs[0].dtype], (error, inputs[0].shape, inputs[0].dtype)


def check_ctc(dtype, margin):
    """A margin makes the rows well learnt."""
    targets = (torch.arange(60) % 20 + 1).view(2, 30)
    path = torch.zeros(90, 2, dtype=torch.int64)
    path[::3] = targets.T
    logits = (torch.randn(90, 2, 23) + margin * F.one_hot(path, 23)).to(dtype)
    rest = targets, torch.tensor([90, 75]), torch.tensor([30, 25])
    compare(
        lambda x: ctc.ctc_loss(x, *rest, reduction="none", from_logits=True),
        lambda x: F.ctc_loss(x.log_softmax(2), *rest, reduction="none"),
        logits,
    )
    if margin:
        assert torch.equal(ctc.forced_align(logits, *rest)[0][0], path[:, 0])


def check_transducer(dtype):
    """With one label, the paths differ only in the frame that emits it."""

    def peer(x):
        before, after = x.log_softmax(3).unbind(2)
        blanks_before = before[:, :, -1].cumsum(1) - before[:, :, -1]
        return -(blanks_before + before[:, :, 3] + after[:, :, -1].flip(1).cumsum(1).flip(1)).logsumexp(1)

    rest = torch.full((2, 1), 3), [9, 9], [1, 1]
    compare(lambda x: transducer.rnnt_loss(x, *rest, reduction="none"), peer, torch.randn(2, 9, 2, 43).to(dtype))


def check_lightconv(dtype, layout, channels, taps):
    order = [layout.index(axis) for axis in "BCT"]

    def peer(x, weight):
        filters = weight.repeat_interleave(channels // 2, 0)[:, None]
        return F.conv1d(F.pad(x.permute(order), (1, taps - 2)), filters, groups=channels)

    x = torch.randn([{"B": 2, "C": channels, "T": 70}[axis] for axis in layout]).to(dtype)
    compare(lambda *a: lightconv.lightconv(*a, 1, layout=layout).permute(order), peer, x, torch.randn(2, taps).to(x))
    if dtype.itemsize > 2:
        fused = functools.partial(lightconv.lightconv, padding_l=1, layout=layout, activation="silu")
        compare(lambda *a: fused(*a).permute(order), lambda *a: F.silu(peer(*a)), x, torch.randn(2, taps).to(x))


def check_dynamic(dtype, channels):
    def peer(x, taps):
        windows = F.pad(x, (0, 0, 1, 3)).unfold(1, 5, 1).unflatten(2, (2, -1))
        return (windows * taps.softmax(3)[:, :, :, None]).sum(4).flatten(2)

    inputs = torch.randn(2, 70, channels).to(dtype), torch.randn(2, 70, 2, 5).to(dtype)
    compare(lambda *a: lightconv.dynamic_conv(*a, 1, layout="BTC", softmax=True), peer, *inputs)


torch.manual_seed(0)
for dtype in TOLERANCES:
    for margin in (0, 12):
        check_ctc(dtype, margin)
    check_transducer(dtype)
    for case in [("BCT", 10, 3), ("BCT", 10, 13), ("BTC", 16, 3), ("TBC", 16, 13), ("BTC", 10, 5)]:
        check_lightconv(dtype, *case)
    for channels in (6, 40):
        check_dynamic(dtype, channels)
print(ctc.backend("cpu"), lightconv.backend("cpu"), transducer.backend("cpu"))
