"""The umbrella distribution's version."""

import re
from typing import NamedTuple

from .core.version import get_version


class Version(NamedTuple):
    major: int
    minor: int
    patch: int
    prerelease: str | None = None
    buildmetadata: str | None = None


def _parse(text: str) -> Version:
    public, _, build = text.partition("+")
    release, prerelease = re.findall(r"^(\d+(?:\.\d+)*)\.?(.*)", public)[0]
    major, minor, patch, *_ = [*map(int, release.split(".")), 0, 0]
    return Version(major, minor, patch, prerelease or None, build or None)


__version__ = version = get_version("tensorwrench")
version_info = _parse(version)
