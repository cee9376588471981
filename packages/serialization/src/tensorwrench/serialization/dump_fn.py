"""Write any format through one function."""

from collections.abc import Callable
from typing import Any, TypeAlias

from ..core._deprecation import deprecated_alias
from ._compression import SUFFIX
from ._dispatch import resolve
from ._files import File, name_of
from .common import SavingBackend, _backend_for, _functions

DumpFn: TypeAlias = Callable[..., Any]
DumpFnLike: TypeAlias = DumpFn | SavingBackend

DUMP_FNS: dict[str, DumpFn] = _functions("dump")
# What makes a back end behave like the others, where its own function has another default.
_DEFAULTS: dict[str, dict[str, Any]] = {"numpy": {"np_format": None}, "h5py": {"overwrite": True}}


def dump_to(
    obj: Any, fpath: File | None = None, *args: Any, saving_backend: DumpFnLike | None = None, **kwargs: Any
) -> Any:
    """Write `obj` atomically in the format that the extension of `fpath` names, and return the encoded content.

    An unknown extension, or none, means torch, and a further `.gz`, `.bz2` or `.xz` compresses the file.
    `saving_backend` overrides the extension. Other arguments go to the format's `dump_*` function;
    each takes `overwrite`, `make_parents` and `return_content`.

    >>> dump_to({"lr": 0.001}, "config.yaml")
    'lr: 0.001\\n'
    """
    backend = _backend_for(name_of(fpath)) if saving_backend is None else saving_backend
    if backend in ("h5py", "torchaudio") and (suffix := SUFFIX.search(name_of(fpath))):
        raise ValueError(f"{name_of(fpath)}: HDF5 and audio files cannot be compressed: leave out {suffix[0]}")
    defaults = _DEFAULTS.get(backend, {}) if isinstance(backend, str) and "exists" not in kwargs else {}
    return resolve(backend, DUMP_FNS)(obj, fpath, *args, **{**defaults, **kwargs})


save_to = dump_to
dump = deprecated_alias(dump_to, "dump")
save = deprecated_alias(dump_to, "save")
