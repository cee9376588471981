from . import (
    atomic as atomic,
    checksum as checksum,
    config as config,
    dtype as dtype,
    dtype_enum as dtype_enum,
    make as make,
    packaging as packaging,
    paths as paths,
    shapes as shapes,
    version as version,
)
from ._builtin import as_builtin as as_builtin
from ._fingerprint.encoder import fingerprint as fingerprint
from ._identity import identity as identity
from ._numpy import (
    ndarray_to_tensor as ndarray_to_tensor,
    tensor_to_ndarray as tensor_to_ndarray,
    to_ndarray as to_ndarray,
)
from .atomic import atomic_path as atomic_path, atomic_write as atomic_write
from .checksum import checksum_any as checksum_any, checksum_object as checksum_object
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
from .shapes import get_ndim as get_ndim, get_shape as get_shape
