import numpy as np
import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from tensorwrench.nn import functional as F


@pytest.mark.parametrize(
    "data", [3, 0.1, True, [], [[], []], [1, 2.5], [[True], [2]], (1j, 2), np.ones((2, 1)), range(3)]
)
@pytest.mark.parametrize("dtype", [None, torch.complex128])
def test_as_tensor_matches_torch(data, dtype):
    assert_close(F.as_tensor(data, dtype), torch.as_tensor(data, dtype=dtype), rtol=0, atol=0)


def test_as_tensor_stacks_a_generator_and_keeps_gradients():
    x = torch.ones(2, requires_grad=True)
    F.as_tensor(x * i for i in range(3)).sum().backward()
    assert x.grad.tolist() == [3, 3]


@pytest.mark.parametrize("data", [[[1], [2, 3]], [torch.ones(1), torch.ones(2)], [[[1]], []]])
def test_as_tensor_never_pads(data):
    with pytest.raises(ValueError, match="one shape"):
        F.as_tensor(data)


@pytest.mark.parametrize(
    ("x", "item"), [([tensor([[1]])], 1), (np.float64(2), 2.0), (np.array(["a"]), "a"), (None, None)]
)
def test_to_item(x, item):
    assert (F.to_item(x), type(F.to_item(x))) == (item, type(item))


@pytest.mark.parametrize("x", [[], [1, 2], torch.ones(2)])
def test_to_item_needs_one_value(x):
    with pytest.raises(ValueError, match="exactly one"):
        F.to_item(x)


@pytest.mark.parametrize("z", [tensor([1 + 2j]).conj(), np.array([[1j, 2], [3, 4j]]).T, np.array(1j, "F"), 1 + 2j])
def test_complex_round_trip(z):
    assert_close(F.view_as_complex(F.view_as_real(z)), z)


def test_view_as_complex_shares_memory_where_it_can():
    x = torch.zeros(5)
    F.view_as_complex(x[:2]).add_(1j)
    assert x[1] == 1 and F.view_as_complex(x[1:3]) == 1
