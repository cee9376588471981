"""The constants of the padded layout, under torchwrench's names."""

from typing import Any, TypedDict

import h5py
import numpy as np

from ...core.packaging import h5py_is_available as h5py_is_available
from ...data.hdf.dataset import HDFItemType as HDFItemType
from ...data.hdf.pack import (
    HDF_ENCODING as HDF_ENCODING,
    SHAPE_SUFFIX as SHAPE_SUFFIX,
    ExistsMode as ExistsMode,
)

HDF_STRING_DTYPE = h5py.string_dtype(HDF_ENCODING)
HDF_VOID_DTYPE = h5py.opaque_dtype(np.dtype("V1"))


class HDFDatasetAttributes(TypedDict):
    """What `HDFDataset.attrs` holds."""

    added_columns: list[str]
    creation_date: str
    encoding: str
    file_kwds: dict[str, Any]
    global_hash_value: int
    info: dict[str, Any]
    item_type: HDFItemType
    length: int
    load_as_complex: dict[str, bool]
    pre_transform: str
    shape_suffix: str
    source_dataset: str
    src_np_dtypes: dict[str, np.dtype]
    store_complex_as_real: bool
    store_str_as_vlen: bool
    torchwrench_version: str
    user_attrs: Any
