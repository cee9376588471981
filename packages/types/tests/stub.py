"""Render `tensor_subclasses.pyi` from the table of families. After changing the table, run this file."""

from pathlib import Path

from tensorwrench.types import _families

PATH = Path(_families.__file__).with_name("tensor_subclasses.pyi")


def render():
    lines = [
        "# Generated from _families.py by packages/types/tests/stub.py. Do not edit.",
        "",
        "from ._base import TTensor as TTensor",
        "",
        *(f"class {spec.name}({', '.join(spec.bases)}): ..." for spec in _families.class_specs()),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PATH.write_text(render())
