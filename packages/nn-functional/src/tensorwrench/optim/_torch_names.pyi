# Written by //tools:torch_names. Not every release of torch has each name.
# mypy: ignore-errors
# ruff: noqa
# fmt: off
from torch.optim import (
    ASGD as ASGD, Adadelta as Adadelta, Adafactor as Adafactor, Adagrad as Adagrad, Adam as Adam, AdamW as AdamW,
    Adamax as Adamax, LBFGS as LBFGS, Muon as Muon, NAdam as NAdam, Optimizer as Optimizer, RAdam as RAdam,
    RMSprop as RMSprop, Rprop as Rprop, SGD as SGD, SparseAdam as SparseAdam, adadelta as adadelta, adagrad as adagrad,
    adam as adam, adamax as adamax, adamw as adamw, asgd as asgd, lbfgs as lbfgs, lr_scheduler as lr_scheduler,
    nadam as nadam, optimizer as optimizer, radam as radam, rmsprop as rmsprop, rprop as rprop, sgd as sgd,
    sparse_adam as sparse_adam, swa_utils as swa_utils,
    swap_in_optimizer_params_and_state as swap_in_optimizer_params_and_state
)
