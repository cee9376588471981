"""The converters of devices, dtypes and generators, from `core.make`."""

from ...core.make import (
    CUDA_IF_AVAILABLE as CUDA_IF_AVAILABLE,
    DeviceLike as DeviceLike,
    DTypeLike as DTypeLike,
    GeneratorLike as GeneratorLike,
    as_device as as_device,
    as_dtype as as_dtype,
    as_generator as as_generator,
    get_default_device as get_default_device,
    get_default_dtype as get_default_dtype,
    get_default_generator as get_default_generator,
    set_default_dtype as set_default_dtype,
    set_default_generator as set_default_generator,
)
