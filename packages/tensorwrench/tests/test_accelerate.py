import copy
import os
import pickle
import subprocess
import sys

import pytest
import torch
from torch import nn

import tensorwrench as tw

from . import accelerated_models
from .accelerated_models import BLANK, KINDS, assert_same_curves, inputs, loss_curve, pair, tiny

TDT, CONVOLUTION = "ParakeetTDT", "encoder.layers.0.conv.depthwise_conv"


def step(model, batch):
    """Return the output, and all gradients as one vector."""
    torch.manual_seed(2)
    model.zero_grad()
    output = model(**batch)
    output.loss.sum().backward()
    return output, torch.cat([p.grad.flatten() for p in model.parameters() if p.grad is not None])


def assert_same_step(before, after, batch, tolerance=2e-5):
    (expected, expected_gradient), (output, gradient) = step(before, batch), step(after, batch)
    torch.testing.assert_close(output.loss, expected.loss, rtol=tolerance, atol=0)
    assert (gradient - expected_gradient).norm() < tolerance * expected_gradient.norm()
    return output


@pytest.mark.parametrize(
    ("kind", "changed"),
    list(zip(KINDS, [["ctc_loss"], [CONVOLUTION, "ctc_loss"], *[[CONVOLUTION, "joint_loss"]] * 2], strict=True)),
)
def test_it_says_what_it_changed_and_changes_nothing_else(kind, changed):
    model, other = tiny(kind), tiny(kind)
    own_loss = other.loss_function
    assert tw.accelerate(model) == changed and tw.accelerate(model) == []
    assert other.loss_function is own_loss and type(model) is type(other)
    torch.testing.assert_close(model.state_dict(), other.state_dict(), rtol=0, atol=0)
    assert tw.accelerate(nn.ModuleDict({"inner": other})) == [f"inner.{name}" for name in changed]


@pytest.mark.parametrize("kind", KINDS)
def test_a_step_is_the_unchanged_models_on_our_kernels(kind, monkeypatch):
    before, after = pair(kind)
    output = assert_same_step(before, after, inputs(kind))
    monkeypatch.delattr(torch, "ctc_loss")
    assert torch.equal(step(after, inputs(kind))[0].loss, output.loss)
    assert (output.logits is None) == ("logits" not in output) == (kind in KINDS[2:])


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_ctc_keeps_its_settings_and_its_padding(reduction):
    batch = inputs("Wav2Vec2")
    batch["labels"] = torch.tensor([[3, -100, BLANK, 4] + [-100] * 6, [BLANK] * 10, [5] * 10])  # The last cannot fit.
    assert_same_step(*pair("Wav2Vec2", ctc_loss_reduction=reduction, ctc_zero_infinity=True), batch)


@pytest.mark.parametrize("reduction", ["mean_volume", "mean_batch", "mean", "sum", "none"])
def test_a_transducer_takes_transformers_reductions_and_sigma(reduction):
    assert_same_step(*pair(TDT, hidden_act="tanh"), {**inputs(TDT), "reduction": reduction, "sigma": 0.05})


def test_an_empty_transcript_keeps_the_mean_finite():
    batch = inputs(TDT)
    batch["labels"][0] = BLANK
    model = pair(TDT)[1].eval()
    losses = model(**batch, reduction="none").loss
    torch.testing.assert_close(model(**batch).loss, (losses / torch.tensor([1, 2, 3])).mean())


def test_logits_are_left_out_only_with_labels():
    before, after = (model.eval() for model in pair(TDT))
    batch = inputs(TDT)
    as_tuple = after(**batch, return_dict=False)
    torch.testing.assert_close(as_tuple, (*before(**batch, return_dict=False)[:-1], None))
    with pytest.raises(ValueError, match="reduction must be one of"):
        after(**batch, reduction="average")
    batch.pop("labels")
    for call in (after.forward, after):
        torch.testing.assert_close(call(**batch).logits, before(**batch).logits)
    batch.pop("decoder_input_ids")
    options = {"max_new_tokens": 5, "decoder_start_token_id": BLANK, "suppress_tokens": [30, 31, 32, 33, 34]}
    assert torch.equal(after.generate(**batch, **options).sequences, before.generate(**batch, **options).sequences)


@pytest.mark.parametrize("early", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        lambda joint: setattr(joint, "activation", nn.GELU()),
        lambda joint: setattr(joint, "head", nn.Sequential(nn.Dropout(0.2), joint.head)),
        lambda joint: joint.head.register_forward_hook(lambda module, args, logits: 2 * logits),
        lambda joint: joint.register_forward_hook(lambda module, args, logits: 2 * logits),
        lambda joint: nn.utils.parametrizations.weight_norm(joint.head),
    ],
)
def test_a_changed_joint_network_still_runs(change, early):
    before, after = (tiny(TDT), tiny(TDT)) if early else pair(TDT)
    change(before.joint), change(after.joint)
    assert tw.accelerate(after) == ([CONVOLUTION, "tdt_loss"] if early else [])
    assert assert_same_step(before, after, inputs(TDT)).logits.numel()


def test_a_users_loss_function_is_kept_and_gets_the_logits():
    early, late = tiny(TDT), pair(TDT)[1]
    for model in (early, late):
        model.loss_function = lambda token_logits, **_: torch.tensor(token_logits.shape[2])
    assert tw.accelerate(early) == [CONVOLUTION]
    assert early(**inputs(TDT)).loss == late(**inputs(TDT)).loss == 5


def test_copies_and_pickles_stay_accelerated_and_saved_models_are_plain(tmp_path):
    before, after = pair(TDT)
    for duplicate in (copy.deepcopy(after), pickle.loads(pickle.dumps(after))):
        assert assert_same_step(before, duplicate, inputs(TDT)).logits is None
    after.save_pretrained(tmp_path)
    loaded = type(after).from_pretrained(tmp_path, use_kernels=False)
    assert tw.accelerate(loaded) == [CONVOLUTION, "joint_loss"]


def test_a_compiled_model_defers_in_the_same_calls():
    model, batch = pair(TDT)[1].eval(), inputs(TDT)
    batch["encoder_outputs"] = model.get_audio_features(batch.pop("input_features"), batch.pop("attention_mask"))
    compiled = torch.compile(model, backend="eager")
    for call in (batch, {**batch, "labels": None}, batch):
        torch.testing.assert_close(dict(compiled(**call)), dict(model(**call)))


def test_gradient_checkpointing():
    before, after = pair(TDT)
    after.gradient_checkpointing_enable()
    assert_same_step(before, after, inputs(TDT))


@pytest.mark.parametrize("kind", KINDS)
def test_trainer_gives_the_same_loss_curve(kind, tmp_path):
    assert_same_curves(kind, tmp_path)


@pytest.mark.by_hand  # torchaudio's wheels need a torch that is built for CUDA.
def test_rnnt_gives_the_loss_curve_of_torchaudio(tmp_path):
    pytest.importorskip("torchaudio")
    kind = "ParakeetRNNT"
    before, after = (loss_curve(model, kind, tmp_path) for model in (tiny(kind), pair(kind)[1]))
    torch.testing.assert_close(after, before, rtol=1e-4, atol=0)


def test_mixed_precision_under_trainer(tmp_path):
    assert_same_curves(TDT, tmp_path, 0.03, bf16=True)


def test_two_ranks_give_the_same_loss_curves(tmp_path):
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    env = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    done = subprocess.run([*launcher, accelerated_models.__file__, tmp_path], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(f"the curves agree on rank {rank} of 2" in done.stdout for rank in (0, 1))
