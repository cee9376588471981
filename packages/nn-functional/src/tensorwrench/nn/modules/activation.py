"""Modules for softmax over several dimensions."""

from collections.abc import Iterable

from torch import Tensor

from ..functional.activation import log_softmax_multidim, softmax_multidim
from ._settings import Wrapper, settings


@settings
class SoftmaxMultidim(Wrapper):
    """Module form of `softmax_multidim`."""

    dims: Iterable[int] | None = (-1,)

    def forward(self, input: Tensor) -> Tensor:
        return softmax_multidim(input, **self._options())


@settings
class LogSoftmaxMultidim(Wrapper):
    """Module form of `log_softmax_multidim`."""

    dims: Iterable[int] | None = (-1,)

    def forward(self, input: Tensor) -> Tensor:
        return log_softmax_multidim(input, **self._options())
