"""Integer checksums with torchwrench's values. They collide easily: for new work, use `fingerprint`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ._checksum import ChecksumWalker
from ._optional import is_instance

_MODULE_OPTIONS = ("only_trainable", "with_names", "buffers", "training")


def checksum_any(x: Any, *, isinstance_fn: Callable[[Any, Any], bool] = isinstance, **kwargs: Any) -> int:
    """Return the integer checksum that torchwrench gives `x`, which is the same in every process.

    It is a weighted sum and collides easily, as below. Use it to compare with values on record, and use `fingerprint`
    for cache keys and for telling values apart.

    Args:
        x: a tensor, array, module, scalar or function, or containers of those.
        isinstance_fn: decides which rule applies to `x` itself.
        kwargs: `accumulator`, an int to start from, and the options of `checksum_module`.

    >>> checksum_any([1, 2])
    25583951349
    >>> checksum_any([3, 0]) == checksum_any([1, 1])
    True
    """
    accumulator = kwargs.pop("accumulator", 0)
    if unknown := sorted(kwargs.keys() - _MODULE_OPTIONS):
        raise TypeError(f"checksum_any takes accumulator, {', '.join(_MODULE_OPTIONS)}, got {', '.join(unknown)}")
    kwargs.pop("training", None)
    walker = ChecksumWalker(**kwargs)
    return walker.ancestors.run(walker.total, x, int(accumulator), isinstance_fn)


checksum_object = checksum_any


def checksum_module(
    x: torch.nn.Module,
    *,
    only_trainable: bool = False,
    with_names: bool = False,
    buffers: bool = False,
    training: bool = False,
    **kwargs: Any,
) -> int:
    """Return the checksum of a module's parameters. The module is not changed.

    Args:
        x: the module.
        only_trainable: skip parameters that need no gradient.
        with_names: count each tensor's name too.
        buffers: count buffers too.
        training: has no effect.
        kwargs: as for `checksum_any`.
    """
    _expect(x, isinstance(x, torch.nn.Module), "a torch.nn.Module")
    return checksum_any(x, only_trainable=only_trainable, with_names=with_names, buffers=buffers, **kwargs)


def checksum_tensor(x: torch.Tensor, **kwargs: Any) -> int:
    """Return the checksum of a tensor's dtype, shape and values."""
    _expect(x, isinstance(x, torch.Tensor), "a tensor")
    return checksum_any(x, **kwargs)


def checksum_numpy(x: np.ndarray | np.generic, **kwargs: Any) -> int:
    """Return the checksum of an array's dtype, shape and values."""
    _expect(x, isinstance(x, np.ndarray | np.generic), "a numpy array or scalar")
    return checksum_any(x, **kwargs)


def checksum_dtype(x: torch.dtype | np.dtype[Any], **kwargs: Any) -> int:
    """Return the checksum of a torch or numpy dtype."""
    _expect(x, isinstance(x, torch.dtype | np.dtype), "a torch or numpy dtype")
    return checksum_any(x, **kwargs)


def checksum_series(x: Any, **kwargs: Any) -> int:
    """Return the checksum of a pandas Series's values. Its index does not count."""
    _expect(x, is_instance(x, "pandas", "Series"), "a pandas Series")
    return checksum_any(x, **kwargs)


def checksum_dataframe(x: Any, **kwargs: Any) -> int:
    """Return the checksum of a pandas DataFrame's labels and values."""
    _expect(x, is_instance(x, "pandas", "DataFrame"), "a pandas DataFrame")
    return checksum_any(x, **kwargs)


def _expect(x: object, fits: bool, kind: str) -> None:
    if not fits:
        raise TypeError(f"x must be {kind}, got {type(x).__name__}; checksum_any takes other values")
