"""Seed every global random generator at once."""

import operator
import random

import numpy as np
import torch


def set_seed(seed: int, cuda: bool = True, mps: bool = True, cudnn: bool = False) -> None:
    """Seed Python, numpy and torch.

    Args:
        seed: from 0 to 2**32 - 1, which is numpy's range.
        cuda: seed every CUDA device too.
        mps: seed Apple's GPU too.
        cudnn: also make cuDNN choose deterministic algorithms, and stop timing them.

    >>> set_seed(7)
    >>> torch.initial_seed()
    7
    """
    try:
        seed = operator.index(seed)
    except TypeError:
        raise TypeError(f"seed must be an int, got {seed!r}") from None
    if not 0 <= seed < 2**32:
        raise ValueError(f"seed must be between 0 and 2**32 - 1, got {seed}")
    random.seed(seed)
    np.random.seed(seed)
    if cuda and mps:
        torch.manual_seed(seed)  # Seeds every kind of accelerator.
    else:
        torch.default_generator.manual_seed(seed)
        if cuda:
            torch.cuda.manual_seed_all(seed)
        if mps and torch.backends.mps.is_available():
            torch.mps.manual_seed(seed)
    if cudnn:
        torch.backends.cudnn.deterministic = True
        torch.backends.cudnn.benchmark = False
