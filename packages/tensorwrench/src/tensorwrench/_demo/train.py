"""The training loop, on one process or several."""

import math
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader
from tqdm import tqdm

from ..ctc import ctc_loss
from ..data import AdvancedCollateDict, HDFDataset, LengthBucketSampler
from ..serialization import dump_torch, load_torch
from ..speech.demo import FORMAT_VERSION, Recogniser, check_version

BATCH_SIZE = 32
PEAK_RATE = 5e-3


def learning_rate(progress: float) -> float:
    """One cycle. It keeps no state, so a run can resume with more epochs."""
    return PEAK_RATE * min(0.04 + progress / 0.15, (1 + math.cos(math.pi * progress)) / 2)


def train(model: Recogniser, dataset: HDFDataset, epochs: int, checkpoint: Path, rank: int) -> list[float]:
    """Train until `epochs` are done, counting those in `checkpoint`, and return each epoch's mean loss."""
    device = model.embed.weight.device
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    losses: list[float] = []
    if checkpoint.exists():
        state = check_version(load_torch(checkpoint, map_location="cpu"), checkpoint)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        losses = state["losses"]
        if rank == 0:
            print(f"resuming after epoch {len(losses)}, from {checkpoint}")

    network = DistributedDataParallel(model) if dist.is_initialized() else model
    sampler = LengthBucketSampler(dataset.lengths("features", dim=0), batch_size=BATCH_SIZE)
    collate = AdvancedCollateDict({"features": 0.0}, return_lengths=True, length_dim=0)
    loader = DataLoader(dataset, batch_sampler=sampler, collate_fn=collate)
    for epoch in range(len(losses), epochs):
        torch.manual_seed(1000 * epoch + rank)  # So that a resumed run equals an unbroken one.
        sampler.set_epoch(epoch)
        total = torch.zeros((), device=device)
        batches = tqdm(loader, desc=f"epoch {epoch + 1}/{epochs}", leave=False, mininterval=0.5, disable=rank > 0)
        for step, batch in enumerate(batches):
            optimizer.param_groups[0]["lr"] = learning_rate((epoch + step / len(loader)) / epochs)
            lengths = batch["features_lengths"]
            logits = network(batch["features"].to(device), lengths)
            targets, target_lengths = model.encode(batch["text"])
            loss = ctc_loss(logits.transpose(0, 1), targets, lengths, target_lengths, from_logits=True)
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            total += loss.detach() * len(lengths)
        if dist.is_initialized():
            dist.all_reduce(total)
        losses.append(total.item() / len(dataset))
        if rank == 0:
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "losses": losses}
            dump_torch({"format_version": FORMAT_VERSION, **state}, checkpoint, return_content=False)
            print(f"epoch {epoch + 1}/{epochs}: loss {losses[-1]:.4f}")
    return losses
