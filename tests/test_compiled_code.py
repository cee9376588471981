"""The wheels' CUDA code: every architecture is there, nothing spills, and every launch fits every card."""

import contextlib
import itertools
from functools import partial
from pathlib import Path

import pytest
import torch

from tensorwrench.ctc import _kernels as ctc_kernels, ctc_loss, forced_align
from tensorwrench.lightconv import LightconvLayer, _kernels as lightconv_kernels, dynamic_conv, lightconv
from tensorwrench.transducer import _kernels as transducer_kernels, rnnt_loss
from tools.cuda_emulator.backends import use_backend
from tools.cuda_emulator.compiled import CARDS, launches, resources

DTYPES = [torch.float32, torch.float64, torch.float16, torch.bfloat16]


def unwritten(*shape, dtype):
    """Large tensors cost nothing while no page is touched."""
    return torch.empty(shape, dtype=dtype, requires_grad=True)


def train(function, *arguments, **options):
    result = function(*arguments, **options)
    result.backward(torch.empty_like(result), inputs=[a for a in arguments if getattr(a, "requires_grad", False)][:2])


def ctc_calls():
    for dtype, classes, labels in itertools.product(DTYPES, [5, 256], [0, 20, 383, 600, 1023, 3000]):
        targets = torch.arange(labels)[None] % 2 + 1
        batch = (unwritten(labels + 1, 1, classes, dtype=dtype), targets, [labels + 1], [labels])
        yield partial(train, ctc_loss, *batch)
        yield partial(forced_align, batch[0].detach(), *batch[1:])


def lightconv_calls():
    sizes = itertools.product([1, 28, 200, 1024], [1, 3, 31, 50, 63, 127, 255, 400, 700, 3000], [1, 128])
    for dtype, layout, (frames, taps, heads) in itertools.product(DTYPES, ["BCT", "BTC"], sizes):
        x = unwritten(*({"B": 1, "C": 128, "T": frames}[axis] for axis in layout), dtype=dtype)
        weight = unwritten(heads, taps, dtype=torch.promote_types(dtype, torch.float32))
        yield partial(train, lightconv, x, weight, taps // 2, layout=layout)
        yield partial(train, lightconv, x, weight, taps // 2, layout=layout, activation="silu")
        if heads == 1 and frames < 1024:
            per_frame = unwritten(*([1, 1, taps, frames] if layout == "BCT" else [1, frames, 1, taps]), dtype=dtype)
            yield partial(train, dynamic_conv, x, per_frame, taps // 2, layout=layout, softmax=True)
    for dtype, heads in itertools.product(DTYPES, [1, 32]):
        layer = LightconvLayer(32, 3, num_heads=heads).to(dtype).eval()
        yield partial(torch.no_grad()(layer), torch.empty(1, 2, 32, dtype=dtype), {})


def transducer_calls():
    for dtype, labels in itertools.product(DTYPES, [0, 1000]):
        logits = unwritten(1, 2, labels + 1, 5, dtype=dtype)
        yield partial(
            train, rnnt_loss, logits, torch.zeros(1, labels, dtype=torch.int64), [2], [labels], -1, -1, "none"
        )


PACKAGES = {
    "ctc": (ctc_kernels.kernels, ctc_calls),
    "cuda-lightconv": (lightconv_kernels.kernels, lightconv_calls),
    "transducer": (transducer_kernels.kernels, transducer_calls),
}


@pytest.mark.parametrize("package", PACKAGES)
def test_every_architecture_has_every_kernel_and_none_spills(package):
    found = resources(PACKAGES[package][0].module.__file__)
    assert sorted(found) == [75, 80, 86, 90, 100, 120]
    assert all(kernels.keys() == found[80].keys() for kernels in found.values())
    assert [(code, name) for code, kernels in found.items() for name, usage in kernels.items() if usage.stack] == []


@contextlib.contextmanager
def planner(package):
    """Yield a function from a card's name and a call to its launches."""
    kernels = PACKAGES[package][0]
    module = kernels.module.__file__
    with use_backend(kernels, "emulated", Path("packages", package, "tests").absolute()):
        torch._C._set_deterministic_algorithms(False)  # It would fill every tensor.
        yield lambda card, call: list(launches(module, kernels.module, CARDS[card], call))


@pytest.mark.parametrize("package", PACKAGES)
def test_every_launch_fits_every_card(package):
    kernels, calls = PACKAGES[package]
    with planner(package) as plan:
        planned = {(card, *launch) for card in CARDS for call in calls() for launch in plan(card, call)}
    assert [(card, kernel) for card, kernel, resident in planned if resident == 0] == []
    assert [kernel for card, kernel, _ in planned if card == "T4" and "toeplitz" in kernel] == []
    (unlaunched,) = set(resources(kernels.module.__file__)[80]) - {kernel for _, kernel, _ in planned}
    assert "probe_kernel" in unlaunched


@pytest.mark.parametrize("card", CARDS)
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_tiles_suit_the_card(card, dtype):
    """One block alone on a multiprocessor would leave it idle during each wait for memory."""
    family = "toeplitz" if dtype == torch.float16 and card != "T4" else "sliding"
    sizes = [3, 31] if (card, dtype) == ("T4", torch.float16) else [3, 31, 50, 63]  # 64 KiB hold one wide tile of more.
    with planner("cuda-lightconv") as plan:
        for layout, taps in itertools.product(["BCT", "BTC"], sizes):
            x, weight = unwritten(1, 1024, 1024, dtype=dtype), unwritten(16, taps, dtype=dtype)
            for kernel, resident in plan(card, partial(train, lightconv, x, weight, taps // 2, layout=layout))[:2]:
                assert family in kernel and resident >= (2 if CARDS[card].shared_kib < 100 else 3), (
                    layout,
                    taps,
                    kernel,
                    resident,
                )
