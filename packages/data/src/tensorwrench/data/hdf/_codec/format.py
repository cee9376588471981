"""What the writers and readers agree on. docs/internals/hdf5-formats.md is the specification."""

import zlib
from typing import Any, Literal
from urllib.parse import quote

import numpy as np

ExistsMode = Literal["overwrite", "skip", "error"]
HDFItemType = Literal["dict", "tuple"]

VERSION = 1
LAYOUT_ATTRIBUTE = "tensorwrench_layout"
VERSION_ATTRIBUTE = "tensorwrench_format_version"
FORMS_ATTRIBUTE = "tensorwrench_forms"
MANIFEST = "%manifest"  # No key is escaped to this.
MANIFEST_CRC_ATTRIBUTE = "manifest_crc32"
HDF_ENCODING = "utf-8"
SHAPE_SUFFIX = "__shape"

_BLOCK = 511 * 8  # An even number of equal words would push their top bits, a float's sign, out of the sum.
_WORD = np.dtype("<u8")


def checksum(data: Any) -> int:
    """Return the CRC-32 of the word sums of each whole block, followed by the bytes left over.

    Summing first makes this several times faster than a plain CRC-32, so that every read can afford it.
    """
    blocks = len(data) // _BLOCK
    if not blocks:
        return zlib.crc32(data)
    sums = np.add.reduce(np.ndarray((blocks, _BLOCK // 8), _WORD, data), 1).astype(_WORD, copy=False)
    return zlib.crc32(data[blocks * _BLOCK :], zlib.crc32(sums))


def group_name(key: str) -> str:
    """Return a name that HDF5 accepts, and that no other key gets."""
    return {"": "%", ".": "%2E"}.get(key) or quote(key, safe=" ", errors="surrogatepass")


def as_bytes(array: np.ndarray) -> np.ndarray:
    """Return the bytes of `array` in C order, without a copy where possible."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
