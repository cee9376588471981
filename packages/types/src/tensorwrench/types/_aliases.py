"""Names for unions that recur in annotations."""

from typing import TypeAlias, TypeVar

import numpy as np
from torch import Tensor as Tensor
from torch.types import Number as Number

from ..core.dtype_enum import DTypeEnum as DTypeEnum
from ..core.make import DeviceLike as DeviceLike, DTypeLike as DTypeLike, GeneratorLike as GeneratorLike

BuiltinNumber: TypeAlias = bool | int | float | complex
BuiltinScalar: TypeAlias = BuiltinNumber | str | bytes | None
TensorOrArray: TypeAlias = Tensor | np.ndarray
T_Tensor = TypeVar("T_Tensor", bound=Tensor)
T_TensorOrArray = TypeVar("T_TensorOrArray", bound=TensorOrArray)
