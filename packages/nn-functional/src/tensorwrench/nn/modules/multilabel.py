"""Modules that convert labels of any number of classes."""

from dataclasses import KW_ONLY
from typing import Any

import torch
from torch import Tensor

from ...core.make import DeviceLike, DTypeLike
from ..functional._labels import Names
from ..functional.multilabel import (
    Threshold,
    multi_indices_to_multihot,
    multi_indices_to_multinames,
    multihot_to_multi_indices,
    multihot_to_multinames,
    multinames_to_multi_indices,
    multinames_to_multihot,
    probs_to_multi_indices,
    probs_to_multihot,
    probs_to_multinames,
)
from ._settings import Wrapper, settings


@settings
class MultiIndicesToMultihot(Wrapper):
    """Module form of `multi_indices_to_multihot`."""

    num_classes: int
    _: KW_ONLY
    padding_idx: int | None = None
    device: DeviceLike = None
    dtype: DTypeLike = torch.bool

    def forward(self, indices: Any) -> Tensor:
        return multi_indices_to_multihot(indices, **self._options())


@settings
class MultiIndicesToMultinames(Wrapper):
    """Module form of `multi_indices_to_multinames`."""

    idx_to_name: Names
    _: KW_ONLY
    padding_idx: int | None = None

    def forward(self, indices: Any) -> list[Any]:
        return multi_indices_to_multinames(indices, **self._options())


@settings
class MultihotToMultiIndices(Wrapper):
    """Module form of `multihot_to_multi_indices`."""

    _: KW_ONLY
    padding_idx: int | None = None

    def forward(self, multihot: Tensor) -> list[Any]:
        return multihot_to_multi_indices(multihot, **self._options())


@settings
class MultihotToMultinames(Wrapper):
    """Module form of `multihot_to_multinames`."""

    idx_to_name: Names

    def forward(self, multihot: Tensor) -> list[Any]:
        return multihot_to_multinames(multihot, **self._options())


@settings
class MultinamesToMultiIndices(Wrapper):
    """Module form of `multinames_to_multi_indices`."""

    idx_to_name: Names

    def forward(self, names: Any) -> list[Any]:
        return multinames_to_multi_indices(names, **self._options())


@settings
class MultinamesToMultihot(Wrapper):
    """Module form of `multinames_to_multihot`."""

    idx_to_name: Names
    _: KW_ONLY
    device: DeviceLike = None
    dtype: DTypeLike = torch.bool

    def forward(self, names: Any) -> Tensor:
        return multinames_to_multihot(names, **self._options())


@settings
class ProbsToMultiIndices(Wrapper):
    """Module form of `probs_to_multi_indices`."""

    threshold: Threshold
    _: KW_ONLY
    padding_idx: int | None = None

    def forward(self, probs: Tensor) -> list[Any]:
        return probs_to_multi_indices(probs, **self._options())


@settings
class ProbsToMultihot(Wrapper):
    """Module form of `probs_to_multihot`."""

    threshold: Threshold
    _: KW_ONLY
    device: DeviceLike = None
    dtype: DTypeLike = torch.bool

    def forward(self, probs: Tensor) -> Tensor:
        return probs_to_multihot(probs, **self._options())


@settings
class ProbsToMultinames(Wrapper):
    """Module form of `probs_to_multinames`."""

    threshold: Threshold
    idx_to_name: Names

    def forward(self, probs: Tensor) -> list[Any]:
        return probs_to_multinames(probs, **self._options())


IndicesToMultihot = MultiIndicesToMultihot
IndicesToMultinames = MultiIndicesToMultinames
MultihotToIndices = MultihotToMultiIndices
MultinamesToIndices = MultinamesToMultiIndices
ProbsToIndices = ProbsToMultiIndices
