"""Tell which calls of a cached function are the same."""

import contextlib
import functools
import inspect
import os
import threading
import tokenize
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from .. import core

_MAX_REMEMBERED = 4096


class _Identities:
    """Fingerprints of functions, which leave out what a function's own calls do to its closure and globals.

    A function that counts its calls, or that loads a model into a global on first use, is still the same function.
    """

    def __init__(self) -> None:
        self.reset_lock()
        self._before_own_calls: OrderedDict[str, str] = OrderedDict()

    def reset_lock(self) -> None:
        self._lock = threading.RLock()
        self._in_use: dict[int, str] = {}
        self._users: Counter[int] = Counter()

    @contextlib.contextmanager
    def of(self, function: Callable[..., Any]) -> Iterator[str]:
        """Yield the identity of `function`. Overlapping calls share one, as the state is in flux meanwhile."""
        key = id(function)
        with self._lock:
            if key not in self._in_use:
                state = core.fingerprint(function)
                self._in_use[key] = self._before_own_calls.get(state, state)
            self._users[key] += 1
        try:
            yield self._in_use[key]
        finally:
            with self._lock:
                self._users[key] -= 1
                if self._users[key] <= 0:
                    del self._users[key]
                    self._in_use.pop(key, None)

    def record_call(self, function: Callable[..., Any]) -> None:
        with self._lock, contextlib.suppress(TypeError, ValueError, RuntimeError, KeyError):  # Costs only a miss.
            self._before_own_calls[core.fingerprint(function)] = self._in_use[id(function)]
            if len(self._before_own_calls) > _MAX_REMEMBERED:
                self._before_own_calls.popitem(last=False)


_identities = _Identities()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_identities.reset_lock)


@contextlib.contextmanager
def keyed_call(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], context: object
) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Yield the key of a call, and a function that makes the call."""
    inner, inner_args, inner_kwargs = _unbind(function, args, kwargs)

    def run() -> Any:
        try:
            return function(*args, **kwargs)
        finally:
            _identities.record_call(inner)

    with contextlib.ExitStack() as stack:
        try:
            identity = stack.enter_context(_identities.of(inner))
            given = _given_arguments(inner, inner_args, inner_kwargs)
            key = core.fingerprint((context, identity, _source(inner), given))
        except TypeError as error:
            raise TypeError(f"cannot cache this call: {error}; pass cache_checksum_fn to choose the key") from error
        yield key, run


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
    return {name: value for name, value in arguments.items() if value is not signature.parameters[name].default}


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
