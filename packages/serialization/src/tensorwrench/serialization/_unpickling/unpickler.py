"""Unpickle data without running code from the file.

A checkpoint goes to torch's `weights_only` loader whenever that can read it. The unpickler here takes the rest: plain
pickles, protocols other than 2, `defaultdict`, `deque`, numpy values and `Namespace`. `safe_globals` is no help with
those: it changes one list for every thread, and numpy's own hooks are not safe on it. The unpickler builds on the
pure-Python one, because the C one offers no way to vet the instructions that change objects.
"""

import _compat_pickle
import argparse
import builtins
import collections
import copyreg
import datetime
import decimal
import fractions
import io
import os
import pickle
import sys
import tarfile
import types
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import IO, Any, ClassVar, Self

import numpy as np
import torch

from .._files import peek
from .._path_classes import PATH_CLASSES, PATH_MODULES
from .arrays import NUMPY_GLOBALS, fill_array, rebuilt_dtype

_Base: Any = pickle._Unpickler
_Handler = Callable[[Any], None]

# Classes whose state is only a dict of attributes.
_RECORD_CLASSES = (argparse.Namespace, types.SimpleNamespace, collections.OrderedDict, type(torch.__version__))
_VALUE_CLASSES = (
    *_RECORD_CLASSES,
    *(collections.defaultdict, collections.deque, decimal.Decimal, fractions.Fraction),
    *(datetime.date, datetime.datetime, datetime.time, datetime.timedelta, datetime.timezone),
)
_BUILTINS = "bool bytearray bytes complex dict Ellipsis float frozenset int list range set slice str tuple"
# What training scripts put beside weights, and torch does not load.
_PLAIN_VALUES: dict[str, Any] = {
    **{f"builtins.{name}": getattr(builtins, name) for name in _BUILTINS.split()},
    **{f"{cls.__module__}.{cls.__qualname__}": cls for cls in _VALUE_CLASSES},
    **{f"{module}.{name}": cls for module in PATH_MODULES for name, cls in PATH_CLASSES.items()},
    **NUMPY_GLOBALS,
    # A plain pickle holds each storage as a checkpoint of its own.
    "torch.storage._load_from_bytes": lambda data: load_checkpoint(io.BytesIO(data), mmap=False),
}


class Refused(pickle.UnpicklingError):
    """The file is well formed, but loading it could run code."""

    def __init__(self, what: str = "", names: Iterable[str] = ()) -> None:
        listed = ", ".join(sorted(names))
        self.what = what or listed
        allow = f"allow that with `torch.serialization.add_safe_globals([{listed}])` or " if listed else ""
        super().__init__(
            f"it holds {self.what}, which is not loaded by default because that could run code. "
            f"If you trust the file, {allow}pass weights_only=False"
        )


