"""torchwrench's import path for `data.hdf.dataset`."""

from ...data.hdf.dataset import (
    CastMode as CastMode,
    ColumnLike as ColumnLike,
    HDFDataset as HDFDataset,
    IndexLike as IndexLike,
)
