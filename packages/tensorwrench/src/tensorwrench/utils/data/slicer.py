"""torchwrench's import path for `data.dataset.slicer`."""

from ...data.dataset.slicer import DatasetSlicer as DatasetSlicer, DatasetSlicerWrapper as DatasetSlicerWrapper
