import json
import os
import pickle
import shutil

import pytest

from tensorwrench.hub import DownloadError, IntegrityError, RegistryHub, download_file
from tensorwrench.hub._files import receipt_of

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
        hub_of(server.then(cut=1000).always(cut=0).url, tmp_path, known).download_file("m")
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


@pytest.mark.parametrize("fname", ["model.pt", "model"])
@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("bad", [b'{"error": "quota"}', b"Too many requests", b"Forbidden", b"", slice(-40), slice(99)])
def test_with_no_hash_a_bad_answer_is_not_pinned(server, tmp_path, fname, zipped, bad):
    whole = checkpoint({"a": 1}, _use_new_zipfile_serialization=zipped)
    server.always(body=whole).then(body=whole[bad] if isinstance(bad, slice) else bad)
    hub = hub_of(server.url, tmp_path, None, fname=fname)
    with pytest.raises(ValueError, match=r"was discarded|cut short|cannot be read"):
        hub.load_state_dict("m")
    assert [hub.load_state_dict("m"), hub.load_state_dict("m")] == [{"a": 1}] * 2
    assert len(server.requests) == 2


@pytest.mark.parametrize("bad", [b'{"error": "quota"}', b"", checkpoint({})[:-9]], ids=["message", "empty", "cut"])
def test_what_an_earlier_release_pinned_is_fetched_again(server, tmp_path, bad):
    (tmp_path / "model.pt").write_bytes(bad)
    receipt = {"version": 1, "source": sha256(server.url.encode()), "sha256": sha256(bad)}
    (tmp_path / ".model.pt.receipt.json").write_text(json.dumps(receipt))
    hub = hub_of(server.url, tmp_path, None)
    assert not hub.is_valid_hash("m")
    assert hub.download_file("m")[0].read_bytes() == DATA


def test_a_whole_checkpoint_that_is_refused_is_not_fetched_again(server, tmp_path):
    hub = hub_of(server.always(body=checkpoint(sha256)).url, tmp_path, None)
    for _ in range(2):
        with pytest.raises(pickle.UnpicklingError):
            hub.load_state_dict("m")
    assert len(server.requests) == 1


@pytest.fixture
def rivals(server, second):
    """Make the entries of two files that are both called model.pt."""

    def make(hashed):
        pairs = {"en": server.always(body=checkpoint("en")), "fr": second.always(body=checkpoint("fr"))}
        return {name: entry(host.url, host.reply.body if name in hashed else None) for name, host in pairs.items()}

    return make


every_pairing = pytest.mark.parametrize("hashed", ["", "en", "fr", "en fr"])


@every_pairing
def test_two_entries_with_one_fname_each_keep_their_file(rivals, tmp_path, hashed):
    hub = RegistryHub(rivals(hashed), tmp_path)
    paths = [hub.download_file(name)[0] for name in hub.names]
    assert (paths, [path.read_bytes() for path in paths]) == (hub.paths, [checkpoint("en"), checkpoint("fr")])
    assert [hub.load_state_dict(name, offline=True) for name in hub.names] == ["en", "fr"]
    hub.remove_file("en")
    assert [path.exists() for path in paths] == [False, True]


def test_a_file_of_unknown_origin_goes_to_neither(rivals, tmp_path):
    (tmp_path / "model.pt").write_bytes(checkpoint("en"))
    assert RegistryHub(rivals(""), tmp_path).load_state_dict("fr") == "fr"


@every_pairing
def test_two_registries_with_one_root_never_swap_files(rivals, tmp_path, hashed):
    en, fr = (RegistryHub({"m": fields}, tmp_path) for fields in rivals(hashed).values())
    assert [hub.load_state_dict("m") for hub in (en, fr, en, fr)] == ["en", "fr"] * 2
    assert not en.is_valid_hash("m")
    with pytest.raises((FileNotFoundError, IntegrityError), match=r"another URL|hash is"):
        en.load_state_dict("m", offline=True)


def test_a_file_replaced_between_the_check_and_the_load_is_not_returned(rivals, second, tmp_path):
    intruders = [second.url]

    def load(path):
        if intruders:
            download_file(intruders.pop(), path)
        return path.read_bytes()

    assert RegistryHub({"en": rivals("en")["en"]}, tmp_path).load_state_dict("en", load_fn=load) == checkpoint("en")


def test_mirrors_of_one_file_share_its_path(server, second, tmp_path):
    assert RegistryHub({"a": entry(server.url), "b": entry(second.url)}, tmp_path).paths == [tmp_path / "model.pt"] * 2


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


@pytest.mark.parametrize("failure", [{"status": 503}, {"cut": 0}, {"body": OTHER}], ids=["503", "cut", "wrong"])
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
    server.then(cut=10).always(cut=0)
    with pytest.raises(DownloadError):
        hub.download_file("m", force=True)
    hub.remove_file("m")
    hub.remove_file("m")
    assert (names_in(tmp_path), hub.names) == ([], ["m"])


def test_reads_the_stored_receipt(tmp_path):
    shutil.copy(FIXTURES / "receipt_v1.json", tmp_path / ".m.receipt.json")
    assert receipt_of(tmp_path / "m").sha256 == sha256(b"abc")


def test_a_receipt_has_the_stored_form(server, tmp_path):
    hub_of(server.url, tmp_path, None).download_file("m")
    written, stored = tmp_path / ".model.pt.receipt.json", FIXTURES / "receipt_v1.json"
    assert json.loads(written.read_text()).keys() == json.loads(stored.read_text()).keys()
