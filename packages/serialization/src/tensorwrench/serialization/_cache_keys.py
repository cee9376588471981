"""Tell which calls of a cached function are the same."""

import contextlib
import functools
import inspect
import os
import threading
import tokenize
from collections import OrderedDict
from collections.abc import Callable, Collection
from pathlib import PurePath
from types import CodeType
from typing import Any, Self

import torch

from ..core import fingerprint
from ._cache_digest import KeyEncoder
from ._cache_files import file_stamp

_KEY_VERSION = 2
_MAX_REMEMBERED = 4096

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
    variables that its code visibly writes to may change, or else the result is not stored.

    Attributes:
        imports_by_name: the key cannot cover all the code, so the entry needs a list of sources.
    """

    def __init__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], context: object) -> None:
        self._function, args, kwargs = _unbind(function, args, kwargs)
        code, arguments = KeyEncoder(), KeyEncoder()
        values = arguments.digest_arguments(_given_arguments(self._function, args, kwargs))
        # The code of the arguments' classes counts with the function's, since the call may change its globals too.
        self._definitions = arguments.definitions
        with _lock:
            state = code.digest_code(self._function, self._definitions)
            self._written, self._unwritten = code.written, None
            if threading.active_count() > 1:
                self._unwritten = state
                if self._written:  # In this order, a change between the two shows when the call ends.
                    self._unwritten, state = self._digest(self._written), self._digest()
            overlapping = (call._identity for call in _running if self._overlaps(call))
            self._identity: str = _before_own_calls.get(state) or next(overlapping, state)
        self._files = {path: file_stamp(path) for path in sorted(arguments.paths | code.paths)}
        parts = (_KEY_VERSION, context, self._identity, _source(self._function), values, self._files, _torch_modes())
        self.key = fingerprint(parts)
        self.imports_by_name = code.imports_by_name or arguments.imports_by_name

    def missing_file_appeared(self) -> bool:
        """Tell whether a path argument has a file now and had none before, as the key says."""
        return any(stamp is None and os.path.exists(path) for path, stamp in self._files.items())

    def run(self, call: Callable[[], Any]) -> tuple[Any, bool]:
        """Return the result of `call`, and whether the variables were left as the key says."""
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
                    if not undisturbed:
                        undisturbed = self._unwritten == (self._digest(self._written) if self._written else state)
                    if undisturbed:
                        _before_own_calls[state] = self._identity
                if len(_before_own_calls) > _MAX_REMEMBERED:
                    _before_own_calls.popitem(last=False)
        return result, undisturbed

    def _digest(self, ignored: Collection[str] = ()) -> str:
        return KeyEncoder(ignored).digest_code(self._function, self._definitions)

    def _overlaps(self, call: Self) -> bool:
        """Tell whether `call` is a running call of the same code, which may be halfway through its own writes."""
        same_code = call._function is self._function and call._definitions == self._definitions
        return same_code and call._unwritten in (None, self._unwritten)


def _torch_modes() -> list[object]:
    """Return those of torch's settings that change a result's dtype."""
    autocast = [torch.is_autocast_enabled(kind) and torch.get_autocast_dtype(kind) for kind in ("cpu", "cuda")]
    return [torch.get_default_dtype(), *autocast]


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
    """Name the arguments, so that `f(1)` and `f(x=1)` agree. Defaults count with the code, unless they are paths."""
    try:
        signature = inspect.signature(function, follow_wrapped=False)
        bound = signature.bind(*args, **kwargs)
    except (TypeError, ValueError):
        return args, kwargs
    bound.apply_defaults()
    return {
        name: value
        for name, value in bound.arguments.items()
        if value is not signature.parameters[name].default or isinstance(value, PurePath)
    }


def _source(function: Any) -> object:
    """Return what tells two versions of a library's function apart. Its text may be newer than the loaded code."""
    unwrapped = inspect.unwrap(function)
    method = getattr(type(unwrapped), "forward", None) or type(unwrapped).__call__
    code = getattr(unwrapped, "__code__", None) or getattr(method, "__code__", None)
    return (code, _source_of(code, code.co_filename)) if isinstance(code, CodeType) else None


@functools.lru_cache(maxsize=1024)
def _source_of(code: CodeType, file: str) -> str | None:
    """`file` is an argument because equal code may come from different files."""
    try:
        return inspect.getsource(code)
    except (OSError, SyntaxError, tokenize.TokenError):
        return None
