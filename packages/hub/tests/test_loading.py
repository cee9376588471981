import os
import pickle

import pytest
import torch

from tensorwrench.hub import RegistryHub

from .helpers import checkpoint, hub_of


class Trap:
    """Makes a folder when it is unpickled."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def serving(server, root, body, **fields):
    return hub_of(server.always(body=body).url, root, body, **fields)


@pytest.mark.parametrize("fname", ["model.pt", "model.pkl", "model.pickle", "model"])
@pytest.mark.parametrize("dumps", [checkpoint, pickle.dumps])
@pytest.mark.filterwarnings("ignore:Detected pickle protocol")
def test_no_code_runs_by_default(server, tmp_path, fname, dumps):
    hub = serving(server, tmp_path, dumps({"a": Trap(tmp_path / "ran")}), fname=fname, load_fn="pickle")
    with pytest.raises(pickle.UnpicklingError):
        hub.load_state_dict("m")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("dumps", "ask"), [(checkpoint, {"load_kwds": {"weights_only": False}}), (pickle.dumps, {"load_fn": "pickle"})]
)
def test_code_runs_when_the_caller_asks(server, tmp_path, dumps, ask):
    serving(server, tmp_path, dumps({"a": Trap(tmp_path / "ran")})).load_state_dict("m", **ask)
    assert (tmp_path / "ran").is_dir()


@pytest.mark.parametrize("load_fn", [None, "safetensors"])
def test_safetensors_go_to_the_device(server, tmp_path, load_fn):
    body = pytest.importorskip("safetensors.torch").save({"w": torch.ones(2)})
    hub = serving(server, tmp_path, body, fname="a.SafeTensors")
    assert hub.load_state_dict("m", device="meta", load_fn=load_fn)["w"].is_meta


@pytest.mark.parametrize("load_fn", [None, "torch", torch.load])
def test_torch_files_go_to_the_device(server, tmp_path, load_fn):
    hub = serving(server, tmp_path, checkpoint({"w": torch.ones(2)}))
    assert hub.load_state_dict("m", device="meta", load_fn=load_fn)["w"].is_meta


def test_a_function_gets_the_path_and_the_keywords(server, tmp_path):
    keywords = {"a": 1}
    got = hub_of(server.url, tmp_path).load_state_dict(
        "m", device="cpu", load_fn=lambda path, **given: (path, given), load_kwds=keywords
    )
    assert (got, keywords) == ((tmp_path / "model.pt", {"a": 1, "map_location": torch.device("cpu")}), {"a": 1})


def test_a_back_end_by_name(server, tmp_path):
    assert serving(server, tmp_path, b'{"a": 1}').load_state_dict("m", load_fn="json") == {"a": 1}


@pytest.mark.parametrize("bad", [{"load_fn": "zip"}, {"device": "cpu", "load_kwds": {"map_location": "meta"}}])
def test_bad_arguments_are_refused_before_the_download(server, tmp_path, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        hub_of(server.url, tmp_path).load_state_dict("m", **bad)
    assert server.requests == []


def test_a_missing_state_dict_key_lists_the_keys(server, tmp_path):
    with pytest.raises(KeyError, match=r"'model' is not in .*\['net'\]"):
        serving(server, tmp_path, checkpoint({"net": {}}), state_dict_key="model").load_state_dict("m")


def test_an_unregistered_path_is_loaded_whole(tmp_path):
    torch.save({"a": 1}, tmp_path / "a.pt")
    assert RegistryHub({}).load_state_dict(tmp_path / "a.pt") == {"a": 1}
