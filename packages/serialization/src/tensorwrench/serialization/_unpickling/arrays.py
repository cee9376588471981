"""Rebuild pickled numpy values without letting a file choose how memory is interpreted.

numpy's own hooks trust their input: a dtype's state can hide that it holds pointers, and `ndarray(...)` accepts any
buffer. These stand-ins go through numpy's checked constructors instead.
"""

import math
import pickle
from typing import Any

import numpy as np

_ALIGNED_STRUCT = 0x80
_ARRAY_CLASS = object()  # Files name numpy.ndarray only as an argument of _reconstruct, so it need not be callable.


def _empty_array(cls: object, shape: object, typecode: object) -> np.ndarray:
    if cls is not _ARRAY_CLASS:
        raise pickle.UnpicklingError(f"it holds an array of the subclass {cls!r}")
    return np.empty(0, np.int8)


def _scalar(dtype: np.dtype, data: bytes | str) -> Any:
    if dtype.itemsize == 0:
        return dtype.type()
    return np.frombuffer(data.encode("latin-1") if isinstance(data, str) else data, dtype, 1).copy()[0]


def _from_buffer(buffer: bytes | bytearray, dtype: np.dtype, shape: Any, order: Any, axes: Any = None) -> np.ndarray:
    if not isinstance(buffer, bytes | bytearray):
        raise pickle.UnpicklingError(f"it builds an array over a {type(buffer).__name__}")
    flat = np.frombuffer(buffer, dtype)  # Refuses dtypes that hold objects.
    return flat.reshape(shape, order=order) if axes is None else flat.reshape(shape).transpose(axes)


NUMPY_GLOBALS: dict[str, Any] = {
    "numpy.ndarray": _ARRAY_CLASS,
    "numpy.dtype": np.dtype,
    **{f"numpy.{cls.__name__}": cls for cls in np.sctypeDict.values() if issubclass(cls, np.number)},
    **dict.fromkeys(["numpy.bool", "numpy.bool_"], np.bool_),
    **{
        f"numpy.{core}.{name}": function
        for core in ("core", "_core")  # numpy 1 and 2
        for name, function in [
            ("multiarray._reconstruct", _empty_array),
            ("multiarray.scalar", _scalar),
            ("numeric._frombuffer", _from_buffer),
        ]
    },
}


def rebuilt_dtype(blank: np.dtype, state: tuple[Any, ...]) -> np.dtype:
    """Return the dtype that `blank.__setstate__(state)` describes, leaving `blank` as it is."""
    _, order, subarray, names, fields, itemsize, _, flags, *extra = state
    metadata = extra[0] if extra else None
    if names is not None:
        layout: Any = {
            "names": names,
            "formats": [fields[name][0] for name in names],
            "offsets": [fields[name][1] for name in names],
            "titles": [fields[name][2] if len(fields[name]) > 2 else None for name in names],
            "itemsize": itemsize,
        }
        dtype = np.dtype(layout, align=bool(flags & _ALIGNED_STRUCT))
    elif subarray is not None:
        dtype = np.dtype(tuple(subarray))
    elif blank.kind in "mM":
        metadata, (unit, count, *_) = extra[0]
        unit = unit.decode() if isinstance(unit, bytes) else unit
        dtype = blank if unit == "generic" else np.dtype(f"{blank.kind}8[{count}{unit}]")
        dtype = dtype.newbyteorder(order)
    else:
        dtype = blank if order == "|" or np.dtype(f"{order}i2").isnative else blank.newbyteorder(order)
    return np.dtype(dtype, metadata=metadata) if metadata else dtype


def fill_array(array: np.ndarray, state: tuple[Any, ...]) -> None:
    """Give a new, empty array its content."""
    shape, dtype, _, data = state[-4:]
    if array.size or (dtype.hasobject and not (isinstance(data, list) and len(data) == math.prod(shape))):
        raise pickle.UnpicklingError("it holds a malformed numpy array")
    array.__setstate__(state)
