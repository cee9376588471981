"""torchwrench's import path for `data.dataloader`."""

from ...data.dataloader import (
    get_auto_num_cpus as get_auto_num_cpus,
    get_auto_num_gpus as get_auto_num_gpus,
    get_num_gpus_available as get_num_gpus_available,
)
