"""Which attributes make up a module's configuration. Checkpoints hold the result, so the rules are fixed."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

from torch import nn

from ...core._nesting import MAX_DEPTH
from ..functional._equal import deep_equal

_SCALARS = (bool, int, float, str)
_COLLECTIONS = (list, tuple, set, frozenset)
_BASE_NAMES = tuple(vars(nn.Module()))


def entries(name: str, value: Any) -> dict[str, Any]:
    """Return what the attribute `name` adds to a configuration: itself, or its own settings under dotted keys."""
    if not _is_public(name):
        return {}
    if _is_plain(value):
        return {name: value}
    return {f"{name}.{key}": item for key, item in _settings_of(value).items()}


def as_stored(value: Any) -> Any:
    """Copy a configuration into the exact built-in types that `torch.load` accepts by default."""
    if isinstance(value, Enum):
        return as_stored(value.value)
    if isinstance(value, dict):
        return {as_stored(key): as_stored(item) for key, item in value.items()}
    if isinstance(value, _COLLECTIONS):
        kind = list if isinstance(value, list) else tuple if isinstance(value, tuple) else set
        return kind(tuple(sorted(item, key=repr)) if type(item) is frozenset else as_stored(item) for item in value)
    return next((kind(value) for kind in _SCALARS if isinstance(value, kind)), value)


def differences(saved: Mapping[str, Any], own: Mapping[str, Any]) -> list[str]:
    """Describe each key on which a checkpoint and a module disagree."""
    saved, own = as_stored(dict(saved)), as_stored(dict(own))
    lines = []
    for key in {**own, **saved}:
        if not key.endswith("__") and not (key in saved and key in own and deep_equal(saved[key], own[key])):
            there, here = (repr(side[key]) if key in side else "absent" for side in (saved, own))
            lines.append(f"{key}: {there} in the checkpoint, {here} in the module")
    return lines


def _is_public(name: str) -> bool:
    return not name.startswith("_") and not name.endswith(_BASE_NAMES)


def _is_plain(value: Any, depth: int = 0) -> bool:
    if value is None or isinstance(value, _SCALARS):
        return True
    if depth > MAX_DEPTH:
        return False
    if isinstance(value, dict):
        return all(_is_plain(key, depth + 1) and _is_plain(item, depth + 1) for key, item in value.items())
    return isinstance(value, _COLLECTIONS) and all(_is_plain(item, depth + 1) for item in value)


def _settings_of(owner: Any, parents: tuple[nn.Module, ...] = ()) -> Mapping[str, Any]:
    attributes = getattr(owner, "__dict__", {})
    if "_tracked_config" in attributes:
        return attributes["_tracked_config"]
    hparams = attributes.get("_hparams")
    if isinstance(hparams, Mapping):
        return {key: item for key, item in hparams.items() if _is_plain(item)}
    if not isinstance(owner, nn.Module):
        return {key: item for key, item in attributes.items() if not key.endswith("__") and _is_plain(item)}
    found = {key: item for key, item in attributes.items() if _is_public(key) and _is_plain(item)}
    for name, child in owner._modules.items():
        if child is not None and _is_public(name) and not any(child is parent for parent in parents):
            found.update({f"{name}.{key}": item for key, item in _settings_of(child, (*parents, owner)).items()})
    return found
