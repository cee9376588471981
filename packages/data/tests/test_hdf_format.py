"""Committed files must open forever, and new ones must follow docs/internals/hdf5-formats.md."""

import json
import struct
import zlib

import h5py
import numpy as np
import pytest
from hypothesis import given, strategies as st

from tensorwrench.data import HDFDataset, pack_to_hdf
from tensorwrench.data.hdf._codec.format import checksum

from .helpers import FIXTURES, assert_same, utterances, varied


def test_ragged_fixture():
    assert_same(list(HDFDataset(FIXTURES / "ragged_v1.h5", cast="source")), varied())


def test_padded_fixture():
    assert_same(list(HDFDataset(FIXTURES / "padded_v1.h5", cast="source")), utterances(4))


@pytest.mark.parametrize("name", ["torchwrench_0.9.2.h5", "torchwrench_0.9.2_gzip.h5"])
def test_torchwrench_fixture(name):
    expected = [{k: v.tolist() if hasattr(v, "tolist") else v for k, v in item.items()} for item in utterances(4)]
    assert_same(list(HDFDataset(FIXTURES / name, cast="as_builtin")), expected)


def test_torchwrench_fixture_of_tuples():
    dataset = HDFDataset(FIXTURES / "torchwrench_0.9.2_tuples.h5", cast="as_builtin")
    assert list(dataset) == [(*range(11), "é"), (*range(1, 12), "")]


def test_the_writer_still_writes_version_1(tmp_path):
    def columns(path):
        with h5py.File(path) as file:
            return json.loads(file["%manifest"][()].tobytes())["columns"]

    assert columns(pack_to_hdf(varied(), tmp_path / "a.h5").get_hdf_fpath()) == columns(FIXTURES / "ragged_v1.h5")


def test_h5py_alone_reads_a_large_column(tmp_path):
    arrays = [np.full((80, 2000 + n), n, "f4") for n in range(3)]
    pack_to_hdf({"x": arrays}, tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5") as file:
        values, offsets, shapes = (file["x"][name] for name in ("values", "offsets", "shapes"))
        assert_same([values[offsets[n] : offsets[n + 1]].reshape(shapes[n]) for n in range(3)], arrays)


@given(size=st.integers(0, 13_000) | st.sampled_from([4087, 4088, 4089, 8176]))
def test_checksum_follows_its_definition(size):
    data = np.random.default_rng(size).bytes(size)
    whole = size - size % 4088
    sums = [sum(struct.unpack("<511Q", data[start : start + 4088])) % 2**64 for start in range(0, whole, 4088)]
    assert checksum(data) == zlib.crc32(struct.pack(f"<{len(sums)}Q", *sums) + data[whole:])


def test_checksum_tells_constant_and_negated_blocks_apart():
    blocks = [np.full(511 * 512, value, "f8") for value in (0, 1, -1, 2, 4)]
    assert len({checksum(block.tobytes()) for block in blocks}) == 5
