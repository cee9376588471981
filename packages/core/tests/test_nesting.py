import pytest

from tensorwrench.core import as_builtin, checksum_any, fingerprint, get_ndim, get_shape, to_ndarray

from .helpers import Config, nested_lists, self_referring

WALKS = [as_builtin, checksum_any, fingerprint, get_ndim, get_shape, to_ndarray]


@pytest.mark.parametrize("walk", WALKS)
def test_a_list_that_holds_itself_is_a_clear_error(walk):
    with pytest.raises(ValueError, match=f"{walk.__name__} .* refers to itself"):
        walk(self_referring())


@pytest.mark.parametrize("walk", WALKS)
@pytest.mark.parametrize("start", [0, 1])
def test_a_list_that_holds_itself_twice_does_not_hang(walk, start):
    items = [[1]] * start
    items += [items, items]
    with pytest.raises(ValueError, match="refers to itself"):
        walk(items)


@pytest.mark.parametrize("walk", [as_builtin, checksum_any, fingerprint])
def test_a_cycle_through_a_dict_and_a_dataclass_is_a_clear_error(walk):
    config = Config()
    config.a = {"parent": config}
    with pytest.raises(ValueError, match="Config that refers to itself"):
        walk(config)


@pytest.mark.parametrize("walk", WALKS)
def test_very_deep_nesting_is_a_clear_error(walk):
    with pytest.raises(ValueError, match=f"{walk.__name__} .* nested too deeply"):
        walk(nested_lists(5000))


@pytest.mark.parametrize("walk", [as_builtin, checksum_any, fingerprint, get_ndim, get_shape])
def test_shared_and_fairly_deep_values_are_fine(walk):
    shared = nested_lists(150)
    assert walk([shared, shared]) == walk([nested_lists(150), nested_lists(150)])
