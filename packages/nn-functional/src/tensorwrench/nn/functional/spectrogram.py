"""Log-mel features."""

import contextlib
import math

import torch
from torch import Tensor

__all__ = ["log_mel"]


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
    size = 2 * width  # Bins 1 / (2 * window) Hz apart at every rate, so that the narrow low bands each hold some.
    taper = torch.hann_window(width, dtype=dtype, device=waveform.device)
    padded = torch.nn.functional.pad(waveform.to(dtype), (width // 2, width - width // 2))
    spectrum = torch.fft.rfft(padded.unfold(-1, width, step) * taper / taper.sum(), size)
    frequencies = torch.arange(width + 1, dtype=dtype, device=waveform.device) * (sample_rate / size)
    power = spectrum.real.square() + spectrum.imag.square()
    device = waveform.device.type
    lowered = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    with torch.autocast(device, enabled=False) if lowered else contextlib.nullcontext():  # float16 has no 1e-10.
        return (power @ _triangles(frequencies, bands, top) + floor).log()


def _triangles(frequencies: Tensor, bands: int, top: float) -> Tensor:
    """Each frequency's weight in each band, on the HTK mel scale."""
    position = torch.log1p(frequencies / 700) * ((bands + 1) / math.log1p(top / 700))
    centres = torch.arange(1, bands + 1, device=frequencies.device)
    return (1 - (position[:, None] - centres).abs()).clamp(min=0)
