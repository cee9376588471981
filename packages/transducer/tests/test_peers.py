"""The same results as torchaudio's and transformers' losses."""

import pytest
import torch

from tensorwrench.transducer import rnnt_loss

from .helpers import DURATIONS, batch, loss_of, with_gradient


@pytest.mark.by_hand  # Its wheels need a torch that is built for CUDA.
@pytest.mark.parametrize(
    "options", [{}, {"blank": 0, "reduction": "none"}, {"fused_log_softmax": False}, {"clamp": 0.1}]
)
def test_rnnt_agrees_with_torchaudio(options):
    torchaudio = pytest.importorskip("torchaudio")
    logits, targets, *lengths = batch(4, 20, 25, 30)
    logits = logits if options.get("fused_log_softmax", True) else logits.log_softmax(3)
    arguments = (logits, *(tensor.int() for tensor in (targets + ("blank" in options), *lengths)))
    expected = with_gradient(torchaudio.functional.rnnt_loss, *arguments, **options)
    torch.testing.assert_close(with_gradient(rnnt_loss, *arguments, **options), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("durations", [DURATIONS, [0, 1, 4]])
def test_tdt_agrees_with_transformers(durations):
    peer = pytest.importorskip("transformers.loss.loss_tdt")
    logits, *transcripts = batch(3, 12, 5, 7, durations)
    expected = with_gradient(
        lambda x: peer.tdt_loss(x[..., :7], x[..., 7:], *transcripts, 6, durations, 0.05, "none"), logits
    )
    got = with_gradient(loss_of, logits, *transcripts, durations=durations, sigma=0.05)
    torch.testing.assert_close(got, expected, rtol=1e-5, atol=1e-5)
