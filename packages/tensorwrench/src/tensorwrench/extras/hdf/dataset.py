"""torchwrench's import path for `data.hdf.dataset`."""

from ...data._indexing import IndexLike as IndexLike
from ...data.hdf._read.casts import CastMode as CastMode
from ...data.hdf.dataset import ColumnLike as ColumnLike, HDFDataset as HDFDataset
