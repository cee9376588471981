"""torchwrench's import path for `data.dataset.tabular`."""

from ...data.dataset.tabular import TabularDataset as TabularDataset
