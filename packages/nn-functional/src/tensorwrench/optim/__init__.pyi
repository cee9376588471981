from . import schedulers as schedulers, utils as utils
from ._torch_names import *  # noqa: F403
from .schedulers import CosDecayRule as CosDecayRule, CosDecayScheduler as CosDecayScheduler
from .utils import create_params_groups_bias as create_params_groups_bias, get_lr as get_lr, get_lrs as get_lrs
