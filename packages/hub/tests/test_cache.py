import json
import os
import shutil
from pathlib import Path

import pytest

from tensorwrench.hub import DownloadError, IntegrityError, RegistryHub
from tensorwrench.hub._cache import _receipt

from .helpers import FIXTURES, checkpoint, damage, entry, hub_of
from .server import DATA, OTHER, names_in, sha256

with_and_without_hash = pytest.mark.parametrize("known", [DATA, None], ids=["hash", "no hash"])


@with_and_without_hash
def test_downloads_once(server, tmp_path, known):
    hub, path = hub_of(server.url, tmp_path, known, fname="a/b.pt"), tmp_path / "a/b.pt"
    assert [hub.download_file("m"), hub.download_file("m")] == [(path, True), (path, False)]
    assert len(server.requests) == 1


def test_a_mismatch_is_never_cached(server, tmp_path):
    hub = hub_of(server.always(body=checkpoint({"bad": 1})).url, tmp_path)
    for _ in range(2):
        with pytest.raises(ValueError, match="was discarded"):
            hub.load_state_dict("m")
        assert names_in(tmp_path) == []


@with_and_without_hash
def test_a_cut_download_is_not_cached_and_a_healthy_url_mends_it(server, second, tmp_path, known):
    with pytest.raises(DownloadError):
        hub_of(server.always(cut=1000).url, tmp_path, known).download_file("m")
    assert not (tmp_path / "model.pt").exists()
    assert hub_of(second.url, tmp_path, known).download_file("m")[0].read_bytes() == DATA


@with_and_without_hash
def test_a_damaged_copy_is_fetched_again(server, tmp_path, known):
    hub = hub_of(server.url, tmp_path, known)
    path, _ = hub.download_file("m")
    times = path.stat()
    damage(path)
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert not hub.is_valid_hash("m")
    assert (hub.download_file("m"), path.read_bytes()) == ((path, True), DATA)


def test_a_damaged_copy_that_cannot_be_fetched_is_reported_and_kept(server, tmp_path):
    (tmp_path / "model.pt").write_bytes(OTHER)
    with pytest.raises(DownloadError, match=r"is damaged.*HTTP 404"):
        hub_of(server.always(status=404).url, tmp_path).download_file("m")
    assert (tmp_path / "model.pt").read_bytes() == OTHER


def test_a_cut_checkpoint_that_torchwrench_cached_with_no_hash_is_fetched_again(server, tmp_path):
    whole = checkpoint({"a": 1})
    (tmp_path / "model.pt").write_bytes(whole[:500])
    assert hub_of(server.always(body=whole).url, tmp_path, None).load_state_dict("m") == {"a": 1}


def test_a_login_page_is_not_cached(server, tmp_path):
    with pytest.raises(IntegrityError, match="web page"):
        hub_of(server.always(body=b"<!doctype html>Sign in").url, tmp_path, None).download_file("m")
    assert names_in(tmp_path) == []


def test_with_no_hash_another_url_is_another_file(server, second, tmp_path):
    hub_of(server.url, tmp_path, None).download_file("m")
    assert hub_of(second.always(body=OTHER).url, tmp_path, None).download_file("m")[0].read_bytes() == OTHER


@with_and_without_hash
def test_force_downloads_again(server, tmp_path, known):
    hub = hub_of(server.url, tmp_path, known)
    assert [hub.download_file("m", force=True)[1] for _ in range(2)] == [True, True]


@pytest.mark.parametrize("failure", [{"status": 503}, {"cut": 10}, {"body": OTHER}], ids=["503", "cut", "wrong"])
def test_a_failed_forced_download_keeps_the_good_copy(server, tmp_path, failure):
    hub = hub_of(server.url, tmp_path)
    path, _ = hub.download_file("m")
    server.always(**failure)
    with pytest.raises((DownloadError, IntegrityError)):
        hub.download_file("m", force=True)
    assert path.read_bytes() == DATA


def test_an_unchecked_download_is_still_checked_on_load(server, tmp_path):
    hub = hub_of(server.always(body=checkpoint({"bad": 1})).url, tmp_path)
    assert hub.download_file("m", check_hash=False)[1]
    with pytest.raises(IntegrityError):
        hub.load_state_dict("m")


