"""SpecAugment for padded batches."""

from collections.abc import Sequence
from dataclasses import KW_ONLY

import torch
from torch import Tensor

from ...core._checks import as_int
from ...core.make import GeneratorLike, as_generator
from ..functional._checks import check_between, check_tensor
from ..functional._convert import send
from ._settings import Wrapper, running_generator, settings


@settings
class SpecAugment(Wrapper):
    """Mask random bands and random stretches of time in features of shape (..., frames, bands), as `log_mel` gives.

    Each item gets masks of its own. A mask's width is uniform from 0 to its limit, and its place is uniform among those
    where it fits. In evaluation mode the input comes back as it is. This is Park et al. (2019) without time warping.

    Args:
        freq_masks, freq_width: how many masks cover bands, and the most bands in each.
        time_masks, time_width: how many masks cover frames, and the most frames in each.
        time_ratio: a time mask also covers at most this share of its item's length.
        fill: the value under the masks. 0 is the mean of normalised features.

    >>> augment = SpecAugment(generator=0)
    >>> masked = augment(torch.ones(2, 300, 80), lengths=[300, 120])
    >>> bool(masked[1, :120].eq(0).any()), bool(masked[1, 120:].eq(1).all())
    (True, True)
    """

    freq_masks: int = 2
    freq_width: int = 27
    time_masks: int = 2
    time_width: int = 100
    _: KW_ONLY
    time_ratio: float = 0.2
    fill: float = 0.0
    generator: GeneratorLike = None

    def __post_init__(self) -> None:
        for name in ("freq_masks", "freq_width", "time_masks", "time_width"):
            as_int(name, getattr(self, name), 0)
        if not 0 <= self.time_ratio <= 1:
            raise ValueError(f"time_ratio must be from 0 to 1, got {self.time_ratio}")

    def forward(self, features: Tensor, lengths: Tensor | Sequence[int] | None = None) -> Tensor:
        """Return a masked copy. With `lengths`, masks fall within each item's frames, and padding is left alone."""
        check_tensor(features, "features")
        if features.ndim < 2:
            raise ValueError(f"features must have shape (..., frames, bands), got {tuple(features.shape)}")
        *batch, frames, bands = features.shape
        sizes = torch.full(batch, frames, device=features.device) if lengths is None else torch.as_tensor(lengths)
        if list(sizes.shape) != batch or (sizes.is_floating_point() and sizes.numel()):
            raise ValueError(
                f"lengths must hold an integer for each item of features {tuple(features.shape)}, so have shape "
                f"{tuple(batch)}, got {sizes.dtype} {tuple(sizes.shape)}"
            )
        check_between(sizes, 0, frames, "lengths must be from 0 to the number of frames, features.shape[-2]")
        if not self.training:
            return features

        source = as_generator(running_generator(self, self.generator))
        shape = (2, *batch, self.time_masks + self.freq_masks)
        draws = torch.rand(shape, generator=source, device=features.device if source is None else source.device)
        time_draws, band_draws = send(draws, features.device).split([self.time_masks, self.freq_masks], -1)
        sizes = send(sizes, features.device).long()[..., None]
        widest = (sizes * self.time_ratio).long().clamp(max=self.time_width)
        in_time = _covered(time_draws, sizes, widest, frames)
        in_band = _covered(band_draws, bands, min(self.freq_width, bands), bands)
        is_real = torch.arange(frames, device=features.device) < sizes
        return features.masked_fill(in_time[..., None] | (in_band[..., None, :] & is_real[..., None]), self.fill)


def _covered(draws: Tensor, size: Tensor | int, widest: Tensor | int, padded_size: int) -> Tensor:
    """Turn uniform draws, (2, ..., masks), into spans within `size`, and return which positions they cover."""
    widths = (draws[0].float() * (widest + 1)).long().clamp(max=widest)
    starts = (draws[1].float() * (size - widths + 1)).long().minimum(size - widths)
    offsets = torch.arange(padded_size, device=draws.device) - starts[..., None]
    return ((offsets >= 0) & (offsets < widths[..., None])).any(-2)
