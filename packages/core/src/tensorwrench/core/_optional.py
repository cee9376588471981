"""Use libraries that may not be installed."""

import importlib
import sys
from typing import Any

_DISTRIBUTIONS = {"yaml": "pyyaml", "PIL": "pillow", "sklearn": "scikit-learn"}


def distribution_name(module: str) -> str:
    """Return the name under which pip knows `module`."""
    top = module.partition(".")[0]
    return _DISTRIBUTIONS.get(top, top)


def require(module: str, feature: str) -> Any:
    """Import `module`, or raise an ImportError that names `feature` and what to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise  # It is installed, but something that it needs is not.
        name = distribution_name(module)
        message = f"{feature} needs {name}, which is not installed: run `pip install {name}`"
        raise ModuleNotFoundError(message, name=error.name) from None


def loaded_class(module: str, name: str) -> type | None:
    """Return the class `name` of `module`, or None if nothing has imported that module."""
    found = getattr(sys.modules.get(module), name, None)
    return found if isinstance(found, type) else None


def is_instance(obj: object, module: str, name: str) -> bool:
    """Tell whether `obj` is an instance of the class `name` of `module`, without importing the module."""
    cls = loaded_class(module, name)
    return cls is not None and isinstance(obj, cls)
