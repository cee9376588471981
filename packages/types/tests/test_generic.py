import collections
import typing
from collections.abc import Callable, ItemsView, Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Generic, Literal, NewType, NotRequired, TypedDict, TypeVar

import numpy as np
import numpy.typing as npt
import pytest
import torch
from hypothesis import given, strategies as st

from tensorwrench.types import FloatTensor1D, Tensor0D, isinstance_generic

T = TypeVar("T")


class Item(TypedDict):
    ids: list[int]
    text: "NotRequired[str]"


class Tree(TypedDict):
    children: "list[Tree]"


class Box(Generic[T]):
    pass


@pytest.mark.parametrize(
    ("hint", "good", "bad"),
    [
        (float, 1.0, 1),
        (None, None, 0),
        ((int, list[str]), ["a"], [1]),
        (int | None, None, "a"),
        (typing.Optional[typing.List[int]], [1], [1, "a"]),  # noqa: UP006, UP045
        (Literal[1, "a"], 1, True),
        (Literal[1], 1, torch.ones(2)),
        (list[Any], [1, "a"], (1,)),
        (set[int], {1}, {1.5}),
        (tuple[int, str], (1, "a"), (1, "a", 2)),
        (tuple[int, ...], (), (1, "a")),
        (tuple[()], (), (1,)),
        (typing.Tuple, (1,), [1]),  # noqa: UP006
        (dict[str, list[int]], {"a": [1]}, {"a": [1], "b": ["c"]}),
        (Mapping[str, int], {"a": 1}, {1: 1}),
        (collections.Counter[str], collections.Counter("a"), collections.Counter([1])),
        (ItemsView[str, int], {"a": 1}.items(), {"a": "b"}.items()),
        (Sequence[str], "ab", [1]),
        (Iterable[Tensor0D], torch.ones(2), torch.tensor(1)),
        (list[FloatTensor1D], [torch.ones(2)], [torch.ones(2, 2)]),
        (Item, {"ids": [1]}, {"text": "a"}),
        (Item, {"ids": [], "text": "a"}, {"ids": [], "text": 1}),
        (Item, {"ids": []}, {"ids": [], "other": 1}),
        (Tree, {"children": [{"children": []}]}, {"children": [{}]}),
        (type[int | str], bool, float),
        (Callable[[int], int], len, 1),
        (Annotated[int, "frames"], 1, "a"),
        (NewType("Id", int), 1, "a"),
        (TypeVar("N", int, float), 1.0, "a"),
        (npt.NDArray[np.floating], np.ones(1, "f2"), np.ones(1, "i2")),
        (np.ndarray[tuple[int, int], np.dtype[Any]], np.ones((1, 1)), np.ones(1)),
    ],
)
def test_annotations(hint, good, bad):
    assert isinstance_generic(good, hint) is True
    assert isinstance_generic(bad, hint) is False


hints = st.recursive(
    st.sampled_from([int, str, float, Any, None]),
    lambda h: st.one_of(
        h.map(lambda a: list[a]),
        h.map(lambda a: tuple[a, ...]),
        h.map(lambda a: dict[str, a]),
        st.tuples(h, h).map(lambda pair: tuple[pair]),
    ),
    max_leaves=3,
)
values = st.recursive(
    st.sampled_from([1, "a", 0.5, None]),
    lambda v: st.lists(v, max_size=2) | st.tuples(v, v) | st.dictionaries(st.just("k"), v),
    max_leaves=4,
)


@given(st.lists(values, min_size=10), hints)
def test_agrees_with_torchwrench(objects, hint):
    peer = pytest.importorskip("torchwrench").isinstance_generic
    assert [isinstance_generic(x, hint) for x in objects] == [peer(x, hint) for x in objects]


def test_check_only_first():
    assert isinstance_generic([[1, "a"], "b"], list[list[int]], check_only_first=True)
    assert not isinstance_generic((1, 2), tuple[int, str], check_only_first=True)


@pytest.mark.parametrize("make", [iter, lambda items: (item for item in items)])
def test_an_iterator_is_used_up_only_when_asked(make):
    items = make([1, "a"])
    with pytest.raises(TypeError, match="accept_generator=True"):
        isinstance_generic(items, Iterator[int])
    assert list(items) == [1, "a"]
    assert not isinstance_generic(make([1, "a"]), Iterable[int], accept_generator=True)


@pytest.mark.parametrize(("value", "hint"), [(1, "int"), (1, [int]), (Box(), Box[int]), ([1], list["int"])])
def test_what_cannot_be_checked_is_refused(value, hint):
    with pytest.raises(TypeError, match="class_or_tuple must be"):
        isinstance_generic(value, hint)


def test_a_value_that_refers_to_itself_is_a_clear_error():
    tree = {"children": []}
    tree["children"].append(tree)
    with pytest.raises(ValueError, match="refers to itself"):
        isinstance_generic(tree, Tree)
