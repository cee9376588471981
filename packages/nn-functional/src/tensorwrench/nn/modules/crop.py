"""Modules that crop."""

from collections.abc import Iterable
from dataclasses import KW_ONLY
from typing import Literal

from torch import Tensor

from ...core.make import GeneratorLike
from ..functional.cropping import CropAlign, crop_dim, crop_dims
from ._settings import Wrapper, settings


@settings
class CropDim(Wrapper):
    """Module form of `crop_dim`."""

    target_length: int
    _: KW_ONLY
    align: CropAlign = "left"
    dim: int = -1
    generator: GeneratorLike = None

    def forward(self, x: Tensor) -> Tensor:
        return crop_dim(x, **self._options())


@settings
class CropDims(Wrapper):
    """Module form of `crop_dims`."""

    target_lengths: Iterable[int]
    _: KW_ONLY
    aligns: CropAlign | Iterable[CropAlign] = "left"
    dims: Iterable[int] | Literal["auto"] | None = (-1,)
    generator: GeneratorLike = None

    def forward(self, x: Tensor) -> Tensor:
        return crop_dims(x, **self._options())
