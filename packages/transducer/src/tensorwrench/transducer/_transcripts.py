"""A batch's targets and lengths: the checks of their values, and their way to the device."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..native._memory import upload


class Transcripts(NamedTuple):
    """Padded targets (N, S), and each row's numbers of frames and of labels."""

    targets: Tensor
    logit_lengths: Tensor
    target_lengths: Tensor

    def to(self, device: torch.device) -> "Transcripts":
        """Return them as int64 on `device`. Only a copy to the CPU waits for a GPU."""
        moved = []
        for name, tensor in zip(self._fields, self, strict=True):
            is_upload = tensor.device.type == "cpu" and device.type != "cpu"
            moved.append((upload(name, tensor, device) if is_upload else tensor.to(device)).long())
        return Transcripts(*moved)

    def check(self, frames: int, columns: int, classes: int, blank: int) -> None:
        """Raise ValueError at the first bad value on the CPU. Those on a GPU are left to its kernels."""
        if self.logit_lengths.is_cpu:
            _check_lengths("logit_lengths", self.logit_lengths, frames, "the number of frames")
        if not self.target_lengths.is_cpu:
            return
        width = self.targets.shape[1]
        _check_lengths("target_lengths", self.target_lengths, width, "the width of targets")
        _check_lengths("target_lengths", self.target_lengths, columns - 1, f"since the axis U + 1 has size {columns}")
        if not self.targets.is_cpu:
            return
        labels = self.targets.long()
        is_used = torch.arange(width, device="cpu") < self.target_lengths.long()[:, None]
        is_bad = is_used & ((labels < 0) | (labels >= classes) | (labels == blank))
        if is_bad.any():
            row, position = is_bad.nonzero()[0].tolist()
            raise ValueError(
                f"targets must hold classes in [0, {classes}) other than the blank, which is {blank}, but row {row} "
                f"has {labels[row, position].item()} at position {position}"
            )

    def valid_cells(self, frames: int, columns: int) -> Tensor:
        """Return which cells of (N, T, U + 1) are not padding."""
        device = self.targets.device
        in_frames = torch.arange(frames, device=device) < self.logit_lengths[:, None]
        in_columns = torch.arange(columns, device=device) <= self.target_lengths[:, None]
        return in_frames[:, :, None] & in_columns[:, None]

    def next_labels(self, columns: int, none: int) -> Tensor:
        """Return the label that leads on from each column, as (N, U + 1), with `none` where there is no label."""
        labels = torch.nn.functional.pad(self.targets, (0, columns))[:, :columns]
        return labels.where(torch.arange(columns, device=labels.device) < self.target_lengths[:, None], none)


def _check_lengths(name: str, tensor: Tensor, limit: int, meaning: str) -> None:
    for row, length in enumerate(tensor.tolist()):
        if length < 0:
            raise ValueError(f"{name} must be at least 0, but row {row} has {length}")
        if length > limit:
            raise ValueError(f"{name} must be at most {limit}, {meaning}, but row {row} has {length}")
