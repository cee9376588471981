import warnings

import numpy as np
import pytest
import torch

from tensorwrench.lightconv import backend, lightconv
from tensorwrench.lightconv._kernels import kernels
from tools.cuda_emulator.backends import unsettled

from .helpers import HALVES, check, definition

X, WEIGHT = torch.ones(2, 6, 5), torch.ones(2, 3)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"x": [[[1.0]]]}, TypeError, "x must be a tensor, got list"),
        ({"x": X[0]}, ValueError, r"3 dimensions \(BCT\), got shape \(6, 5\)"),
        ({"x": X.long()}, TypeError, "got torch.int64"),
        ({"x": X.to_sparse()}, TypeError, "x must be a dense tensor"),
        ({"weight": WEIGHT[:, None]}, ValueError, r"got \(2, 1, 3\)"),
        ({"weight": WEIGHT[:0]}, ValueError, r"got \(0, 3\)"),
        ({"weight": torch.ones(4, 3)}, ValueError, "4 heads must divide x's 6 channels"),
        ({"weight": WEIGHT.double()}, TypeError, "x's dtype, torch.float32, got torch.float64"),
        ({"weight": WEIGHT.half(), "x": X.bfloat16()}, TypeError, "bfloat16 or torch.float32, got torch.float16"),
        ({"weight": WEIGHT.to("meta")}, ValueError, "device, cpu, got meta"),
        ({"padding_l": 3}, ValueError, r"\[0, 3\) .* got 3"),
        ({"padding_l": -1}, ValueError, r"\[0, 3\) .* got -1"),
        ({"padding_l": None}, TypeError, "padding_l must be an integer, got None"),
        ({"padding_l": 1.0}, TypeError, "got 1.0"),
        ({"padding_l": torch.tensor(1.5)}, TypeError, r"padding_l must be an integer, got tensor\(1.5"),
        ({"padding_l": True}, TypeError, "got True"),
        ({"layout": "CBT"}, ValueError, "got 'CBT'"),
        ({"layout": "BTC"}, ValueError, "2 heads must divide x's 5 channels"),
        ({"bias": torch.ones(2)}, ValueError, r"shape \(6,\).* got \(2,\)"),
        ({"bias": torch.ones(6).half()}, TypeError, "bias must have x's dtype"),
        ({"lengths": [5, 5]}, TypeError, "lengths must be a tensor, got list"),
        ({"lengths": torch.ones(2)}, TypeError, "integers, got torch.float32"),
        ({"lengths": torch.tensor([5])}, ValueError, r"shape \(2,\).* got \(1,\)"),
        ({"lengths": torch.tensor([5, 6])}, ValueError, r"\[0, 5\].* got 6 in row 1"),
        ({"lengths": torch.tensor([-1, 2])}, ValueError, "got -1 in row 0"),
        ({"lengths": torch.tensor([1, 2], device="meta")}, ValueError, "got meta"),
    ],
)
def test_bad_arguments_are_named(changes, error, message):
    with pytest.raises(error, match=message):
        lightconv(**{"x": X, "weight": WEIGHT, "padding_l": 1, **changes})


def test_padding_may_be_a_numpy_integer():
    assert torch.equal(lightconv(X, WEIGHT, np.int64(2)), definition(X, WEIGHT, 2))


@pytest.mark.parametrize("dtype", [torch.int64, torch.int32, torch.uint32, torch.uint8])
def test_lengths_on_the_cpu_in_any_integer_type(anywhere, dtype):
    lengths = torch.tensor([4, 2], dtype=dtype)
    y = lightconv(X.to(anywhere), WEIGHT.to(anywhere), 1, lengths=lengths)
    assert torch.equal(y.cpu(), definition(X, WEIGHT, 1, lengths=lengths.long()))


@pytest.mark.parametrize("dtype", HALVES)
def test_autocast_lowers_x_and_keeps_float32_gradients(device, dtype):
    x, weight = (torch.randn(like.shape, device=device, requires_grad=True) for like in (X, WEIGHT))
    with torch.autocast(device.type, dtype):
        y = lightconv(x, weight, 1)
    y.sum().backward()
    assert torch.equal(y, lightconv(x.to(dtype), weight, 1))
    assert (y.dtype, x.grad.dtype, weight.grad.dtype) == (dtype, torch.float32, torch.float32)


def test_autocast_accepts_the_other_16_bit_type():
    with torch.autocast("cpu", torch.bfloat16):
        y = lightconv(X.half(), WEIGHT.half(), 1, bias=torch.zeros(6).half())
    assert torch.equal(y, definition(X, WEIGHT, 1).bfloat16())


def test_autocast_leaves_float64_alone():
    with torch.autocast("cpu", torch.bfloat16):
        assert lightconv(X.double(), WEIGHT.double(), 1).dtype == torch.float64


def test_a_kernel_serves_each_device(device):
    assert backend(device) in (["cuda"] if device.type == "cuda" else ["avx512", "avx2", "neon", "portable"])


def test_without_the_compiled_module_pytorch_serves_with_one_warning():
    with (
        unsettled(kernels, module=None, _import_problem="it is missing"),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        check("cpu", (2, 6, 5), 2, 3, lengths=[5, 2], bias=True)
        assert backend("cpu") == "pytorch"
    assert [str(warning.message).endswith("because it is missing") for warning in caught] == [True]
