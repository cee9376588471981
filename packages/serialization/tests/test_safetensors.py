import contextlib
import io
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from tensorwrench.serialization import dump_safetensors, load_safetensors, safetensors as module

from .helpers import write


def test_bytes_are_the_librarys():
    dtypes = [torch.bool, torch.uint8, torch.int16, torch.half, torch.bfloat16, torch.float, torch.long, torch.double]
    tensors = {f"é{dtype}": torch.arange(3).to(dtype) for dtype in dtypes} | {
        "empty": torch.ones(0, 2),
        "scalar": torch.tensor(1),
    }
    assert dump_safetensors(tensors, metadata={"a": "b"}) == safetensors.torch.save(tensors, {"a": "b"})


def stored_by_the_library():
    for dtype in sorted({value for value in vars(torch).values() if isinstance(value, torch.dtype)}, key=str):
        if not str(dtype).startswith("torch.q"):
            with contextlib.suppress(KeyError, safetensors.SafetensorError):
                tensor = (torch.arange(64, dtype=torch.uint8) % 2).view(2, 32).view(dtype)
                safetensors.torch.save({"a": tensor})
                yield str(dtype), tensor


@pytest.mark.parametrize("small_bytes", [1, 1 << 20])
def test_every_dtype_that_the_library_stores(small_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_SMALL_BYTES", small_bytes)
    tensors = dict(stored_by_the_library())
    content = dump_safetensors(tensors, tmp_path / "a")
    assert len(tensors) >= 16
    assert content == safetensors.torch.save(tensors)
    for file in (tmp_path / "a", io.BytesIO(content)):
        assert safetensors.torch.save(load_safetensors(file)) == content


def test_loaded_tensors_follow_neither_the_file_nor_each_other(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_SLAB_BYTES", 1 << 20)
    sizes = [0, 4096, 40_001, 50_003, 200_000, 300_000, 40_000]
    tensors = {str(index): torch.rand(size) for index, size in enumerate(sizes)}
    content = dump_safetensors(tensors, tmp_path / "a")
    loaded = load_safetensors(tmp_path / "a")
    write(tmp_path / "a", bytes(len(content)))
    for name, tensor in loaded.items():
        assert torch.equal(tensor, tensors[name])
        assert tensor.zero_().untyped_storage().nbytes() == tensor.nbytes


def test_mmap_maps_the_file(tmp_path):
    dump_safetensors({"w": torch.arange(3)}, tmp_path / "mapped.safetensors")
    weight = load_safetensors(tmp_path / "mapped.safetensors", mmap=True)["w"]
    assert (weight.tolist(), "mapped.safetensors" in Path("/proc/self/maps").read_text()) == ([0, 1, 2], True)


@pytest.mark.parametrize("copy_bytes", [8, 40, 1 << 20])
def test_tied_and_strided_tensors(copy_bytes, device, monkeypatch):
    monkeypatch.setattr(module, "_COPY_BYTES", copy_bytes)
    base = torch.randn(3, 4, 5, device=device, requires_grad=True)
    views = [
        base,
        base,
        base.permute(2, 0, 1),
        base[1:, ::2],
        base[1],
        base[0, 0, :1].expand(3, 3),
        base[:1, 2, 3],
        base[2, 1, 1],
    ]
    views += [torch.complex(base, base).conj(), torch.complex(base, base).conj().imag]
    loaded = load_safetensors(
        io.BytesIO(dump_safetensors({str(i): view for i, view in enumerate(views)})), device=device
    )
    assert all(torch.equal(loaded[str(i)], view) for i, view in enumerate(views))


@pytest.mark.parametrize("metadata", [None, {"step": "3"}])
def test_metadata(metadata, tmp_path):
    content = dump_safetensors({}, tmp_path / "a", metadata)
    for file in (tmp_path / "a", io.BytesIO(content)):
        assert load_safetensors(file, return_metadata=True) == ({}, metadata)


def test_convert_to_tensor():
    content = dump_safetensors({"a": [1], "b": np.arange(2)[::-1]}, convert_to_tensor=True)
    assert {name: x.tolist() for name, x in safetensors.torch.load(content).items()} == {"a": [1], "b": [1, 0]}


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ({"a": [1]}, "'a' must be a tensor"),
        ({1: torch.ones(1)}, "name must be a str"),
        ({"a": torch.eye(2).to_sparse()}, "dense"),
        ({"a": torch.ones(1, dtype=torch.complex128)}, "complex128"),
        (torch.ones(1), "mapping"),
    ],
)
def test_what_cannot_be_stored(tensors, message):
    with pytest.raises((TypeError, ValueError), match=message):
        dump_safetensors(tensors)


def test_a_cut_file_is_named(tmp_path):
    with pytest.raises(ValueError, match="weights: the file is cut short"):
        load_safetensors(write(tmp_path / "weights", dump_safetensors({"a": torch.ones(9)})[:-1]))
