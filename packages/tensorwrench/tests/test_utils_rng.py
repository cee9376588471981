import random

import numpy as np
import pytest
import torch

from tensorwrench.utils.rng import set_seed


def draw():
    return random.random(), np.random.rand(), torch.rand(()).item()


@pytest.mark.parametrize("options", [{}, {"cuda": False}, {"mps": False}])
def test_every_generator_starts_from_the_seed(options):
    set_seed(3, **options)
    generator = torch.Generator().manual_seed(3)
    expected = random.Random(3).random(), np.random.RandomState(3).rand(), torch.rand((), generator=generator).item()
    assert draw() == expected


@pytest.mark.parametrize("seed", [-1, 2**32, 0.5, None])
def test_a_bad_seed_changes_nothing(seed):
    state = random.getstate()
    with pytest.raises((TypeError, ValueError), match="seed must be"):
        set_seed(seed)
    assert random.getstate() == state


@pytest.mark.parametrize("cudnn", [False, True])
def test_cudnn_changes_only_when_asked(cudnn):
    with torch.backends.cudnn.flags(benchmark=True, deterministic=False):
        set_seed(0, cudnn=cudnn)
        assert (torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark) == (cudnn, not cudnn)
