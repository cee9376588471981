"""One run of mypy, which is slow over torch, on a program that states what it expects with `assert_type`."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tensorwrench
from tools import torch_names

PROGRAM = """
# mypy: warn-unused-ignores
from typing import assert_type

import torch

import tensorwrench as tw
from tensorwrench.core import as_dtype, get_shape
from tensorwrench.nn.functional.new import zeros
from tensorwrench.types import FloatingTensor, FloatTensor2D, LongTensor1D, Tensor1D, Tensor2D, isinstance_generic


def matrix(x: Tensor2D) -> None: ...
def floats(x: FloatingTensor) -> None: ...


def narrows(x: torch.Tensor, either: LongTensor1D | str, anything: object) -> None:
    matrix(x)  # type: ignore[arg-type]
    if isinstance(x, FloatTensor2D):
        assert_type(x, FloatTensor2D)
        matrix(x)
        floats(x)
        assert_type(x.shape, torch.Size)
    if not isinstance(either, LongTensor1D):
        assert_type(either, str)
    if isinstance_generic(anything, list[int]):
        assert_type(anything, list[int])


assert_type(zeros((2, 3)), Tensor2D)
assert_type(zeros(2), Tensor1D)
matrix(zeros((2, 3, 4)))  # type: ignore[arg-type]
assert_type(LongTensor1D([1], device="cpu"), LongTensor1D)
floats(LongTensor1D([1]))  # type: ignore[arg-type]
assert_type(get_shape([1]), tuple[int, ...])
assert_type(as_dtype(torch.half), torch.dtype)

assert_type(tw.zeros((2, 3)), Tensor2D)
assert_type(tw.tensor([1], dtype=tw.float32), torch.Tensor)
assert_type(tw.nn.Linear(1, 1), torch.nn.Linear)
assert_type(tw.nn.functional.relu(tw.tensor(1)), torch.Tensor)
tw.nn.CTCLoss(from_logits=True), tw.cuda.is_available(), tw.optim.AdamW, tw.hub.load
tw.pad_dimm  # type: ignore[attr-defined]
tw.nn.Linaer  # type: ignore[attr-defined]
tw.nn.functional.pad_dimm  # type: ignore[attr-defined]
tw.optim.Adamw  # type: ignore[attr-defined]
tw.hub.RegistryHob  # type: ignore[attr-defined]
"""


@pytest.mark.parametrize("package", torch_names.PACKAGES)
def test_the_stubs_list_torchs_names(package):
    folder = Path(importlib.import_module(f"tensorwrench{package}").__file__).parent
    assert (folder / "_torch_names.pyi").read_text() == torch_names.stub(package), "run //tools:torch_names"


def test_mypy_sees_rank_and_dtype(tmp_path):
    """Each `type: ignore` above marks a call that must be rejected, since an unused one is an error."""
    # mypy does not follow `extend_path`, so the distributions' folders are gathered under one root.
    package = tmp_path / "lib" / "tensorwrench"
    package.mkdir(parents=True)
    entries = {entry.name: entry for root in reversed(tensorwrench.__path__) for entry in Path(root).iterdir()}
    for name, entry in entries.items():
        (package / name).symlink_to(entry.absolute())
    (tmp_path / "program.py").write_text(PROGRAM)
    options = ["--follow-imports=silent", f"--cache-dir={os.devnull}", "--config-file="]
    search_path = os.pathsep.join(os.path.abspath(path) for path in sys.path)
    result = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "program.py"],
        cwd=tmp_path,
        env={**os.environ, "MYPYPATH": str(package.parent), "PYTHONPATH": search_path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
