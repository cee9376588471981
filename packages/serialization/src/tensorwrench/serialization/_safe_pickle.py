"""Unpickle data without running code from the file.

torch's safe loader can be extended only through one list for the whole process, so this module has its own
unpickler, which `torch.load` accepts as `pickle_module`. It builds on the pure-Python one because the C one offers no
way to vet the opcodes that change objects.
"""

import _compat_pickle
import collections
import copyreg
import io
import os
import pickle
import sys
import tarfile
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, ClassVar

import numpy as np
import torch

from ._files import peek
from ._safe_globals import RECORD_CLASSES, default_globals, user_globals
from ._safe_numpy import fill_array, rebuilt_dtype

_Base: Any = pickle._Unpickler
_Handler = Callable[[Any], None]


class Refused(pickle.UnpicklingError):
    """The file is well formed, but loading it could run code."""

    def __init__(self, what: str, name: str | None = None) -> None:
        self.what = what
        allow = f"allow it with `torch.serialization.add_safe_globals([{name}])` or " if name else ""
        super().__init__(
            f"it holds {what}, which is not loaded by default because that could run code. "
            f"If you trust the file, {allow}pass weights_only=False"
        )


def _only_on(kinds: tuple[type, ...], opcode: bytes, target: Callable[[Any], Any]) -> _Handler:
    """Return the handler of `opcode`, limited to containers of the given kinds."""
    handle = _Base.dispatch[opcode[0]]

    def checked(self: Any) -> None:
        container = target(self)
        if not isinstance(container, kinds) and type(container) not in self.allowed_by_user.values():
            raise Refused(f"an instruction that changes a {type(container).__name__}")
        handle(self)

    return checked


def _under_mark(unpickler: Any) -> Any:
    return unpickler.metastack[-1][-1]


class Unpickler(_Base):
    """Builds only allowed classes, and changes only objects that the file itself made."""

    def __init__(self, file: IO[bytes], **options: Any) -> None:
        super().__init__(file, **options)
        self.read, self.readline, self.readinto = file.read, file.readline, self._read_into
        self.allowed_by_user = user_globals()

    def load(self) -> Any:
        self.metastack: list[list[Any]] = []
        self.stack: list[Any] = []
        self.append = self.stack.append
        self.proto = 0
        read, dispatch = self.read, self.dispatch
        while (opcode := read(1)) != pickle.STOP:
            if not opcode:
                raise EOFError("the pickle is cut short")
            if opcode[0] not in dispatch:
                raise pickle.UnpicklingError(f"{opcode!r} is not a pickle instruction")
            dispatch[opcode[0]](self)
        return self.stack.pop()

    def find_class(self, module: str, name: str) -> Any:
        if self.proto < 3:  # Protocol 2, torch's default, uses Python 2's names.
            renamed = _compat_pickle.IMPORT_MAPPING.get(module, module), name
            module, name = _compat_pickle.NAME_MAPPING.get((module, name), renamed)
        path = f"{module}.{name}"
        if path == "torch.storage._load_from_bytes":
            return _load_storage
        for allowed in (default_globals(), self.allowed_by_user):
            if path in allowed:
                return allowed[path]
        raise Refused(path, path)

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
        elif type(target) in (*RECORD_CLASSES, torch.nn.Parameter, *self.allowed_by_user.values()):
            _Base.load_build(self)
        elif type(target) is torch.Tensor:  # As torch wrote tensors before 0.4.
            target.set_(*self.stack.pop())
        else:
            raise Refused(f"an instruction that changes a {type(target).__name__}")

    def _storage_reference(self) -> None:
        reference = self.stack[-1]
        if not (isinstance(reference, tuple) and reference and reference[0] in ("storage", b"storage")):
            raise Refused("a reference to something other than tensor storage")
        _Base.load_binpersid(self)

    dispatch: ClassVar[dict[int, _Handler]] = {
        # Extension codes are served from a cache that bypasses find_class.
        **{code: handler for code, handler in _Base.dispatch.items() if code not in b"\x82\x83\x84P"},
        pickle.FRAME[0]: _skip_frame,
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


def load(file: IO[bytes], **options: Any) -> Any:
    """Read one pickle from a stream that can seek. One that names no class loads at the C unpickler's speed."""
    start = file.tell()
    if not copyreg._extension_cache:  # type: ignore[attr-defined]
        with suppress(_NamesAClass):
            return _BuiltinsUnpickler(file, **options).load()
    file.seek(start)
    return Unpickler(file, **options).load()


def load_checkpoint(stream: IO[bytes], path: str | None = None, **options: Any) -> Any:
    """Call `torch.load` with this module as its unpickler, on `path` if given, else on `stream`."""
    if os.environ.get("TORCH_FORCE_WEIGHTS_ONLY_LOAD", "").lower() in ("1", "y", "yes", "true"):
        return torch.load(path or stream, weights_only=True, **options)  # torch then takes no other unpickler.
    start = stream.tell()
    # torch.load hands these two kinds to loaders that do not go through the unpickler.
    if peek(stream, 4) == b"PK\x03\x04":
        if "constants.pkl" in torch._C.PyTorchFileReader(stream).get_all_records():
            raise Refused("a TorchScript program")
    else:
        with suppress(tarfile.TarError), tarfile.open(fileobj=stream, mode="r:"):
            raise Refused("a tar archive")
    stream.seek(start)
    return torch.load(path or stream, pickle_module=sys.modules[__name__], weights_only=False, **options)


def _load_storage(data: bytes) -> Any:
    """Stand in for the function through which a plain pickle holds a tensor's storage."""
    return load_checkpoint(io.BytesIO(data), mmap=False)
