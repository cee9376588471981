import importlib.metadata
import sys

import pytest

from tensorwrench.core import packaging


def test_an_installed_library_has_its_version():
    assert packaging.numpy_is_available()
    assert packaging.get_extra_version_dict()["numpy"] == importlib.metadata.version("numpy")


def test_a_blocked_library_is_not_installed(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert not packaging.pandas_is_available()
    assert packaging.get_extra_version_dict()["pandas"] == "not_installed"


def test_a_data_folder_is_not_the_datasets_library(tmp_path, monkeypatch):
    (tmp_path / "datasets").mkdir()
    monkeypatch.delitem(sys.modules, "datasets", raising=False)
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    assert not packaging.datasets_is_available()


def test_availability_agrees_with_torchwrench():
    peer = pytest.importorskip("torchwrench.core.packaging")
    assert packaging.get_extra_available_dict() == peer.get_extra_available_dict()
