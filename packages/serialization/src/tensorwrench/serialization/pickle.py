"""Python's pickle format. Reading one can run any code, so read only files that you trust."""

import io
import pickle
from typing import Any, Literal

from .. import core
from ..core._checks import check_choice
from ._files import File, name_of, open_expanded, peek, write_binary
from ._magic import HEAD_SIZE, is_torch_archive, unreadable


def dump_pickle(
    data: object,
    file: File | None = None,
    /,
    *,
    overwrite: bool = True,
    make_parents: bool = True,
    to_builtins: bool = False,
    return_content: bool = True,
    **pkl_dumps_kwds: Any,
) -> Any:
    """Pickle `data`, write it atomically to `file` if given, and return the bytes unless `return_content` is false.

    >>> loads_pickle(dump_pickle({"a": (1, 2)}))
    {'a': (1, 2)}
    """
    value = core.as_builtin(data) if to_builtins else data
    if not return_content:
        pkl_dumps_kwds.setdefault("protocol", 5)  # Earlier ones copy every numpy array.
    return write_binary(
        lambda stream: pickle.dump(value, stream, **pkl_dumps_kwds),
        file,
        overwrite=overwrite,
        make_parents=make_parents,
        return_content=return_content,
    )


def dumps_pickle(data: object, /, *, to_builtins: bool = False, **pkl_dumps_kwds: Any) -> bytes:
    """Return `data` pickled."""
    return pickle.dumps(core.as_builtin(data) if to_builtins else data, **pkl_dumps_kwds)


def save_pickle(
    data: object,
    file: File,
    /,
    *,
    overwrite: bool = True,
    make_parents: bool = True,
    to_builtins: bool = False,
    **pkl_dumps_kwds: Any,
) -> None:
    """Stream `data` to `file` as `dump_pickle` does, and return nothing."""
    options = {"overwrite": overwrite, "make_parents": make_parents, "to_builtins": to_builtins, **pkl_dumps_kwds}
    dump_pickle(data, file, return_content=False, **options)


def load_pickle(
    file: File, /, *, on_error: Literal["raise", "default"] = "raise", default: Any = None, **pkl_loads_kwds: Any
) -> Any:
    """Unpickle `file`, which runs whatever code it holds. `load_from` reads a pickle as data only.

    With `on_error="default"`, a damaged file gives `default`.
    """
    check_choice("on_error", on_error, ("raise", "default"))
    with open_expanded(file) as stream:
        head = peek(stream, HEAD_SIZE)
        if is_torch_archive(head):  # An old one would unpickle to torch's magic number.
            raise unreadable(name_of(file), "a pickle", head, "")
        try:
            return pickle.load(stream, **pkl_loads_kwds)
        except (pickle.UnpicklingError, EOFError) as error:
            if on_error == "default":
                return default
            raise type(error)(f"{name_of(file)}: {error}") from None


def loads_pickle(
    content: bytes, /, *, on_error: Literal["raise", "default"] = "raise", default: Any = None, **pkl_loads_kwds: Any
) -> Any:
    """Unpickle `content` as `load_pickle` does a file."""
    return load_pickle(io.BytesIO(content), on_error=on_error, default=default, **pkl_loads_kwds)


read_pickle = load_pickle
