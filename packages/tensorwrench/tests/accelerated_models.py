"""Tiny models of transformers, and their loss curves. Under torchrun, it compares the curves on each rank."""

import copy
import sys

import pytest
import torch

import tensorwrench as tw
from tensorwrench.transducer import _reference

transformers = pytest.importorskip("transformers")
pytest.importorskip("accelerate")

KINDS = ("Wav2Vec2", "ParakeetCTC", "ParakeetRNNT", "ParakeetTDT")
CLASSES, BLANK = 30, 29


def _rnnt_reference(logits, labels, logit_lengths, label_lengths, blank_token_id, **_):
    """transformers' own RNN-T loss needs torchaudio, which needs a torch that is built for CUDA."""
    return (
        _reference.losses(logits, labels, logit_lengths, label_lengths, blank_token_id).sum() / label_lengths.sum()
    ).float()


def tiny(kind, **settings):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    settings = {"vocab_size": CLASSES, "pad_token_id": BLANK, "initializer_range": 0.3, **settings}
    if kind == "Wav2Vec2":
        front = {"conv_dim": (8,), "conv_stride": (8,), "conv_kernel": (8,), "num_conv_pos_embedding_groups": 2}
        config = transformers.Wav2Vec2Config(**sizes, **front, num_conv_pos_embeddings=4, mask_time_prob=0, **settings)
        return transformers.Wav2Vec2ForCTC(config)
    encoder = {**sizes, "num_key_value_heads": 2, "subsampling_conv_channels": 4, "num_mel_bins": 16, "layerdrop": 0}
    encoder["initializer_range"] = 0.3
    loss = kind.removeprefix("Parakeet")
    if loss != "CTC":
        settings |= {"blank_token_id": BLANK, "decoder_hidden_size": 12, "num_decoder_layers": 1}
    config = getattr(transformers, f"{kind}Config")(encoder_config=encoder, **settings)
    return getattr(transformers, f"ParakeetFor{loss}")(config)


def pair(kind, **settings):
    """Return an unchanged model and an accelerated copy."""
    before = tiny(kind, **settings)
    after = copy.deepcopy(before)
    tw.accelerate(after)
    if kind == "ParakeetRNNT":
        before.loss_function = _rnnt_reference
    return before, after


def inputs(kind, rows=3):
    generator = torch.Generator().manual_seed(1)
    mask = (torch.arange(120) < torch.randint(80, 121, (rows, 1), generator=generator)).long()
    is_label = torch.arange(4) <= torch.arange(rows)[:, None] % 4
    labels = torch.randint(BLANK, (rows, 4), generator=generator).where(is_label, -100 if kind == "Wav2Vec2" else BLANK)
    batch = {"attention_mask": mask, "labels": labels}
    if kind == "Wav2Vec2":
        return {"input_values": torch.randn(rows, 120, generator=generator), **batch}
    if kind != "ParakeetCTC":
        batch["decoder_input_ids"] = torch.nn.functional.pad(labels, (1, 0), value=BLANK)
    return {"input_features": torch.randn(rows, 120, 16, generator=generator), **batch}


def _collate(rows):
    """Leave no padding that all rows have, since torchaudio refuses it."""
    batch = torch.utils.data.default_collate(rows)
    frames, labels = batch["attention_mask"].sum(1).max(), (batch["labels"] != BLANK).sum(1).max()
    widths = {"labels": labels, "decoder_input_ids": labels + 1}
    return {name: tensor[:, : widths.get(name, frames)] for name, tensor in batch.items()}


def loss_curve(model, kind, folder, **options):
    """Return each step's loss and gradient norm under Trainer, and then the evaluation's loss."""
    rows = torch.utils.data.StackDataset(**inputs(kind, 8))
    arguments = transformers.TrainingArguments(
        str(folder),
        use_cpu=True,
        max_steps=6,
        per_device_train_batch_size=2,
        gradient_accumulation_steps=2,
        optim="sgd",
        learning_rate=0.1,
        logging_steps=1,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        **options,
    )
    trainer = transformers.Trainer(model, arguments, _collate, train_dataset=rows, eval_dataset=rows)
    trainer.train()
    steps = [entry[key] for entry in trainer.state.log_history[:6] for key in ("loss", "grad_norm")]
    return torch.tensor([*steps, trainer.evaluate()["eval_loss"]])


def assert_same_curves(kind, folder, tolerance=1e-4, **options):
    before, after = (loss_curve(model, kind, folder, **options) for model in pair(kind))
    assert before.isfinite().all() and len(set(before.tolist())) == 13
    torch.testing.assert_close(after, before, rtol=tolerance, atol=0)


if __name__ == "__main__":
    for name in KINDS:
        assert_same_curves(name, sys.argv[1], ddp_backend="gloo")
    print(f"the curves agree on rank {torch.distributed.get_rank()} of {torch.distributed.get_world_size()}")
    torch.distributed.destroy_process_group()
