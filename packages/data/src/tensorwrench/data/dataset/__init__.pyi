from . import slicer as slicer, tabular as tabular, wrapper as wrapper
from .slicer import DatasetSlicer as DatasetSlicer, DatasetSlicerWrapper as DatasetSlicerWrapper
from .tabular import TabularDataset as TabularDataset
from .wrapper import (
    EmptyDataset as EmptyDataset,
    IterableSubset as IterableSubset,
    IterableTransformWrapper as IterableTransformWrapper,
    IterableWrapper as IterableWrapper,
    Subset as Subset,
    TransformWrapper as TransformWrapper,
    Wrapper as Wrapper,
)
