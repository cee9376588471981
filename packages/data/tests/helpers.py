"""Items and comparisons that the tests share."""

import contextlib
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

FIXTURES = Path(__file__).parent / "fixtures"


def assert_same(got, want, where="value"):
    """Compare types, dtypes, shapes, key order and bits."""
    assert type(got) is type(want), f"{where}: {got!r} is not like {want!r}"
    if isinstance(want, dict):
        assert list(got) == list(want), where
        for key in want:
            assert_same(got[key], want[key], f"{where}[{key!r}]")
    elif isinstance(want, list | tuple):
        assert len(got) == len(want), where
        for index, pair in enumerate(zip(got, want, strict=True)):
            assert_same(*pair, f"{where}[{index}]")
    elif isinstance(want, torch.Tensor):
        assert (got.dtype, got.shape) == (want.dtype, want.shape), where
        assert _bits(got) == _bits(want), where
    elif isinstance(want, np.ndarray | np.number | np.datetime64):
        assert got.shape == want.shape, where
        if want.dtype.kind in "OUS":
            assert got.dtype.kind == want.dtype.kind, where
            assert_same(got.tolist(), want.tolist(), where)
        else:
            assert got.dtype == want.dtype and got.tobytes() == want.tobytes(), where
    else:
        assert repr(got) == repr(want) and (got == want or want != want), where


def _bits(tensor):
    return (
        tensor.detach().resolve_conj().flatten().clone(memory_format=torch.contiguous_format).view(torch.uint8).tolist()
        if tensor.numel()
        else []
    )


def utterances(count=6, start=0):
    """Items that both layouts and torchwrench can hold."""
    return [
        {
            "audio": torch.arange(3 * (40 + 7 * n), dtype=torch.float32).reshape(3, -1) + n,
            "blob": b"\x00b" * n,
            "flag": n % 2 == 0,
            "label": n,
            "pair": [n / 2, 1.0],
            "phase": np.full(2, n + 1j, np.complex64),
            "text": "é" * n,
            "words": ["to", "be", "ör"][: n % 4],
        }
        for n in range(start, start + count)
    ]


def varied(count=3):
    """Items with every kind of column. tests/fixtures/ragged_v1.h5 holds them."""
    return [
        {
            "wave": torch.arange(1100 * n, dtype=torch.float32),
            "half": torch.full((n, 2), 1.5, dtype=torch.bfloat16),
            "number": [1, 2.5, None][n % 3],
            "span": [0, n + 0.5],
            "text": "a\0" * n,
            "words": ("x", "\ud800")[:n],
            "a/b": b"\0" * n,
            "meta": {"path": Path(f"{n}.wav"), "empty": []},
            "tree": [[1], ["two", {3: np.int8(n)}], 2**70, np.datetime64("2001-02-03")],
        }
        for n in range(count)
    ]


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)


@contextlib.contextmanager
def descriptor_limit(spare):
    """Let the process open only this many more files."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + spare, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
