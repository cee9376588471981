import sys
import types

import pytest

from tensorwrench.extras.pandas import definitions as pandas_paths
from tensorwrench.extras.speechbrain import definitions as speechbrain_paths


def test_pd_is_the_real_pandas():
    pandas = pytest.importorskip("pandas")
    from tensorwrench.extras.pandas import pd

    assert pd is pandas_paths.pandas is pandas


def test_without_pandas_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        pandas_paths.pd.DataFrame()


def test_the_dataset_class_is_speechbrains(monkeypatch):
    module = types.SimpleNamespace(DynamicItemDataset=type("DynamicItemDataset", (), {}))
    monkeypatch.setitem(sys.modules, "speechbrain", module)
    monkeypatch.setitem(sys.modules, "speechbrain.dataio.dataset", module)
    assert speechbrain_paths.DynamicItemDataset is module.DynamicItemDataset


@pytest.mark.skipif(speechbrain_paths.speechbrain_is_available(), reason="speechbrain is installed")
def test_without_speechbrain_the_class_has_no_instances():
    assert not isinstance([], speechbrain_paths.DynamicItemDataset)
    with pytest.raises(ImportError, match="pip install speechbrain"):
        speechbrain_paths.DynamicItemDataset({})
