import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as arrays

from tensorwrench.extras import numpy as extra

shapes = arrays.array_shapes(max_dims=3, max_side=4)


@given(arrays.arrays(st.sampled_from(["u1", "i1", "f4"]), shapes), st.booleans(), st.data())
def test_topk_agrees_with_torch(x, largest, data):
    dim = data.draw(st.integers(-x.ndim, x.ndim - 1))
    k = data.draw(st.integers(0, x.shape[dim]))
    values, indices = extra.numpy_topk(x, k, dim, largest)
    np.testing.assert_array_equal(values, torch.from_numpy(x).topk(k, dim, largest).values)
    np.testing.assert_array_equal(np.take_along_axis(x, indices, dim), values)


@pytest.mark.parametrize("k", [-1, 3])
def test_topk_refuses_an_impossible_count(k):
    with pytest.raises(ValueError, match="k must be between 0 and 2"):
        extra.numpy_topk(np.ones(2), k)


@given(arrays.arrays("i1", shapes, elements=st.integers(0, 2)), st.data())
def test_all_eq_and_all_ne_count_distinct_values(x, data):
    dim = data.draw(st.integers(-x.ndim, x.ndim - 1))
    assert extra.numpy_all_eq(x) == (len(set(x.flat)) == 1)
    assert extra.numpy_all_ne(x) == (len(set(x.flat)) == x.size)
    np.testing.assert_array_equal(extra.numpy_all_eq(x, dim), x.min(dim) == x.max(dim))


def test_nan_equals_nothing():
    x = np.full(2, np.nan)
    assert (extra.numpy_all_eq(x), extra.numpy_all_ne(x)) == (False, True)


@pytest.mark.parametrize("x", [np.array(1 + 2j), np.zeros((0, 2), "c8"), (np.arange(6) * (1 - 2j)).reshape(2, 3).T])
def test_complex_views_agree_with_torch_and_round_trip(x):
    real = extra.numpy_view_as_real(x)
    np.testing.assert_array_equal(real, torch.view_as_real(torch.from_numpy(x)).numpy(), strict=True)
    np.testing.assert_array_equal(extra.numpy_view_as_complex(real), x, strict=True)
    assert x.size == 0 or np.shares_memory(x, extra.numpy_view_as_complex(real))


@pytest.mark.parametrize("dtype", ["f2", "f8", ">f4", "i2", "u8"])
def test_any_pairs_of_reals_become_complex(dtype):
    assert extra.numpy_view_as_complex(np.array([[1, 2], [3, 4]], dtype).T).tolist() == [1 + 3j, 2 + 4j]


@pytest.mark.parametrize("x", [np.ones((2, 4)), np.ones(2, complex)])
def test_other_arrays_do_not_become_complex(x):
    with pytest.raises(ValueError, match=r"shape \(\.\.\., 2\)"):
        extra.numpy_view_as_complex(x)


@pytest.mark.parametrize(
    ("name", "accepted"),
    [
        ("is_numpy_bool_array", "?"),
        ("is_numpy_integral_array", "bB"),
        ("is_numpy_str_array", "US"),
        ("numpy_is_floating_point", "e"),
        ("numpy_is_complex", "F"),
    ],
)
def test_kinds(name, accepted):
    assert "".join(code for code in "?bBeFUS" if getattr(extra, name)(np.zeros(1, code))) == accepted


def test_reductions_take_a_list_or_arguments_and_change_neither():
    a, b = np.array([True, True, False]), np.array([True, False, False])
    assert extra.logical_and_lst([a, b]).tolist() == extra.logical_and_lst([b], start=a).tolist() == b.tolist()
    assert extra.logical_or_lst(b, a).tolist() == [True, True, False]
    assert (a.sum(), b.sum()) == (2, 1)


def test_item_needs_one_element():
    assert repr(extra.numpy_item(np.ones((1, 1), "f4"))) == repr(np.float32(1))
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        extra.numpy_item(np.ones(2))


@pytest.mark.parametrize(
    "x",
    [
        *(1, 1.5, True, 1j, "ab", b"a", [], [[], []], [1, 2.0], ["a", 1], [[1], []], [[True], [2, 3]]),
        *(torch.ones(2).half(), [torch.tensor(1).int(), 1.0], np.ones(0, "i1"), np.float32(1), np.array(["ab"])),
    ],
)
def test_scans_agree_with_torchwrench(x):
    def scan(module):
        info = module.scan_shape_dtypes(x, accept_heterogeneous_shape=True)
        fill = info.kind == "V" or info.fill_value
        return repr((info.shape, info.torch_dtype, info.numpy_dtype, info.valid_shape, info.kind, info.get_ndim, fill))

    assert scan(extra) == scan(pytest.importorskip("torchwrench.extras.numpy"))


def test_scans_use_the_callers_markers():
    assert extra.scan_torch_dtype([1, "a"], invalid="text") == "text"
    assert extra.scan_torch_dtype([[]], empty="none") == extra.scan_numpy_dtype([[]], empty="none") == "none"
    assert extra.scan_torch_dtype("a") is extra.InvalidTorchDType()


def test_a_real_dtype_as_the_empty_marker_still_counts_in_data():
    assert extra.scan_numpy_dtype([1.5, 1], empty=np.dtype("f8")) == "f8"
    assert extra.merge_numpy_dtypes([None, np.dtype("f8"), np.dtype("i1")], empty=None) == "f8"


def test_ragged_input_is_refused_by_default():
    with pytest.raises(ValueError, match="ragged"):
        extra.scan_shape_dtypes([[1], []])


def test_very_deep_input_is_a_clear_error():
    value = []
    for _ in range(5000):
        value = [value]
    with pytest.raises(ValueError, match="nested too deeply"):
        extra.scan_numpy_dtype(value)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint16, torch.bfloat16, torch.cfloat])
def test_dtype_conversion_matches_array_conversion(dtype):
    array = extra.to_numpy(torch.zeros(1, dtype=dtype))
    assert extra.torch_dtype_to_numpy_dtype(dtype) == array.dtype
    assert extra.numpy_dtype_to_torch_dtype(array.dtype) == extra.numpy_to_tensor(array).dtype


def test_saving_round_trips(tmp_path):
    extra.saving.dump_ndarray(np.arange(3), tmp_path / "a.npy")
    assert extra.saving.load_ndarray(tmp_path / "a.npy").tolist() == [0, 1, 2]
