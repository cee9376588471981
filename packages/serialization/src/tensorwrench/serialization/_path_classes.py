"""The path classes that pickles and YAML tags name."""

import os
import pathlib

# A concrete path of another system cannot be made here, so it becomes a pure one.
PATH_CLASSES: dict[str, type[pathlib.PurePath]] = {
    "Path": pathlib.Path,
    "PurePath": pathlib.PurePath,
    "PurePosixPath": pathlib.PurePosixPath,
    "PureWindowsPath": pathlib.PureWindowsPath,
    "PosixPath": pathlib.PurePosixPath if os.name == "nt" else pathlib.PosixPath,
    "WindowsPath": pathlib.WindowsPath if os.name == "nt" else pathlib.PureWindowsPath,
}
PATH_MODULES = ("pathlib", "pathlib._local")  # The second is Python 3.13's.
