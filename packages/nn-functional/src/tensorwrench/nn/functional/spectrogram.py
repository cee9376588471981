"""Log-mel features."""

import contextlib
import functools
import math

import torch
from torch import Tensor

from ._checks import is_readable

__all__ = ["log_mel"]

_SAMPLES_PER_PIECE = 100_000
_BANDS_PER_BLOCK = 16


def log_mel(
    waveform: Tensor,
    sample_rate: int,
    *,
    bands: int = 80,
    window: float = 0.025,
    hop: float = 0.01,
    max_frequency: float | None = None,
    floor: float = 1e-10,
) -> Tensor:
    """Return the natural log of the power in triangular mel bands, as (..., frames, bands).

    Frame `i` is a Hann window centred on sample `i * round(hop * sample_rate)`, with zeros outside the recording. With
    a fixed `max_frequency`, one sound gives the same values at every sample rate that holds it; by default the bands
    stretch with the rate. Half precision gives float32, and autocast has no effect.

    Args:
        waveform: floating-point samples, (..., time).
        window, hop: in seconds.
        max_frequency: the top of the last band, in Hz. The default is half the sample rate.
        floor: added to the power, so that silence is finite.

    >>> log_mel(torch.randn(2, 16000), 16000, bands=40).shape
    torch.Size([2, 101, 40])
    """
    if not waveform.is_floating_point() or waveform.ndim == 0:
        raise ValueError(f"waveform must be floating-point (..., time), got {waveform.dtype} {tuple(waveform.shape)}")
    top = sample_rate / 2 if max_frequency is None else max_frequency
    for name, value in [("sample_rate", sample_rate), ("bands", bands), ("max_frequency", top), ("floor", floor)]:
        if not value > 0:
            raise ValueError(f"{name} must be positive, got {value}")
    width, step = round(window * sample_rate), round(hop * sample_rate)
    if width < 2 or step < 1:
        raise ValueError(f"window and hop must span 2 and 1 samples, got {window} s and {hop} s at {sample_rate} Hz")
    dtype = torch.promote_types(waveform.dtype, torch.float32)
    if waveform.shape[:-1].numel() == 0:
        return waveform.new_empty(*waveform.shape[:-1], 1 + waveform.shape[-1] // step, bands, dtype=dtype)
    frames = torch.nn.functional.pad(waveform.to(dtype), (width // 2, width - width // 2)).unfold(-1, width, step)
    device = waveform.device.type
    lowered = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    with torch.autocast(device, enabled=False) if lowered else contextlib.nullcontext():  # float16 has no 1e-10.
        if is_readable(frames) and not frames.requires_grad:
            return _power_in_pieces(frames, *_banded_filters(width, sample_rate, bands, top, dtype)).add_(floor).log_()
        taper, weights = _filters(width, sample_rate, bands, top, dtype, waveform.device)
        spectrum = torch.fft.rfft(frames * taper, 2 * width)
        return ((spectrum.real.square() + spectrum.imag.square()) @ weights + floor).log()


def _filters(
    width: int, sample_rate: int, bands: int, top: float, dtype: torch.dtype, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Return the window, and each frequency's weight in each band, on the HTK mel scale."""
    taper = torch.hann_window(width, dtype=dtype, device=device)
    # A transform of twice the width puts bins 1 / (2 * window) Hz apart, so that the narrow low bands each hold some.
    frequencies = torch.arange(width + 1, dtype=dtype, device=device) * (sample_rate / (2 * width))
    position = torch.log1p(frequencies / 700) * ((bands + 1) / math.log1p(top / 700))
    centres = torch.arange(1, bands + 1, device=device)
    return taper / taper.sum(), (1 - (position[:, None] - centres).abs()).clamp(min=0)


@functools.lru_cache(maxsize=16)
def _banded_filters(
    width: int, sample_rate: int, bands: int, top: float, dtype: torch.dtype
) -> tuple[Tensor, list[tuple[slice, Tensor]]]:
    """Cut the weights into the blocks that are not zero. Rows come twice: for real and for imaginary parts."""
    taper, weights = _filters(width, sample_rate, bands, top, dtype, torch.device("cpu"))
    blocks = []
    for block in weights.repeat_interleave(2, 0).split(_BANDS_PER_BLOCK, 1):
        used = block.any(1).nonzero().flatten().tolist() or [0]
        rows = slice(used[0], used[-1] + 1)
        blocks.append((rows, block[rows].contiguous()))
    return taper, blocks


def _power_in_pieces(frames: Tensor, taper: Tensor, blocks: list[tuple[slice, Tensor]]) -> Tensor:
    """Return the power in each band, a few frames at a time, so that their spectra stay in the processor's cache."""
    *batch, count, width = frames.shape
    per_piece = min(count, max(1, _SAMPLES_PER_PIECE // (width * math.prod(batch))))
    padded, pieces = frames.new_zeros(*batch, per_piece, 2 * width), []
    for piece in frames.split(per_piece, -2):
        padded = padded[..., : piece.shape[-2], :]
        padded[..., :width].copy_(piece).mul_(taper)
        squares = torch.view_as_real(torch.fft.rfft(padded)).flatten(-2).square_()
        pieces.append(torch.cat([squares[..., rows] @ weights for rows, weights in blocks], -1))
    return torch.cat(pieces, -2)