class StandIn:
    """Takes the place of an object whose class is not allowed. It has that class's name, and only keeps its content."""

    content: list[Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self.content = [*args, *kwargs.values()]
        return self

    def append(self, item: Any) -> None:
        self.content.append(item)

    add = __setstate__ = append

    def __setitem__(self, key: Any, value: Any) -> None:
        self.content.append({key: value})


def _stand_in_class(value: Any) -> type[StandIn] | None:
    cls = value if isinstance(value, type) else type(value)
    return cls if issubclass(cls, StandIn) else None


def _torch_allows(module: str, name: str) -> bool:
    """Tell whether torch's safe loader accepts this class or function.

    torch does not publish its list, so it is asked about a checkpoint that holds this name alone.
    """
    if not all(map(str.isidentifier, f"{module}.{name}".split("."))) or ".sparse." in f"{module}.{name}":
        return False  # The legacy sparse constructors check their indices only in torch's own loader.
    checkpoint = io.BytesIO()
    with zipfile.ZipFile(checkpoint, "w") as archive:
        archive.writestr("archive/data.pkl", f"c{module}\n{name}\n.")
        archive.writestr("archive/version", "3")
    checkpoint.seek(0)
    return not torch.serialization.get_unsafe_globals_in_checkpoint(checkpoint)


def _only_on(kinds: tuple[type, ...], opcode: bytes, target: Callable[[Any], Any]) -> _Handler:
    """Return the handler of `opcode`, limited to containers of the given kinds."""
    handle = _Base.dispatch[opcode[0]]

    def checked(self: Any) -> None:
        container = target(self)
        if not isinstance(container, (*kinds, StandIn)) and type(container) not in self.allowed_by_user.values():
            raise Refused(f"an instruction that changes a {type(container).__name__}")
        handle(self)

    return checked


def _under_mark(unpickler: Any) -> Any:
    return unpickler.metastack[-1][-1]


class Unpickler(_Base):
    """Builds only allowed classes, and changes only objects that the file itself made.

    Other classes get a `StandIn`, so that the error can name them all. With `stand_ins` there is no error.
    """

    def __init__(self, file: IO[bytes], *, stand_ins: bool = False, **options: Any) -> None:
        super().__init__(file, **options)
        self.read, self.readline, self.readinto = file.read, file.readline, self._read_into
        self.stand_ins = stand_ins
        self.unknown: set[str] = set()
        self.allowed_by_user = {}
        for entry in torch.serialization.get_safe_globals():
            value, path = entry if isinstance(entry, tuple) else (entry, f"{entry.__module__}.{entry.__qualname__}")
            self.allowed_by_user[path] = value

    def load(self) -> Any:
        self.metastack: list[list[Any]] = []
        self.stack: list[Any] = []
        self.append = self.stack.append
        self.proto = 0
        read, dispatch = self.read, self.dispatch
        try:
            while (opcode := read(1)) != pickle.STOP:
                if not opcode:
                    raise EOFError("the pickle is cut short")
                if opcode[0] not in dispatch:
                    raise pickle.UnpicklingError(f"{opcode!r} is not a pickle instruction")
                dispatch[opcode[0]](self)
        except Exception:
            if not self.unknown or self.stand_ins:  # Else a stand-in may be the cause.
                raise
        if self.unknown and not self.stand_ins:
            raise Refused(names=self.unknown)
        return self.stack.pop()

    def find_class(self, module: str, name: str) -> Any:
        if self.proto < 3:  # Protocol 2, torch's default, uses Python 2's names.
            renamed = _compat_pickle.IMPORT_MAPPING.get(module, module), name
            module, name = _compat_pickle.NAME_MAPPING.get((module, name), renamed)
        path = f"{module}.{name}"
        for allowed in (_PLAIN_VALUES, self.allowed_by_user):
            if path in allowed:
                return allowed[path]
        if _torch_allows(module, name):
            return super().find_class(module, name)
        self.unknown.add(path)
        return type(name.rpartition(".")[2], (StandIn,), {})

    def _reduce(self) -> None:
        function, args = self.stack[-2:]
        if self.unknown:  # What is made from an unknown class, such as a subclass of Tensor, is unknown too.
            parts = (*(arg for arg in args if isinstance(arg, type)), function, *args)
            self.stack[-2] = next(filter(None, map(_stand_in_class, parts)), function)
        _Base.load_reduce(self)

    def _read_into(self, buffer: bytearray) -> None:
        buffer[:] = self.read(len(buffer))

    def _skip_frame(self) -> None:
        self.read(8)  # A frame's length only helps buffering.

    def _build(self) -> None:
        target, state = self.stack[-2:]
        if isinstance(target, np.dtype):
            self.stack[-2:] = [rebuilt_dtype(target, state)]
            key = next((key for key in reversed(self.memo) if self.memo[key] is target), None)
            if key is not None:
                self.memo[key] = self.stack[-1]
        elif type(target) is np.ndarray:
            fill_array(target, self.stack.pop())
        elif isinstance(target, StandIn) or type(target) in (
            *_RECORD_CLASSES,
            torch.nn.Parameter,
            *self.allowed_by_user.values(),
        ):
            _Base.load_build(self)
        elif type(target) is torch.Tensor:  # As torch wrote tensors before 0.4.
            target.set_(*self.stack.pop())
        else:
            raise Refused(f"an instruction that changes a {type(target).__name__}")

    def _storage_reference(self) -> None:
        reference = self.stack[-1]
        kind = reference[0] if isinstance(reference, tuple) and reference else None
        if kind in ("storage", b"storage"):
            _Base.load_binpersid(self)
        elif kind == "module" and _stand_in_class(reference[1]):  # How a model was pickled before torch 1.6.
            self.stack[-1] = reference[1]
        else:
            raise Refused("a reference to something other than tensor storage")

    dispatch: ClassVar[dict[int, _Handler]] = {
        # Extension codes are served from a cache that bypasses find_class.
        **{code: handler for code, handler in _Base.dispatch.items() if code not in b"\x82\x83\x84P"},
        pickle.FRAME[0]: _skip_frame,
        pickle.REDUCE[0]: _reduce,
        pickle.BUILD[0]: _build,
        pickle.BINPERSID[0]: _storage_reference,
        pickle.SETITEM[0]: _only_on((dict,), pickle.SETITEM, lambda self: self.stack[-3]),
        pickle.SETITEMS[0]: _only_on((dict,), pickle.SETITEMS, _under_mark),
        pickle.APPEND[0]: _only_on((list, collections.deque), pickle.APPEND, lambda self: self.stack[-2]),
        pickle.APPENDS[0]: _only_on((list, collections.deque), pickle.APPENDS, _under_mark),
        pickle.ADDITEMS[0]: _only_on((set,), pickle.ADDITEMS, _under_mark),
    }


class _NamesAClass(Exception):
    pass


class _BuiltinsUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        raise _NamesAClass


def load(file: IO[bytes], *, stand_ins: bool = False, **options: Any) -> Any:
    """Read one pickle from a stream that can seek. One that names no class loads at the C unpickler's speed."""
    start = file.tell()
    if not copyreg._extension_cache:  # type: ignore[attr-defined]
        with suppress(_NamesAClass):
            return _BuiltinsUnpickler(file, **options).load()
    file.seek(start)
    return Unpickler(file, stand_ins=stand_ins, **options).load()


def load_checkpoint(
    stream: IO[bytes], path: str | None = None, *, map_location: Any = None, mmap: bool | None, **pickle_options: Any
) -> Any:
    """Call `torch.load` safely, on `path` if given, else on `stream`. The options are those of `Unpickler`."""
    start = stream.tell()

    def torch_load(**options: Any) -> Any:
        stream.seek(start)
        return torch.load(path or stream, map_location, mmap=mmap, **options)

    if os.environ.get("TORCH_FORCE_WEIGHTS_ONLY_LOAD", "").lower() in ("1", "y", "yes", "true"):
        return torch_load(weights_only=True)  # torch then takes no other unpickler.
    # torch.load hands tar archives and TorchScript to loaders that do not go through the unpickler.
    if peek(stream, 4) != b"PK\x03\x04":
        with suppress(tarfile.TarError), tarfile.open(fileobj=stream, mode="r:"):
            raise Refused("a tar archive")
    else:
        try:
            unknown = set(torch.serialization.get_unsafe_globals_in_checkpoint(stream))
            if not (unknown or pickle_options):
                return torch_load(weights_only=True)
        except pickle.UnpicklingError:  # An instruction that torch does not read.
            unknown = set()
        except ValueError as error:
            if "torchscript" not in str(error):
                raise
            raise Refused("a TorchScript program") from None
        if not pickle_options and (refused := unknown - _PLAIN_VALUES.keys()):
            raise Refused(names=refused)  # Before any tensor is read.
    return torch_load(weights_only=False, pickle_module=sys.modules[__name__], **pickle_options)
