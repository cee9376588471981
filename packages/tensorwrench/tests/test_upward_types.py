import pytest
import torch

from tensorwrench.nn import functional
from tensorwrench.types import variable_fns
from tensorwrench.utils import return_types


@pytest.mark.parametrize(
    "name", ["arange", "as_tensor", "empty", "full", "ones", "rand", "randint", "randperm", "zeros"]
)
def test_variable_fns_are_those_of_functional(name):
    assert getattr(variable_fns, name) is getattr(functional, name)


def test_return_types_are_what_functions_return():
    x = torch.tensor([0.6, 0.4])
    assert isinstance(functional.top_p(x, 0.5), return_types.top_p)
    assert isinstance(functional.get_shape(x, return_indicator=True), return_types.shape)
    assert isinstance(functional.get_ndim(x, return_indicator=True), return_types.ndim)
    assert isinstance(x.topk(1), return_types.topk)
