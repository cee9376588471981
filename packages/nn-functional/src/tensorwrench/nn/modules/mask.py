"""Modules that reduce under a mask."""

from collections.abc import Iterable

from torch import Tensor

from ..functional.mask import masked_mean, masked_sum
from ._settings import Wrapper, settings


@settings
class MaskedMean(Wrapper):
    """Module form of `masked_mean`."""

    dim: int | Iterable[int] | None = None

    def forward(self, tensor: Tensor, non_pad_mask: Tensor) -> Tensor:
        return masked_mean(tensor, non_pad_mask, **self._options())


@settings
class MaskedSum(Wrapper):
    """Module form of `masked_sum`."""

    dim: int | Iterable[int] | None = None

    def forward(self, tensor: Tensor, non_pad_mask: Tensor) -> Tensor:
        return masked_sum(tensor, non_pad_mask, **self._options())
