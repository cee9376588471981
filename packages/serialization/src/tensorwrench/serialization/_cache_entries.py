"""How the disk cache stores one result."""

import glob
import os
import pickle
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core._checks import check_choice
from ..core.atomic import atomic_path, atomic_write
from ._dispatch import on_first_use
from ._unpickling import unpickler

VERSION = 1
_HEADER = re.compile(rb"tensorwrench cache (\d+)\n")
_PROTOCOL = 5


class UnusableEntry(ValueError):
    """The entry may be intact, so it must not be replaced without the caller's word."""


@dataclass(frozen=True)
class Codec:
    suffix: str
    dump: Callable[[Any, Path], Any]  # Atomic.
    load: Callable[[Path], Any]
    changes_values: bool = False  # Such as tuples into lists.
    identity: object = None  # What tells the files of two codecs with one suffix apart.


def choose_codec(
    backend: str | None, dump: Callable[[Any, Path], Any] | None, load: Callable[[Path], Any] | None
) -> Codec:
    check_choice("cache_saving_backend", backend, ("auto", "pickle", "json", "csv", "custom", None))
    if backend != "custom" and dump is None and load is None:
        if backend in ("json", "csv"):
            return Codec(
                f".{backend}", on_first_use(backend, f"dump_{backend}"), on_first_use(backend, f"load_{backend}"), True
            )
        return Codec(".pickle", _dump_entry, lambda path: _load_entry(path, trusted=backend == "pickle"))
    if dump is None or load is None or backend not in ("auto", "custom", None):
        raise ValueError(
            "cache_dump_fn and cache_load_fn go together, with cache_saving_backend 'auto' or 'custom': "
            f"got {dump!r}, {load!r} and {backend!r}"
        )

    def dump_atomically(value: Any, path: Path) -> None:
        with atomic_path(path) as temporary:
            dump(value, temporary)
            if not temporary.stat().st_size and (
                strays := list(temporary.parent.glob(f"{glob.escape(temporary.name)}?*"))
            ):
                strays[0].replace(temporary)  # np.save adds its own extension.

    return Codec("", dump_atomically, load, identity=[getattr(f, "__qualname__", None) for f in (dump, load)])


def _dump_entry(value: Any, path: Path) -> None:
    with atomic_write(path) as file:
        file.write(b"tensorwrench cache %d\n" % VERSION)
        pickle.dump(value, file, _PROTOCOL)


def _load_entry(path: Path, *, trusted: bool) -> Any:
    with path.open("rb") as file:
        header = _HEADER.fullmatch(file.readline(64))
        if header is None:
            raise ValueError("it is not an entry of this cache")
        if int(header[1]) > VERSION:
            raise UnusableEntry(
                f"{path}: has cache format {int(header[1])}, and this version reads up to {VERSION}: "
                "upgrade tensorwrench-serialization, or pass cache_force=True to replace it"
            )
        if trusted or not hasattr(os, "geteuid") or os.fstat(file.fileno()).st_uid == os.geteuid():
            return pickle.load(file)
        try:
            return unpickler.load(file)
        except unpickler.Refused as error:
            raise UnusableEntry(
                f"{path}: belongs to another user and holds {error.what}, so loading it could run their code: "
                "if you trust them, pass cache_saving_backend='pickle'"
            ) from None
