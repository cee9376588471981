"""The default for arguments that take a function."""

from typing import Any, TypeVar

T = TypeVar("T")


def identity(x: T, **kwargs: Any) -> T:
    """Return `x`, and ignore keyword arguments.

    >>> identity(3)
    3
    """
    return x
