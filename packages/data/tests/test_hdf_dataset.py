import copy
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from tensorwrench.data import HDFDataset, pack_to_hdf

from .helpers import assert_same, utterances, varied

STORAGES = {
    "ragged": {},
    "ragged-gzip": {"col_kwds": {"compression": "gzip"}},
    "padded": {"layout": "padded"},
    "padded-gzip": {"layout": "padded", "col_kwds": {"compression": "gzip"}},
}
ITEMS = utterances()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def pack(name, items, storage):
        return pack_to_hdf(items, folder / name, allow_empty=True, **STORAGES[storage]).get_hdf_fpath()

    shards = [([], "ragged"), (ITEMS[:1], "padded"), (ITEMS[1:4], "ragged"), ([], "padded"), (ITEMS[4:], "padded-gzip")]
    return {name: pack(name, ITEMS, name) for name in STORAGES} | {
        "shards": [pack(str(number), *shard) for number, shard in enumerate(shards)]
    }


@pytest.fixture(params=[*STORAGES, "shards"])
def path(request, files):
    return files[request.param]


def test_items(path):
    assert_same(list(HDFDataset(path, cast="source")), ITEMS)


@pytest.mark.parametrize(
    ("index", "labels"),
    [
        (slice(1, 5, 2), [1, 3]),
        (slice(None, None, -2), [5, 3, 1]),
        (slice(3, 3), []),
        (None, [0, 1, 2, 3, 4, 5]),
        ([-1, 0, 0], [5, 0, 0]),
        ([], []),
        (range(2), [0, 1]),
        (np.array([4, 1], np.uint8), [4, 1]),
        (torch.tensor([2, -2]), [2, 4]),
        ([True, False, False, False, True, False], [0, 4]),
        (torch.arange(6) > 3, [4, 5]),
    ],
    ids=str,
)
def test_several_rows(path, index, labels):
    rows = HDFDataset(path)[index]
    assert_same(rows["label"], np.array(labels, np.int64))
    assert_same(rows["audio"], [ITEMS[n]["audio"].numpy() for n in labels])
    assert rows["text"].tolist() == [ITEMS[n]["text"] for n in labels] and rows["pair"].shape == (len(labels), 2)


@pytest.mark.parametrize("index", [-2, np.int32(4), torch.tensor(4), np.array(4)], ids=repr)
def test_any_integer_is_one_row(path, index):
    assert_same(HDFDataset(path)[index]["label"], np.int64(4))


def test_columns(path):
    dataset = HDFDataset(path, cast="as_builtin")
    assert dataset["label"] == dataset.to_dict()["label"] == list(range(6))
    assert dataset[2, ["text", "label"]] == {"text": "éé", "label": 2}
    assert dataset[[1, 2], "words"] == dataset.get_items_slice(slice(1, 3), "words") == [["to"], ["to", "be"]]


@pytest.mark.parametrize(
    ("index", "error"),
    [
        (6, IndexError),
        (-7, IndexError),
        ([0, 6], IndexError),
        ([True], IndexError),
        (1.0, TypeError),
        ([0.5], TypeError),
        (True, TypeError),
        ((1, 0), TypeError),
        ("nope", ValueError),
    ],
)
def test_bad_indices(files, index, error):
    with pytest.raises(error):
        HDFDataset(files["ragged"])[index]


def test_shape_columns(path):
    dataset = HDFDataset(path, return_added_columns=True)
    assert dataset.added_columns == ["audio__shape", "words__shape"]
    assert_same(dataset[1]["audio__shape"], np.array([3, 47], np.int32))
    assert HDFDataset(path)["words__shape"].tolist() == [[0], [1], [2], [3], [0], [1]]


def test_keep_padding(path):
    dataset = HDFDataset(path, keep_padding=["audio", "words"])
    assert_same(dataset[1, "audio"], np.pad(ITEMS[1]["audio"].numpy(), ((0, 0), (0, 28))))
    assert dataset[:2, "audio"].shape == (2, 3, 75) and dataset[:2, "words"].tolist() == [["", "", ""], ["to", "", ""]]


