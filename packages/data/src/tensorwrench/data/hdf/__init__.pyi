from . import dataset as dataset, pack as pack
from .dataset import HDFDataset as HDFDataset
from .pack import pack_to_hdf as pack_to_hdf
