from . import (
    bucketing as bucketing,
    collate as collate,
    dataloader as dataloader,
    dataset as dataset,
    hdf as hdf,
    sampler as sampler,
    slicer as slicer,
    split as split,
    tabular as tabular,
)
from .bucketing import LengthBucketSampler as LengthBucketSampler, use_batch_sampler as use_batch_sampler
from .collate import AdvancedCollateDict as AdvancedCollateDict, CollateDict as CollateDict
from .dataloader import get_auto_num_cpus as get_auto_num_cpus, get_auto_num_gpus as get_auto_num_gpus
from .dataset import (
    DatasetSlicer as DatasetSlicer,
    DatasetSlicerWrapper as DatasetSlicerWrapper,
    EmptyDataset as EmptyDataset,
    IterableSubset as IterableSubset,
    IterableTransformWrapper as IterableTransformWrapper,
    IterableWrapper as IterableWrapper,
    Subset as Subset,
    TabularDataset as TabularDataset,
    TransformWrapper as TransformWrapper,
    Wrapper as Wrapper,
    wrapper as wrapper,
)
from .hdf import HDFDataset as HDFDataset, pack_to_hdf as pack_to_hdf
from .sampler import (
    BalancedSampler as BalancedSampler,
    SubsetCycleSampler as SubsetCycleSampler,
    SubsetSampler as SubsetSampler,
)
from .split import (
    balanced_monolabel_split as balanced_monolabel_split,
    group_split as group_split,
    random_split as random_split,
)
