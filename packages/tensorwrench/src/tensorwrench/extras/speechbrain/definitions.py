"""`DynamicItemDataset` is speechbrain's class. Without speechbrain it serves `isinstance` and annotations only."""

from typing import Any

from ...core._optional import require
from ...core.packaging import speechbrain_is_available as speechbrain_is_available

_MODULE = "speechbrain.dataio.dataset"


class _MissingDataset:
    """Stands for `DynamicItemDataset` when speechbrain is not installed. Nothing is an instance of it."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return require(_MODULE, "DynamicItemDataset").DynamicItemDataset(*args, **kwargs)


def __getattr__(name: str) -> Any:
    if name != "DynamicItemDataset":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return require(_MODULE, name).DynamicItemDataset if speechbrain_is_available() else _MissingDataset
