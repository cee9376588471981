from . import bucketing as bucketing, collate as collate, dataloader as dataloader, dataset as dataset, hdf as hdf
from .bucketing import LengthBucketSampler as LengthBucketSampler
from .collate import AdvancedCollateDict as AdvancedCollateDict, CollateDict as CollateDict
from .dataloader import get_auto_num_cpus as get_auto_num_cpus, get_auto_num_gpus as get_auto_num_gpus
from .dataset import DatasetSlicer as DatasetSlicer
from .hdf import HDFDataset as HDFDataset, pack_to_hdf as pack_to_hdf
