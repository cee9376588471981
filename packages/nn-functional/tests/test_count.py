import numpy as np
import pytest
import torch

from tensorwrench.nn import functional as F


@pytest.mark.parametrize(("x", "count"), [(torch.ones(2, 3), 6), ([np.ones(2), [1, 2]], 4), ("text", 1), ([], 0)])
def test_nelement(x, count):
    assert F.nelement(x) == count


def test_count_parameters():
    norm = torch.nn.BatchNorm1d(2)
    norm.bias.requires_grad_(False)
    model = torch.nn.Sequential(norm, norm)
    options = [{}, {"only_trainable": True}, {"buffers": True}, {"recurse": False}]
    assert [F.count_parameters(model, **option) for option in options] == [4, 2, 9, 0]
