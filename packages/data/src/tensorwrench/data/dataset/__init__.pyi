from . import slicer as slicer
from .slicer import DatasetSlicer as DatasetSlicer
