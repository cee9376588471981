"""Tests run in the same sandbox as build actions, so what is hidden here was hidden from the compilers too."""

import os
import re
import sys
from pathlib import Path

import pytest

from .repository import ROOT, bazel_paths

sandboxed = pytest.mark.skipif("linux-sandbox" not in os.getcwd(), reason="only Bazel's linux-sandbox can hide paths")


@pytest.mark.parametrize("folder", ["/usr/include", "/usr/lib/gcc", "/usr/local/cuda", "/usr/local/include"])
@sandboxed
def test_the_hosts_headers_and_libraries_are_hidden(folder):
    assert not os.access(folder, os.R_OK | os.X_OK) or not os.path.isdir(folder) or not os.listdir(folder)


@pytest.mark.parametrize("program", ["as", "g++", "gcc", "ld"])
@sandboxed
def test_the_hosts_compilers_are_hidden(program):
    assert not os.access(f"/usr/bin/{program}", os.X_OK)


def test_the_interpreter_is_the_pinned_one():
    assert Path(sys.prefix).resolve() == bazel_paths("PYTHON311")[0].resolve()


def test_locks_hold_hashes_and_no_addresses():
    locks = sorted((ROOT / "third_party/locks").iterdir())
    assert len(locks) > 10
    for lock in locks:
        rows = [line for line in lock.read_text().splitlines() if line not in "[]"]
        assert not any("/" in row for row in rows), lock
        assert lock.name == "torch.txt" or all(re.search("sha256.{1,4}[0-9a-f]{64}", row) for row in rows), lock
