"""Check tensorwrench's kernels on this machine's GPU: `python check.py [STAGE...]`, or `--help`.

It needs Linux on x86-64, and CPython 3.11 to 3.14 with torch 2.6 or later, numpy, h5py and pytest. It uses no network
and installs nothing: the other libraries are unpacked from libraries.tar.xz into a temporary folder.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def main() -> int:
    python = f"py{sys.version_info.major}{sys.version_info.minor}"
    with tempfile.TemporaryDirectory() as scratch:
        with tarfile.open(HERE / "libraries.tar.xz", "r|xz") as archive:
            archive.extractall(scratch, (file for file in archive if file.name.startswith(python + "/")), filter="data")
        site = Path(scratch, python)
        if not site.exists():
            sys.exit(f"check: this is Python {sys.version.split()[0]}; it needs CPython 3.11 to 3.14")
        path = os.pathsep.join(filter(None, [str(site), str(HERE), os.environ.get("PYTHONPATH")]))
        command = [sys.executable, "-P", "-m", "tools.gpu_check", *sys.argv[1:]]
        return subprocess.call(command, env=os.environ | {"PYTHONPATH": path})


if __name__ == "__main__":
    sys.exit(main())