def test_keep_padding_of_an_unknown_column_is_refused(path):
    with pytest.raises(ValueError, match=r"keep_padding names \['audi'\]"):
        HDFDataset(path, keep_padding="audi")


@pytest.mark.parametrize("layout", ["ragged", "padded"])
def test_a_shape_column_from_the_items_crops(tmp_path, layout):
    items = [{"x": [1, 2, 3], "x__shape": np.array([n], np.uint8)} for n in (1, 2)]
    dataset = pack_to_hdf(items, tmp_path / "a.h5", layout=layout, ds_kwds={"cast": "as_builtin"})
    assert dataset[0] == {"x": [1], "x__shape": [1]} and dataset.lengths("x").tolist() == [1, 2]
    assert HDFDataset(tmp_path / "a.h5", keep_padding=["x"])[0, "x"].tolist() == [1, 2, 3]


def test_raw_values_are_padded_and_encoded(path):
    dataset = HDFDataset(path, cast="as_builtin")
    assert dataset.get_item(1, "text", raw=True) == "é".encode()
    assert dataset.to_dict(raw=True)["audio"].shape == (6, 3, 75)


def test_torch_source_cast_leaves_text_as_text(path):
    item = HDFDataset(path, cast="to_torch_src")[1]
    assert_same((item["text"], item["audio"]), ("é", ITEMS[1]["audio"]))


def test_transform_applies_to_one_row_and_to_several(path):
    dataset = HDFDataset(path, transform=lambda item: {"label": item["label"] + 10, "new": 1})
    assert dataset[1] == {"label": 11, "new": 1} and dataset.__getitems__([1]) == [dataset[1]]
    assert_same(dataset[0:2], {"label": np.array([10, 11]), "new": [1, 1]})
    assert dataset[1, "label"] == 1


@pytest.mark.parametrize("cast", ["none", "source", "to_torch_or_numpy"])
def test_changing_a_result_changes_nothing_else(path, cast):
    dataset = HDFDataset(path, cast=cast, return_added_columns=True)
    before = copy.deepcopy(list(dataset))
    for key in ("audio", "phase", "audio__shape"):
        twins = dataset[[1, 1], key]
        for value in (dataset[1][key], dataset[key][1], twins[0]):
            value *= 0
        assert twins[1].any()
    dataset.lengths("audio")[:] = dataset.lengths("text")[:] = 0
    dataset.attrs["added_columns"].clear()
    assert_same(list(dataset), before)
    assert dataset.lengths("audio").all() and dataset.lengths("text").any() and dataset.added_columns


def test_lengths(path):
    dataset = HDFDataset(path)
    assert_same(dataset.lengths("audio"), np.arange(40, 80, 7))
    assert dataset.lengths("audio", dim=0).tolist() == [3] * 6
    assert dataset.lengths("text").tolist() == list(range(6))


def test_lengths_find_the_axis_that_varies(tmp_path):
    items = [
        {"x": x, "both": np.ones((n, n)), "n": n} for n, x in enumerate([np.ones((5, 80)), None, np.ones((7, 80))])
    ]
    dataset = pack_to_hdf(items, tmp_path / "a.h5")
    assert dataset.lengths("x").tolist() == [5, 0, 7]
    for arguments, message in [(["both"], "choose one with dim"), (["n"], "single values"), (["x", 2], "dim=2")]:
        with pytest.raises(ValueError, match=message):
            dataset.lengths(*arguments)


def test_lengths_and_describe_read_no_values(tmp_path, monkeypatch):
    dataset = pack_to_hdf(varied(), tmp_path / "a.h5")
    monkeypatch.setattr(os, "preadv", None)
    assert dataset.lengths("wave").tolist() == [0, 1100, 2200] and dataset.lengths("meta/path").tolist() == [5] * 3
    assert dataset.describe() == {
        "a/b": ((3,), "bytes"),
        "half": ((3, 2, 2), "bfloat16"),
        "meta/empty": ((3, 0), "object"),
        "meta/path": ((3,), "text"),
        "number": ((3,), "float64"),
        "span": ((3, 2), "float64"),
        "text": ((3,), "text"),
        "tree": ((3, 4), "object"),
        "wave": ((3, 2200), "float32"),
        "words": ((3, 2), "text"),
    }


