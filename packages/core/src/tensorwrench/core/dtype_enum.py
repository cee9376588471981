"""Torch dtypes by name, as strings and as an enumeration that configuration files can hold."""

import builtins
from enum import StrEnum
from typing import Any, Self

import torch

TORCH_DTYPES: dict[str, torch.dtype] = {
    name: value for name, value in vars(torch).items() if isinstance(value, torch.dtype)
}


class DTypeEnum(StrEnum):
    """A dtype's name. A member equals its torch dtype and any string that names it.

    >>> DTypeEnum.float == torch.float32, DTypeEnum.float == "torch.float", str(DTypeEnum.float)
    (True, True, 'float32')
    """

    float16 = half = "float16"
    float32 = float = "float32"
    float64 = double = "float64"
    bfloat16 = "bfloat16"
    complex32 = chalf = "complex32"
    complex64 = cfloat = "complex64"
    complex128 = cdouble = "complex128"
    int8 = "int8"
    int16 = short = "int16"
    int32 = int = "int32"
    int64 = long = "int64"
    uint8 = "uint8"
    uint16 = "uint16"
    uint32 = "uint32"
    uint64 = "uint64"
    bool = "bool"
    qint8 = "qint8"
    qint32 = "qint32"
    quint8 = "quint8"
    quint4x2 = "quint4x2"
    quint2x4 = "quint2x4"

    @classmethod
    def default(cls) -> Self:
        """Return the member for torch's current default dtype."""
        return cls.from_dtype(torch.get_default_dtype())

    @classmethod
    def from_dtype(cls, dtype: torch.dtype) -> Self:
        """Return the member for a torch dtype."""
        name = torch_dtype_to_str(dtype)
        if name not in cls.__members__:
            raise ValueError(f"DTypeEnum has no member for dtype={dtype}")
        return cls[name]

    @classmethod
    def from_str(cls, value: str, case_sensitive: builtins.bool = False) -> Self:
        """Return the member that `value` names, with or without the prefix `torch.`."""
        name = (value if case_sensitive else value.lower()).removeprefix("torch.")
        if name not in cls.__members__:
            raise ValueError(f"value must be one of {', '.join(cls.__members__)}, got {value!r}")
        return cls[name]

    @classmethod
    def _missing_(cls, value: object) -> Any:
        name = str(value).removeprefix("torch.") if isinstance(value, str | torch.dtype) else ""
        return cls.__members__.get(name)

    @property
    def value(self) -> str:
        """The canonical name."""
        return self._value_

    @property
    def dtype(self) -> torch.dtype:
        """The torch dtype."""
        return TORCH_DTYPES[self._value_]

    @property
    def is_complex(self) -> builtins.bool:
        """Whether values are complex."""
        return self.dtype.is_complex

    @property
    def is_floating_point(self) -> builtins.bool:
        """Whether values are real floats."""
        return self.dtype.is_floating_point

    @property
    def is_signed(self) -> builtins.bool:
        """Whether values can be negative."""
        return self._value_.startswith("qint") if self._value_.startswith("q") else self.dtype.is_signed

    @property
    def itemsize(self) -> builtins.int:
        """The bytes in one element."""
        return self.dtype.itemsize

    def to_real(self) -> Self:
        """Return the dtype of the real part."""
        return self.from_dtype(self.dtype.to_real())

    def to_complex(self) -> Self:
        """Return the complex dtype whose parts have this dtype."""
        if not (self.is_floating_point or self.is_complex):
            raise ValueError(f"dtype {self} has no complex counterpart")
        return self.from_dtype(self.dtype.to_complex())

    def __eq__(self, other: object) -> builtins.bool:
        if isinstance(other, str):
            return TORCH_DTYPES.get(other.removeprefix("torch.")) is self.dtype
        return other is self.dtype if isinstance(other, torch.dtype) else NotImplemented

    def __ne__(self, other: object) -> builtins.bool:
        return not self == other

    def __hash__(self) -> builtins.int:
        return hash(self._value_)


def str_to_torch_dtype(dtype: str) -> torch.dtype:
    """Return the dtype that a name such as `"long"` or `"torch.float32"` stands for, or raise KeyError."""
    name = dtype.removeprefix("torch.")
    if name not in TORCH_DTYPES:
        raise KeyError(f"dtype must name a torch dtype, such as 'float32', 'bfloat16' or 'long', got {dtype!r}")
    return TORCH_DTYPES[name]


def torch_dtype_to_str(dtype: torch.dtype) -> str:
    """Return the dtype's canonical name, without the prefix `torch.`."""
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f"dtype must be a torch.dtype, got {dtype!r}")
    return str(dtype).removeprefix("torch.")


def str_to_enum_dtype(dtype: str) -> DTypeEnum:
    """Return the member that a name stands for."""
    return DTypeEnum.from_str(dtype)


def torch_dtype_to_enum_dtype(dtype: torch.dtype) -> DTypeEnum:
    """Return the member for a torch dtype."""
    return DTypeEnum.from_dtype(dtype)


def enum_dtype_to_str(dtype: DTypeEnum) -> str:
    """Return the member's canonical name."""
    return dtype.value


def enum_dtype_to_torch_dtype(dtype: DTypeEnum) -> torch.dtype:
    """Return the member's torch dtype."""
    return dtype.dtype
