import pytest
import torch
from torch import nan, tensor
from torch.testing import assert_close

from tensorwrench.nn import functional as F


@pytest.mark.parametrize(
    ("probs", "p", "indices"),
    [
        ([0.95, 0.05], 0.9, [0]),
        ([0.5, 0.3, 0.2], 0.7, [0, 1]),
        ([0.1, 0.2, 0.7], 0.9, [2, 1]),
        ([0.5, 0.25, 0.25], 0.75, [0, 1]),
        ([0.4, 0.6], 0, [1]),
        ([0.4, 0.6], 1, [1, 0]),
    ],
)
def test_top_p_keeps_the_fewest_that_reach_p(probs, p, indices):
    result = F.top_p(tensor(probs), p)
    assert result.indices.tolist() == indices
    assert_close(result.values, tensor(probs)[indices])


@pytest.mark.parametrize("dim", [0, 1, -1])
@pytest.mark.parametrize("largest", [True, False])
def test_top_p_treats_each_row_alone(dim, largest):
    probs = torch.randn(4, 5, 6).softmax(dim)
    values, indices = (part.movedim(dim, -1).flatten(0, 1) for part in F.top_p(probs, 0.6, dim, largest))
    for row, kept, where in zip(probs.movedim(dim, -1).flatten(0, 1), values, indices, strict=True):
        assert kept.sum() >= 0.6 > kept[where >= 0][:-1].sum()
        assert_close(kept[where >= 0], row.sort(descending=largest).values[: (where >= 0).sum()])


def test_top_p_sums_half_precision_widely():
    assert len(F.top_p(torch.full((4096,), 2**-12, dtype=torch.bfloat16), 0.5).indices) == 2048


@pytest.mark.parametrize("bad", [-1.0, nan])
def test_top_p_refuses_what_is_no_probability(bad):
    with pytest.raises(ValueError, match="probabilities"):
        F.top_p(tensor([0.5, bad]), 0.9)


def test_selection():
    assert F.top_k(tensor([1, 3, 2]), 2, return_values=False).tolist() == [1, 2]
    with pytest.raises(ValueError, match="at least one"):
        F.top_k(tensor([1]), 1, return_values=False, return_indices=False)
