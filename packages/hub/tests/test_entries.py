import hashlib

import pytest

from tensorwrench.hub import IntegrityError, RegistryHub

from .helpers import hub_of
from .server import DATA, OTHER, sha256


@pytest.mark.parametrize("fname", ["../a", "a/../../b", "/a", "..\\a", "C:\\a", "C:a", "", ".", "a\0"])
def test_fname_cannot_leave_the_root(server, tmp_path, fname):
    with pytest.raises(ValueError, match="'m': fname must be a relative path"):
        hub_of(server.url, tmp_path, fname=fname)


def test_nor_when_it_is_changed_later(server, tmp_path):
    hub = hub_of(server.url, tmp_path / "root")
    hub.infos["m"]["fname"] = "../a"
    with pytest.raises(ValueError, match="fname"):
        hub.download_file("m")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"fname": None}, "needs 'fname'"),
        ({"hash_type": "crc", "hash_value": "00"}, "hash_type must be one of"),
        ({"hash_value": "00"}, "hash_type must be one of"),
        ({"hash_value": 12}, "hash_value must be a string"),
        ({"sha256": "00"}, "'sha256' would not be checked"),
    ],
)
def test_a_bad_entry_is_named(server, tmp_path, fields, message):
    with pytest.raises(ValueError, match=f"'m'.*{message}"):
        hub_of(server.url, tmp_path, None, **fields)


@pytest.mark.parametrize("kind", ["md5", "sha256", "SHA256"])
def test_letter_case_does_not_matter(server, tmp_path, kind):
    hub = hub_of(server.url, tmp_path, hash_type=kind, hash_value=hashlib.new(kind.lower(), DATA).hexdigest().upper())
    assert (hub.download_file("m")[1], hub.is_valid_hash("m")) == (True, True)


@pytest.mark.parametrize("fields", [{"hash_value": sha256(OTHER)}, {"hash_type": "sha256", "hash_value": ""}])
def test_half_a_hash_is_not_a_pass(server, tmp_path, fields):
    with pytest.raises(IntegrityError):
        hub_of(server.url, tmp_path, None, **fields).download_file("m")


def test_entries_are_copied(server):
    infos = {"m": {"url": server.url, "fname": "a"}}
    hub = RegistryHub(infos)
    infos["m"]["fname"] = "b"
    assert hub.get_path("m").name == "a"
