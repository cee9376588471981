import pickle
from pathlib import Path

import pytest
import torch

from tensorwrench.hub import IntegrityError, RegistryHub

from .helpers import checkpoint, damage, entry, hub_of
from .server import DATA, OTHER, names_in, sha256

NESTED = checkpoint({"model": {"a": 1}, "ema": {"a": 2}})


def test_the_default_root_is_in_the_home_folder():
    assert RegistryHub({}).register_root == Path.home() / ".cache/torch/hub/checkpoints"


def test_a_relative_root_survives_a_change_of_folder(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hub = hub_of(server.url, "root")
    monkeypatch.chdir(Path.home())
    assert (hub.paths, names_in(tmp_path)) == ([tmp_path / "root/model.pt"], [])


def test_names_need_not_be_strings(server, tmp_path):
    hub = RegistryHub[tuple]({("base", 2): entry(server.always(body=NESTED).url, NESTED)}, tmp_path)
    assert hub.load_state_dict(("base", 2))["ema"] == {"a": 2}


def test_pickles_for_worker_processes(server, tmp_path):
    assert pickle.loads(pickle.dumps(hub_of(server.url, tmp_path))).download_file("m")[1]


@pytest.mark.parametrize("method", ["get_path", "download_file", "load_state_dict", "is_valid_hash", "remove_file"])
def test_an_unknown_name_lists_the_names(server, tmp_path, method):
    with pytest.raises(ValueError, match=r"\['m'\], got 'x'"):
        getattr(hub_of(server.url, tmp_path), method)("x")


def test_options_reach_the_download(server, tmp_path):
    hub = RegistryHub({"m": entry(server.then(6, status=503).url)}, tmp_path, retries=6, headers={"Token": "t"})
    hub.download_file("m")
    assert server.sent("Token") == ["t"] * 7


@pytest.mark.parametrize("way", ["call", "registry", "environment"])
@pytest.mark.parametrize(("content", "error"), [(None, FileNotFoundError), (OTHER, IntegrityError)], ids=["no", "bad"])
def test_offline_fetches_nothing(server, tmp_path, monkeypatch, way, content, error):
    monkeypatch.setenv("TENSORWRENCH_OFFLINE", str(way == "environment"))
    if content:
        (tmp_path / "model.pt").write_bytes(content)
    hub = RegistryHub({"m": entry(server.url)}, tmp_path, offline=way == "registry")
    with pytest.raises(error, match="offline"):
        hub.load_state_dict("m", offline=way == "call")
    assert server.requests == []


def test_state_dict_key_applies_to_the_name_and_to_its_path(server, tmp_path):
    hub = hub_of(server.always(body=NESTED).url, tmp_path, NESTED, state_dict_key="ema")
    assert [hub.load_state_dict(key) for key in ("m", hub.get_path("m"), str(hub.get_path("m")))] == [{"a": 2}] * 3


def test_the_path_of_a_registered_file_is_checked_too(server, tmp_path):
    torch.save({"bad": 1}, tmp_path / "model.pt")
    with pytest.raises(IntegrityError):
        hub_of(server.url, tmp_path).load_state_dict(tmp_path / "model.pt", offline=True)


def test_a_name_that_is_also_a_file_is_an_error(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.save({"file": 1}, "m")
    hub = hub_of(server.url, tmp_path)
    with pytest.raises(ValueError, match="'m' is both an entry and the file"):
        hub.load_state_dict("m")
    assert hub.load_state_dict(tmp_path / "m") == {"file": 1}


def test_plain_headers_need_one_origin(server, second, tmp_path):
    infos = {"a": entry(server.url), "local": entry("file:///a", fname="a"), "b": entry(f"{server.base}/b", fname="b")}
    hub = RegistryHub(infos, tmp_path, headers={"Token": "hush"})
    hub.infos["c"] = entry(second.url, fname="c")
    for call in (lambda: hub.download_file("c"), lambda: RegistryHub(hub.infos, headers={"Token": "hush"})):
        with pytest.raises(ValueError, match="give them by origin") as caught:
            call()
        assert "hush" not in str(caught.value)
    assert second.requests == []


def test_headers_by_origin_go_to_that_origin_only(server, second, tmp_path):
    second.then().then(status=302, headers={"Location": server.url})
    infos = {"a": entry(server.url), "b": entry(second.url, fname="b"), "c": entry(second.url, fname="c")}
    hub = RegistryHub(infos, tmp_path, headers={f"{second.base.upper()}/": {"Token": "hush"}})
    for name in infos:
        hub.download_file(name)
    assert (server.sent("Token"), second.sent("Token")) == ([None] * 2, ["hush"] * 2)


@pytest.mark.parametrize("key", ["example.org", "https://example.org/private", "file:///a", 1])
def test_a_key_of_headers_must_be_an_origin(key):
    with pytest.raises(ValueError, match="keyed by origins"):
        RegistryHub({}, headers={key: {"Token": "hush"}})


def test_is_valid_hash_needs_the_file(server, tmp_path):
    with pytest.raises(FileNotFoundError, match="download_file"):
        hub_of(server.url, tmp_path).is_valid_hash("m")


def test_is_valid_hash_with_no_hash_warns_and_needs_a_whole_file(server, tmp_path, caplog):
    hub = hub_of(server.url, tmp_path, None)
    assert not hub.is_valid_hash("m")
    assert "no hash_value" in caplog.text
    hub.download_file("m")
    assert hub.is_valid_hash("m")


@pytest.fixture
def local(tmp_path):
    """A registry whose entry `best` is a file in its own root."""
    hub = RegistryHub({}, tmp_path / "run")
    (tmp_path / "run/weights").mkdir(parents=True)
    (tmp_path / "run/weights/model.pt").write_bytes(NESTED)
    hub.register("best", tmp_path / "run/weights/model.pt", state_dict_key="model")
    return hub


def test_register_records_the_hash_and_copies_nothing(local):
    path = local.get_path("best")
    assert local.infos["best"] == entry(path.as_uri(), NESTED, fname="weights/model.pt", state_dict_key="model")
    assert (local.load_state_dict("best", offline=True), names_in(path.parent)) == ({"a": 1}, ["model.pt"])


@pytest.mark.parametrize(("method", "args"), [("load_state_dict", ()), ("download_file", ()), ("download_file", (1,))])
def test_a_damaged_file_with_no_other_source_is_an_error_and_stays(local, method, args):
    damaged = damage(local.get_path("best"))
    with pytest.raises(IntegrityError, match=r"model\.pt is damaged.*the registry knows no other source"):
        getattr(local, method)("best", *args)
    assert local.get_path("best").read_bytes() == damaged


def test_a_missing_file_with_no_other_source_is_an_error(local):
    local.get_path("best").unlink()
    with pytest.raises(FileNotFoundError, match="no other source"):
        local.load_state_dict("best")


def test_remove_file_spares_a_file_with_no_other_source(local):
    with pytest.raises(ValueError, match="does not delete it"):
        local.remove_file("best")
    assert local.is_valid_hash("best")


def test_registering_again_takes_the_new_content(local):
    torch.save({"new": 1}, local.get_path("best"))
    local.register("best", local.get_path("best"))
    assert local.load_state_dict("best") == {"new": 1}


def test_one_file_may_have_two_names(local):
    local.register("ema", local.get_path("best"), state_dict_key="ema")
    assert [local.load_state_dict(name) for name in local.names] == [{"a": 1}, {"a": 2}]


def test_a_file_from_elsewhere_is_copied_in(local, tmp_path):
    (tmp_path / "far.pt").write_bytes(NESTED)
    local.register("far", tmp_path / "far.pt")
    (tmp_path / "far.pt").unlink()
    assert (local.get_path("far"), local.load_state_dict("far")["ema"]) == (tmp_path / "run/far.pt", {"a": 2})


def test_a_damaged_copy_whose_original_is_gone_is_an_error_and_stays(local, tmp_path):
    (tmp_path / "far.pt").write_bytes(NESTED)
    local.register("far", tmp_path / "far.pt")
    (tmp_path / "far.pt").unlink()
    damaged = damage(local.get_path("far"))
    with pytest.raises(IntegrityError, match=r"far\.pt is damaged.*there is no file at"):
        local.load_state_dict("far")
    assert local.get_path("far").read_bytes() == damaged


def test_and_can_be_registered_again_with_new_content(local, tmp_path):
    for content in (DATA, OTHER):
        (tmp_path / "far.pt").write_bytes(content)
        local.register("far", tmp_path / "far.pt")
    assert (local.get_path("far").read_bytes(), local.infos["far"]["hash_value"]) == (OTHER, sha256(OTHER))


@pytest.mark.parametrize(("name", "fname"), [("best", "weights/model.pt"), ("x", "weights/model.pt"), ("x", "notes")])
def test_register_never_takes_the_place_of_another_file(local, tmp_path, name, fname):
    (tmp_path / "run/notes").write_bytes(NESTED)
    (tmp_path / "far.pt").write_bytes(DATA)
    with pytest.raises(FileExistsError, match="pass another fname"):
        local.register(name, tmp_path / "far.pt", fname=fname)
    assert ((tmp_path / "run" / fname).read_bytes(), local.names) == (NESTED, ["best"])


def test_a_download_never_replaces_another_entrys_only_copy(local, server):
    local.infos["remote"] = entry(server.url, fname="weights/model.pt")
    with pytest.raises(ValueError, match="only copy of 'best'"):
        local.download_file("remote")
    assert local.is_valid_hash("best")


def test_register_needs_a_file(local, tmp_path):
    with pytest.raises(FileNotFoundError, match="path must be an existing file"):
        local.register("x", tmp_path)
