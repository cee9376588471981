from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from torch import nan, tensor

from tensorwrench.nn import functional as F

vectors = st.lists(st.integers(0, 3), max_size=4)
forms = st.sampled_from([list, iter, np.array, tensor])


@given(vectors, forms | st.sampled_from([lambda v: [tensor([i, i]) for i in v], lambda v: [(tensor(i),) for i in v]]))
def test_all_eq(values, convert):
    assert F.all_eq(convert(values)) is (len(set(values)) <= 1)


@given(vectors, forms | st.sampled_from([lambda v: [tensor([i, i]) for i in v], lambda v: [(tensor(i),) for i in v]]))
def test_all_ne(values, convert):
    assert F.all_ne(convert(values)) is (len(set(values)) == len(values))


@given(vectors, forms, st.booleans(), st.booleans())
def test_is_sorted(values, convert, reverse, strict):
    expected = values == sorted(values, reverse=reverse) and not (strict and any(a == b for a, b in pairwise(values)))
    assert F.is_sorted(convert(values), reverse=reverse, strict=strict) is expected


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_all_eq_along_a_dim(dim):
    x = torch.randint(2, (2, 3, 4))
    assert F.all_eq(x, dim).tolist() == F.all_eq(x.numpy(), dim).tolist() == (x.amin(dim) == x.amax(dim)).tolist()


def test_nan_is_never_in_order():
    assert not F.is_sorted([1, nan, 0])


@pytest.mark.parametrize("convert", [np.array, tensor])
def test_is_full(convert):
    assert [F.is_full(convert([1, 1]), *target) for target in [(), (1,), (2,)]] == [True, True, False]
    assert F.is_full(convert([nan]), nan)


def test_kinds_of_number():
    values = [1, 1.0, 1j, np.float32(1), np.ones(1, "F"), torch.ones(1).bfloat16(), tensor(1j), "a"]
    assert [i for i, x in enumerate(values) if F.is_floating_point(x)] == [1, 3, 5]
    assert [i for i, x in enumerate(values) if F.is_complex(x)] == [2, 4, 6]


def test_is_stackable():
    x = torch.ones(2)
    assert [F.is_stackable(c) for c in ([x, x], [], [x, x[:1]], [x, 1], x)] == [True, False, False, False, False]


def test_is_convertible_to_tensor():
    assert all(map(F.is_convertible_to_tensor, [[], 1, [tensor(1)], [np.ones(2)], np.float32(1), range(2)]))
    assert not any(map(F.is_convertible_to_tensor, [[[], 1], [torch.ones(2)] * 2, None, "a", np.array(["a"]), 2**70]))


@pytest.mark.parametrize("x", [[nan, nan], [tensor(nan)] * 2, tensor([nan, nan]), np.array([nan, nan])])
def test_nan_differs_from_nan(x):
    assert F.all_ne(x) and not F.all_eq(x)
