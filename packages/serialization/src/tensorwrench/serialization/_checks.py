"""Limits and argument checks that the formats share."""

from collections.abc import Collection

MAX_DEPTH = 200  # Levels of nesting in JSON and YAML. Python's own recursion limit is not far above.


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
