"""torchwrench's checksum, to the digit. Every constant here is fixed by values that users have on record."""

import dataclasses
import datetime
import enum
import functools
import operator
import re
import struct
import zlib
from collections.abc import Callable, Generator, Iterable
from pathlib import Path
from types import EllipsisType, FunctionType, MethodType, NoneType
from typing import Any

import numpy as np
import torch

from ._checksum_arrays import array_crc, tensor_crc
from ._nesting import Ancestors
from ._optional import loaded_class
from .dtype_enum import DTypeEnum

_Rule = Callable[["ChecksumWalker", Any, int], int]
_MAPS = (list, tuple, dict)


def _crc(text: str) -> int:
    return zlib.crc32(text.encode())


def _class_crc(cls: type) -> int:
    module = "torchwrench.core.dtype_enum" if cls is DTypeEnum else cls.__module__  # Where recorded values have it.
    return _crc(f"{module}.{cls.__qualname__}(...)")


_tag: Callable[[type], int] = functools.lru_cache(maxsize=512)(_class_crc)


def _float_sum(x: float) -> int:
    return struct.unpack("q", struct.pack("d", x))[0] + _tag(type(x))


_INT, _STR, _TUPLE = map(_tag, (int, str, tuple))
# The checksum of a scalar is its function's result plus the accumulator.
_SCALARS: dict[type, Callable[[Any], int]] = {
    int: lambda x: x + _INT,
    bool: lambda x: x + _tag(bool),
    float: _float_sum,
    str: lambda x: _crc(x) + _tag(bytes) + _STR,
    bytes: lambda x: zlib.crc32(x) + _tag(bytes),
    NoneType: lambda x: _SCALARS[str]("NoneType") + _tag(NoneType),
}


@dataclasses.dataclass
class ChecksumWalker:
    """One traversal of a value. Each method takes a value and the accumulator `a`, and returns their checksum."""

    only_trainable: bool = False
    with_names: bool = False
    buffers: bool = False
    ancestors: Ancestors = dataclasses.field(default_factory=lambda: Ancestors("checksum_any"))
    in_dataclass: bool = False  # A dataclass reached from another through lists, tuples and dicts counts as a dict.

    def total(self, x: Any, a: int, isinstance_fn: Callable[[Any, Any], bool] = isinstance) -> int:
        if type(x) in _SCALARS and isinstance_fn is isinstance:
            return _SCALARS[type(x)](x) + a
        rule = _FREQUENT.get(type(x)) if isinstance_fn is isinstance else None
        rule = rule or _find_rule(x, isinstance_fn)
        outer = self.in_dataclass
        self.in_dataclass = outer and (isinstance(x, _MAPS) or rule is ChecksumWalker.dataclass)
        self.ancestors.enter(x)
        result = rule(self, x, a)
        self.ancestors.popitem()
        self.in_dataclass = outer
        return result

    def items(self, items: Iterable[Any], a: int) -> int:
        items = items if isinstance(items, list | tuple) else list(items)
        n, kinds = len(items), set(map(type, items))
        if not kinds <= _SCALARS.keys():
            return a + sum([i * self.total(item, a + i) for i, item in enumerate(items, 1)])
        # For scalars, the terms of that sum that do not depend on the items have a closed form.
        values, shift = (items, _INT) if kinds == {int} else ([_SCALARS[type(x)](x) for x in items], 0)
        weighted = sum(map(operator.mul, values, range(1, n + 1)))
        return a + weighted + (a + shift) * n * (n + 1) // 2 + n * (n + 1) * (2 * n + 1) // 6

    def unordered(self, x: Any, a: int) -> int:
        return sum(self.total(item, a + _tag(type(x))) for item in x)

    def sequence(self, x: Any, a: int) -> int:
        return self.items(x, a + 2 * _tag(type(x)))

    def mapping(self, x: Any, a: int) -> int:
        view = x.items()
        a += _tag(type(x)) + _tag(type(view))
        result = a
        for i, (key, value) in enumerate(view, 1):
            b = a + i + 2 * _TUPLE
            result += i * (b + self.total(key, b + 1) + 2 * self.total(value, b + 2))
        return result

    def dataclass(self, x: Any, a: int) -> int:
        a += 0 if self.in_dataclass else _tag(type(x))
        self.in_dataclass = True
        return self.mapping({field.name: getattr(x, field.name) for field in dataclasses.fields(x)}, a)

    def module(self, x: torch.nn.Module, a: int) -> int:
        named: list[tuple[str, torch.Tensor]]
        named = [(name, p) for name, p in x.named_parameters() if p.requires_grad or not self.only_trainable]
        if self.buffers:
            named += x.named_buffers()
        a += _crc("itertools.chain(...)" if self.buffers else "builtins.generator(...)")
        return self.items(named if self.with_names else [tensor for _, tensor in named], a)

    def array(self, x: Any, a: int) -> int:
        b = a + _SCALARS[str](str(x.dtype)) + _tag(type(x.dtype)) + a
        c = b + self.items(x.shape, b + _tag(type(x.shape)))
        is_tensor = isinstance(x, torch.Tensor)
        if not is_tensor and x.dtype.hasobject:  # Its bytes are addresses, which differ from run to run.
            return self.items(x.ravel().tolist(), c + _tag(type(x)))
        crc, cls = (tensor_crc if is_tensor else array_crc)(x, lambda value: _float_sum(value) + a)
        return crc + _tag(bytes) + c + _tag(cls)


