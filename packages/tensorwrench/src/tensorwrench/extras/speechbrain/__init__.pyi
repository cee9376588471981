from . import definitions as definitions
from .definitions import DynamicItemDataset as DynamicItemDataset, speechbrain_is_available as speechbrain_is_available