def test_pickles_are_small_and_equal(path):
    dataset = HDFDataset(path, cast="source")
    data = pickle.dumps(dataset)
    assert len(data) < 2000 and pickle.loads(data) == dataset and hash(pickle.loads(data)) == hash(dataset)
    assert_same(list(pickle.loads(data)), ITEMS)


def test_a_relative_path_survives_a_change_of_folder(files, tmp_path, monkeypatch):
    monkeypatch.chdir(files["ragged"].parent)
    data = pickle.dumps(HDFDataset("ragged"))
    monkeypatch.chdir(tmp_path)
    assert len(pickle.loads(data)) == 6


@pytest.mark.parametrize(("method", "workers"), [("fork", 2), ("spawn", 1)])
def test_workers(files, method, workers):
    dataset = HDFDataset([files[name] for name in STORAGES], cast="as_builtin")
    expected = list(dataset)
    loader = DataLoader(dataset, 5, num_workers=workers, collate_fn=list, multiprocessing_context=method)
    assert [item for batch in loader for item in batch] == expected == list(dataset)


def test_threads(path):
    dataset = HDFDataset(path, cast="source")
    with ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(dataset.__getitem__, list(range(6)) * 5)), ITEMS * 5)


def test_open_and_close(path):
    dataset = HDFDataset(path, open_hdf=False)
    with dataset:
        assert dataset.is_open() and dataset.shape == (6, 8)
        with pytest.raises(RuntimeError, match="already open"):
            dataset.open()
    for action in (lambda: dataset[0], dataset.close):
        with pytest.raises(RuntimeError, match="closed"):
            action()


def test_close_can_remove_the_file(tmp_path):
    pack_to_hdf(ITEMS, tmp_path / "a.h5").close(remove_file=True)
    assert os.listdir(tmp_path) == []


def test_a_dropped_dataset_releases_its_files(files):
    before = len(os.listdir("/dev/fd"))
    for _ in range(3):
        HDFDataset(files["shards"])[2]
    assert len(os.listdir("/dev/fd")) <= before


def test_only_empty_shards(tmp_path):
    path = pack_to_hdf(iter([]), tmp_path / "a.h5", allow_empty=True).get_hdf_fpath()
    dataset = HDFDataset([path, path])
    assert (len(dataset), list(dataset), dataset.lengths("x").tolist()) == (0, [], [])


def shards(folder, *columns):
    return [pack_to_hdf(column, folder / f"{number}.h5").get_hdf_fpath() for number, column in enumerate(columns)]


def test_shards_are_promoted_to_one_dtype(tmp_path):
    dataset = HDFDataset(shards(tmp_path, {"x": [1]}, {"x": [2.5]}))
    assert_same((dataset[0]["x"], dataset["x"]), (np.float64(1), np.array([1, 2.5])))


def test_promotion_across_shards_loses_no_digits(tmp_path):
    with pytest.raises(ValueError, match=r"0\.h5': 9007199254740993 cannot be held exactly"):
        HDFDataset(shards(tmp_path, {"x": [2**53 + 1]}, {"x": [2.5]}))[0]


@pytest.mark.parametrize("other", [{"y": [1]}, {"x": ["a"]}, {"x": [[1]]}, {"x": [[]]}, {"x": [{"a": 1}]}])
def test_shards_that_disagree_are_refused(tmp_path, other):
    with pytest.raises(ValueError, match=r"[01]\.h5"):
        HDFDataset(shards(tmp_path, {"x": [1]}, other))


def test_keep_padding_under_the_source_cast(tmp_path):
    options = {"cast": "source", "keep_padding": ["x", "w"]}
    dataset = pack_to_hdf({"x": [[1, 2], []], "w": [[], ["a"]]}, tmp_path / "a.h5", ds_kwds=options)
    assert_same(dataset[:], {"x": [[1, 2], [0, 0]], "w": [[""], ["a"]]})
