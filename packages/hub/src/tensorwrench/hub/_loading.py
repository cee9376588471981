"""Turn a checked file into a state dict."""

import copy
from collections.abc import Callable, Mapping, MutableMapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import serialization

if TYPE_CHECKING:
    from ..core.make import DeviceLike


def loader(
    load_fn: Callable[..., Any] | str | None, load_kwds: Mapping[str, Any] | None, device: "DeviceLike"
) -> Callable[[Path], Any]:
    """Return the function that loads a path. Bad arguments are refused here, before any download."""
    from ..core.make import as_device  # Imports torch, which only loading needs.
    from ..serialization.load_fn import LOAD_FNS

    if not (load_fn is None or callable(load_fn) or (isinstance(load_fn, str) and load_fn in LOAD_FNS)):
        raise ValueError(f"load_fn must be a function, None or one of {', '.join(LOAD_FNS)}, got {load_fn!r}")
    target, keywords = as_device(device), dict(load_kwds or {})
    if target is not None and "map_location" in keywords:
        raise ValueError(f"pass device or load_kwds['map_location'], not both; got device={device!r}")

    def load(path: Path) -> Any:
        chosen = load_fn or ("safetensors" if path.suffix.lower() == ".safetensors" else "torch")
        if chosen == "torch":
            chosen = serialization.load_torch
        if callable(chosen):
            return chosen(path, **keywords, **({} if target is None else {"map_location": target}))
        content = LOAD_FNS[chosen](path, **keywords)
        return content if target is None else _moved(content, target)

    return load


def select(content: Any, key: str | None, path: Path) -> Any:
    """Return the item of `content` that an entry's `state_dict_key` names."""
    if key is None:
        return content
    if not isinstance(content, Mapping) or key not in content:
        held = f"the keys {list(content)[:20]}" if isinstance(content, Mapping) else f"a {type(content).__name__}"
        raise KeyError(f"state_dict_key {key!r} is not in {path}, which holds {held}")
    return content[key]


def _moved(content: Any, device: Any) -> Any:
    import torch

    if isinstance(content, torch.Tensor):
        return content.to(device)
    if isinstance(content, MutableMapping):
        result = copy.copy(content)  # Keeps the class, and the `_metadata` of a state dict.
        result.update({key: _moved(value, device) for key, value in content.items()})
        return result
    if type(content) in (list, tuple):
        return type(content)(_moved(item, device) for item in content)
    return content
