"""Keep the results of slow functions on disk, safely across threads and processes."""

import contextlib
import datetime
import functools
import hashlib
import inspect
import logging
import re
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypeAlias, TypeVar, get_args, overload

from filelock import FileLock

from ..core import fingerprint
from ..core._checks import check_choice
from ..core.paths import PathLike, as_path
from ._cache_entries import VERSION, Codec, UnusableEntry, choose_codec
from ._cache_files import record_sources, sources_are_unchanged, sources_path, watch_sources
from ._cache_keys import KeyedCall

P = ParamSpec("P")
T = TypeVar("T")
_Backend: TypeAlias = Literal["auto", "pickle", "json", "csv", "custom"] | None
_StoreMode: TypeAlias = Literal["outputs_only", "outputs_metadata", "outputs_metadata_inputs"]

_NAME_FORMAT = "{fn_name}_{checksum_hex}{suffix}"
_MISSING: Any = object()
_logger = logging.getLogger(__name__)


def disk_cache_call(
    fn: Callable[..., T],
    *args: Any,
    cache_dpath: PathLike | None = None,
    cache_force: bool = False,
    cache_verbose: int = 0,
    cache_checksum_fn: Callable[[Any], int | str] = fingerprint,
    cache_saving_backend: _Backend = "auto",
    cache_fname_fmt: str | Callable[..., str] = _NAME_FORMAT,
    cache_fname_fmt_args: Iterable[str] | None = None,
    cache_dump_fn: Callable[[Any, Path], Any] | None = None,
    cache_load_fn: Callable[[Path], Any] | None = None,
    cache_enable: bool = True,
    cache_store_mode: _StoreMode = "outputs_only",
    **kwargs: Any,
) -> T:
    """Return `fn(*args, **kwargs)`, from disk if this call was made before. Of many callers, one computes it.

    The key covers the arguments, the size and time of change of each `Path` among them, your own code that the function
    reaches, and the variables that this code reads. A result that cannot be stored is returned with a warning.

    Args:
        cache_dpath: the folder, which gets a subfolder for each function. By default `~/.cache/disk_cache`.
        cache_force: call `fn` and replace the entry.
        cache_verbose: if positive, log hits and misses at the INFO level.
        cache_checksum_fn: any other function is given `(fn, args, kwargs)`, and its result is the whole key.
        cache_saving_backend: `"auto"` pickles, but reads another user's entries as data only.
        cache_fname_fmt: a format or a function for the file name, given `fn_name`, `fn_fullname`, `suffix`, `checksum`,
            `checksum_hex` and the arguments by name, or only those in `cache_fname_fmt_args`.
        cache_dump_fn: with `cache_load_fn`, a format of your own, called as `(value, path)` and `(path)`.
        cache_enable: if false, only call `fn`.
        cache_store_mode: also store the date and duration, or those and the arguments.

    >>> disk_cache_call(sorted, [3, 1, 2], cache_dpath="cache")
    [1, 2, 3]
    """
    options = {name: value for name, value in locals().items() if name.startswith("cache_")}
    return disk_cache_decorator(**options)(fn)(*args, **kwargs)


@overload
def disk_cache_decorator(fn: Callable[P, T], **options: Any) -> Callable[P, T]: ...
@overload
def disk_cache_decorator(fn: None = None, **options: Any) -> Callable[[Callable[P, T]], Callable[P, T]]: ...
def disk_cache_decorator(  # type: ignore[misc]
    fn: Callable[..., Any] | None = None,
    *,
    cache_dpath: PathLike | None = None,
    cache_force: bool = False,
    cache_verbose: int = 0,
    cache_checksum_fn: Callable[[Any], int | str] = fingerprint,
    cache_saving_backend: _Backend = "auto",
    cache_fname_fmt: str | Callable[..., str] = _NAME_FORMAT,
    cache_fname_fmt_args: Iterable[str] | None = None,
    cache_dump_fn: Callable[[Any, Path], Any] | None = None,
    cache_load_fn: Callable[[Path], Any] | None = None,
    cache_enable: bool = True,
    cache_store_mode: _StoreMode = "outputs_only",
) -> Any:
    """Cache every call of `fn` as `disk_cache_call` does, with the same options. Use it bare or with keywords.

    >>> @disk_cache_decorator(cache_dpath="cache")
    ... def square(x):
    ...     print("computing")
    ...     return x * x
    >>> square(3), square(x=3)
    computing
    (9, 9)
    """
    check_choice("cache_store_mode", cache_store_mode, get_args(_StoreMode))
    if cache_saving_backend == "csv" and cache_store_mode != "outputs_only":
        raise ValueError(f"a CSV file holds only the output, so it cannot take cache_store_mode={cache_store_mode!r}")
    cache = _Cache(
        folder=cache_dpath,
        force=cache_force,
        verbose=cache_verbose > 0,
        checksum=None if cache_checksum_fn is fingerprint else cache_checksum_fn,
        codec=choose_codec(cache_saving_backend, cache_dump_fn, cache_load_fn),
        name_format=cache_fname_fmt,
        name_fields=None if cache_fname_fmt_args is None else tuple(cache_fname_fmt_args),
        mode=cache_store_mode,
    )

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        if not callable(function):
            raise TypeError(f"fn must be callable, got {type(function).__name__}: pass the options by keyword")

        @functools.wraps(function, updated=("__dict__",) if inspect.isfunction(function) else ())
        def cached(*args: P.args, **kwargs: P.kwargs) -> T:
            return cache.call(function, args, kwargs) if cache_enable else function(*args, **kwargs)

        return cached

    return decorate if fn is None else decorate(fn)


