"""Read any format through one function."""

import pickle
import struct
from collections.abc import Callable
from typing import Any, TypeAlias

from ..core._checks import check_choice
from ..core._deprecation import deprecated_alias
from ..core.paths import as_path
from ._dispatch import resolve
from ._files import File, as_stream, can_seek, is_path, name_of, open_binary, open_expanded, peek
from ._magic import HEAD_SIZE, is_torch_archive
from .common import SavingBackend, _backend_for, _functions

LoadFn: TypeAlias = Callable[..., Any]
LoadFnLike: TypeAlias = LoadFn | SavingBackend

LOAD_FNS: dict[str, LoadFn] = _functions("load")
# Their readers cannot misread a torch archive, and are so quick that looking for one first would show.
_KNOWN_BY_HEADER = (".safetensors", ".wav")


def load_from(fpath: File, *args: Any, saving_backend: LoadFnLike | None = None, **kwargs: Any) -> Any:
    """Read `fpath` in the format that its extension names, without running code from it.

    An unknown extension means torch, and a torch archive is recognised under any name. A `.pkl` file may hold what
    `load_torch` accepts; `weights_only=False` or `saving_backend="pickle"` loads any pickle, and runs its code. Other
    arguments go to the format's `load_*` function.

    >>> with open("config.YML", "w") as file:
    ...     print("lr: 1e-3", file=file)
    >>> load_from("config.YML")
    {'lr': 0.001}
    """
    if saving_backend is not None:
        return resolve(saving_backend, LOAD_FNS)(fpath, *args, **kwargs)
    name = name_of(fpath)
    backend = _backend_for(name)
    if name.endswith(_KNOWN_BY_HEADER) and is_path(fpath):
        try:
            return resolve(backend, LOAD_FNS)(fpath, *args, **kwargs)
        except (ValueError, TypeError, ImportError):
            if not _holds_torch_archive(fpath):
                raise
        backend = "torch"
    elif backend != "torch" and _holds_torch_archive(fpath):
        backend = "torch"
    if backend == "pickle" and kwargs.pop("weights_only", None) is not False:
        return _load_pickled_data(fpath, *args, **kwargs)
    return resolve(backend, LOAD_FNS)(fpath, *args, **kwargs)


def _holds_torch_archive(file: File) -> bool:
    if not (as_path(file).is_file() if is_path(file) else can_seek(file) and as_stream(file, "read").read(0) == b""):
        return False  # A pipe cannot be read twice.
    with open_binary(file) as stream:
        return is_torch_archive(peek(stream, HEAD_SIZE))


def _load_pickled_data(file: File, *, on_error: str = "raise", default: Any = None, **options: Any) -> Any:
    from ._unpickling import unpickler  # It imports torch, which reading a table or a config does not need.

    check_choice("on_error", on_error, ("raise", "default"))
    with open_expanded(file) as stream:
        try:
            return unpickler.load(stream, **options)
        except (pickle.UnpicklingError, EOFError, struct.error) as error:
            if on_error == "default" and not isinstance(error, unpickler.Refused):
                return default
            raise pickle.UnpicklingError(f"{name_of(file)}: {error}") from None


read_from = load_from
load = deprecated_alias(load_from, "load")
read = deprecated_alias(load_from, "read")
