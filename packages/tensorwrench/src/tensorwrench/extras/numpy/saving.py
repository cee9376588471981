"""The numpy functions of `serialization`."""

from ...serialization.numpy import (
    NumpyFormat as NumpyFormat,
    dump_ndarray as dump_ndarray,
    dump_numpy as dump_numpy,
    dumps_ndarray as dumps_ndarray,
    load_ndarray as load_ndarray,
    load_numpy as load_numpy,
    loads_ndarray as loads_ndarray,
    read_ndarray as read_ndarray,
    save_ndarray as save_ndarray,
)
