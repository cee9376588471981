import math

import numpy as np
import pytest
import torch

from tensorwrench.transducer import RNNTLoss, rnnt_loss, tdt_loss

GOOD = {"targets": torch.tensor([[1, 2], [3, -100]]), "logit_lengths": [4, 3], "target_lengths": [2, 1], "blank": -1}
LOGITS, STEPS = torch.zeros(2, 4, 3, 5), torch.zeros(2, 4, 3, 2)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"logits": LOGITS.numpy()}, TypeError, "logits must be a tensor, got ndarray"),
        ({"logits": LOGITS.long()}, TypeError, "logits must be float16.*got torch.int64"),
        ({"logits": LOGITS[0]}, ValueError, r"logits must have shape \(N, T, U \+ 1, V\).*got \(4, 3, 5\)"),
        ({"logits": LOGITS[:, :0]}, ValueError, "no size of 0"),
        ({"logits": LOGITS.to_sparse()}, ValueError, "logits must be a dense tensor"),
        ({"logits": LOGITS[:, :, :2]}, ValueError, r"at most 1, since the axis U \+ 1 has size 2, but row 0 has 2"),
        ({"targets": torch.tensor([1, 2, 3])}, ValueError, r"targets must have shape \(N, U\), with N = 2 rows"),
        ({"targets": torch.ones(2, 2)}, TypeError, "targets must hold integers, got torch.float32"),
        ({"targets": torch.ones(2, 1).long()}, ValueError, "at most 1, the width of targets, but row 0 has 2"),
        ({"targets": torch.tensor([[1, 5], [0, 0]])}, ValueError, r"in \[0, 5\).*row 0 has 5 at position 1"),
        ({"targets": torch.tensor([[1, 2], [4, 0]])}, ValueError, "the blank, which is 4, but row 1 has 4"),
        ({"targets": torch.ones(2, 2, device="meta").long()}, ValueError, "targets must have values"),
        ({"target_lengths": [2, 2]}, ValueError, "row 1 has -100 at position 1"),
        ({"target_lengths": [2, -1]}, ValueError, "target_lengths must be at least 0, but row 1 has -1"),
        ({"logit_lengths": [4, 5]}, ValueError, "logit_lengths must be at most 4, .* but row 1 has 5"),
        ({"logit_lengths": [4]}, ValueError, r"logit_lengths must have shape \(N\), with N = 2 rows, got \(1,\)"),
        ({"logit_lengths": [1.0, 0.75]}, TypeError, "logit_lengths must hold integers"),
        ({"logit_lengths": None}, TypeError, "logit_lengths must be a tensor or a sequence of integers, got None"),
        ({"blank": 5}, ValueError, r"blank must be one of the 5 classes, in \[-5, 5\), got 5"),
        ({"blank": 0.0}, TypeError, "blank must be an integer, got 0.0"),
        ({"clamp": None}, TypeError, "clamp must be a number, got None"),
        ({"reduction": "batchmean"}, ValueError, "reduction must be one of 'none', 'mean', 'sum', got 'batchmean'"),
    ],
)
def test_rnnt_names_a_bad_argument(change, error, message):
    with pytest.raises(error, match=message):
        rnnt_loss(**{"logits": LOGITS, **GOOD, **change})


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"durations": [0, 1, 2]}, ValueError, r"duration_logits must have shape \(2, 4, 3, 3\).*got \(2, 4, 3, 2\)"),
        ({"duration_logits": STEPS.to("meta")}, ValueError, "duration_logits must be on cpu"),
        ({"durations": [0, 0]}, ValueError, r"at least one positive, got \[0, 0\]"),
        ({"durations": [-1, 1]}, ValueError, "none negative"),
        ({"durations": range(65)}, ValueError, "up to 64"),
        ({"durations": [0, 1.5]}, TypeError, "each of durations must be an integer, got 1.5"),
        ({"durations": 2}, TypeError, "durations must be a sequence of integers, got 2"),
        ({"sigma": math.nan}, ValueError, "sigma must be finite, got nan"),
    ],
)
def test_tdt_names_a_bad_argument(change, error, message):
    with pytest.raises(error, match=message):
        tdt_loss(**{"token_logits": LOGITS, "duration_logits": STEPS, "durations": [0, 1], **GOOD, **change})


def test_integers_may_come_in_any_form():
    tokens, steps = torch.randn_like(LOGITS), torch.randn_like(STEPS)
    expected = tdt_loss(tokens, steps, **GOOD, durations=[0, 1])
    lengths = np.array([4, 3], np.uint8), torch.tensor([2, 9, 1], dtype=torch.int32)[::2]
    got = tdt_loss(tokens, steps.double(), GOOD["targets"].short(), *lengths, np.int64(4), torch.arange(2))
    assert torch.equal(got, expected)


def test_the_module_shows_and_checks_its_settings():
    assert repr(RNNTLoss(0, 1)) == "RNNTLoss(blank=0, clamp=1.0, reduction='mean', fused_log_softmax=True)"
    with pytest.raises(ValueError, match="reduction"):
        RNNTLoss(reduction="average")


def test_freed_storage_is_an_error_in_both_passes():
    logits = LOGITS.clone().requires_grad_()
    loss = rnnt_loss(logits, **GOOD)
    logits.untyped_storage().resize_(0)
    for call in (loss.backward, lambda: rnnt_loss(logits, **GOOD)):
        with pytest.raises(RuntimeError, match=r"logits, of shape .* freed"):
            call()
