"""The hatchling hook that puts a package's compiled module into its wheel.

Under Bazel the module is already built. Under pip (a git, folder or editable install) this asks Bazel for it.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SUPPORTED = ("3.11", "3.12", "3.13")


class NativeHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        project = Path(self.root)
        module = Path(os.environ.get("TENSORWRENCH_EXTENSION") or build_module(project))
        place = f"tensorwrench/{self.config['folder']}/{module.name}"
        if version == "editable":
            target = project / "src" / place
            target.unlink(missing_ok=True)  # Writing in place would crash a process that has it loaded.
            shutil.copyfile(module, target)
            return
        python = "cp" + module.name.split("-")[1]
        build_data.update(pure_python=False, tag=f"{python}-{python}-manylinux_2_28_x86_64")
        build_data["force_include"][str(module)] = place


def build_module(project: Path) -> Path:
    """Build the module for the running Python, and return its path."""
    running = "{}.{}".format(*sys.version_info)
    if running not in SUPPORTED or sys.implementation.name != "cpython" or sys.abiflags:
        raise RuntimeError(
            f"this is Python {running}{sys.abiflags}; the kernels build for CPython {', '.join(SUPPORTED)}"
        )
    repository = project.parents[1]
    # pip's build isolation would hide pip from Bazel's fetches.
    env = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONNOUSERSITE", "PIP_BUILD_TRACKER")}
    # pip clones into a new folder each time. One output base lets builds share toolchains and objects.
    base = Path(env.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tensorwrench-build" / "pip"
    name = f"_C.cpython-{running.replace('.', '')}-x86_64-linux-gnu.so"
    package = project.relative_to(repository)
    bazel = [str(repository / "tools/bazel"), "--batch", f"--output_base={base}"]
    subprocess.run([*bazel, "build", "--symlink_prefix=/", f"//{package}:{name}"], cwd=repository, env=env, check=True)
    return base / "execroot/_main/bazel-out/k8-fastbuild/bin" / package / name
