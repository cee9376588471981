import numpy as np
import pytest
import torch

from tensorwrench.core._checks import as_int, check_choice


@pytest.mark.parametrize("value", ["c", None, ["a"]])
def test_a_wrong_choice_is_named_with_the_right_ones(value):
    with pytest.raises(ValueError, match="mode must be one of 'a', 'b', got "):
        check_choice("mode", value, {"a": 1, "b": 2})


@pytest.mark.parametrize("value", [3, np.uint8(3), torch.tensor(3)])
def test_any_integer_becomes_an_int(value):
    number = as_int("size", value, least=3)
    assert (number, type(number)) == (3, int)


@pytest.mark.parametrize("value", [True, 3.0, "3", None, torch.tensor(3.0)])
def test_other_values_are_refused(value):
    with pytest.raises(TypeError, match="size must be an integer, got "):
        as_int("size", value)


def test_a_small_integer_is_refused():
    with pytest.raises(ValueError, match="size must be at least 1, got 0"):
        as_int("size", 0, least=1)
