import pytest
import torch

from tensorwrench.hub._structure import why_cut, why_stand_in

from .helpers import checkpoint


@pytest.mark.parametrize("kind", ["torch", "safetensors"])
def test_a_cut_shows(tmp_path, kind):
    save = checkpoint if kind == "torch" else pytest.importorskip("safetensors.torch").save
    content, path = save({"a": torch.ones(40), "b": torch.ones(3)}), tmp_path / "a"
    for size in [0, *range(10, len(content), 37), len(content) - 1, len(content)]:
        path.write_bytes(content[:size])
        assert (why_cut(path) is None) == (size == len(content)), size


@pytest.mark.parametrize(
    ("content", "name", "refused"),
    [
        (b"\n<!DOCTYPE html><p>Sign in", "a.pt", True),
        (b"<html>", "a.html", False),
        (b"version https://git-lfs", "a.pt", True),
        (b"<s>\n</s>\n", "vocab.txt", False),
    ],
)
def test_stand_ins(tmp_path, content, name, refused):
    (tmp_path / "a").write_bytes(content)
    assert bool(why_stand_in(tmp_path / "a", name)) == refused
