"""torchwrench's import path for `data.dataset.wrapper`."""

from ....data.dataset.wrapper import (
    EmptyDataset as EmptyDataset,
    IterableSubset as IterableSubset,
    IterableTransformWrapper as IterableTransformWrapper,
    IterableWrapper as IterableWrapper,
    SizedDatasetLike as SizedDatasetLike,
    Subset as Subset,
    TransformWrapper as TransformWrapper,
    Wrapper as Wrapper,
)
