"""Versions, folders and kernels of this installation."""

import importlib.metadata
import json
import os
import platform
import re
from pathlib import Path

import torch

from ..core._optional import distribution_name
from ..core.paths import get_cache_dir, get_tmp_dir
from ..core.version import get_version
from ..native._packages import kernels_of, packages_with_kernels

_LIBRARIES = (
    "av",
    "colorlog",
    "h5py",
    "matplotlib",
    "numpy",
    "pandas",
    "safetensors",
    "soundfile",
    "soxr",
    "tensorboard",
    "tqdm",
    "yaml",
)


def get_package_repository_path() -> str:
    """Return the folder that holds the package."""
    return str(Path(__file__).parents[2])


def get_install_info() -> dict[str, str | int]:
    """Return versions, folders, and for each device the kernels that run or the reason why none does."""
    devices = ["cpu", *([f"cuda:{index}" for index in range(torch.cuda.device_count())] or ["cuda"])]
    return {
        **{name: get_version(name) for name in _distributions()},
        "python": platform.python_version(),
        "os": platform.system(),
        "architecture": platform.architecture()[0],
        "torch": str(torch.__version__),
        "num_cpus": os.cpu_count() or 1,
        "num_gpus": torch.cuda.device_count(),
        **{
            f"{package.rpartition('.')[2]} on {device}": _kernels(package, device)
            for package in packages_with_kernels()
            for device in devices
        },
        "package_path": get_package_repository_path(),
        "tmpdir": str(get_tmp_dir()),
        "cachedir": str(get_cache_dir()),
        "torch_hub": torch.hub.get_dir(),
        **{name: _library_version(name) for name in _LIBRARIES},
    }


def main_info() -> None:
    """Print `get_install_info()` as JSON."""
    print(json.dumps(get_install_info(), indent=4))


def _distributions() -> list[str]:
    """Return the umbrella and the siblings that it requires. A vendored copy has no metadata to list them."""
    try:
        required = importlib.metadata.requires("tensorwrench") or []
    except importlib.metadata.PackageNotFoundError:
        required = []
    return ["tensorwrench", *dict.fromkeys(re.findall(r"tensorwrench-[a-z-]+", " ".join(required)))]


def _kernels(package: str, device: str) -> str:
    try:
        backend, problem = kernels_of(package).choose(device)
    except (ImportError, ValueError) as error:
        backend, problem = "nothing", str(error)
    return f"{backend}, because {problem}" if problem else backend


def _library_version(module: str) -> str:
    try:
        return importlib.metadata.version(distribution_name(module))
    except importlib.metadata.PackageNotFoundError:
        return "not_installed"


if __name__ == "__main__":
    main_info()
