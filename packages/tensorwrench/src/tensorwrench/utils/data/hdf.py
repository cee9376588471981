"""torchwrench's import path for `data.hdf`."""

from ...data.hdf import HDFDataset as HDFDataset, pack_to_hdf as pack_to_hdf
