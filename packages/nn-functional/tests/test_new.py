import pytest
import torch
from torch.testing import assert_close

from tensorwrench.nn import functional as F


@pytest.mark.parametrize("name", ["zeros", "ones", "rand", "randn"])
@pytest.mark.parametrize("size", [(2, 3), ((2, 3),), ([2],), ((),)])
def test_matches_torch(name, size):
    expected = getattr(torch, name)(*size, dtype=torch.float64)
    torch.manual_seed(0)
    assert_close(getattr(F, name)(*size, dtype="double"), expected)


def test_options_reach_torch():
    out = torch.empty(3)
    assert F.arange(end=3, out=out) is out
    x = F.empty(1, 2, 3, 4, device="meta", requires_grad=True, memory_format=torch.channels_last)
    assert x.is_meta and x.requires_grad and x.is_contiguous(memory_format=torch.channels_last)


def test_seed_gives_the_same_values_on_every_device(device):
    expected = torch.randint(0, 9, (5,), generator=torch.Generator().manual_seed(3))
    assert_close(F.randint(0, 9, (5,), generator=3, device=device), expected.to(device))


def test_fill_value_must_fit():
    with pytest.raises(ValueError, match="fill_value=-1"):
        F.full((2,), -1, dtype="uint8")
