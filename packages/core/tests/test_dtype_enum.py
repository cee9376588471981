import json
import pickle

import pytest
import torch

from tensorwrench.core import dtype as dtypes, dtype_enum
from tensorwrench.core.dtype_enum import DTypeEnum


@pytest.mark.parametrize("name", DTypeEnum.__members__)
def test_a_member_equals_its_dtype_and_its_names(name):
    member, dtype = DTypeEnum[name], getattr(torch, name)
    for other in (dtype, name, f"torch.{name}", str(dtype), member):
        assert member == other and other == member
        assert (member != other) is False


@pytest.mark.parametrize("other", [torch.int32, "int32", "nonsense", None, 4])
def test_a_member_differs_from_everything_else(other):
    assert DTypeEnum.float32 != other


@pytest.mark.parametrize("member", DTypeEnum)
def test_conversions_round_trip(member):
    assert dtype_enum.torch_dtype_to_enum_dtype(dtype_enum.enum_dtype_to_torch_dtype(member)) is member
    assert dtype_enum.str_to_enum_dtype(dtype_enum.enum_dtype_to_str(member)) is member
    assert dtype_enum.str_to_torch_dtype(dtype_enum.torch_dtype_to_str(member.dtype)) is member.dtype
    assert DTypeEnum(json.loads(json.dumps(member))) is pickle.loads(pickle.dumps(member)) is member


def test_members_are_those_of_torchwrench():
    peer = pytest.importorskip("torchwrench").DTypeEnum
    assert {k: str(v) for k, v in DTypeEnum.__members__.items()} == {k: str(v) for k, v in peer.__members__.items()}


def test_properties():
    half = DTypeEnum.half
    assert (half.itemsize, half.is_signed, half.is_floating_point, half.is_complex) == (2, True, True, False)
    assert (DTypeEnum.qint8.is_signed, DTypeEnum.quint8.is_signed) == (True, False)


@pytest.mark.parametrize("member", [DTypeEnum.half, DTypeEnum.float, DTypeEnum.double])
def test_complex_and_real_are_inverse(member):
    assert member.to_complex().is_complex
    assert member.to_complex().to_real() is member


def test_an_integer_has_no_complex_counterpart():
    with pytest.raises(ValueError, match="int64 has no complex"):
        DTypeEnum.long.to_complex()


def test_case_counts_only_when_asked():
    assert DTypeEnum.from_str("LONG") is DTypeEnum.int64
    with pytest.raises(ValueError, match="'LONG'"):
        DTypeEnum.from_str("LONG", case_sensitive=True)


def test_the_dtype_module_serves_dtypes_only():
    assert dtypes.bfloat16 is torch.bfloat16
    assert not hasattr(dtypes, "zeros")
