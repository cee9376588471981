import io
import json

import pytest
import torch

from tensorwrench.serialization import dump_fn, dump_to, load_from

from .helpers import SAMPLES


@pytest.mark.parametrize("extension", SAMPLES)
def test_the_extension_decides_in_any_case(extension, tmp_path):
    value, extra, plain = SAMPLES[extension]
    path = tmp_path / f"a.b.{extension.upper()}"
    content = dump_to(value, path, **extra)
    assert (path.read_bytes()[30:46] == b"archive/data.pkl") == (extension == "pt")
    assert len(content) > 0
    assert plain(load_from(path)) == plain(value)


@pytest.mark.parametrize("name", ["a.pth", "a.ckpt", "a.bin", "a", "a.json/b"])
def test_other_names_mean_torch(name, tmp_path):
    dump_to([1], tmp_path / name)
    assert torch.load(tmp_path / name) == [1]


def test_no_name_means_torch():
    assert load_from(io.BytesIO(dump_to([1]))) == [1]


def test_an_open_files_name_counts(tmp_path):
    with open(tmp_path / "a.json", "w") as file:
        dump_to([1], file)
    assert json.loads((tmp_path / "a.json").read_text()) == [1]


def test_the_back_end_overrides_the_extension(tmp_path):
    assert dump_to([1], tmp_path / "a.pt", saving_backend="json", indent=None) == "[1]"


def test_a_function_can_be_the_back_end():
    assert dump_to(1, "a", 2, saving_backend=lambda *args: args) == (1, "a", 2)


def test_an_unknown_back_end_lists_the_known():
    with pytest.raises(ValueError, match=r"saving_backend must be one of 'csv'.*got 'toml'"):
        dump_to(1, saving_backend="toml")


def test_the_old_name_warns():
    with pytest.warns(DeprecationWarning, match="use dump_to"):
        assert dump_fn.save(1, saving_backend="json") == "1"
