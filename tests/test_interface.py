"""Released names and arguments keep working. After adding some, refresh interface.txt with //tools:interface."""

import functools
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import tensorwrench as tw
from tools.interface import lines, parameters

RELEASED = Path(__file__).with_name("interface.txt").read_text().splitlines()


def accepts(now, before):
    """Whether every call that `before` allowed still binds."""
    by_name = {entry.strip("/:="): (index, entry) for index, entry in enumerate(now)}
    for index, entry in enumerate(before):
        place, current = by_name.pop(entry.strip("/:="), (None, None))
        if current is None or (entry.endswith("=") and not current.endswith("=")):
            return False
        if entry[0] not in ":*" and (place != index or current[0] == ":" or (current[0] == "/" and entry[0] != "/")):
            return False
    return all(entry.endswith("=") or entry.startswith("*") for _, entry in by_name.values())


@pytest.mark.parametrize(
    ("now", "kept"),
    [("a b= c= :d=", True), ("a= b= :d=", True), ("a b :d=", False), ("b= a :d=", False), ("a b= :d= :e", False)],
)
def test_the_rule_for_signatures(now, kept):
    assert accepts(now.split(), ["a", "b=", ":d="]) == kept


def test_nothing_released_is_broken():
    broken = []
    for line in RELEASED:
        path, _, rest = line.partition(":")
        module = importlib.import_module(path)
        if "(" not in rest:
            broken += [f"{path}.{name}" for name in rest.split() if not hasattr(module, name)]
            continue
        name, _, before = rest.rstrip(")").partition("(")
        if not accepts(parameters(functools.reduce(getattr, name.split("."), module)), before.split()):
            broken.append(line)
    assert broken == []


def test_everything_public_is_on_record():
    assert sorted(set(lines()) - set(RELEASED)) == []


@pytest.mark.parametrize(
    "path", ["", ".nn", ".nn.functional", ".hub", ".optim", ".serialization", ".types", ".utils.data"]
)
def test_torchwrenchs_names_are_here(path):
    peer = pytest.importorskip("torchwrench" + path)
    ours = importlib.import_module("tensorwrench" + path)
    names = [name for name in peer.__dir__() if not name.startswith("_") and hasattr(peer, name)]
    assert len(names) > 3
    assert [name for name in names if not hasattr(ours, name)] == []


def test_submodules_resolve_from_the_root():
    assert tw.nn.functional.ctc_loss is tw.ctc.ctc_loss
    assert tw.nn.CTCLoss is tw.ctc.CTCLoss
    assert tw.utils.data.HDFDataset is tw.data.HDFDataset


def imported_after(code):
    probe = f"import sys, tensorwrench as tw; {code}; print(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-P", "-c", probe], capture_output=True, text=True, check=True).stdout.split()
    )


def test_importing_the_package_does_not_import_torch():
    assert not imported_after("tw.__version__") & {"torch", "numpy"}


def test_tensor_functions_import_no_file_library():
    code = (
        "F = tw.nn.functional; [getattr(F, n) for n in F.__all__]; tw.checksum_any(tw.pad_and_stack_rec([[1], []], 0))"
    )
    assert not imported_after(code) & {"pandas", "h5py", "yaml"}
