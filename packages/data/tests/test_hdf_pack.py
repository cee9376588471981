import dataclasses
import os
import signal
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
import torch

from tensorwrench.data import HDFDataset, pack_to_hdf
from tensorwrench.data.hdf._write import publish, spool

from .helpers import assert_same, descriptor_limit, python, utterances

SOURCE = {"cast": "source"}
layouts = pytest.mark.parametrize("layout", ["ragged", "padded"])


class Counting:
    """Has no __iter__ and never raises IndexError."""

    def __init__(self, length):
        self.length, self.reads = length, []

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        self.reads.append(index)
        return {"n": index, "pid": os.getpid()}


class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        return ({"n": n} for n in range(3))


def large(count):
    return ({"a": np.full(300_000, n, "f4"), "b": np.full(140_000, -n, "i8"), "c": n} for n in range(count))


@layouts
def test_each_item_is_read_and_transformed_once(tmp_path, layout):
    source, seen = Counting(5), []
    pack_to_hdf(source, tmp_path / "a.h5", lambda item: seen.append(item["n"]) or item, layout=layout)
    assert source.reads == seen == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "make",
    [
        lambda: ({"n": n} for n in range(3)),
        Stream,
        lambda: {"n": [0, 1, 2]},
        lambda: {"n": torch.arange(3)},
        lambda: {n: {"n": n} for n in range(3)},
        lambda: {f"utt{n}": {"n": n} for n in range(3)},
        lambda: pytest.importorskip("pandas").DataFrame({"n": [0, 1, 2]}, index=[7, 1, 0]),
    ],
)
def test_sources(tmp_path, make):
    assert pack_to_hdf(make(), tmp_path / "a.h5", num_workers=2 if make is Stream else 0)["n"].tolist() == [0, 1, 2]


def test_a_generator_may_reuse_its_buffer(tmp_path):
    buffer = np.zeros(2)
    items = ({"x": np.add(buffer, 1, out=buffer)} for _ in range(3))
    assert pack_to_hdf(items, tmp_path / "a.h5")["x"][:, 0].tolist() == [1, 2, 3]


def test_workers_keep_the_order(tmp_path):
    dataset = pack_to_hdf(Counting(20), tmp_path / "a.h5", num_workers=2, batch_size=3)
    assert dataset["n"].tolist() == list(range(20)) and len(set(dataset["pid"]) - {os.getpid()}) == 2


def test_an_error_in_a_worker_names_the_item(tmp_path):
    with pytest.raises(TypeError, match="item 1, key 'x'"):
        pack_to_hdf([{"x": 1}, {"x": object()}], tmp_path / "a.h5", num_workers=1)


def test_the_default_reads_every_item_in_this_process(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "fork")
    source = Counting(12)
    assert set(pack_to_hdf(source, tmp_path / "a.h5")["pid"]) == {os.getpid()} and source.reads == list(range(12))


def test_progress_bar(tmp_path, capsys):
    pack_to_hdf(utterances(3), tmp_path / "a.h5", verbose=1)
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize("system", ["linux", "no unnamed files", "no links"])
def test_large_columns(tmp_path, monkeypatch, system):
    monkeypatch.setattr(spool, "_SEGMENT", 1 << 20)
    if system == "no unnamed files":
        monkeypatch.setattr(publish, "_DESCRIPTORS", str(tmp_path / "absent"))
    elif system == "no links":
        monkeypatch.setattr(publish, "_DESCRIPTORS", str(tmp_path))
    assert_same(list(pack_to_hdf(large(3), tmp_path / "a.h5", ds_kwds=SOURCE)), list(large(3)))
    assert os.listdir(tmp_path) == ["a.h5"]


@layouts
def test_columns_may_outnumber_descriptors(tmp_path, layout):
    items = [{f"c{j}": np.full(5000 + j, n + j, ["i8", "f8"][n % 2 * j % 2]) for j in range(90)} for n in range(3)]
    with descriptor_limit(60):
        dataset = pack_to_hdf(items, tmp_path / "a.h5", layout=layout)
    assert all(np.array_equal(dataset[n, key], item[key]) for n, item in enumerate(items) for key in item)


