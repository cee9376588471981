import pytest
import torch

from tensorwrench.nn import SpecAugment


def spans(mask):
    """Return the first position and the width of each row's one span."""
    starts, widths = mask.int().argmax(1), mask.sum(1)
    offsets = torch.arange(mask.shape[1], device=mask.device) - starts[:, None]
    assert torch.equal(mask, (offsets >= 0) & (offsets < widths[:, None]))
    return starts, widths


def test_a_time_mask_is_uniform_within_its_item(device):
    lengths = torch.tensor([10, 40, 0, 1]).repeat(2000)
    augment = SpecAugment(0, 0, 1, 8, time_ratio=0.5, generator=0)
    masked = augment(torch.ones(8000, 40, 2, device=device), lengths).eq(0).cpu()
    assert torch.equal(masked[..., 0], masked[..., 1])
    starts, widths = spans(masked[..., 0])
    for length, widest in [(10, 5), (40, 8), (0, 0), (1, 0)]:
        mine = lengths == length
        shares = widths[mine].bincount() / 2000
        assert len(shares) == widest + 1 and (shares - 1 / (widest + 1)).abs().max() < 0.03
        assert set(starts[mine & (widths == 3)].tolist()) == set(range(length - 2))


def test_a_frequency_mask_covers_the_item_but_not_its_padding(device):
    masked = SpecAugment(1, 99, 0, fill=-1.0)(torch.zeros(500, 5, 6, device=device), [3] * 500).eq(-1)
    assert not masked[:, 3:].any() and torch.equal(masked[:, 0], masked[:, 2])
    assert set(spans(masked[:, 0])[1].tolist()) == set(range(7))


def test_a_seed_repeats_runs_but_not_calls_or_items():
    features = torch.ones(2, 300, 80)
    first, second = SpecAugment(generator=1), SpecAugment(generator=1)
    state, result = torch.get_rng_state(), first(features)
    assert torch.equal(result, second(features)) and not torch.equal(result, first(features))
    assert not torch.equal(*result) and torch.equal(state, torch.get_rng_state()) and features.eq(1).all()


def test_masks_do_not_depend_on_the_padding():
    short, long = (SpecAugment(generator=0)(torch.ones(2, frames, 80), [200, 90]) for frames in (200, 999))
    assert torch.equal(short, long[:, :200])


def test_evaluation_mode_changes_nothing():
    features = torch.ones(300, 80)
    assert SpecAugment().eval()(features) is features


@pytest.mark.parametrize("shape", [(300, 80), (2, 3, 50, 8), (0, 5, 8), (2, 0, 8)])
def test_gradients_pass_where_nothing_is_masked(shape):
    features = torch.ones(shape, dtype=torch.bfloat16, requires_grad=True)
    result = SpecAugment()(features)
    result.sum().backward()
    assert torch.equal(features.grad, result)


@pytest.mark.parametrize(
    ("options", "lengths", "message"),
    [
        ({"time_width": -1}, None, "time_width must be at least 0"),
        ({"time_ratio": 2}, None, "time_ratio"),
        ({}, [5], r"have shape \(2,\)"),
        ({}, [0.5, 1.0], "an integer for each item"),
        ({}, [5, 6], "lengths must be from 0 to .* got 6"),
    ],
)
def test_bad_arguments(options, lengths, message):
    with pytest.raises(ValueError, match=message):
        SpecAugment(**options)(torch.ones(2, 5, 8), lengths)
