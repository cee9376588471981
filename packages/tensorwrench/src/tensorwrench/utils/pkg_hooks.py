"""An import path kept for code written against torchwrench."""

from typing import Any


def register_hooks(*args: Any, **kwargs: Any) -> None:
    """Do nothing: no conversion or checksum here needs to be registered first."""
