"""Checkpoints in torch's own format."""

import errno
import io
import pickle
import struct
from collections.abc import Callable
from typing import IO, Any, TypeAlias

import torch
from torch import load as load, save as save

from ..core.paths import as_path
from ._files import File, is_path, name_of, open_expanded, peek, suffix_of, write_binary
from ._magic import HEAD_SIZE, is_torch_archive, unreadable
from ._unpickling.unpickler import Refused, load_checkpoint

FileLike: TypeAlias = File
MapLocationLike: TypeAlias = Callable[[Any, str], Any] | torch.device | str | dict[str, str] | None


def dump_torch(
    obj: object,
    f: FileLike | None = None,
    pickle_module: Any = pickle,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
    _disable_byteorder_record: bool = False,
    *,
    overwrite: bool = True,
    make_parents: bool = True,
    return_content: bool = True,
) -> Any:
    """Encode `obj` as `torch.save` does, write it atomically to `f` if given, and return the bytes.

    With `return_content=False` the tensors go straight to the file, without a copy in memory, and None is returned.

    >>> dump_torch({"step": 3}, "last.pt", return_content=False)
    >>> load_torch("last.pt")
    {'step': 3}
    """

    def encode(stream: IO[bytes]) -> None:
        try:
            save(obj, stream, pickle_module, pickle_protocol, _use_new_zipfile_serialization, _disable_byteorder_record)
        except RuntimeError as error:
            if isinstance(error.__context__, OSError):  # torch then fails to close the archive, which hides the cause.
                raise error.__context__ from None
            raise

    return write_binary(encode, f, overwrite=overwrite, make_parents=make_parents, return_content=return_content)


def load_torch(
    f: FileLike,
    map_location: MapLocationLike = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Load what `torch.save` wrote, without running code from the file unless `weights_only` is False.

    Tensors, builtin containers, `argparse.Namespace`, paths, dates and numpy values load by default, as does any class
    given to `torch.serialization.add_safe_globals`. `map_location="meta"` gives shapes and dtypes without values.

    Raises:
        pickle.UnpicklingError: if the file holds any other class. The message names them all.
        ValueError: if the file is damaged or is not a checkpoint.
    """
    trusted = weights_only is not None and not weights_only
    if pickle_module is not None and not trusted:
        raise ValueError(
            f"pickle_module can run code from the file, so it needs weights_only=False, got {weights_only}"
        )
    if mmap and not is_path(f):
        raise ValueError(f"mmap=True needs a path, got {type(f).__name__}")
    with open_expanded(f) as stream:
        head = peek(stream, HEAD_SIZE)
        # Only zip archives can be mapped, and torch gives a path with this extension to another library.
        mappable = head.startswith(b"PK") and suffix_of(f) != ".safetensors" and not isinstance(stream, io.BytesIO)
        path = str(as_path(f)) if is_path(f) and mappable else None
        options = {"map_location": map_location, "mmap": mmap if path else False, **pickle_load_args}
        try:
            if trusted:
                return load(path or stream, pickle_module=pickle_module, weights_only=False, **options)
            return load_checkpoint(stream, path, **options)
        except Exception as error:
            holds_pickle = head.startswith((b"PK", b"\x80")) or head[257:262] == b"ustar"  # Text may parse as one.
            if isinstance(error, Refused) and (holds_pickle or is_torch_archive(head)):
                raise pickle.UnpicklingError(f"{name_of(f)}: {error}") from None
            if not is_torch_archive(head):
                raise unreadable(name_of(f), "a torch checkpoint", head, "it does not start like one") from error
            if _means_damage(error):
                raise ValueError(f"{name_of(f)}: the checkpoint is cut short or damaged") from error
            error.add_note(f"while loading {name_of(f)}")
            raise


def _means_damage(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno == errno.EINVAL  # The search for the zip directory seeks before the file's start.
    signs = ("PytorchStreamReader", "unexpected EOF", "data was truncated")
    return isinstance(error, EOFError | struct.error) or any(sign in str(error) for sign in signs)
