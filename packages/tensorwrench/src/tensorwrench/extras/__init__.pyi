from . import (
    audio as audio,
    colorlog as colorlog,
    hdf as hdf,
    numpy as numpy,
    pandas as pandas,
    safetensors as safetensors,
    speechbrain as speechbrain,
    tensorboard as tensorboard,
    yaml as yaml,
)
