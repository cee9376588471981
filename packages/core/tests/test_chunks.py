from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from tensorwrench.core import _chunks, checksum_any, fingerprint

from .helpers import peak_bytes


@pytest.mark.parametrize("wrap", [np.asarray, torch.from_numpy])
@given(shape=st.lists(st.integers(0, 5), max_size=3), limit=st.integers(1, 60), step=st.integers(1, 3))
def test_pieces_are_small_and_join_to_the_c_order_bytes(wrap, shape, limit, step):
    array = np.arange(np.prod(shape, dtype=int) * step, dtype=np.int32)[::step].reshape(shape).T
    with mock.patch.object(_chunks, "CHUNK_BYTES", limit):
        parts = [bytes(_chunks.raw_bytes(chunk)) for chunk in _chunks.iter_chunks(wrap(array))]
    assert b"".join(parts) == array.tobytes()
    assert all(len(part) <= max(limit, 4) for part in parts)


@pytest.mark.parametrize("function", [checksum_any, fingerprint])
def test_a_large_strided_array_is_never_copied_whole(function):
    array = np.broadcast_to(np.float32("nan"), (2, 4_000_000))
    function(array[:, :1])
    assert peak_bytes(lambda: function(array)) < array.nbytes / 4


@pytest.mark.parametrize("function", [checksum_any, fingerprint])
def test_the_size_of_pieces_does_not_change_the_result(function, monkeypatch):
    x = torch.randn(7, 9).log().T
    whole = function(x)
    monkeypatch.setattr(_chunks, "CHUNK_BYTES", 12)
    assert function(x) == whole
