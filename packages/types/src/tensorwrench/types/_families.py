"""The table from which every typed tensor class is made."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch

from ..core.dtype_enum import TORCH_DTYPES


class Family(NamedTuple):
    """A set of dtypes, which gives its name to one unranked class and to one class for each rank."""

    name: str
    parent: str  # The narrowest family that holds all of its dtypes. The family of every dtype has the empty name.
    default: torch.dtype
    dtypes: frozenset[torch.dtype]
    summary: str


def _where(test: Callable[[torch.dtype], bool]) -> frozenset[torch.dtype]:
    return frozenset(filter(test, TORCH_DTYPES.values()))


def _exactly(name: str, parent: str, dtype: torch.dtype) -> Family:
    return Family(name, parent, dtype, frozenset({dtype}), f"dtype {str(dtype).removeprefix('torch.')}")


_SIGNED = _where(lambda dtype: str(dtype).startswith("torch.int"))
_UNSIGNED = _where(lambda dtype: str(dtype).startswith(("torch.uint", "torch.bool")))
INTEGRAL_DTYPES = _SIGNED | _UNSIGNED

RANKS = range(4)
FAMILIES = (
    Family("Real", "", torch.float32, _where(lambda dtype: not dtype.is_complex), "any dtype that is not complex"),
    Family("Floating", "Real", torch.float32, _where(lambda dtype: dtype.is_floating_point), "a real float dtype"),
    Family("ComplexFloating", "", torch.complex64, _where(lambda dtype: dtype.is_complex), "a complex dtype"),
    Family("Integral", "Real", torch.int64, INTEGRAL_DTYPES, "an integer or bool dtype"),
    Family("SignedInteger", "Integral", torch.int32, _SIGNED, "a signed integer dtype"),
    Family("UnsignedInteger", "Integral", torch.uint8, _UNSIGNED, "an unsigned integer or bool dtype"),
    _exactly("Half", "Floating", torch.float16),
    _exactly("Float", "Floating", torch.float32),
    _exactly("Double", "Floating", torch.float64),
    _exactly("CHalf", "ComplexFloating", torch.complex32),
    _exactly("CFloat", "ComplexFloating", torch.complex64),
    _exactly("CDouble", "ComplexFloating", torch.complex128),
    _exactly("Char", "SignedInteger", torch.int8),
    _exactly("Short", "SignedInteger", torch.int16),
    _exactly("Int", "SignedInteger", torch.int32),
    _exactly("Long", "SignedInteger", torch.int64),
    _exactly("Byte", "UnsignedInteger", torch.uint8),
    _exactly("Bool", "UnsignedInteger", torch.bool),
)


class ClassSpec(NamedTuple):
    """One class, which takes from its bases what it does not state."""

    name: str
    bases: tuple[str, ...]
    doc: str
    family: Family | None
    rank: int | None


def class_specs() -> Iterator[ClassSpec]:
    """Yield every class but `TTensor`, each after its bases."""
    for rank in RANKS:
        yield ClassSpec(f"Tensor{rank}D", ("TTensor",), f"A tensor of rank {rank}, with any dtype.", None, rank)
    for family in FAMILIES:
        name = f"{family.name}Tensor"
        yield ClassSpec(name, (f"{family.parent or 'T'}Tensor",), f"A tensor with {family.summary}.", family, None)
        for rank in RANKS:
            doc = f"A tensor of rank {rank}, with {family.summary}."
            yield ClassSpec(f"{name}{rank}D", (name, f"{family.parent}Tensor{rank}D"), doc, family, rank)
