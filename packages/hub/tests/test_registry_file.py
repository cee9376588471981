import json
import shutil
from pathlib import Path

import pytest
import torch

from tensorwrench.hub import IntegrityError, RegistryHub

from .helpers import FIXTURES, checkpoint, damage, entry, hub_of
from .server import DATA

WEIGHTS = checkpoint({"model": {"a": 1}})


@pytest.fixture
def peer():
    pytest.importorskip("torchwrench")
    from torchwrench.hub import RegistryHub

    return RegistryHub


@pytest.fixture(params=[".", "checkpoints"])
def run(request, tmp_path):
    """A folder with a registry and its one local model."""
    root = tmp_path / "run é#" / request.param
    root.mkdir(parents=True)
    (root / "model.pt").write_bytes(WEIGHTS)
    hub = RegistryHub({}, root)
    hub.register("m", root / "model.pt", state_dict_key="model")
    hub.save(tmp_path / "run é#/registry.json")
    return tmp_path / "run é#"


def test_round_trip(server, tmp_path):
    hub = hub_of(server.url, tmp_path / "root", architecture="crnn", notes={"é": [1]})
    hub.save("~/a/r.json")
    back = RegistryHub.from_file("~/a/r.json")
    assert (back.infos, back.register_root) == (hub.infos, hub.register_root)


def test_tokens_are_not_saved(server, tmp_path):
    RegistryHub({"m": entry(server.url)}, headers={"Authorization": "hush"}).save(tmp_path / "r.json")
    assert "hush" not in (tmp_path / "r.json").read_text()


def test_torchwrench_reads_ours(peer, run):
    assert peer.from_file(run / "registry.json").load_state_dict("m") == {"a": 1}


def test_we_read_torchwrenchs(peer, server, tmp_path):
    infos = {"m": entry(server.always(body=WEIGHTS).url, WEIGHTS, state_dict_key="model")}
    peer(infos, tmp_path / "root").save(tmp_path / "r.json")
    hub = RegistryHub.from_file(tmp_path / "r.json")
    assert (hub.infos, hub.register_root, hub.load_state_dict("m")) == (infos, tmp_path / "root", {"a": 1})


def test_ours_survives_being_saved_elsewhere_by_torchwrench(peer, run, tmp_path):
    peer.from_file(run / "registry.json").save(tmp_path / "r.json")
    assert RegistryHub.from_file(tmp_path / "r.json").load_state_dict("m") == {"a": 1}


@pytest.fixture
def received(server, tmp_path):
    """A registry file whose root, `project`, is outside its own folder."""
    (tmp_path / "project").mkdir()
    hub_of(server.always(body=WEIGHTS).url, tmp_path / "project", WEIGHTS).save(tmp_path / "received/r.json")
    return tmp_path / "received/r.json"


def test_a_root_elsewhere_is_read(received, server, tmp_path):
    (tmp_path / "project/model.pt").write_bytes(WEIGHTS)
    assert (RegistryHub.from_file(received).load_state_dict("m"), server.requests) == ({"model": {"a": 1}}, [])


@pytest.mark.parametrize("method", ["download_file", "load_state_dict", "remove_file"])
def test_a_root_elsewhere_is_never_changed(received, tmp_path, method):
    (tmp_path / "project/model.pt").write_text("my work")
    with pytest.raises(PermissionError, match="pass register_root="):
        getattr(RegistryHub.from_file(received), method)("m")
    assert [path.read_text() for path in (tmp_path / "project").iterdir()] == ["my work"]


def test_what_a_root_elsewhere_lacks_goes_to_the_cache(received, tmp_path):
    hub = RegistryHub.from_file(received)
    assert hub.load_state_dict("m") == {"model": {"a": 1}}
    assert hub.get_path("m") == Path.home() / ".cache/tensorwrench/checkpoints/model.pt"
    with pytest.raises(PermissionError, match="pass register_root="):
        hub.register("other", received)
    assert list((tmp_path / "project").iterdir()) == []


def test_a_root_that_the_caller_names_is_written(received, tmp_path):
    hub = RegistryHub.from_file(received, register_root=tmp_path / "project")
    assert hub.download_file("m") == (tmp_path / "project/model.pt", True)


