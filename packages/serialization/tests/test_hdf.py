import sys

import pytest

from tensorwrench.serialization import dump_to, load_from


@pytest.mark.parametrize("call", [lambda: dump_to([{"a": 1}], "a.h5"), lambda: load_from("a.h5")])
def test_the_missing_distribution_is_named(call, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorwrench.data", None)
    with pytest.raises(ImportError, match="tensorwrench-data"):
        call()
