from . import atomic as atomic, dtype_enum as dtype_enum, make as make, paths as paths
from .atomic import atomic_path as atomic_path, atomic_write as atomic_write
from .dtype_enum import DTypeEnum as DTypeEnum
from .make import (
    CUDA_IF_AVAILABLE as CUDA_IF_AVAILABLE,
    DeviceLike as DeviceLike,
    DTypeLike as DTypeLike,
    GeneratorLike as GeneratorLike,
    as_device as as_device,
    as_dtype as as_dtype,
    as_generator as as_generator,
)
from .paths import PathLike as PathLike, as_path as as_path, get_cache_dir as get_cache_dir, get_tmp_dir as get_tmp_dir
