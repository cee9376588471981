"""The Python tags that are read as data, and the numbers that YAML 1.1 would leave as text."""

import argparse
import collections
import importlib
import re
from collections.abc import Callable
from typing import Any

import yaml
from yaml.constructor import FullConstructor

from .._path_classes import PATH_CLASSES, PATH_MODULES

PYTHON = "tag:yaml.org,2002:python/"
APPLY = f"{PYTHON}object/apply:"

_EXPONENT = re.compile(r"[-+]?(?:[0-9][0-9_]*(?:\.[0-9_]*)?|\.[0-9][0-9_]*)[eE][-+]?[0-9]+\Z|[-+]\.[0-9][0-9_]*\Z")


def resolve_exponents(cls: type[yaml.resolver.BaseResolver]) -> None:
    """Make `1e-3` and `-.5` floats for a loader, and so make a dumper quote text that looks like them."""
    cls.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT, list("-+0123456789."))


def _from_arguments(make: Callable[..., Any]) -> Callable[[Any, yaml.Node], Any]:
    return lambda loader, node: make(*loader.construct_sequence(node, deep=True))


CONSTRUCTORS: dict[str, Callable[[Any, Any], Any]] = {
    f"{PYTHON}tuple": _from_arguments(lambda *items: items),
    f"{PYTHON}complex": FullConstructor.construct_python_complex,
    f"{PYTHON}object:argparse.Namespace": lambda loader, node: argparse.Namespace(
        **loader.construct_mapping(node, deep=True)
    ),
    f"{APPLY}collections.OrderedDict": _from_arguments(collections.OrderedDict),
    f"{APPLY}builtins.frozenset": _from_arguments(frozenset),
    f"{APPLY}torch.Size": _from_arguments(lambda size: importlib.import_module("torch").Size(size)),
    f"{APPLY}torch.device": _from_arguments(lambda *args: importlib.import_module("torch").device(*args)),
    **{
        f"{APPLY}{module}.{name}": _from_arguments(cls) for module in PATH_MODULES for name, cls in PATH_CLASSES.items()
    },
}
