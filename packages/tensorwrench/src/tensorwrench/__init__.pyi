from . import (
    core as core,
    ctc as ctc,
    data as data,
    extras as extras,
    hub as hub,
    lightconv as lightconv,
    nn as nn,
    optim as optim,
    serialization as serialization,
    types as types,
    utils as utils,
)
