"""The hatchling hook that puts a package's compiled module into its wheel.

Under Bazel the module is already built, and TENSORWRENCH_EXTENSION is its path, or empty for the wheel without one.
Under pip (a git, folder or editable install) this asks Bazel for it, wherever Bazel can build it.
"""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUILT_FROM_SOURCE = [f"_C.cpython-{python}-x86_64-linux-gnu.so" for python in (311, 312, 313, 314)]
NOTICES = Path(__file__).parent / "notices"  # The licences of what a module links.


class NativeHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        project = Path(self.root)
        given = os.environ.get("TENSORWRENCH_EXTENSION")
        module = build_module(project) if given is None else Path(given) if given else None
        if module is None:
            return
        place = f"tensorwrench/{self.config['folder']}/{module.name}"
        if version == "editable":
            target = project / "src" / place
            target.unlink(missing_ok=True)  # Writing in place would crash a process that has it loaded.
            shutil.copyfile(module, target)
            return
        _, python, machine, *_ = module.name.split("-")
        build_data.update(pure_python=False, tag=f"cp{python}-cp{python}-manylinux_2_28_{machine}")
        build_data["force_include"][str(module)] = place
        licences = f"{self.build_config.builder.artifact_project_id}.dist-info/licenses"
        for notice in sorted(NOTICES.iterdir()):
            if "cuda" not in notice.name or b".nv_fatbin" in module.read_bytes():
                build_data["force_include"][str(notice)] = f"{licences}/{notice.name}"


def build_module(project: Path) -> Path | None:
    """Build the module for the running Python and return its path, or None if the package must use its fallback."""
    name = f"_C{sysconfig.get_config_var('EXT_SUFFIX')}"
    if name not in BUILT_FROM_SOURCE:
        return None
    repository = project.parents[1]
    # pip's build isolation would hide pip from Bazel's fetches.
    env = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONNOUSERSITE", "PIP_BUILD_TRACKER")}
    # pip clones into a new folder each time. One output base lets builds share toolchains and objects.
    base = Path(env.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tensorwrench-build" / "pip"
    package = project.relative_to(repository)
    bazel = [str(repository / "tools/bazel"), "--batch", f"--output_base={base}"]
    target = f"//{package}:{name}"
    subprocess.run([*bazel, "build", "--symlink_prefix=/", target], cwd=repository, env=env, check=True)
    output = subprocess.check_output([*bazel, "cquery", "--output=files", target], cwd=repository, env=env, text=True)
    return base / "execroot/_main" / output.strip()