@pytest.mark.parametrize(
    ("root", "is_written"),
    [
        *((root, True) for root in ("own", "own/a", "~/.cache/torch/hub/checkpoints", "torch/hub/checkpoints")),
        *((root, False) for root in (".", "own/../far", "own/link", "~/.cache/torch/hub", "~/.cache/tensorwrench")),
    ],
)
def test_the_roots_that_a_file_may_choose(server, tmp_path, monkeypatch, root, is_written):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    Path("own").mkdir()
    Path("own/link").symlink_to(tmp_path)
    Path("own/r.json").write_text(json.dumps({"infos": {"m": entry(server.url)}, "register_root": root}))
    assert RegistryHub.from_file("own/r.json").download_file("m")[0].read_bytes() == DATA
    assert Path(root, "model.pt").expanduser().exists() == is_written


def test_opens_torchwrenchs_fixture():
    hub = RegistryHub.from_file(FIXTURES / "registry_torchwrench.json", register_root=FIXTURES, offline=True)
    assert (hub.names, hub.infos["tiny"]["architecture"]) == (["tiny", "unhashed"], "linear")
    assert hub.load_state_dict("tiny")["weight"].tolist() == [1, 2]


def test_opens_our_fixture(tmp_path):
    folder = shutil.copytree(FIXTURES, tmp_path / "copy")
    hub = RegistryHub.from_file(folder / "registry_v1.json")
    assert (hub.register_root, hub.load_state_dict("tiny")["weight"].tolist()) == (folder, [1, 2])


def test_torchwrench_opens_our_fixture(peer):
    assert peer.from_file(FIXTURES / "registry_v1.json").names == ["tiny"]


def test_a_moved_folder_keeps_working(run, tmp_path):
    run.rename(tmp_path / "moved")
    assert RegistryHub.from_file(tmp_path / "moved/registry.json").load_state_dict("m") == {"a": 1}
    assert not run.exists()


def test_a_folder_can_be_saved_and_moved_again(run, tmp_path):
    run.rename(tmp_path / "a")
    RegistryHub.from_file(tmp_path / "a/registry.json").save(tmp_path / "a/registry.json")
    (tmp_path / "a").rename(tmp_path / "b")
    assert RegistryHub.from_file(tmp_path / "b/registry.json").load_state_dict("m") == {"a": 1}


def test_a_copied_folder_does_not_depend_on_the_original(run, tmp_path):
    shutil.copytree(run, tmp_path / "copy")
    torch.save({"model": {"a": 2}}, next(run.rglob("model.pt")))
    assert RegistryHub.from_file(tmp_path / "copy/registry.json").load_state_dict("m") == {"a": 1}


def test_damage_in_a_copied_folder_is_an_error(run, tmp_path):
    model = next(shutil.copytree(run, tmp_path / "copy").rglob("model.pt"))
    damaged = damage(model)
    with pytest.raises(IntegrityError, match="no other source"):
        RegistryHub.from_file(tmp_path / "copy/registry.json").load_state_dict("m")
    assert model.read_bytes() == damaged


def test_a_file_moved_alone_still_points_at_the_old_folder(run, tmp_path):
    (run / "registry.json").rename(tmp_path / "r.json")
    hub = RegistryHub.from_file(tmp_path / "r.json")
    assert (hub.register_root.is_relative_to(run), hub.load_state_dict("m")) == (True, {"a": 1})


def test_a_link_to_the_file_is_not_a_move(run, tmp_path):
    run.rename(tmp_path / "moved")
    (tmp_path / "latest.json").symlink_to(tmp_path / "moved/registry.json")
    assert RegistryHub.from_file(tmp_path / "latest.json").load_state_dict("m") == {"a": 1}


def test_a_root_outside_the_folder_does_not_move(server, tmp_path):
    hub_of(server.url, tmp_path / "cache").save(tmp_path / "a/r.json")
    (tmp_path / "a").rename(tmp_path / "b")
    assert RegistryHub.from_file(tmp_path / "b/r.json").register_root == tmp_path / "cache"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"infos": {"m": {"_registry": {"version": 2}}}, "new": 1}, "format version 2, and this release reads 1"),
        ([], "JSON object"),
        ({"m": {}}, "'infos'"),
        ({"infos": {}, "offline": False}, r"unknown keys \['offline'\]"),
        ({"infos": {}, "register_root": 3}, "register_root must be"),
        ({"infos": {"m": 3}}, "entry 'm' must be a mapping"),
        ({"infos": {"m": {"url": "file:///a", "fname": "../a"}}}, "fname must be"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "r.json").write_text(json.dumps(content))
    with pytest.raises(ValueError, match=rf"r\.json: .*{message}"):
        RegistryHub.from_file(tmp_path / "r.json")
