"""Tell which calls of a cached function are the same."""

import contextlib
import functools
import hashlib
import inspect
import json
import os
import sys
import threading
import tokenize
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, Self

import torch

from ..core._fingerprint.code import is_library
from ..core.atomic import atomic_write
from ._cache_digest import StrictEncoder, owners_in

_MAX_REMEMBERED = 4096
_SOURCES_VERSION = 1

# A function that counts its calls, or loads a model into a global on first use, is still the same function. So the
# digest that a function's own call leads to is mapped to the digest that the function had before.
_before_own_calls: OrderedDict[str, str] = OrderedDict()
_running: list["KeyedCall"] = []
_lock = threading.RLock()


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()
    _running.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class KeyedCall:
    """The key of one call, and the call itself.

    While no other thread exists, whatever changes during the call is the function's own doing. Otherwise only the
    variables that its code visibly writes to may change, or else the result belongs to no key.

    Attributes:
        imports_by_name: the key cannot cover all the code, so the entry needs a list of sources.
    """

    def __init__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], context: object) -> None:
        self._function, args, kwargs = _unbind(function, args, kwargs)
        given = _given_arguments(self._function, args, kwargs)
        # The code of the arguments' classes counts with the function's, since the call may change its globals too.
        self._owners = owners_in(given)
        code, values = StrictEncoder(), StrictEncoder()
        with _lock:
            state = code.digest(self._function, self._owners)
            self._written, self._unwritten = code.written, None
            if threading.active_count() > 1:
                self._unwritten = state
                if self._written:  # In this order, a change between the two shows when the call ends.
                    self._unwritten, state = self._digest_unwritten(), self._digest()
            overlapping = (call._identity for call in _running if self._overlaps(call))
            self._identity: str = _before_own_calls.get(state) or next(overlapping, state)
        parts = (context, self._identity, _source(self._function), given, *_torch_modes())
        self.key = values.digest(parts, with_owners=False)
        self.imports_by_name = code.imports_by_name or values.imports_by_name

    def run(self, call: Callable[[], Any]) -> tuple[Any, bool]:
        """Return the result of `call`, and whether it belongs to the key."""
        with _lock:
            _running.append(self)
        undisturbed = self._unwritten is None
        try:
            result = call()
        finally:
            with _lock:
                with contextlib.suppress(ValueError):  # The function has forked.
                    _running.remove(self)
                with contextlib.suppress(TypeError, ValueError, RuntimeError, KeyError):  # Costs only a miss.
                    state = self._digest()
                    undisturbed = undisturbed or self._unwritten == (
                        self._digest_unwritten() if self._written else state
                    )
                    if undisturbed:
                        _before_own_calls[state] = self._identity
                if len(_before_own_calls) > _MAX_REMEMBERED:
                    _before_own_calls.popitem(last=False)
        return result, undisturbed

    def _digest(self) -> str:
        return StrictEncoder().digest(self._function, self._owners)

    def _digest_unwritten(self) -> str:
        return StrictEncoder(ignored=self._written).digest(self._function, self._owners)

    def _overlaps(self, call: Self) -> bool:
        """Tell whether `call` is a running call of the same code, whose own changes are in flux."""
        same_code = call._function is self._function and call._owners == self._owners
        return same_code and call._unwritten in (None, self._unwritten)


def sources_path(entry: Path) -> Path:
    return entry.with_name(f".{entry.name}.sources.json")


def record_sources(entry: Path) -> None:
    """List the user's loaded modules beside `entry`, each with its hash."""
    modules = [module for module in sys.modules.copy().values() if type(module) is ModuleType]
    files = [vars(m).get("__file__") for m in modules if m.__name__ != "__main__" and not is_library(m)]
    hashes = {file: _hash(file) for file in files if file and os.path.isfile(file)}
    with atomic_write(sources_path(entry), "w") as file:
        json.dump({"version": _SOURCES_VERSION, "sha256": hashes}, file)


def sources_are_unchanged(entry: Path) -> bool:
    try:
        record = json.loads(sources_path(entry).read_bytes())
        return record["version"] == _SOURCES_VERSION and all(_hash(f) == old for f, old in record["sha256"].items())
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _hash(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _torch_modes() -> list[object]:
    """Return those of torch's settings that change a result's dtype, and are not at their defaults."""
    modes: list[object] = [
        (kind, torch.get_autocast_dtype(kind)) for kind in ("cpu", "cuda") if torch.is_autocast_enabled(kind)
    ]
    return modes if torch.get_default_dtype() is torch.float32 else [*modes, torch.get_default_dtype()]


def _unbind(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """Turn what a method or a partial holds into arguments."""
    if inspect.ismethod(function):
        return _unbind(function.__func__, (function.__self__, *args), kwargs)
    if type(function) is functools.partial:
        return _unbind(function.func, (*function.args, *args), {**function.keywords, **kwargs})
    return function, args, kwargs


def _given_arguments(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
    """Name the arguments, so that `f(1)` and `f(x=1)` agree. Defaults belong to the function's fingerprint."""
    try:
        signature = inspect.signature(function, follow_wrapped=False)
        arguments = signature.bind(*args, **kwargs).arguments
    except (TypeError, ValueError):
        return args, kwargs
    return {name: value for name, value in sorted(arguments.items()) if value is not signature.parameters[name].default}


def _source(function: Any) -> str | None:
    """Return the source text, which is what tells two versions of a library's function apart."""
    unwrapped = inspect.unwrap(function)
    method = getattr(type(unwrapped), "forward", None) or type(unwrapped).__call__
    code = getattr(unwrapped, "__code__", None) or getattr(method, "__code__", None)
    return _source_of(code, code.co_filename) if isinstance(code, CodeType) else None


@functools.lru_cache(maxsize=1024)
def _source_of(code: CodeType, file: str) -> str | None:
    """`file` is an argument because equal code may come from different files."""
    try:
        return inspect.getsource(code)
    except (OSError, SyntaxError, tokenize.TokenError):
        return None
