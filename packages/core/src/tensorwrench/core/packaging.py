"""Tell which optional libraries are installed, without importing them."""

import importlib.metadata
import importlib.util
import sys
from collections.abc import Callable

from ._optional import distribution_name

_LIBRARIES: list[str] = []


def _is_available(module: str) -> bool:
    if module in sys.modules:
        found = sys.modules[module]
        return found is not None and getattr(found, "__file__", "") is not None
    spec = importlib.util.find_spec(module)
    # A project's own folder named `datasets` is found too, as a namespace package, which has no origin.
    return spec is not None and spec.origin is not None


def _check_for(module: str) -> Callable[[], bool]:
    def check() -> bool:
        return _is_available(module)

    check.__name__ = check.__qualname__ = f"{module}_is_available"
    check.__doc__ = f"Tell whether {module} is installed."
    _LIBRARIES.append(module)
    return check


colorlog_is_available = _check_for("colorlog")
datasets_is_available = _check_for("datasets")
h5py_is_available = _check_for("h5py")
numpy_is_available = _check_for("numpy")
omegaconf_is_available = _check_for("omegaconf")
pandas_is_available = _check_for("pandas")
safetensors_is_available = _check_for("safetensors")
scipy_is_available = _check_for("scipy")
speechbrain_is_available = _check_for("speechbrain")
tensorboard_is_available = _check_for("tensorboard")
torchaudio_is_available = _check_for("torchaudio")
torchcodec_is_available = _check_for("torchcodec")
torchvision_is_available = _check_for("torchvision")
tqdm_is_available = _check_for("tqdm")
yaml_is_available = _check_for("yaml")


def get_extra_available_dict() -> dict[str, bool]:
    """Return, for each optional library, whether it is installed.

    >>> get_extra_available_dict()["numpy"]
    True
    """
    return {module: _is_available(module) for module in _LIBRARIES}


def get_extra_version_dict() -> dict[str, str]:
    """Return each optional library's version, or `"not_installed"`, or `"unknown"` if it has no metadata."""
    return {module: _version(module) if _is_available(module) else "not_installed" for module in _LIBRARIES}


def _version(module: str) -> str:
    try:
        return importlib.metadata.version(distribution_name(module))
    except importlib.metadata.PackageNotFoundError:
        return "unknown"


def torch_version_ge_1_13() -> bool:
    """Return True, since every supported torch is newer than 1.13."""
    return True
