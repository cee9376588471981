import os

import pytest

from tensorwrench.hub.download import safe_rmdir


@pytest.fixture(autouse=True)
def _tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("t/a/b", "t/c/d", "far/x"):
        os.makedirs(folder)


def left(root="t"):
    return sorted(folder for folder, _, _ in os.walk(root))


def test_removes_children_first():
    order = ["t/a/b", "t/a", "t/c/d", "t/c", "t"]
    assert (safe_rmdir("t"), left()) == ((order, order), [])


def test_a_dry_run_reports_the_same():
    assert safe_rmdir("t", dry_run=True) == safe_rmdir("t")


def test_a_file_stops_everything(tmp_path):
    (tmp_path / "t/c/f").touch()
    with pytest.raises(RuntimeError, match="'t/c', which holds 'f'"):
        safe_rmdir("t")
    assert len(left()) == 5


def test_or_keeps_only_its_own_folders(tmp_path):
    (tmp_path / "t/c/f").touch()
    safe_rmdir("t", error_on_non_empty_dir=False)
    assert left() == ["t", "t/c"]


def test_a_root_that_stays_may_hold_files(tmp_path):
    (tmp_path / "t/f").touch()
    safe_rmdir("t", rm_root=False)
    assert left() == ["t"]


@pytest.mark.parametrize(("follow", "far"), [(False, ["far", "far/x"]), (True, ["far"])])
def test_links_stay_and_loops_end(follow, far):
    os.symlink("../far", "t/link")
    os.symlink("..", "t/a/loop")
    safe_rmdir("t", followlinks=follow, error_on_non_empty_dir=False)
    assert (left(), left("far"), os.path.isdir("t/link")) == (["t", "t/a"], far, True)


def test_a_missing_root_is_an_error():
    with pytest.raises(FileNotFoundError, match="'nope'"):
        safe_rmdir("nope")
