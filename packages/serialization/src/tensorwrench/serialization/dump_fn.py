"""Write any format through one function."""

from collections.abc import Callable
from typing import Any, TypeAlias

from ..core._deprecation import deprecated_alias
from ._compression import SUFFIX
from ._dispatch import on_first_use, resolve
from ._files import File, name_of
from .common import SavingBackend, _backend_for

DumpFn: TypeAlias = Callable[..., Any]
DumpFnLike: TypeAlias = DumpFn | SavingBackend

DUMP_FNS: dict[str, DumpFn] = {
    "csv": on_first_use("csv", "dump_csv"),
    "json": on_first_use("json", "dump_json"),
    "jsonl": on_first_use("jsonl", "dump_jsonl"),
    "pickle": on_first_use("pickle", "dump_pickle"),
    "torch": on_first_use("torch", "dump_torch"),
    "h5py": on_first_use("hdf", "dump_hdf"),
    "numpy": on_first_use("numpy", "dump_ndarray"),
    "safetensors": on_first_use("safetensors", "dump_safetensors"),
    "torchaudio": on_first_use("audio", "dump_audio"),
    "yaml": on_first_use("yaml", "dump_yaml"),
}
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