@layouts
@pytest.mark.parametrize("col_kwds", [None, {"compression": "lzf"}])
def test_without_the_calls_that_windows_lacks(tmp_path, monkeypatch, layout, col_kwds):
    for name in ("preadv", "pread", "pwrite", "O_TMPFILE", "posix_fadvise", "fchmod", "sysconf"):
        monkeypatch.delattr(os, name, raising=False)
    monkeypatch.setattr("tempfile._O_TMPFILE_WORKS", False)
    dataset = pack_to_hdf(large(3), tmp_path / "a.h5", layout=layout, col_kwds=col_kwds, ds_kwds=SOURCE)
    with ThreadPoolExecutor(3) as pool:
        assert_same(list(pool.map(dataset.__getitem__, [0, 1, 2] * 2)), list(large(3)) * 2)


def test_a_large_column_can_be_promoted_by_its_last_item(tmp_path):
    items = [{"x": np.arange(200_000)}, {"x": np.array([0.5])}]
    assert_same(list(pack_to_hdf(items, tmp_path / "a.h5", ds_kwds=SOURCE)), items)


def test_one_long_item_does_not_inflate_the_file(tmp_path):
    items = [{"x": np.ones(500_000 if n == 7 else 500, "f4")} for n in range(1000)]
    path = pack_to_hdf(items, tmp_path / "a.h5").get_hdf_fpath()
    assert path.stat().st_size < 1.02 * sum(item["x"].nbytes for item in items)


@layouts
def test_memory_does_not_grow_with_the_values(tmp_path, layout):
    tracemalloc.start()
    try:
        pack_to_hdf(large(20), tmp_path / "a.h5", layout=layout)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 15e6 < (tmp_path / "a.h5").stat().st_size / 3


@layouts
def test_compression_shrinks_the_file(tmp_path, layout):
    dataset = pack_to_hdf(large(2), tmp_path / "a.h5", layout=layout, col_kwds={"compression": "lzf"}, ds_kwds=SOURCE)
    assert_same(list(dataset), list(large(2)))
    assert (tmp_path / "a.h5").stat().st_size < 500_000


@layouts
def test_an_exception_leaves_the_old_file_and_nothing_else(tmp_path, layout):
    def failing():
        yield from large(2)
        raise KeyboardInterrupt

    path = pack_to_hdf(utterances(), tmp_path / "a.h5").get_hdf_fpath()
    before = path.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        pack_to_hdf(failing(), path, exists="overwrite", layout=layout)
    assert path.read_bytes() == before and os.listdir(tmp_path) == ["a.h5"]


@layouts
def test_a_full_disk_leaves_nothing(tmp_path, monkeypatch, layout):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "pwrite", full)
    with pytest.raises(OSError, match="No space"):
        pack_to_hdf(utterances(), tmp_path / "a.h5", layout=layout)
    assert os.listdir(tmp_path) == []


