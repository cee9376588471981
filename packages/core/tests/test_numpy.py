import numpy as np
import pytest
import torch

from tensorwrench.core import ndarray_to_tensor, tensor_to_ndarray, to_ndarray
from tensorwrench.core._numpy import TORCH_TO_NUMPY

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("dtype", TORCH_TO_NUMPY)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_round_trip(dtype, shape, device):
    x = (torch.rand(shape) * 9).to(device, dtype)
    back = ndarray_to_tensor(tensor_to_ndarray(x), device=device)
    assert (back.dtype, back.shape, back.tolist()) == (dtype, shape, x.tolist())


def test_memory_is_shared_where_it_can_be():
    array = np.ones((2, 3)).T
    assert np.shares_memory(array, to_ndarray(ndarray_to_tensor(array)))


@pytest.mark.parametrize(
    "x",
    [
        torch.tensor([1.5, 3e38]).bfloat16(),
        torch.tensor([1.5]).to(torch.float8_e4m3fn),
        torch.ones(2, requires_grad=True),
        torch.tensor([1 + 2j]).conj(),
        torch.tensor([1 + 2j]).conj().imag,
    ],
)
def test_tensors_that_numpy_refuses_keep_their_values(x):
    assert to_ndarray(x).tolist() == x.tolist()
    assert to_ndarray([x]).tolist() == [x.tolist()]
    assert to_ndarray([x.tolist(), x]).tolist() == [x.tolist()] * 2


@pytest.mark.parametrize(
    "array",
    [
        np.arange(3)[::-1],
        np.arange(1)[::-1],
        np.arange(3, dtype=">f4"),
        np.broadcast_to(np.arange(2), (2, 2)),
        np.ones(2, dtype="i1,f8")["f1"],
        np.ones(2, dtype=np.ulonglong),
        np.float32(2),
    ],
)
def test_arrays_that_torch_refuses_keep_their_values(array):
    assert ndarray_to_tensor(array).tolist() == array.tolist()


def test_read_only_memory_is_never_written():
    content = bytes(range(4))
    ndarray_to_tensor(np.frombuffer(content, np.uint8)).zero_()
    assert list(content) == [0, 1, 2, 3]


def test_masked_values_are_not_exposed():
    with pytest.raises(ValueError, match="masked values"):
        ndarray_to_tensor(np.ma.array([1, 2], mask=[False, True]))


@pytest.mark.parametrize("value", [np.array(["a"]), np.array([None]), [1]])
def test_what_no_tensor_can_hold_is_refused(value):
    with pytest.raises(TypeError, match=r"^x (has dtype|must be)"):
        ndarray_to_tensor(value)


def test_dtype_and_device_are_applied():
    tensor = ndarray_to_tensor(np.ones(2), dtype="half", device="meta")
    assert (tensor.dtype, tensor.is_meta) == (torch.float16, True)
    assert {to_ndarray(x, dtype="int8").dtype for x in (torch.ones(1), np.ones(1), [1.0])} == {np.dtype("int8")}


def test_compiles():
    convert = torch.compile(lambda x: ndarray_to_tensor(x, dtype="float32") + 1, fullgraph=True, backend="aot_eager")
    assert convert(np.ones(2)).tolist() == [2, 2]
