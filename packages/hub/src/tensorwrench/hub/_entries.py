"""One entry of a registry, and what makes it valid."""

from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict, cast

from ._hashing import HASH_TYPES, Digest
from ._names import is_relative_name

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
    return Digest(kind.lower(), value)
