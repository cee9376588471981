"""Stop a walk through containers that refer to themselves or nest without end."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

MAX_DEPTH = 200


def too_deep(function: str) -> ValueError:
    """Return the error for an argument of `function` that cannot be walked to its end."""
    return ValueError(f"{function} got a value that refers to itself or is nested too deeply (limit: {MAX_DEPTH})")


class Ancestors(dict[int, int]):
    """The stack of containers that a recursive traversal is inside. It maps the id of each to its depth."""

    def __init__(self, function: str) -> None:
        self.function = function

    def enter(self, container: object) -> None:
        """Push `container`, or raise if it is already on the stack. `popitem` pops it."""
        key = id(container)
        if key in self:
            raise ValueError(f"{self.function} got a value of type {type(container).__name__} that refers to itself")
        if len(self) > MAX_DEPTH:
            raise too_deep(self.function)
        self[key] = len(self)

    def run(self, walk: Callable[..., T], *args: object) -> T:
        """Call `walk`, and report a RecursionError, which can come before `MAX_DEPTH`, as too deep a value."""
        try:
            return walk(*args)
        except RecursionError:
            raise too_deep(self.function) from None