@with_and_without_hash
def test_a_good_copy_needs_no_write_to_the_folder(server, tmp_path, known):
    hub = hub_of(server.url, tmp_path, known)
    hub.download_file("m")
    os.utime(tmp_path, (0, 0))  # Permissions do not stop root, but any new file would change this time.
    tmp_path.chmod(0o555)
    try:
        assert (hub.download_file("m")[1], tmp_path.stat().st_mtime) == (False, 0)
    finally:
        tmp_path.chmod(0o755)


@pytest.mark.parametrize("method", ["download_file", "remove_file"])
def test_a_linked_folder_cannot_lead_a_write_outside(server, tmp_path, method):
    for folder in ("root", "far"):
        (tmp_path / folder).mkdir()
    (tmp_path / "far/a").write_bytes(OTHER)
    (tmp_path / "root/link").symlink_to(tmp_path / "far")
    with pytest.raises(ValueError, match="outside register_root"):
        getattr(hub_of(server.url, tmp_path / "root", fname="link/a"), method)("m")
    assert (tmp_path / "far/a").read_bytes() == OTHER


def test_a_linked_file_is_replaced_and_not_written_through(server, tmp_path):
    (tmp_path / "far").write_bytes(OTHER)
    (tmp_path / "model.pt").symlink_to(tmp_path / "far")
    assert hub_of(server.url, tmp_path).download_file("m")[0].read_bytes() == DATA
    assert (tmp_path / "far").read_bytes() == OTHER


def test_remove_file_leaves_nothing(server, tmp_path):
    hub = hub_of(server.url, tmp_path, None)
    hub.download_file("m")
    server.always(cut=10)
    with pytest.raises(DownloadError):
        hub.download_file("m", force=True)
    hub.remove_file("m")
    hub.remove_file("m")
    assert (names_in(tmp_path), hub.names) == ([], ["m"])


def test_reads_the_stored_receipt(tmp_path):
    shutil.copy(FIXTURES / "receipt_v1.json", tmp_path / ".m.receipt.json")
    assert _receipt(tmp_path / "m")["sha256"] == sha256(b"abc")


def test_a_receipt_has_the_stored_form(server, tmp_path):
    hub_of(server.url, tmp_path, None).download_file("m")
    written, stored = tmp_path / ".model.pt.receipt.json", FIXTURES / "receipt_v1.json"
    assert json.loads(written.read_text()).keys() == json.loads(stored.read_text()).keys()


@pytest.fixture
def old_copy(tmp_path, monkeypatch):
    """A download in the folder named `~` that torchwrench makes."""
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "~/.cache/torch/hub/checkpoints/model.pt"
    path.parent.mkdir(parents=True)
    path.write_bytes(DATA)
    return path


@with_and_without_hash
@pytest.mark.parametrize("can_link", [True, False])
def test_an_old_download_is_adopted_and_kept(server, old_copy, monkeypatch, known, can_link):
    if not can_link:
        monkeypatch.setattr(os, "link", lambda *_: os.stat(""))
    path, downloaded = RegistryHub({"m": entry(server.url, known)}, offline=True).download_file("m")
    assert (path, downloaded) == (Path.home() / ".cache/torch/hub/checkpoints/model.pt", False)
    assert (path.read_bytes(), old_copy.read_bytes(), names_in(path.parent)) == (DATA, DATA, ["model.pt"])


def test_an_old_download_is_used_in_place_if_the_root_cannot_be_made(server, old_copy):
    (Path.home() / ".cache").touch()
    assert RegistryHub({"m": entry(server.url)}).download_file("m") == (old_copy, False)


def test_a_bad_old_download_is_neither_used_nor_touched(server, old_copy):
    damaged = damage(old_copy)
    assert RegistryHub({"m": entry(server.url)}).download_file("m")[0].read_bytes() == DATA
    assert old_copy.read_bytes() == damaged


def test_a_root_of_none_adopts_from_torchwrenchs_cache(server):
    old = Path.home() / ".cache/torchwrench/checkpoints/model.pt"
    old.parent.mkdir(parents=True)
    old.write_bytes(DATA)
    assert hub_of(server.url, None).download_file("m") == (
        Path.home() / ".cache/tensorwrench/checkpoints/model.pt",
        False,
    )
