"""Modules that convert labels of one class each."""

from dataclasses import KW_ONLY
from typing import Any

import torch
from torch import Tensor

from ...core.make import DeviceLike, DTypeLike
from ..functional._labels import Names
from ..functional.multiclass import (
    index_to_name,
    index_to_onehot,
    name_to_index,
    name_to_onehot,
    onehot_to_index,
    onehot_to_name,
    probs_to_index,
    probs_to_name,
    probs_to_onehot,
)
from ._settings import Wrapper, settings


@settings
class IndexToOnehot(Wrapper):
    """Module form of `index_to_onehot`."""

    num_classes: int
    _: KW_ONLY
    padding_idx: int | None = None
    device: DeviceLike = None
    dtype: DTypeLike = torch.bool

    def forward(self, index: Any) -> Tensor:
        return index_to_onehot(index, **self._options())


@settings
class IndexToName(Wrapper):
    """Module form of `index_to_name`."""

    idx_to_name: Names

    def forward(self, index: Any) -> list[Any]:
        return index_to_name(index, **self._options())


@settings
class NameToIndex(Wrapper):
    """Module form of `name_to_index`."""

    idx_to_name: Names

    def forward(self, name: Any) -> Tensor:
        return name_to_index(name, **self._options())


@settings
class NameToOnehot(Wrapper):
    """Module form of `name_to_onehot`."""

    idx_to_name: Names
    _: KW_ONLY
    device: DeviceLike = None
    dtype: DTypeLike = torch.bool

    def forward(self, name: Any) -> Tensor:
        return name_to_onehot(name, **self._options())


@settings
class OnehotToIndex(Wrapper):
    """Module form of `onehot_to_index`."""

    dim: int = -1

    def forward(self, onehot: Tensor) -> Tensor:
        return onehot_to_index(onehot, **self._options())


@settings
class OnehotToName(Wrapper):
    """Module form of `onehot_to_name`."""

    idx_to_name: Names
    dim: int = -1

    def forward(self, onehot: Tensor) -> list[Any]:
        return onehot_to_name(onehot, **self._options())


@settings
class ProbsToIndex(Wrapper):
    """Module form of `probs_to_index`."""

    dim: int = -1

    def forward(self, probs: Tensor) -> Tensor:
        return probs_to_index(probs, **self._options())


@settings
class ProbsToName(Wrapper):
    """Module form of `probs_to_name`."""

    idx_to_name: Names
    dim: int = -1

    def forward(self, probs: Tensor) -> list[Any]:
        return probs_to_name(probs, **self._options())


@settings
class ProbsToOnehot(Wrapper):
    """Module form of `probs_to_onehot`."""

    _: KW_ONLY
    dim: int = -1
    device: DeviceLike = None
    dtype: DTypeLike = torch.bool

    def forward(self, probs: Tensor) -> Tensor:
        return probs_to_onehot(probs, **self._options())