KILLED = """
import os, signal, sys, numpy as np
from tensorwrench.data import pack_to_hdf

def die(*arguments):
    os.kill(os.getpid(), signal.SIGKILL)

def items(moment):
    yield from ({"a": np.ones(300_000), "b": np.ones(100_000)} for _ in range(3))
    die() if moment == "reading" else setattr(os, moment, die)

for layout in ("ragged", "padded"):
    for moment in ("reading", "pwrite", "fsync"):
        if os.fork() == 0:
            pack_to_hdf(items(moment), sys.argv[1], exists="overwrite", layout=layout)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_a_kill_leaves_the_old_file_and_nothing_else(tmp_path):
    path = pack_to_hdf(utterances(), tmp_path / "a.h5").get_hdf_fpath()
    before = path.read_bytes()
    assert python(KILLED, path).stdout.split() == [str(-signal.SIGKILL)] * 6
    assert path.read_bytes() == before
    if unnamed := publish.open_unnamed(tmp_path):
        unnamed.close()
        assert os.listdir(tmp_path) == ["a.h5"]


def test_exists(tmp_path):
    path = tmp_path / "a.h5"
    pack_to_hdf([{"n": 1}], path)
    with pytest.raises(ValueError, match=r"a\.h5' already exists"):
        pack_to_hdf([{"n": 2}], path)
    assert pack_to_hdf([{"n": 3}], path, exists="skip")[0] == {"n": 1}
    assert pack_to_hdf([{"n": 4}], path, exists="overwrite")[0] == {"n": 4}


def test_a_file_that_appears_meanwhile_is_not_overwritten(tmp_path):
    def items():
        pack_to_hdf([{"n": 1}], tmp_path / "a.h5")
        yield {"n": 2}

    with pytest.raises(ValueError, match="already exists"):
        pack_to_hdf(items(), tmp_path / "a.h5")
    assert HDFDataset(tmp_path / "a.h5")[0] == {"n": 1}


def test_home_is_expanded_and_folders_are_made(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert pack_to_hdf(utterances(1), "~/x/y/a.h5").get_hdf_fpath() == tmp_path / "x/y/a.h5"


def test_permissions_are_ordinary(tmp_path):
    (tmp_path / "plain").touch()
    assert (
        pack_to_hdf(large(1), tmp_path / "a.h5").get_hdf_fpath().stat().st_mode == (tmp_path / "plain").stat().st_mode
    )


@layouts
def test_skip_scan_cuts_nothing(tmp_path, layout):
    items = [{"s": "a"}, {"s": "hello world"}]
    assert pack_to_hdf(items, tmp_path / "a.h5", skip_scan=True, batch_size=1, layout=layout)[1] == items[1]


@layouts
def test_metadata(tmp_path, layout):
    class Corpus(list):
        info = dataclasses.make_dataclass("Info", ["rate"])(8000)

    user_attrs = {"long": "é" * 100_000}
    dataset = pack_to_hdf(Corpus(utterances()), tmp_path / "a.h5", dict, user_attrs=user_attrs, layout=layout)
    assert (dataset.info, dataset.user_attrs) == ({"rate": 8000}, user_attrs)
    assert (dataset.attrs["source_dataset"], dataset.attrs["pre_transform"]) == ("Corpus", "builtins.dict")


@layouts
def test_file_options_reach_h5py(tmp_path, layout):
    options = {"track_order": True, "userblock_size": 512}
    dataset = pack_to_hdf([{"b": np.arange(999), "a": 2}], tmp_path / "a.h5", file_kwds=options, layout=layout)
    assert_same(dataset[0], {"b": np.arange(999), "a": np.int64(2)})
    with h5py.File(tmp_path / "a.h5") as file:
        assert file.userblock_size == 512


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([], "dataset is empty"),
        ([{"a": 1, "b": 2}, {"a": 1}], "item 1, key 'b': missing"),
        ([{"a": 1}, {"a": 1, "b": 2}], "item 1, key 'b'"),
        ([(1, 2), (1,)], "item 1, key '1'"),
        ([{"0": 1}, (1,)], "item 1 is a tuple"),
        ([1], "item 0 is of type int"),
        ([{1: 1}], "item 0, key 1"),
        ({"a": [1, 2], "b": [1]}, "columns of one length"),
        ({"a": "text"}, "columns of one length"),
    ],
)
@layouts
def test_bad_sources(tmp_path, source, message, layout):
    with pytest.raises(ValueError, match=message):
        pack_to_hdf(source, tmp_path / "a.h5", layout=layout)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    "options",
    [
        {"exists": "replace"},
        {"layout": "flat"},
        {"num_workers": -1},
        {"batch_size": 0},
        {"shape_suffix": ""},
        {"encoding": "nonsense"},
        {"user_attrs": object()},
        {"col_kwds": {"compression": "nonsense"}},
        {"col_kwds": {"scaleoffset": 2}},
        {"col_kwds": {"dtype": "f2"}},
        {"ds_kwds": {"cast": "nonsense"}},
    ],
    ids=str,
)
def test_bad_options_fail_before_any_item_is_read(tmp_path, options):
    source = Counting(1)
    with pytest.raises((ValueError, TypeError, LookupError)):
        pack_to_hdf(source, tmp_path / "a.h5", **options)
    assert source.reads == []
