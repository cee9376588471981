import pytest
import torch
from hypothesis import given, strategies as st
from torch import tensor

from tensorwrench.nn import functional as F

from .cases import assert_same


@given(
    st.lists(st.lists(st.integers(1, 9), max_size=4), min_size=1, max_size=4),
    st.sampled_from(["left", "right", "center"]),
)
def test_undoes_padding_on_any_side(rows, align):
    x = F.pad_and_stack_rec(rows, 0, align=align)
    assert [row.tolist() for row in F.tensor_to_tensors_list(x, pad_value=0)] == rows
    assert [row.tolist() for row in F.tensor_to_tensors_list(x, non_pad_mask=x != 0)] == rows


@pytest.mark.parametrize("dim", [1, 2, -1])
@pytest.mark.parametrize("form", ["lengths", "list", "mask", "broadcast mask"])
def test_one_length_for_each_item(dim, form):
    x, lengths = torch.randn(2, 4, 4, 4), tensor([1, 3])
    mask = F.lengths_to_non_pad_mask(lengths, 4)
    given = {
        "lengths": {"lengths": lengths},
        "list": {"lengths": [1, 3]},
        "mask": {"non_pad_mask": mask},
        "broadcast mask": {"non_pad_mask": mask[:, None, None].movedim(-1, dim)},
    }[form]
    assert_same(
        F.tensor_to_tensors_list(x, dim=dim, **given), [x[i].narrow(dim % 4 - 1, 0, lengths[i]) for i in (0, 1)]
    )


def test_time_first():
    x = torch.randn(4, 2, 3)
    assert_same(F.tensor_to_tensors_list(x, lengths=[1, 3], dim=0), [x[:1, 0], x[:3, 1]])


def test_marker_in_three_dimensions_gives_nested_rows():
    x = tensor([[[1, 0], [2, 3]], [[0, 0], [4, 0]]])
    for marker in ("pad_value", "end_value"):
        rows = F.tensor_to_tensors_list(x, **{marker: 0})
        assert [[row.tolist() for row in item] for item in rows] == [[[1], [2, 3]], [[], [4]]]


@pytest.mark.parametrize("lengths", [[1], [1, 4], [-1, 1], [1.5, 1]])
def test_bad_lengths(lengths):
    with pytest.raises(ValueError, match="lengths must"):
        F.tensor_to_tensors_list(torch.ones(2, 3), lengths=lengths)
