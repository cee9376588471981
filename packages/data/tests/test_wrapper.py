import pytest
import torch
from torch.utils.data import DataLoader

from tensorwrench.data import (
    DatasetSlicerWrapper,
    EmptyDataset,
    IterableSubset,
    IterableTransformWrapper,
    IterableWrapper,
    Subset,
    TransformWrapper,
    Wrapper,
)


class Endless:
    def __len__(self):
        return 3

    def __getitem__(self, index):
        return index


def test_empty_dataset():
    assert (len(EmptyDataset()), list(EmptyDataset())) == (0, [])


def test_unwrap():
    inner = [1, 2]
    middle = Subset(torch.utils.data.Subset(inner, [0]), [0])
    assert Wrapper(middle).unwrap() is inner and Wrapper(middle).unwrap(recursive=False) is middle


def test_a_condition_gets_the_same_index_from_either_end():
    dataset = TransformWrapper([5, 6], str, lambda item, index: index == 1)
    assert (dataset[-1], dataset[1], dataset[:]) == ("6", "6", [5, "6"])


def test_a_transform_reaches_dataloader_batches():
    dataset = Subset(TransformWrapper(Subset([1, 2, 3], [2, 0]), lambda item: -item), torch.tensor([1, 0]))
    assert next(iter(DataLoader(dataset, 2))).tolist() == [-1, -3]


def test_subset_is_torchs():
    assert isinstance(Subset([1], [0]), torch.utils.data.Subset) and list(Subset("abc", [-1, 0])) == ["c", "a"]


def test_subset_checks_its_indices_at_once():
    with pytest.raises(IndexError, match="index 3"):
        Subset("abc", [0, 3])


def test_iteration_stops_at_the_length():
    assert list(IterableWrapper(Endless())) == [0, 1, 2]


def test_iterable_transform():
    dataset = IterableTransformWrapper(iter([5, 6]), str, lambda item, index: index == 1)
    assert list(DataLoader(dataset, None)) == [5, "6"]


def test_iterable_subset_reads_no_further_than_it_must():
    letters = iter("abcd")
    assert (list(IterableSubset(letters, [0, 2, 2])), next(letters)) == (["a", "c", "c"], "d")


@pytest.mark.parametrize(("indices", "error"), [([1, 0], ValueError), ([-1], ValueError), ([0, 3], IndexError)])
def test_bad_iterable_subsets(indices, error):
    with pytest.raises(error):
        list(IterableSubset("abc", indices))


@pytest.mark.parametrize("wrap", [Wrapper, DatasetSlicerWrapper, lambda dataset: Subset(dataset, [0, 1])])
def test_an_index_error_in_a_transform_does_not_end_iteration_quietly(wrap):
    with pytest.raises(IndexError):
        list(wrap(TransformWrapper([[1], []], lambda item: item[0])))
