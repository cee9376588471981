"""A dumper whose output the default loader reads back."""

import re
import warnings
from pathlib import PurePath
from typing import Any

import yaml

from ... import core
from ...core._optional import loaded_class
from .checks import FALSE_SPACES, check_document
from .tags import APPLY, CONSTRUCTORS, PYTHON, resolve_exponents

# PyYAML writes these line breaks raw in other styles, where a reader folds them into spaces.
_NEEDS_ESCAPES = re.compile(f"[\x85\u2028\u2029]|^[{''.join(FALSE_SPACES)}]")
_WRITTEN_PLAINLY = [
    ("torch", "Tensor"),
    ("torch", "dtype"),
    ("numpy", "ndarray"),
    ("numpy", "generic"),
    ("numpy", "dtype"),
]


def make_dumper() -> type[yaml.Dumper]:
    """Return the class, made anew so that it sees what `yaml.add_representer` has registered since."""
    dumper: Any = type("Dumper", (_Dumper,), {})
    resolve_exponents(dumper)
    if dumper.yaml_representers[str] is yaml.Dumper.represent_str:
        dumper.add_representer(str, _Dumper.represent_str)
    for module, name in _WRITTEN_PLAINLY:
        if cls := loaded_class(module, name):
            dumper.add_multi_representer(cls, _represent_plainly)
    if version := loaded_class("torch.torch_version", "TorchVersion"):
        dumper.add_representer(version, lambda self, value: self.represent_str(str(value)))
    dumper.add_multi_representer(PurePath, _represent_path)
    dumper.yaml_multi_representers.update(yaml.Dumper.yaml_multi_representers)
    return dumper


class _Dumper(yaml.Dumper):
    _warned = False

    def serialize(self, node: yaml.Node) -> None:
        yaml.Dumper.serialize(self, node)
        if not self._warned:
            check_document(node, None)

    def anchor_node(self, node: yaml.Node) -> None:
        if node.tag.startswith(PYTHON) and node.tag not in CONSTRUCTORS and not self._warned:
            self._warned = True
            warnings.warn(
                f"the YAML holds the tag {node.tag!r}, which load_yaml does not read by default: "
                "pass to_builtins=True to write plain values",
                stacklevel=2,
            )
        yaml.Dumper.anchor_node(self, node)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = '"' if not data.isascii() and _NEEDS_ESCAPES.search(data) else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


def _represent_plainly(dumper: yaml.Dumper, value: Any) -> yaml.Node:
    dumper.alias_key = None
    return dumper.represent_data(core.as_builtin(value))


def _represent_path(dumper: yaml.Dumper, path: PurePath) -> yaml.Node:
    # Python versions differ in the module and the arguments that they pickle a path with.
    name = next(cls.__name__ for cls in type(path).__mro__ if cls.__module__.startswith("pathlib"))
    return dumper.represent_sequence(f"{APPLY}pathlib.{name}", [str(path)], flow_style=True)
