"""`isinstance` for annotations such as `dict[str, list[int]]`."""

import collections
import itertools
import typing
from collections import abc
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, TypeGuard, TypeVar, get_args, get_origin, overload

import numpy as np
import torch

from ..core._nesting import too_deep

T = TypeVar("T")

_WRAPPERS = (Annotated, Required, NotRequired, typing.Final, typing.ClassVar)


def is_typed_dict(x: Any) -> bool:
    """Tell whether `x` is a TypedDict class, from `typing` or from `typing_extensions`."""
    return isinstance(x, type) and issubclass(x, dict) and hasattr(x, "__required_keys__")


@overload
def isinstance_generic(
    obj: Any, class_or_tuple: type[T], *, check_only_first: bool = False, accept_generator: bool = False
) -> TypeGuard[T]: ...
@overload
def isinstance_generic(
    obj: Any, class_or_tuple: Any, *, check_only_first: bool = False, accept_generator: bool = False
) -> bool: ...
def isinstance_generic(
    obj: Any, class_or_tuple: Any, *, check_only_first: bool = False, accept_generator: bool = False
) -> bool:
    """Tell whether `obj` fits an annotation, or any of a tuple of them, looking inside containers.

    An annotation that cannot be checked raises TypeError. Of a `Callable`, only callability is checked.

    Args:
        obj: the value to check.
        class_or_tuple: a class, union, `Literal`, TypedDict, `type[...]`, `NDArray[...]` or parametrised container.
        check_only_first: check only the first item of each container whose items share one annotation.
        accept_generator: check the items of an iterator, which uses it up. By default that raises TypeError.

    >>> isinstance_generic({"a": [1, 2]}, dict[str, list[int]]), isinstance_generic([1, "b"], list[int] | None)
    (True, False)
    """
    try:
        return _Checker(check_only_first, accept_generator).fits(obj, class_or_tuple)
    except RecursionError:
        raise too_deep("isinstance_generic") from None


@dataclass
class _Checker:
    only_first: bool
    accept_generator: bool

    def fits(self, obj: Any, hint: Any) -> bool:
        if type(hint) is type:
            return isinstance(obj, hint)
        if hint is Any:
            return True
        if hint is None:
            return obj is None
        if (options := _alternatives(hint)) is not None:
            return any(self.fits(obj, option) for option in options)
        origin, args = get_origin(hint), get_args(hint)
        if origin is Literal:
            return any(_is_literal(obj, value) for value in args)
        if is_typed_dict(hint):
            return self._fits_typed_dict(obj, hint)
        cls = origin or hint
        if not isinstance(cls, type) or is_typed_dict(cls):
            raise _unsupported(hint)
        if not isinstance(obj, cls):
            return False
        if cls is tuple and hasattr(hint, "__args__"):  # `tuple[()]` has no arguments either, but means empty.
            return self._fits_tuple(obj, args)
        return not args or self._fits_parameters(obj, cls, args, hint)

    def _fits_parameters(self, obj: Any, cls: Any, args: tuple[Any, ...], hint: Any) -> bool:
        if cls is abc.Callable:
            return True
        if cls is type:
            return _is_subclass(obj, args[0])
        if cls is np.ndarray:
            return _fits_array(obj, args)
        if cls.__module__ not in ("builtins", "collections", "collections.abc") or not issubclass(cls, abc.Iterable):
            raise _unsupported(hint)  # What the parameters of any other class mean is unknown.
        if issubclass(cls, abc.Mapping):
            keys, values = (args[0], int) if cls is collections.Counter else args
            return self._all_fit(obj.keys(), keys) and self._all_fit(obj.values(), values)
        if cls is abc.ItemsView:
            return self._all_fit(obj, tuple[args])  # type: ignore[valid-type]
        return self._all_fit(obj, args[0])

    def _fits_tuple(self, obj: Any, args: tuple[Any, ...]) -> bool:
        if len(args) == 2 and args[1] is ...:
            return self._all_fit(obj, args[0])
        return len(obj) == len(args) and all(map(self.fits, obj, args))

    def _fits_typed_dict(self, obj: Any, hint: Any) -> bool:
        fields = typing.get_type_hints(hint, include_extras=True)
        if not isinstance(obj, dict) or not obj.keys() <= fields.keys():
            return False
        for name, field in fields.items():
            # With postponed annotations, `__required_keys__` does not know of these two markers.
            marker = get_origin(field)
            required = marker is Required or (marker is not NotRequired and name in hint.__required_keys__)
            if not (self.fits(obj[name], field) if name in obj else not required):
                return False
        return True

    def _all_fit(self, items: Any, hint: Any) -> bool:
        if isinstance(items, (torch.Tensor, np.ndarray)) and items.ndim == 0:
            return False
        if hint is Any:
            return True
        if isinstance(items, abc.Iterator) and not self.accept_generator:
            name = type(items).__name__
            raise TypeError(f"checking the items of obj would use up this {name}: pass accept_generator=True to do so")
        if self.only_first:
            items = itertools.islice(items, 1)
        check = isinstance if type(hint) is type else self.fits
        return all(map(check, items, itertools.repeat(hint)))


def _alternatives(hint: Any) -> tuple[Any, ...] | None:
    """Return the annotations of which `hint` is a choice or another name, or None if it stands for itself."""
    if isinstance(hint, tuple):
        return hint
    if isinstance(hint, TypeVar):
        return hint.__constraints__ or (hint.__bound__ or Any,)
    if isinstance(hint, typing.NewType):
        return (hint.__supertype__,)
    if type(hint).__name__ == "TypeAliasType":
        return (hint.__value__,)
    origin, args = get_origin(hint), get_args(hint)
    if type(origin).__name__ == "TypeAliasType":
        return (origin.__value__[args],)
    if origin is typing.Union or origin is UnionType:
        return args
    return args[:1] if origin in _WRAPPERS else None


def _is_literal(obj: Any, value: Any) -> bool:
    return isinstance(obj, type(value)) and isinstance(obj, bool) == isinstance(value, bool) and bool(obj == value)


def _is_subclass(cls: type, hint: Any) -> bool:
    if (options := _alternatives(hint)) is not None:
        return any(_is_subclass(cls, option) for option in options)
    return hint is Any or issubclass(cls, get_origin(hint) or hint or NoneType)


def _fits_array(array: Any, args: tuple[Any, ...]) -> bool:
    shape, dtype = (*args, Any)[:2]
    fixed_rank = get_origin(shape) is tuple and ... not in get_args(shape)
    if fixed_rank and not isinstance_generic(array.shape, shape):
        return False
    return all(_is_subclass(array.dtype.type, scalar) for scalar in get_args(dtype))


def _unsupported(hint: Any) -> TypeError:
    return TypeError(f"class_or_tuple must be a class or an annotation that can be checked at run time, got {hint!r}")
