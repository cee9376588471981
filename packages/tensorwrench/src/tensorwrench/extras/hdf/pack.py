"""torchwrench's import path for `data.hdf.pack`, with its dtype helpers."""

from typing import Any, Literal

import h5py
import numpy as np

from ...data.hdf.pack import pack_to_hdf as pack_to_hdf
from .common import HDF_ENCODING, HDF_VOID_DTYPE

HDFDType = np.dtype | Literal["b", "i", "u", "f", "c"] | type

_FILL_VALUES = {"b": False, "i": 0, "u": 0, "f": 0.0}
_LETTERS = {"b": "int8", "i": "int32", "u": "uint32", "f": "float32", "c": "S1"}


def hdf_dtype_to_fill_value(hdf_dtype: HDFDType) -> bool | int | float | None:
    """Return the padding value for a dtype or a kind letter, or None where HDF5's default serves.

    >>> hdf_dtype_to_fill_value(np.dtype("float32"))
    0.0
    """
    numpy_dtype = hdf_dtype_to_numpy_dtype(hdf_dtype)
    return _FILL_VALUES.get(hdf_dtype if isinstance(hdf_dtype, str) and hdf_dtype in _LETTERS else numpy_dtype.kind)


def hdf_dtype_to_numpy_dtype(hdf_dtype: HDFDType) -> np.dtype:
    """Return the numpy dtype in which h5py reads `hdf_dtype`."""
    if not isinstance(hdf_dtype, np.dtype | str | type):
        raise ValueError(f"hdf_dtype must be a numpy dtype, a type or one of {list(_LETTERS)}, got {hdf_dtype!r}")
    return np.dtype(_LETTERS.get(hdf_dtype, hdf_dtype) if isinstance(hdf_dtype, str) else hdf_dtype)


def numpy_dtype_to_hdf_dtype(dtype: Any, *, encoding: str = HDF_ENCODING) -> Any:
    """Return a dtype that HDF5 can store: variable-length strings for Unicode, one opaque byte for None."""
    if dtype is None:
        return HDF_VOID_DTYPE
    return h5py.string_dtype(encoding) if isinstance(dtype, np.dtype) and dtype.kind == "U" else dtype
