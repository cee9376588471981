"""Modules that convert, reshape, resample and select."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from ...core.make import DeviceLike, DTypeLike, GeneratorLike
from ..functional._move import Predicate
from ..functional.padding import PadAlign, PadMode, PadValue
from ..functional.transform import (
    SqueezeMode,
    as_tensor,
    flatten,
    move_to,
    pad_and_crop_dim,
    repeat_interleave_nd,
    resample_nearest_freqs,
    resample_nearest_rates,
    resample_nearest_steps,
    shuffled,
    squeeze,
    to_item,
    top_k,
    top_p,
    transform_drop,
    unsqueeze,
    view_as_complex,
    view_as_real,
)
from ._settings import Leaf, Wrapper, describe, running_generator, settings
from .module import EModule

T = TypeVar("T")


@settings
class AsTensor(Wrapper):
    """Module form of `as_tensor`."""

    _: KW_ONLY
    device: DeviceLike = None
    dtype: DTypeLike = None

    def forward(self, x: Any) -> Tensor:
        return as_tensor(x, **self._options())


@settings
class PadAndCropDim(Wrapper):
    """Module form of `pad_and_crop_dim`."""

    target_length: int
    align: PadAlign = "left"
    pad_value: PadValue = 0.0
    dim: int = -1
    mode: PadMode = "constant"
    generator: GeneratorLike = None

    def forward(self, x: Tensor) -> Tensor:
        return pad_and_crop_dim(x, **self._options())


@settings
class RepeatInterleaveNd(Wrapper):
    """Module form of `repeat_interleave_nd`."""

    repeats: int
    dim: int

    def forward(self, x: Tensor) -> Tensor:
        return repeat_interleave_nd(x, **self._options())


@settings
class ResampleNearestFreqs(Wrapper):
    """Module form of `resample_nearest_freqs`."""

    orig_freq: int
    new_freq: int
    dims: int | Iterable[int] = -1
    round_fn: Callable[[Tensor], Tensor] = torch.floor

    def forward(self, x: Tensor) -> Tensor:
        return resample_nearest_freqs(x, **self._options())


@settings
class ResampleNearestRates(Wrapper):
    """Module form of `resample_nearest_rates`."""

    rates: float | Iterable[float]
    dims: int | Iterable[int] = -1
    round_fn: Callable[[Tensor], Tensor] = torch.floor

    def forward(self, x: Tensor) -> Tensor:
        return resample_nearest_rates(x, **self._options())


@settings
class ResampleNearestSteps(Wrapper):
    """Module form of `resample_nearest_steps`."""

    steps: float | Iterable[float]
    dims: int | Iterable[int] = -1
    round_fn: Callable[[Tensor], Tensor] = torch.floor

    def forward(self, x: Tensor) -> Tensor:
        return resample_nearest_steps(x, **self._options())


@settings
class Shuffled(Wrapper):
    """Module form of `shuffled`."""

    dims: int | Iterable[int] = -1
    generator: GeneratorLike = None

    def forward(self, x: Tensor) -> Tensor:
        return shuffled(x, **self._options())


@settings
class Squeeze(Wrapper):
    """Module form of `squeeze`."""

    dim: int | Iterable[int] | None = None
    mode: SqueezeMode = "view_if_possible"

    def forward(self, x: Tensor) -> Tensor:
        return squeeze(x, **self._options())


@settings
class Unsqueeze(Wrapper):
    """Module form of `unsqueeze`."""

    dim: int | Iterable[int]
    mode: SqueezeMode = "view_if_possible"

    def forward(self, x: Tensor) -> Tensor:
        return unsqueeze(x, **self._options())


@settings
class TFlatten(Wrapper):
    """Module form of `flatten`."""

    start_dim: int = 0
    end_dim: int | None = None

    def forward(self, x: Any) -> Any:
        return flatten(x, **self._options())


@settings
class TopK(Wrapper):
    """Module form of `top_k`."""

    k: int
    dim: int = -1
    largest: bool = True
    sorted: bool = True
    _: KW_ONLY
    return_values: bool = True
    return_indices: bool = True

    def forward(self, x: Tensor) -> Any:
        return top_k(x, **self._options())


@settings
class TopP(Wrapper):
    """Module form of `top_p`."""

    p: float
    dim: int = -1
    largest: bool = True
    _: KW_ONLY
    return_values: bool = True
    return_indices: bool = True

    def forward(self, x: Tensor) -> Any:
        return top_p(x, **self._options())


class ToItem(Leaf):
    """Module form of `to_item`."""

    def forward(self, x: Any) -> Any:
        return to_item(x)


class ViewAsComplex(Leaf):
    """Module form of `view_as_complex`."""

    def forward(self, x: Any) -> Any:
        return view_as_complex(x)


class ViewAsReal(Leaf):
    """Module form of `view_as_real`."""

    def forward(self, x: Any) -> Any:
        return view_as_real(x)


class Identity(nn.Module):
    """Return the input, whatever its type. The constructor ignores its arguments."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, x: T) -> T:
        return x


class MoveToRec(Leaf):
    """Module form of `move_to`."""

    def __init__(self, predicate: Predicate | None = None, **kwargs: Any) -> None:
        super().__init__()
        self.predicate = predicate
        self._target = kwargs

    def forward(self, x: Any) -> Any:
        return move_to(x, self.predicate, **self._target)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={describe(value)}" for name, value in self._target.items())


class TransformDrop(EModule[T, T]):
    """Module form of `transform_drop`. It acts in evaluation mode too."""

    def __init__(self, transform: Callable[[T], T], p: float, generator: GeneratorLike = None) -> None:
        super().__init__()
        self.transform = transform
        self.p = p
        self.generator = generator

    def forward(self, x: T) -> T:
        return transform_drop(self.transform, x, self.p, generator=running_generator(self, self.generator))

    def extra_repr(self) -> str:
        return f"p={self.p}"


ToTensor = AsTensor
Topk = TopK
