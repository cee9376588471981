"""Modules that convert between tensors and arrays."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
import numpy.typing as npt
from torch import Tensor

from ...core import ndarray_to_tensor, tensor_to_ndarray, to_ndarray
from ...core.make import DeviceLike, DTypeLike
from ._settings import Wrapper, settings


@settings
class NDArrayToTensor(Wrapper):
    """Module form of `ndarray_to_tensor`."""

    _: KW_ONLY
    device: DeviceLike = None
    dtype: DTypeLike = None

    def forward(self, x: np.ndarray) -> Tensor:
        return ndarray_to_tensor(x, **self._options())


@settings
class TensorToNDArray(Wrapper):
    """Module form of `tensor_to_ndarray`."""

    _: KW_ONLY
    dtype: npt.DTypeLike | None = None
    force: bool = False

    def forward(self, x: Tensor) -> np.ndarray:
        return tensor_to_ndarray(x, **self._options())


@settings
class ToNDArray(Wrapper):
    """Module form of `to_ndarray`."""

    _: KW_ONLY
    dtype: npt.DTypeLike | None = None
    force: bool = False

    def forward(self, x: Any) -> np.ndarray:
        return to_ndarray(x, **self._options())
