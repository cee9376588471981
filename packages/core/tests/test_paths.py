from pathlib import Path

import pytest

from tensorwrench.core.paths import as_path, get_cache_dir, get_tmp_dir


@pytest.fixture(autouse=True)
def _home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("TENSORWRENCH_CACHEDIR", "TORCHWRENCH_CACHEDIR", "TENSORWRENCH_TMPDIR", "TORCHWRENCH_TMPDIR"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("path", ["~/a", Path("~/a")])
def test_home_is_expanded(path, tmp_path):
    assert as_path(path) == tmp_path / "a"


def test_a_file_name_may_start_with_a_tilde():
    assert as_path("~$draft.csv") == Path("~$draft.csv")


@pytest.mark.parametrize("value", [None, 3, ["a"]])
def test_other_types_are_refused(value):
    with pytest.raises(TypeError, match="path must be"):
        as_path(value)


def test_cache_dir_is_created_only_when_asked(tmp_path):
    assert get_cache_dir() == tmp_path / ".cache/tensorwrench"
    assert not get_cache_dir().exists()
    assert get_cache_dir(mkdir=True).is_dir()


def test_parents_are_created_only_when_asked():
    with pytest.raises(FileNotFoundError):
        get_cache_dir(mkdir=True, make_parents=False)


def test_our_variable_wins_over_torchwrenchs(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHWRENCH_CACHEDIR", "~/old")
    assert get_cache_dir() == tmp_path / "old"
    monkeypatch.setenv("TENSORWRENCH_CACHEDIR", "~/new")
    assert get_cache_dir() == tmp_path / "new"


def test_tmp_dir_lies_under_the_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("TENSORWRENCH_TMPDIR", str(tmp_path))
    assert get_tmp_dir() == tmp_path / "tensorwrench"
