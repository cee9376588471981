"""Print the public interface, one name a line. tests/interface.txt holds what has been released."""

import enum
import importlib
import inspect
import pkgutil
import warnings
from collections.abc import Iterator
from typing import Any, ParamSpec, TypeVar

import torch

import tensorwrench

Parameter = inspect.Parameter
_STARS: dict[Any, str] = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}
_NOT_PROMISED = (TypeVar, ParamSpec, torch.dtype)  # Which dtypes there are is up to torch.


def parameters(function: Any) -> list[str]:
    """Each parameter's name, marked `/` if positional only, `:` if keyword only, and `=` if it has a default."""
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    marks = {**_STARS, Parameter.POSITIONAL_ONLY: "/", Parameter.KEYWORD_ONLY: ":"}
    return [marks.get(p.kind, "") + p.name + ("" if p.default is p.empty else "=") for p in found]


def public_modules() -> Iterator[str]:
    yield "tensorwrench"
    for module in pkgutil.walk_packages(tensorwrench.__path__, "tensorwrench."):
        if "._" not in module.name:
            yield module.name


def is_ours(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).startswith("tensorwrench")


def lines() -> Iterator[str]:
    """A module's line lists its names. Each function, class and method then gets one line, where first seen."""
    seen = set()
    for path in sorted(public_modules()):
        module = importlib.import_module(path)
        defined = [name for name, value in vars(module).items() if getattr(value, "__module__", None) == path]
        listed = dir(module) if "__dir__" in vars(module) else getattr(module, "__all__", defined)
        names = sorted(name for name in listed if not name.startswith("_"))
        names = [name for name in names if not isinstance(getattr(module, name), _NOT_PROMISED)]
        yield f"{path}: {' '.join(names)}".rstrip()
        for name in names:
            value = getattr(module, name)
            if not callable(value) or not is_ours(value) or id(value) in seen or isinstance(value, enum.EnumType):
                continue
            seen.add(id(value))
            yield f"{path}:{name}({' '.join(parameters(value))})"
            for member in sorted(vars(value)) if inspect.isclass(value) else []:
                if not member.startswith("_"):
                    yield f"{path}:{name}.{member}({' '.join(parameters(getattr(value, member)))})"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(*lines(), sep="\n")
