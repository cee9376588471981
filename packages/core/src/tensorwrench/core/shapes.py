"""Find the shape and rank of tensors, arrays and nested lists."""

from collections.abc import Callable
from types import NoneType
from typing import Any, Generic, Literal, NamedTuple, TypeVar, overload

import numpy as np
import torch

from ._deprecation import warn_once
from ._identity import identity
from ._nesting import MAX_DEPTH, too_deep
from ._optional import is_instance

T = TypeVar("T")

_SCALARS = (bool, int, float, complex, str, bytes, NoneType, dict, set, frozenset)
_SCALAR_SET = frozenset(_SCALARS)


class shape(NamedTuple, Generic[T]):
    """What `get_shape` returns with `return_indicator=True`."""

    valid: bool
    shape: T


class ndim(NamedTuple, Generic[T]):
    """What `get_ndim` returns with `return_indicator=True`."""

    valid: bool
    ndim: T


class _Ragged(ValueError):
    """Two items of one list disagree."""


@overload
def get_shape(x: Any, *, use_first_for_list_tuple: bool = False) -> tuple[int, ...]: ...
@overload
def get_shape(x: Any, *, return_indicator: Literal[True], **options: Any) -> shape[Any]: ...
@overload
def get_shape(x: Any, **options: Any) -> Any: ...
def get_shape(  # type: ignore[misc]
    x: Any,
    *,
    output_type: Callable[[tuple[int, ...]], Any] = identity,
    use_first_for_list_tuple: bool = False,
    return_indicator: bool = False,
    return_default_on_invalid: bool = False,
    default: Any = (),
    return_valid: bool | None = None,
) -> Any:
    """Return the shape of a tensor, array, DataFrame or scalar, or of lists and tuples nested from those.

    Strings, sets and dicts count as scalars. Ragged input raises ValueError, unless an option says otherwise.

    Args:
        x: the value to measure.
        output_type: applied to the shape, but not to `default`.
        use_first_for_list_tuple: trust that every item has the shape of the first.
        return_indicator: return `(valid, shape)`, with `default` as the shape of ragged input.
        return_default_on_invalid: return `default` for ragged input.
        default: stands for the shape of ragged input.
        return_valid: deprecated name of `return_indicator`.

    >>> get_shape([torch.zeros(3), [1, 2, 3]])
    (2, 3)
    >>> get_shape([[1], [2, 3]], return_indicator=True)
    shape(valid=False, shape=())
    """
    indicate = _indicate(return_indicator, return_valid)
    found = _scan(x, "shape", use_first_for_list_tuple, indicate or return_default_on_invalid)
    value = default if found is None else output_type(found)
    return shape(found is not None, value) if indicate else value


@overload
def get_ndim(x: Any, *, use_first_for_list_tuple: bool = False) -> int: ...
@overload
def get_ndim(x: Any, *, return_indicator: Literal[True], **options: Any) -> ndim[Any]: ...
@overload
def get_ndim(x: Any, **options: Any) -> Any: ...
def get_ndim(  # type: ignore[misc]
    x: Any,
    *,
    use_first_for_list_tuple: bool = False,
    return_indicator: bool = False,
    return_default_on_invalid: bool = False,
    default: Any = -1,
    return_valid: bool | None = None,
) -> Any:
    """Return the rank of `x`, with the options of `get_shape`. Items may differ in size, but not in rank.

    >>> get_ndim([[1], [2, 3]])
    2
    """
    indicate = _indicate(return_indicator, return_valid)
    found = _scan(x, "ndim", use_first_for_list_tuple, indicate or return_default_on_invalid)
    value = default if found is None else len(found)
    return ndim(found is not None, value) if indicate else value


def _indicate(return_indicator: bool, return_valid: bool | None) -> bool:
    if return_valid is None:
        return return_indicator
    warn_once("return_valid is deprecated: use return_indicator", stacklevel=3)
    return return_valid


def _scan(x: Any, what: str, first_only: bool, tolerant: bool) -> tuple[int, ...] | None:
    """Return the shape of `x`, or None if it is ragged and `tolerant` is true."""
    try:
        return _measure(x, what, first_only, ())
    except _Ragged as error:
        if tolerant:
            return None
        raise ValueError(*error.args) from None
    except RecursionError:
        raise too_deep(f"get_{what}") from None


def _measure(x: Any, what: str, first_only: bool, place: tuple[int, ...]) -> tuple[int, ...]:
    """Return the shape of `x`, which lies at the indices `place`. If `what` is "ndim", only its length counts."""
    if isinstance(x, (torch.Tensor, np.ndarray, np.generic)):
        return tuple(x.shape)
    if isinstance(x, _SCALARS):
        return ()
    if isinstance(x, range):
        return (len(x),)
    if not isinstance(x, (list, tuple)):
        if is_instance(x, "pandas", "DataFrame") or is_instance(x, "pandas", "Series"):
            return x.shape
        expected = "a tensor, array, scalar, list or tuple"
        raise TypeError(f"get_{what} needs {expected}, but {_name(place)} has type {type(x).__name__}")
    if len(place) > MAX_DEPTH:
        raise too_deep(f"get_{what}")
    if not x:
        return (0,)
    first = _measure(x[0], what, first_only, (*place, 0))
    if not first_only and (first or not _all_scalars(x)):
        for index in range(1, len(x)):
            other = _measure(x[index], what, first_only, (*place, index))
            a, b = (first, other) if what == "shape" else (len(first), len(other))
            if a != b:
                raise _Ragged(f"x is ragged: {_name((*place, 0))} has {what} {a}, but {_name((*place, index))} has {b}")
    return (len(x), *first)


def _all_scalars(items: list[Any] | tuple[Any, ...]) -> bool:
    # torch.compile cannot trace this shortcut, and has no need of it.
    return not torch.compiler.is_compiling() and _SCALAR_SET.issuperset(map(type, items))


def _name(place: tuple[int, ...]) -> str:
    return "x" + "".join(f"[{index}]" for index in place)
