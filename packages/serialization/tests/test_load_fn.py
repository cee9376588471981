import argparse
import io
import pathlib
import pickle

import numpy as np
import pytest
import torch

from tensorwrench.serialization import dump_to, dump_torch, load_from

from .helpers import FIXTURES, SAMPLES, Touches, write


@pytest.mark.parametrize("extension", sorted({*SAMPLES, "h5", "mp3", "wav"}))
@pytest.mark.parametrize("zipped", [True, False])
def test_a_torch_archive_opens_under_any_name(extension, zipped, tmp_path):
    dump_torch({"a": torch.ones(1)}, tmp_path / f"a.{extension}", _use_new_zipfile_serialization=zipped)
    assert load_from(tmp_path / f"a.{extension}", map_location="cpu")["a"].item() == 1
    assert load_from(tmp_path / f"a.{extension}")["a"].item() == 1


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("archive.json", {"step": 3, "w": torch.arange(4.0)}),
        ("array.jsonl", [{"id": 1, "text": "a\u2028b"}, {"id": 2, "text": "c"}]),
        ("commas.tsv", [{"id": "007", "text": "a, b"}, {"id": "008", "text": "c"}]),
    ],
)
def test_files_from_torchwrench(name, expected):
    assert repr(load_from(FIXTURES / f"torchwrench_{name}")) == repr(expected)


def test_yaml_from_torchwrench():
    expected = {"betas": (0.9, 0.99), "root": pathlib.Path("data/train"), "sizes": {"a": 1}, "shape": (2, 3)}
    assert load_from(FIXTURES / "torchwrench_tuples.yaml") == expected


def test_torchwrenchs_empty_jsonl(tmp_path):
    assert load_from(write(tmp_path / "a.jsonl", "[]")) == []


def test_a_pickle_of_data_loads(tmp_path):
    value = argparse.Namespace(array=np.arange(2), tensor=torch.ones(1))
    dump_to(value, tmp_path / "a.pkl")
    assert repr(load_from(tmp_path / "a.pkl")) == repr(value)


@pytest.mark.parametrize("name", ["a.pkl", "a.PICKLE", "a.pt", "a.npy", "a.unknown"])
def test_a_pickle_runs_no_code(name, tmp_path):
    with pytest.raises((pickle.UnpicklingError, ValueError), match=name):
        load_from(write(tmp_path / name, pickle.dumps(Touches(tmp_path / "ran"))))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("consent", [{"saving_backend": "pickle"}, {"weights_only": False}])
def test_a_pickle_runs_code_on_request(consent, tmp_path):
    dump_to(Touches(tmp_path / "ran"), tmp_path / "a.pkl")
    load_from(tmp_path / "a.pkl", **consent).close()
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "value", [list(range(9)), argparse.Namespace(a=np.arange(9), b="text")], ids=["builtins", "classes"]
)
def test_every_cut_of_a_pickle_is_a_named_error(value):
    content = pickle.dumps(value)
    for end in range(len(content)):
        file = io.BytesIO(content[:end])
        file.name = "a.pkl"
        with pytest.raises(pickle.UnpicklingError, match=r"a\.pkl: "):
            load_from(file)


@pytest.mark.parametrize("backend", ["csv", "json", "yaml", "pickle", "torch", "numpy", "safetensors"])
def test_torchwrench_reads_our_files(backend, tmp_path):
    peer = pytest.importorskip("torchwrench")
    value = {"csv": [{"a": "x", "b": "y"}], "numpy": np.arange(2), "safetensors": {"a": torch.ones(1)}}.get(
        backend, {"a": [1]}
    )
    dump_to(value, tmp_path / "a", saving_backend=backend)
    assert repr(peer.load_from(tmp_path / "a", saving_backend=backend)) == repr(value)


def test_a_star_import_leaves_the_users_libraries_alone():
    scope = {}
    exec("from tensorwrench.serialization import *", scope)
    assert {"torch", "json", "csv", "numpy", "pickle", "yaml", "safetensors", "load_from"} & scope.keys() == {
        "load_from"
    }
