import argparse

import numpy as np
import pytest
import torch

import tensorwrench as tw
from tensorwrench._cli import main
from tensorwrench.serialization import dump_to


def inspected(path, capsys):
    assert main(["inspect", str(path)]) == 0
    title, _, *rows = capsys.readouterr().out.splitlines()
    return title, [" ".join(row.split()) for row in rows]


def test_info_gives_versions_kernels_and_why_none_runs(capsys):
    assert main(["info"]) == 0
    info = dict(line.split(": ", 1) for line in capsys.readouterr().out.splitlines())
    assert (info["tensorwrench"], info["torch"]) == (tw.__version__, torch.__version__)
    assert (info["ctc on cpu"], info["lightconv on cpu"]) == (tw.ctc.backend("cpu"), tw.lightconv.backend("cpu"))
    if not torch.cuda.is_available():
        assert info["ctc on cuda"] == "pytorch, because torch finds no GPU"


@pytest.mark.parametrize("layout", ["ragged", "padded"])
def test_inspect_lists_a_datasets_columns(layout, tmp_path, capsys):
    items = [{"x": torch.ones(4, n), "label": n} for n in (1, 5, 2)]
    tw.data.pack_to_hdf(items, tmp_path / "a.bin", layout=layout).close()
    title, rows = inspected(tmp_path / "a.bin", capsys)
    assert "3 items" in title
    assert rows == ["label (3,) int64", "x (3, 4, 5) float32"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.skipif(not hasattr(torch, "quantize_per_tensor"), reason="this torch has no quantized tensors")
def test_inspect_lists_quantized_tensors(tmp_path, capsys):
    dump_to({"w": torch.quantize_per_tensor(torch.ones(2, 3), 1.0, 0, torch.qint8)}, tmp_path / "a.pt")
    assert inspected(tmp_path / "a.pt", capsys)[1] == ["w (2, 3) qint8"]


@pytest.mark.parametrize("name", ["a.pt", "a.safetensors", "a.npz", "a.pt.gz", "a.safetensors.xz", "a.npz.bz2"])
def test_inspect_lists_tensors(name, tmp_path, capsys):
    tensors = {"ids": torch.zeros(7, dtype=torch.uint8), "w": torch.zeros(2, 3).half()}
    dump_to({k: v.numpy() for k, v in tensors.items()} if "npz" in name else tensors, tmp_path / name)
    assert sorted(inspected(tmp_path / name, capsys)[1]) == ["ids (7,) uint8", "w (2, 3) float16"]


def test_inspect_walks_a_training_checkpoint(tmp_path, capsys):
    state = {"model": {"w": torch.zeros(2)}, "groups": [{"lr": 0.1}], "args": argparse.Namespace(), "log": [1.0, 2.0]}
    torch.save(state, tmp_path / "a.ckpt")
    rows = ["model.w (2,) float32", "groups.0.lr float", "args Namespace", "log (2,) list"]
    assert inspected(tmp_path / "a.ckpt", capsys)[1] == rows


def test_inspect_reads_no_values(tmp_path, capsys):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (1 << 34,)})
        file.truncate(file.tell() + (4 << 34))  # Sparse.
    assert inspected(tmp_path / "a.npy", capsys)[1] == [f"a ({1 << 34},) float32"]


@pytest.mark.parametrize("name", ["a.pt", "a.safetensors", "a.npy", "a.npz", "a.h5", "a.json", "absent"])
def test_inspect_names_a_cut_or_foreign_file_in_one_line(name, tmp_path, capsys):
    path, values = tmp_path / name, torch.zeros(3000)
    if name != "absent":
        content = {"a.npy": values.numpy(), "a.npz": {"x": values.numpy()}, "a.json": [0] * 3000}
        dump_to(content.get(name, {"x": values}), path)
        path.write_bytes(path.read_bytes()[:4000])
    assert main(["inspect", str(path)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert name in line


class Runs:
    def __reduce__(self):
        return open, ("ran", "w")


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("protocol", [2, 4])
def test_inspect_lists_unknown_classes_without_running_them(zipped, protocol, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = pytest.importorskip("omegaconf").OmegaConf.create({"model": {"sizes": [1, 2]}, "lr": "${model}"})
    state = {"cfg": config, "hook": Runs(), "net": torch.nn.Sequential(torch.nn.Linear(3, 2)), "w": torch.zeros(2)}
    torch.save(state, "a.ckpt", pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    assert inspected("a.ckpt", capsys)[1] == [
        "cfg DictConfig (not loaded)",
        "hook open (not loaded)",
        "net Sequential (not loaded)",
        "net.0.weight (2, 3) float32",
        "net.0.bias (2,) float32",
        "w (2,) float32",
    ]
    assert not (tmp_path / "ran").exists()
