"""A registry's entries, and its JSON file, which torchwrench reads and writes too.

torchwrench refuses any top-level key but `infos` and `register_root`, and reads a relative root against the working
folder. It does keep unknown keys of an entry. So each entry carries our version, and the folder that the file was saved
in, from which a reader can tell that the folder has moved.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from ..serialization import dump_json, load_json
from ._checks import HASH_TYPES, Digest
from ._files import is_relative_name
from ._http import local_path

VERSION = 1
_STAMP = "_registry"
_KEYS = ("infos", "register_root")
_TYPE_BY_DIGITS = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}


class RegistryEntry(TypedDict):
    """Where a checkpoint comes from (`url`), its path below the registry's root (`fname`), and its hash.

    `state_dict_key` selects one item of the loaded file. `architecture`, like any other key, is only kept.
    """

    url: str
    fname: str
    hash_value: NotRequired[str]
    hash_type: NotRequired[str]
    state_dict_key: NotRequired[str]
    architecture: NotRequired[str]


def checked_entry(name: object, entry: Mapping[str, Any]) -> RegistryEntry:
    """Return a copy of `entry`, or raise an error that names it."""
    if not isinstance(entry, Mapping):
        raise TypeError(f"entry {name!r} must be a mapping with 'url' and 'fname', got {type(entry).__name__}")
    for key in ("url", "fname"):
        if not isinstance(entry.get(key), str):
            raise ValueError(f"entry {name!r} needs {key!r} as a string, got {entry.get(key)!r}")
    if not is_relative_name(entry["fname"]):
        raise ValueError(f"entry {name!r}: fname must be a relative path inside register_root, got {entry['fname']!r}")
    for key in ("hash", "checksum", *HASH_TYPES):
        if entry.get(key) and not entry.get("hash_value"):
            raise ValueError(f"entry {name!r}: {key!r} would not be checked; give 'hash_type' and 'hash_value'")
    digest_of(name, entry)
    return cast(RegistryEntry, dict(entry))


def digest_of(name: object, entry: Mapping[str, Any]) -> Digest | None:
    """Return the entry's hash. Its type, if left out, follows from its length."""
    kind, value = entry.get("hash_type"), entry.get("hash_value")
    if value is None:
        return None
    if not isinstance(value, str):
        raise ValueError(f"entry {name!r}: hash_value must be a string of hex digits, got {value!r}")
    kind = kind or _TYPE_BY_DIGITS.get(len(value))
    if not isinstance(kind, str) or kind.lower() not in HASH_TYPES:
        raise ValueError(f"entry {name!r}: hash_type must be one of {', '.join(HASH_TYPES)}, got {kind!r}")
    return Digest(kind.lower(), value.strip().lower())


def write_registry(path: Path, infos: Mapping[Any, RegistryEntry], root: Path) -> None:
    stamp = {"version": VERSION, "saved_in": str(path.resolve().parent)}
    entries = {name: {**checked_entry(name, entry), _STAMP: stamp} for name, entry in infos.items()}
    dump_json({"infos": entries, "register_root": str(root)}, path, indent=4)


def read_registry(path: Path) -> dict[str, Any]:
    """Return the arguments of `RegistryHub` that the file holds."""
    content = load_json(path)
    try:
        if not isinstance(content, dict) or not isinstance(content.get("infos"), dict):
            raise ValueError("it must be a JSON object whose 'infos' maps names to entries")
        folders = {_pop_stamp(entry) for entry in content["infos"].values() if isinstance(entry, dict)} - {None}
        if unknown := [key for key in content if key not in _KEYS]:
            raise ValueError(f"it has the unknown keys {unknown}; only {' and '.join(_KEYS)} are allowed")
        if not isinstance(content.get("register_root"), str | None):
            raise ValueError(f"register_root must be a string or null, got {content['register_root']!r}")
        content["infos"] = {name: checked_entry(name, entry) for name, entry in content["infos"].items()}
    except (TypeError, ValueError) as error:
        raise ValueError(f"cannot read the registry {path}: {error}") from None
    if len(folders) == 1 and content.get("register_root"):
        _follow_move(content, Path(str(folders.pop())), path.resolve().parent)
    return content


def _pop_stamp(entry: dict[str, Any]) -> str | None:
    """Take our key out of `entry`, and return the folder that it names."""
    stamp = entry.pop(_STAMP, {"version": VERSION})
    version = stamp.get("version") if isinstance(stamp, dict) else None
    if version != VERSION:
        raise ValueError(
            f"it has format version {version!r}, and this release reads {VERSION}; upgrade tensorwrench-hub"
        )
    return folder if isinstance(folder := stamp.get("saved_in"), str) else None


def _follow_move(content: dict[str, Any], old: Path, new: Path) -> None:
    """Point the root and the local sources that were inside `old` into `new`, unless only the JSON file has moved."""
    if old == new:
        return

    def moved(path: Path) -> Path:
        return new / path.relative_to(old) if path.is_relative_to(old) else path

    root, entries = Path(content["register_root"]), content["infos"].values()
    sources = [(entry, source) for entry in entries if (source := local_path(entry["url"]))]
    files = [root / entry["fname"] for entry in entries] + [source for _, source in sources]
    inside = [file for file in files if file.is_relative_to(old)]
    if any(map(os.path.exists, inside)) and not any(os.path.exists(moved(file)) for file in inside):
        return
    content["register_root"] = str(moved(root))
    for entry, source in sources:
        if source.is_relative_to(old):
            entry["url"] = moved(source).as_uri()
