"""Modules that pad."""

from collections.abc import Iterable
from dataclasses import KW_ONLY
from typing import Any, Literal

from torch import Tensor

from ...core.make import DeviceLike, DTypeLike, GeneratorLike
from ..functional.padding import PadAlign, PadMode, PadValue, pad_and_stack_rec, pad_dim, pad_dims
from ._settings import Wrapper, settings


@settings
class PadDim(Wrapper):
    """Module form of `pad_dim`."""

    target_length: int
    _: KW_ONLY
    dim: int = -1
    align: PadAlign = "left"
    pad_value: PadValue = 0.0
    mode: PadMode = "constant"
    generator: GeneratorLike = None

    def forward(self, x: Tensor) -> Tensor:
        return pad_dim(x, **self._options())


@settings
class PadDims(Wrapper):
    """Module form of `pad_dims`."""

    target_lengths: Iterable[int]
    _: KW_ONLY
    dims: Iterable[int] | Literal["auto"] | None = None
    aligns: PadAlign | Iterable[PadAlign] = "left"
    pad_value: PadValue = 0.0
    mode: PadMode = "constant"
    generator: GeneratorLike = None

    def forward(self, x: Tensor) -> Tensor:
        return pad_dims(x, **self._options())


@settings
class PadAndStackRec(Wrapper):
    """Module form of `pad_and_stack_rec`."""

    pad_value: float = 0
    _: KW_ONLY
    align: PadAlign = "left"
    device: DeviceLike = None
    dtype: DTypeLike = None

    def forward(self, sequence: Any) -> Tensor:
        return pad_and_stack_rec(sequence, **self._options())
