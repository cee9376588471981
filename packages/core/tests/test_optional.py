import sys
from fractions import Fraction

import pytest

from tensorwrench.core._optional import is_instance, require

from .helpers import run_python


def test_a_missing_library_names_the_feature_and_the_distribution(monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    with pytest.raises(ImportError, match=r"load_yaml needs pyyaml.*pip install pyyaml"):
        require("yaml", "load_yaml")


def test_a_broken_library_keeps_its_own_error(tmp_path, monkeypatch):
    (tmp_path / "half_installed.py").write_text("import what_it_lacks")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ImportError, match="No module named 'what_it_lacks'"):
        require("half_installed", "this")


def test_is_instance_finds_loaded_classes():
    assert is_instance(Fraction(1), "fractions", "Fraction")
    assert not is_instance(1, "fractions", "Fraction")


def test_core_imports_no_optional_library():
    code = """
import sys, tensorwrench.core as core
from tensorwrench.core import _checks, _lazy, _optional, atomic, paths
print("torch" in sys.modules)
for name in core.__all__: getattr(core, name)
for function in (core.as_builtin, core.checksum_any, core.fingerprint, core.get_shape): function([range(2)])
core.packaging.get_extra_version_dict()
print(sorted({"pandas", "h5py", "yaml"} & set(sys.modules)))
"""
    assert run_python(code).split() == ["False", "[]"]
