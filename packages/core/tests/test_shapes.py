import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from tensorwrench.core import _deprecation, get_ndim, get_shape

trees = st.recursive(st.integers(0, 1), lambda inner: st.lists(inner, max_size=3), max_leaves=8)


@given(st.lists(st.integers(1, 3), max_size=4).map(tuple))
def test_lists_arrays_and_tensors_have_one_shape(shape):
    for value in (np.zeros(shape), np.zeros(shape).tolist(), torch.zeros(shape, device="meta")):
        assert (get_shape(value), get_ndim(value)) == (shape, len(shape))


@pytest.mark.parametrize("function", [get_shape, get_ndim])
@given(value=trees, first=st.booleans())
def test_ragged_trees_agree_with_torchwrench(function, value, first):
    peer = getattr(pytest.importorskip("torchwrench"), function.__name__)
    options = {"return_indicator": True, "use_first_for_list_tuple": first}
    assert function(value, **options) == peer(value, **options)


@pytest.mark.parametrize("value", ["ab", b"ab", None, {1: 2}, {1}, np.float32(1)])
def test_scalars(value):
    assert get_shape([value]) == (1,)


def test_a_dataframe():
    assert get_shape(pytest.importorskip("pandas").DataFrame({"a": [1, 2]})) == (2, 1)


def test_the_error_says_where_items_differ():
    with pytest.raises(ValueError, match=r"x\[0\]\[0\] has shape \(1,\), but x\[0\]\[1\] has \(2,\)"):
        get_shape([[[1], [2, 3]]])


def test_an_unknown_type_is_refused_even_when_ragged_input_is_allowed():
    with pytest.raises(TypeError, match=r"x\[1\] has type object"):
        get_shape([1, object()], return_indicator=True)


def test_output_type_is_not_applied_to_the_default():
    options = {"output_type": list, "return_default_on_invalid": True, "default": "ragged"}
    assert (get_shape([1], **options), get_shape([1, [2]], **options)) == ([1], "ragged")


def test_the_old_option_warns(monkeypatch):
    monkeypatch.setattr(_deprecation, "_warned", set())
    with pytest.warns(DeprecationWarning, match="return_indicator"):
        assert get_ndim([1], return_valid=True) == (True, 1)


def test_compiles():
    def build(x):
        return torch.zeros(get_shape([x, x])) + get_ndim([[1, 2], [3]])

    assert torch.equal(
        torch.compile(build, fullgraph=True, backend="aot_eager")(torch.ones(3)), torch.full((2, 3), 2.0)
    )
