from . import common as common, dataset as dataset, pack as pack
from .common import h5py_is_available as h5py_is_available
from .dataset import HDFDataset as HDFDataset
from .pack import pack_to_hdf as pack_to_hdf
