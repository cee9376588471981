import errno
import os
import signal
import stat
import subprocess
import sys
import threading

import numpy as np
import pytest

from tensorwrench.core.atomic import atomic_path, atomic_write


@pytest.fixture
def target(tmp_path):
    return tmp_path / "a.bin"


@pytest.fixture(params=["hard links", "no hard links"])
def _any_file_system(request, monkeypatch):
    def refuse(*args):
        raise OSError(errno.EPERM, "no hard links")

    if request.param == "no hard links":
        monkeypatch.setattr(os, "link", refuse)


def write(path, content=b"new", **options):
    with atomic_write(path, **options) as file:
        file.write(content)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_old_content_stays_until_the_block_ends(target):
    target.write_bytes(b"old")
    with atomic_write(target) as file:
        file.write(b"new")
        file.flush()
        assert target.read_bytes() == b"old"
    assert target.read_bytes() == b"new"
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_error_leaves_only_the_old_file(target, error):
    target.write_bytes(b"old")
    with pytest.raises(error), atomic_write(target) as file:
        file.write(b"new")
        raise error
    assert target.read_bytes() == b"old"
    assert list(target.parent.iterdir()) == [target]


def test_a_killed_writer_leaves_the_old_file(target):
    target.write_bytes(b"old")
    code = (
        "import os, sys; from tensorwrench.core import atomic_write\n"
        "with atomic_write(sys.argv[1]) as file: file.write(b'new'); file.flush(); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", code, target]).returncode == -signal.SIGKILL
    assert target.read_bytes() == b"old"
    assert list(target.parent.glob("*.bin")) == [target]


def test_content_is_synced_before_the_rename_and_the_folder_after(target, monkeypatch):
    calls = []
    monkeypatch.setattr(os, "fsync", lambda fd: calls.append((stat.S_ISDIR(os.fstat(fd).st_mode), target.exists())))
    write(target)
    assert calls == [(False, False), (True, True)]


def test_a_failed_sync_publishes_nothing(target, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="full"):
        write(target)
    assert not list(target.parent.iterdir())


def test_a_new_file_has_ordinary_permissions_whatever_the_writer_sets(target):
    (ordinary := target.with_name("b")).touch()
    with atomic_path(target) as temporary:
        temporary.chmod(0o600)
    assert mode(target) == mode(ordinary)


@pytest.mark.parametrize("permissions", [0o600, 0o664, 0o755])
def test_an_existing_file_keeps_its_permissions(target, permissions):
    target.touch()
    target.chmod(permissions)
    with atomic_path(target) as temporary:
        assert mode(temporary) & ~permissions == 0
    assert mode(target) == permissions


@pytest.mark.skipif(getattr(os, "geteuid", lambda: 1)() == 0, reason="root may write to any file")
def test_a_read_only_file_is_refused(target):
    target.touch(0o444)
    with pytest.raises(PermissionError):
        write(target)


@pytest.mark.parametrize("dangling", [False, True])
def test_a_symlink_is_written_through(target, dangling):
    if not dangling:
        target.write_bytes(b"old")
    (link := target.with_name("link")).symlink_to(target.name)
    write(link)
    assert link.is_symlink()
    assert target.read_bytes() == b"new"


def test_a_fifo_receives_the_content_and_stays_a_fifo(target):
    os.mkfifo(target)
    received = []
    reader = threading.Thread(target=lambda: received.append(target.read_bytes()), daemon=True)
    reader.start()
    with atomic_write(target) as file:
        file.write(b"old")
        file.seek(0)
        file.write(b"new")
    reader.join(10)
    assert received == [b"new"]
    assert target.is_fifo()


def test_redirected_standard_output_is_neither_replaced_nor_truncated(target):
    code = (
        "from tensorwrench.core import atomic_write\nprint('before', flush=True)\n"
        "with atomic_write('/dev/stdout', 'w') as file: print('during', file=file)\nprint('after')"
    )
    with target.open("w") as output:
        subprocess.run([sys.executable, "-c", code], stdout=output, check=True)
    assert target.read_text().split() == ["before", "during", "after"]


@pytest.mark.parametrize("name", ["a" * 255, "é" * 125 + ".pt", "a." + "b" * 250])
def test_the_longest_names_work(tmp_path, name):
    with atomic_path(tmp_path / name) as temporary:
        temporary.write_bytes(b"new")
    assert (tmp_path / name).read_bytes() == b"new"


def test_a_writer_that_adds_missing_extensions_works(tmp_path):
    with atomic_path(tmp_path / "a.npy") as temporary:
        np.save(temporary, [1, 2])
    assert np.load(tmp_path / "a.npy").tolist() == [1, 2]


def test_changing_folder_inside_the_block_does_not_move_the_target(target, monkeypatch):
    monkeypatch.chdir(target.parent)
    with atomic_write(target.name):
        monkeypatch.chdir(target.parent.parent)
    assert target.exists()


@pytest.mark.usefixtures("_any_file_system")
def test_without_overwrite_only_the_first_write_succeeds(target):
    write(target, b"first", overwrite=False)
    with pytest.raises(FileExistsError, match=r"a\.bin"):
        write(target, overwrite=False)
    assert target.read_bytes() == b"first"
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.usefixtures("_any_file_system")
def test_without_overwrite_a_file_that_appears_meanwhile_is_kept(target):
    with pytest.raises(FileExistsError), atomic_write(target, overwrite=False):
        target.write_bytes(b"rival")
    assert target.read_bytes() == b"rival"
    assert list(target.parent.iterdir()) == [target]


def test_a_missing_folder_is_reported_under_the_targets_name(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"b/a\.bin"):
        write(tmp_path / "b/a.bin", make_parents=False)


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(IsADirectoryError):
        write(tmp_path)


@pytest.mark.parametrize("bad", ["a", "r+", "rb"])
def test_modes_that_keep_old_content_are_refused(target, bad):
    with pytest.raises(ValueError, match="mode must"):
        write(target, mode=bad)


def test_text_is_utf8_by_default(target):
    with atomic_write(target, "w") as file:
        assert file.encoding == "utf-8"


@pytest.mark.parametrize("writer", [atomic_write, atomic_path])
def test_only_calls_that_windows_allows_are_needed(target, monkeypatch, writer):
    """A mock: Windows syncs only a descriptor that can write, opens no folder, and has no chown."""
    real_open = os.open

    def no_folders(path, *args):
        if os.path.isdir(path):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real_open(path, *args)

    monkeypatch.setattr(os, "open", no_folders)
    monkeypatch.setattr(os, "fsync", lambda descriptor: os.write(descriptor, b""))
    monkeypatch.delattr(os, "chown")
    for content in (b"new", b"newer"):
        with writer(target) as file:
            (file.write if writer is atomic_write else file.write_bytes)(content)
        assert target.read_bytes() == content