@dataclass(frozen=True)
class _Cache:
    """The options of one cached function."""

    folder: PathLike | None
    force: bool
    verbose: bool
    checksum: Callable[[Any], int | str] | None
    codec: Codec
    name_format: str | Callable[..., str]
    name_fields: tuple[str, ...] | None
    mode: str

    def call(self, fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with contextlib.suppress(OSError):  # Before the key, since this changes a folder that may be an argument.
            (self._root() / ".locks").mkdir(parents=True, exist_ok=True)
        keyed = None
        if self.checksum is None:
            try:
                keyed = KeyedCall(fn, args, kwargs, context=(VERSION, self.mode, self.codec.identity))
            except (TypeError, ValueError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(f"cannot cache this call: {error}; pass cache_checksum_fn to choose the key") from error
            key: int | str = keyed.key
        else:
            key = self.checksum((fn, args, kwargs))
        path, with_sources = self._path(fn, args, kwargs, key), bool(keyed and keyed.imports_by_name)
        if (output := self._read(path, with_sources, warn=False)) is not _MISSING:
            return output
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):  # Without the lock, others may compute the result too.
                stack.enter_context(self._lock(path))
            if (output := self._read(path, with_sources, warn=True)) is not _MISSING:
                return output
            self._log("computing", path)
            date, start = datetime.datetime.now().isoformat(timespec="seconds"), time.perf_counter()
            compute = functools.partial(fn, *args, **kwargs)
            with watch_sources() if with_sources else contextlib.nullcontext() as sources:
                output, undisturbed = keyed.run(compute) if keyed else (compute(), True)
            if keyed and keyed.missing_file_appeared():
                return output
            details = {
                "datetime": date,
                "duration": time.perf_counter() - start,
                "checksum": key,
                "fn_fullname": _names(fn)["fn_fullname"],
                "input": (args, kwargs) if self.mode == "outputs_metadata_inputs" else None,
            }
            problem = (
                "a variable changed during the call, perhaps by another thread; cache_checksum_fn sets your own key"
            )
            try:
                if undisturbed:
                    return self._store(output, details, path, sources)
            except Exception as error:  # A full disk, a deleted folder, or a value that the format cannot hold.
                problem = f"{type(error).__name__}: {error}"
            warnings.warn(f"{path}: the result is not cached: {problem}", RuntimeWarning, stacklevel=3)
            return output

    def _root(self) -> Path:
        return as_path("~/.cache/disk_cache" if self.folder is None else self.folder)

    def _lock(self, path: Path) -> FileLock:
        """Return the lock of an entry. Its file stays, since deleting it would let two processes hold the lock."""
        name = hashlib.sha256(bytes(path.relative_to(self._root()))).hexdigest()
        return FileLock(self._root() / ".locks" / name, mode=0o666)

    def _store(self, output: Any, details: dict[str, Any], path: Path, sources: dict[str, str | None] | None) -> Any:
        """Write the entry, and return what later calls will."""
        if sources is not None:
            sources_path(path).unlink(missing_ok=True)
        self.codec.dump(output if self.mode == "outputs_only" else {**details, "output": output}, path)
        if sources is not None:
            record_sources(path, sources)
        return self._load(path) if self.codec.changes_values else output

    def _load(self, path: Path) -> Any:
        stored = self.codec.load(path)
        return stored if self.mode == "outputs_only" else stored["output"]

    def _read(self, path: Path, with_sources: bool, *, warn: bool) -> Any:
        if self.force or not path.exists() or (with_sources and not sources_are_unchanged(path)):
            return _MISSING
        try:
            output = self._load(path)
        except (UnusableEntry, PermissionError, MemoryError):
            raise
        except Exception as error:  # A damaged file can fail in any way.
            if warn:
                warnings.warn(f"{path}: cannot be read, so it is computed again: {error}", RuntimeWarning, stacklevel=4)
            return _MISSING
        self._log("loaded", path)
        return output

    def _path(self, fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any], key: int | str) -> Path:
        names = _names(fn)
        fields = {**names, "suffix": self.codec.suffix, "checksum": key}
        fields["checksum_hex"] = key if isinstance(key, str) else f"{key:x}"
        if self.name_format != _NAME_FORMAT:
            with contextlib.suppress(TypeError, ValueError):
                bound = inspect.signature(fn).bind(*args, **kwargs)
                bound.apply_defaults()
                fields = {**kwargs, **bound.arguments, **fields}
        if self.name_fields is not None:
            fields = {name: value for name, value in fields.items() if name in self.name_fields}
        try:
            name = self.name_format(**fields) if callable(self.name_format) else self.name_format.format(**fields)
        except KeyError as error:
            raise ValueError(f"cache_fname_fmt needs the field {error}, but has only {list(fields)}") from None
        if Path(name).is_absolute() or ".." in Path(name).parts or not name:
            raise ValueError(f"cache_fname_fmt must give a name inside the cache folder, got {name!r}")
        return self._root() / names["fn_name"] / name

    def _log(self, event: str, path: Path) -> None:
        if self.verbose:
            _logger.info("%s %s", event, path)


def _names(fn: Any) -> dict[str, Any]:
    while isinstance(fn, functools.partial):
        fn = fn.func
    named = fn if hasattr(fn, "__qualname__") else type(fn)
    return {
        "fn_name": re.sub(r"\W", "", named.__name__)[:80],
        "fn_fullname": f"{named.__module__}.{named.__qualname__}",
    }
