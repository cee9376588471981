"""torchwrench's import path for `data.dataset.tabular`."""

from ....data.dataset.tabular import (
    T_ColIndex as T_ColIndex,
    T_RowIndex as T_RowIndex,
    TabularDataset as TabularDataset,
)
