"""The Arm wheels, with torch's own Arm build, on qemu."""

import os
from pathlib import Path

from .repository import COMPILED, bazel_paths, interpreter_command, run, unpack, wheels


def test_the_neon_kernels_agree_with_torch(tmp_path):
    unpack(tmp_path, [wheels(area, "311", "aarch64")[0] for area in ["core", "native", *COMPILED]])
    # The libraries that follow on this process's path serve Arm too, where they are pure Python.
    path = ":".join([*map(str, [tmp_path, *bazel_paths("TORCH_AARCH64")]), os.environ["PYTHONPATH"]])
    script = Path(__file__).with_name("check_kernels.py")
    printed = run(*interpreter_command("311", "aarch64"), "-P", script, env={**os.environ, "PYTHONPATH": path})
    assert printed.split() == ["neon"] * 3
