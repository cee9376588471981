import math

import numpy as np
import pytest
import torch

from tensorwrench.nn.functional.spectrogram import log_mel


def tone(frequency, rate):
    return torch.sin(2 * math.pi * frequency * torch.arange(rate // 2, dtype=torch.float64) / rate)


def test_matches_a_frame_by_frame_definition():
    samples, rate, bands = np.random.default_rng(0).normal(size=333), 8000, 12
    taper = np.hanning(201)[:-1]
    mel = 2595 * np.log10(1 + np.arange(201) * 20 / 700)
    edges = np.linspace(0, mel[-1], bands + 2)
    weights = np.stack([np.interp(mel, edges[band : band + 3], [0, 1, 0]) for band in range(bands)], 1)
    padded = np.pad(samples, 100)
    frames = [abs(np.fft.rfft(padded[at : at + 200] * taper, 400) / taper.sum()) ** 2 for at in range(0, 334, 80)]
    expected = torch.from_numpy(np.log(np.stack(frames) @ weights + 1e-10))
    torch.testing.assert_close(log_mel(torch.from_numpy(samples), rate, bands=bands), expected)


@pytest.mark.parametrize("rate", [16000, 48000])
def test_one_sound_gives_the_same_values_at_any_rate_if_max_frequency_is_fixed(rate):
    low, high = (log_mel(tone(1000, r), r, bands=40, max_frequency=4000)[5:-5].exp() for r in (8000, rate))
    torch.testing.assert_close(high, low, atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize(
    ("shape", "expected"), [((0,), (1, 4)), ((1,), (1, 4)), ((0, 160), (0, 3, 4)), ((2, 3, 80), (2, 3, 2, 4))]
)
def test_shapes(shape, expected):
    features = log_mel(torch.zeros(shape, dtype=torch.bfloat16), 8000, bands=4)
    assert (features.shape, features.dtype) == (expected, torch.float32)
    assert features.isfinite().all()


@pytest.mark.parametrize("bad", [{"bands": 0}, {"hop": 0}, {"window": 1e-5}, {"max_frequency": -1}, {"floor": 0}])
def test_bad_options_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        log_mel(torch.zeros(80), 8000, **bad)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_changes_nothing(device, dtype):
    quiet = 1e-3 * tone(1000, 8000).float().to(device)
    with torch.autocast(device.type, dtype):
        features = log_mel(quiet, 8000)
    assert torch.equal(features, log_mel(quiet, 8000))


@pytest.mark.parametrize("options", [{}, {"bands": 33, "max_frequency": 3000}, {"max_frequency": 90000}])
@pytest.mark.parametrize("shape", [(90_000,), (2, 3, 9000)])
def test_gradients_change_no_value(shape, options):
    """Without them the work is done in pieces."""
    samples = torch.randn(shape, dtype=torch.float64)
    with torch.inference_mode():
        pieces = log_mel(samples, 16000, **options)
    whole = log_mel(samples.requires_grad_(), 16000, **options)
    whole.sum().backward()
    assert (whole - pieces).abs().max() < 1e-12 and samples.grad.isfinite().all()


def test_integer_samples_are_refused():
    with pytest.raises(ValueError, match="int16"):
        log_mel(torch.zeros(80, dtype=torch.int16), 8000)
