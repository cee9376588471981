"""A dumper whose output the default loader reads back."""

import re
from pathlib import PurePath
from typing import Any

import yaml

from ... import core
from ...core._optional import loaded_class
from .checks import FALSE_SPACES, InvalidDocument
from .loading import construct, extend
from .tags import APPLY, resolve_exponents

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
    dumper: Any = type("Dumper", (_CheckingDumper,), {})
    resolve_exponents(dumper)
    if dumper.yaml_representers[str] is yaml.Dumper.represent_str:
        dumper.add_representer(str, _represent_str)
    for module, name in _WRITTEN_PLAINLY:
        if cls := loaded_class(module, name):
            dumper.add_multi_representer(cls, _represent_plainly)
    if version := loaded_class("torch.torch_version", "TorchVersion"):
        dumper.add_representer(version, lambda self, value: _represent_str(self, str(value)))
    dumper.add_multi_representer(PurePath, _represent_path)
    dumper.yaml_multi_representers.update(yaml.Dumper.yaml_multi_representers)
    return dumper


class _CheckingDumper(yaml.Dumper):
    def serialize(self, node: yaml.Node) -> None:
        yaml.Dumper.serialize(self, node)
        try:
            construct(extend(yaml.SafeLoader)(""), node)
        except yaml.MarkedYAMLError as error:
            problem = str(error.problem).partition(": pass Loader=")[0]  # That advice is for reading.
            raise InvalidDocument(
                problem=f"load_yaml could not read data back ({problem}): pass to_builtins=True to write plain values, "
                "or Dumper=yaml.Dumper to write it unchecked"
            ) from None


def _represent_str(dumper: yaml.Dumper, text: str) -> yaml.ScalarNode:
    style = '"' if not text.isascii() and _NEEDS_ESCAPES.search(text) else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _represent_plainly(dumper: yaml.Dumper, value: Any) -> yaml.Node:
    dumper.alias_key = None
    return dumper.represent_data(core.as_builtin(value))


def _represent_path(dumper: yaml.Dumper, path: PurePath) -> yaml.Node:
    # Python versions differ in the module and the arguments that they pickle a path with.
    name = next(cls.__name__ for cls in type(path).__mro__ if cls.__module__.startswith("pathlib"))
    return dumper.represent_sequence(f"{APPLY}pathlib.{name}", [str(path)], flow_style=True)
