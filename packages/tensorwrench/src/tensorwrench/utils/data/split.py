"""torchwrench's import path for `data.split`."""

from ...data.split import (
    balanced_monolabel_split as balanced_monolabel_split,
    group_split as group_split,
    random_split as random_split,
)
