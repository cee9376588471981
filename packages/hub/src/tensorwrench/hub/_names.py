"""File names that stay inside their folder, whoever chose them."""

import hashlib
import os
import re
from email.message import Message
from email.utils import collapse_rfc2231_value
from pathlib import Path, PureWindowsPath
from urllib.parse import urlsplit

_MAX_NAME_BYTES = 255


def name_from_url(url: str) -> str | None:
    """Return the last segment of the URL's path, still percent-encoded, as torch and torchwrench name files."""
    return _last_segment(urlsplit(url).path)


def name_from_header(disposition: str) -> str | None:
    """Return the file name in a Content-Disposition header, without any folder or leading dot."""
    message = Message()
    message["Content-Disposition"] = recode_header(disposition)
    values = [value for key, value in message.get_params([], "Content-Disposition") if key.lower() == "filename"]
    if not values:
        return None
    best = max(values, key=lambda value: isinstance(value, tuple))  # A tuple comes from `filename*=`, which wins.
    # A server does not get to create hidden files, such as `.bashrc`.
    return (_last_segment(collapse_rfc2231_value(best)) or "").lstrip(". ") or None


def recode_header(value: str) -> str:
    """Undo the Latin-1 decoding of a header that the server wrote in UTF-8."""
    try:
        return value.encode("latin-1").decode()
    except UnicodeError:
        return value


def is_relative_name(fname: str) -> bool:
    """Tell whether `fname` names a file below a folder, by the rules of both POSIX and Windows."""
    path = PureWindowsPath(fname)
    return bool(path.name) and not path.anchor and ".." not in path.parts and "\0" not in fname


def check_inside(path: Path, root: Path) -> None:
    """Raise if a linked folder between `root` and `path` would take a write out of `root`."""
    folder = path.parent.resolve()
    if not folder.is_relative_to(root.resolve()):
        raise ValueError(f"{path} leads through a symbolic link to {folder}, which is outside register_root {root}")


def hidden_stem(path: Path) -> Path:
    """Return the hidden path beside `path` that its lock, partial download and receipt add a suffix to."""
    name = os.fsencode(path.name)
    if len(name) > _MAX_NAME_BYTES - 55:
        return path.with_name(f".{hashlib.sha256(name).hexdigest()}")
    return path.with_name(f".{path.name}")


def _last_segment(path: str) -> str | None:
    name = "".join(filter(str.isprintable, re.split(r"[/\\]", path)[-1])).strip()
    name = name[len(PureWindowsPath(name).drive) :]
    return name if is_relative_name(name) and len(os.fsencode(name)) <= _MAX_NAME_BYTES else None