def _through(convert: Callable[[Any], Any]) -> _Rule:
    """Return the rule for a class whose instances count as `convert(x)`, plus their own class."""
    return lambda walker, x, a: walker.total(convert(x), a + _tag(type(x)))


def _fields(container: type, *names: str) -> _Rule:
    """Return the rule for a class whose instances count by these attributes."""
    return lambda walker, x, a: walker.items(operator.attrgetter(*names)(x), a + _tag(type(x)) + _tag(container))


def _refuse_generator(walker: ChecksumWalker, x: Any, a: int) -> int:
    raise RuntimeError("checksum_any would use up this generator: pass list(x)")


class _Matching(type):
    """A metaclass whose `isinstance` calls a predicate, so that a predicate can be a key of `_RULES`."""

    test: Callable[[Any], bool]

    def __instancecheck__(cls, x: object) -> bool:
        return cls.test(x)


def _matching(name: str, test: Callable[[Any], bool]) -> type:
    return _Matching(name, (), {"test": staticmethod(test)})


def _pandas(name: str) -> type:
    return _matching(name, lambda x: isinstance(x, loaded_class("pandas", name) or ()))


# The first match wins.
_RULES: dict[type | tuple[type, ...], _Rule] = {
    Generator: _refuse_generator,
    (np.ndarray, np.generic, torch.Tensor): ChecksumWalker.array,
    torch.nn.Module: ChecksumWalker.module,
    (torch.dtype, np.dtype, Path, re.Pattern): _through(str),
    _pandas("Series"): _through(lambda x: x.tolist()),
    _pandas("DataFrame"): _through(lambda x: x.to_dict()),
    slice: _through(lambda x: (x.start, x.stop, x.step)),
    functools.partial: _through(lambda x: (x.func, x.args, x.keywords)),
    _matching("NamedTuple", lambda x: isinstance(x, tuple) and hasattr(x, "_asdict")): _through(lambda x: x._asdict()),
    MethodType: lambda walker, x, a: walker.total([walker.total(x.__self__, a), walker.total(x.__func__, a)], a),
    range: _fields(list, "start", "stop", "step"),
    (set, frozenset): ChecksumWalker.unordered,
    (list, tuple): ChecksumWalker.sequence,
    enum.Enum: _fields(tuple, "name", "value"),
    dict: ChecksumWalker.mapping,
    datetime.date: _fields(list, "year", "month", "day"),
    type: lambda walker, x, a: walker.total(x.__qualname__, a),
    _matching("Dataclass", dataclasses.is_dataclass): ChecksumWalker.dataclass,
    str: _through(str.encode),
    (EllipsisType, NoneType): _through(lambda x: type(x).__name__),
    FunctionType: lambda walker, x, a: walker.total(x.__qualname__, a + _crc(f"{x.__module__}.{x.__qualname__}")),
    complex: _through(lambda x: [x.real, x.imag]),
    bytes: lambda walker, x, a: zlib.crc32(x) + _tag(type(x)) + a,
    bytearray: lambda walker, x, a: zlib.crc32(x) + 2 * _tag(type(x)) + a,
    int: lambda walker, x, a: int(x) + _tag(type(x)) + a,
    float: lambda walker, x, a: _float_sum(x) + a,
}
_FREQUENT: dict[type, _Rule] = {
    **dict.fromkeys((list, tuple), ChecksumWalker.sequence),
    **dict.fromkeys((torch.Tensor, torch.nn.Parameter, np.ndarray), ChecksumWalker.array),
    dict: ChecksumWalker.mapping,
}


def _find_rule(x: Any, isinstance_fn: Callable[[Any, Any], bool]) -> _Rule:
    for classes, rule in _RULES.items():
        if isinstance_fn(x, classes):
            return rule
    raise TypeError(f"checksum_any has no rule for a value of type {type(x).__name__}; fingerprint takes more types")
