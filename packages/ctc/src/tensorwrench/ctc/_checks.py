"""Check the values of lengths and labels. Those on a GPU are left to its kernels, so that it is never waited for."""

import torch
from torch import Tensor

from ..decoding.scores import refuse_probabilities
from ..native._memory import readable
from ._arguments import Batch


def check_values(batch: Batch) -> None:
    """Raise RuntimeError at the first bad value. csrc/scan.h does the same for the kernels."""
    log_probs, targets, input_lengths, target_lengths, _ = batch
    frames, _, classes = log_probs.shape
    if input_lengths.is_cpu:
        check_input_lengths(input_lengths, frames)
    if target_lengths.is_cpu:
        lengths = target_lengths.tolist()
        if targets.dim() == 2:
            _check_range(lengths, "target_lengths", targets.shape[1], "the size of targets at dimension 1")
        else:
            _check_range(lengths, "target_lengths")
            if sum(lengths) != targets.shape[0]:
                raise RuntimeError(
                    f"concatenated targets must have size {sum(lengths)}, the sum of target_lengths, at dimension 0, "
                    f"not {targets.shape[0]}"
                )
    if targets.is_cpu and target_lengths.is_cpu:
        _check_labels(targets, target_lengths, classes)


def with_readable_tensors(batch: Batch) -> Batch:
    return Batch._make((*readable(Batch._fields, batch[:4]), batch.blank))


def checked_on_host(batch: Batch) -> Batch:
    """Return the batch with its targets and lengths on the CPU, and all of them checked. This waits for a GPU."""
    host = with_readable_tensors(batch).to("cpu")
    check_values(host)
    return host


def check_input_lengths(lengths: Tensor, frames: int) -> None:
    _check_range(lengths.tolist(), "input_lengths", frames, "the number of frames in log_probs")


def check_alignable(batch: Batch) -> None:
    """Raise RuntimeError unless each row's labels fit its frames and none is the blank. All must be on the CPU."""
    labels, used = padded_targets(batch.targets, batch.target_lengths)
    is_blank = used & (labels == batch.blank)
    if is_blank.any():
        row, position = is_blank.nonzero()[0].tolist()
        raise RuntimeError(f"targets must not hold the blank, but row {row} has {batch.blank} at position {position}")
    repeats = (used[:, 1:] & (labels[:, 1:] == labels[:, :-1])).sum(1)
    needed = batch.target_lengths + repeats
    is_too_long = needed > batch.input_lengths
    if is_too_long.any():
        row = int(is_too_long.nonzero()[0])
        raise RuntimeError(
            f"the target of row {row} needs {needed[row]} frames, but input_lengths gives it "
            f"{batch.input_lengths[row]}: one for each of its {batch.target_lengths[row]} labels, and "
            f"{repeats[row]} for blanks between repeated labels"
        )


def check_not_probabilities(batch: Batch) -> None:
    """Raise ValueError if the scores are probabilities. The path with their largest sum is not the likeliest one."""
    first_frames = batch.log_probs[0].cpu()  # Log-probabilities and nearly all logits have a negative score there.
    for n in (first_frames.amin(1) >= 0).nonzero().flatten().tolist():
        row = batch.log_probs[: batch.input_lengths[n], n]
        is_one_hot = bool(((row == 0) | (row == 1)).all())  # Read as logits, these give the same path.
        if not is_one_hot:
            refuse_probabilities(f"row {n} of log_probs", row.detach())


def padded_targets(targets: Tensor, target_lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Return targets of either form as (N, longest), and which of those elements are labels."""
    used = torch.arange(int(target_lengths.max()), device=targets.device) < target_lengths[:, None]
    if targets.dim() == 2:
        return targets[:, : used.shape[1]], used
    return targets.new_zeros(used.shape).masked_scatter(used, targets), used


def _check_range(lengths: list[int], name: str, limit: int | None = None, meaning: str = "") -> None:
    least, most = min(lengths, default=0), max(lengths, default=0)
    if least < 0:
        raise RuntimeError(f"{name} must be at least 0, but row {lengths.index(least)} has {least}")
    if limit is not None and most > limit:
        raise RuntimeError(f"{name} must be at most {limit}, {meaning}, but row {lengths.index(most)} has {most}")


def _check_labels(targets: Tensor, target_lengths: Tensor, classes: int) -> None:
    if targets.numel() == 0:
        return
    if not targets.is_floating_point():
        least, most = torch.aminmax(targets)
        if least.item() >= 0 and most.item() < classes:
            return
    labels, used = padded_targets(targets, target_lengths)
    is_bad = used & (labels.long().clamp(0, classes - 1) != labels)
    if is_bad.any():
        row, position = is_bad.nonzero()[0].tolist()
        raise RuntimeError(
            f"targets must hold class indices in [0, {classes}), but row {row} has {labels[row, position].item()} "
            f"at position {position}"
        )
