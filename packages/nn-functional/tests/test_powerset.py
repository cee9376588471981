import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from tensorwrench.nn import functional as F
from tensorwrench.nn.functional.powerset import build_powerset_mapping, get_num_powerset_classes


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.bfloat16, torch.float64], ids=str)
@pytest.mark.parametrize("sizes", [(1, 0), (3, 2), (2, 5), (10, 3)])
def test_every_set_round_trips(dtype, sizes):
    sets, options = build_powerset_mapping(*sizes, dtype), {"num_classes": sizes[0], "max_set_size": sizes[1]}
    onehot = F.multilabel_to_powerset(sets[None], **options)
    assert_close(onehot[0], torch.eye(get_num_powerset_classes(*sizes), dtype=torch.int64))
    for soft in (False, True):
        assert_close(F.powerset_to_multilabel(onehot, soft, **options)[0], sets.float())


def test_mapping_may_be_in_any_order():
    mapping = build_powerset_mapping(3, 2).flip(0)
    assert F.multilabel_to_powerset(mapping, mapping=mapping).argmax(-1).tolist() == list(range(7))


def test_mapping_is_a_fresh_copy_on_its_device():
    build_powerset_mapping(2, 1, torch.bool).fill_(True)
    assert build_powerset_mapping(2, 1, torch.bool).sum() == 2
    assert build_powerset_mapping(2, 1, device="meta").is_meta


@pytest.mark.parametrize(
    ("row", "message"), [([1, 1, 1], "max_set_size"), ([0.2, 0.9, 0], "0 and 1"), ([1, 0], "dimension of 3")]
)
def test_label_outside_the_sets(row, message):
    with pytest.raises(ValueError, match=message):
        F.multilabel_to_powerset(tensor([[row]]), num_classes=3, max_set_size=2)


@pytest.mark.parametrize(
    "encode", [torch.clone, torch.log, lambda p: p.log() + 500, lambda p: p.log() - 500, lambda p: p.log() - 3]
)
def test_soft_takes_probabilities_or_logits(encode):
    probs, mapping = torch.rand(2, 5, 7, dtype=torch.float64).softmax(-1), build_powerset_mapping(3, 2)
    assert_close(F.powerset_to_multilabel(encode(probs), True, mapping=mapping), probs @ mapping.double())


def test_soft_knows_probabilities_that_were_rounded_or_padded():
    probs, mapping = torch.rand(9, 7).softmax(-1).bfloat16().float(), build_powerset_mapping(3, 2)
    probs[-1] = 0
    assert_close(F.powerset_to_multilabel(probs, True, mapping=mapping), probs @ mapping)
    assert_close(F.powerset_to_multilabel(probs[-1], True, mapping=mapping), mapping.mean(0))  # Equal logits.


def test_soft_is_differentiable():
    logits = -torch.rand(1, 2, 4, dtype=torch.float64)
    call = lambda x: F.powerset_to_multilabel(x, True, num_classes=2, max_set_size=2)  # noqa: E731
    assert torch.autograd.gradcheck(call, logits.requires_grad_())
