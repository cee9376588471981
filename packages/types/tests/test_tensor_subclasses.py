import itertools
import pickle

import numpy as np
import pytest
import torch

from tensorwrench import types
from tensorwrench.types import tensor_subclasses as classes

from . import stub

NAMES = classes.__all__
FLOATS = {torch.half, torch.bfloat16, torch.float, torch.double}
COMPLEX = {torch.chalf, torch.cfloat, torch.cdouble}
SIGNED = {torch.int8, torch.int16, torch.int32, torch.int64}
UNSIGNED = {torch.bool, torch.uint8, torch.uint16}
DTYPES = FLOATS | COMPLEX | SIGNED | UNSIGNED
ACCEPTED = {
    "": DTYPES,
    "T": DTYPES,
    "Real": DTYPES - COMPLEX,
    "Floating": FLOATS,
    "ComplexFloating": COMPLEX,
    "Integral": SIGNED | UNSIGNED,
    "SignedInteger": SIGNED,
    "UnsignedInteger": UNSIGNED,
    "Char": {torch.int8},
    "Byte": {torch.uint8},
}

pytestmark = pytest.mark.filterwarnings("ignore:ComplexHalf")


@pytest.fixture(scope="module")
def peer():
    return pytest.importorskip("torchwrench.types.tensor_subclasses")


def members(name):
    """Return the (dtype, rank) pairs that a class's name promises."""
    family, _, rank = name.partition("Tensor")
    dtypes = ACCEPTED.get(family) or {getattr(torch, family.lower())}
    return set(itertools.product(dtypes, [int(rank[0])] if rank else range(5)))


def test_there_are_95_and_the_package_exports_them():
    assert len(NAMES) == 95
    assert all(getattr(types, name) is getattr(classes, name) for name in NAMES)


def test_the_stub_is_current():
    assert stub.PATH.read_text() == stub.render(), "run packages/types/tests/stub.py"


def test_isinstance_holds_for_exactly_what_the_name_promises():
    tensors = {(dtype, rank): torch.empty((1,) * rank, dtype=dtype) for dtype, rank in members("TTensor")}
    for name in NAMES:
        assert {key for key, x in tensors.items() if isinstance(x, getattr(classes, name))} == members(name), name


def test_issubclass_holds_when_every_instance_fits():
    sets = {name: members(name) for name in NAMES}
    for a, b in itertools.product(NAMES, repeat=2):
        assert issubclass(getattr(classes, a), getattr(classes, b)) == (sets[a] <= sets[b]), (a, b)


def test_issubclass_with_other_classes():
    assert issubclass(types.FloatTensor2D, torch.Tensor) and issubclass(torch.nn.Parameter, types.TTensor)
    assert not issubclass(int, types.TTensor)
    assert not issubclass(torch.FloatTensor, types.FloatTensor) and not issubclass(torch.Tensor, types.FloatTensor)


def test_parameters_and_other_devices_match_but_arrays_do_not():
    assert isinstance(torch.nn.Parameter(torch.ones(1, device="meta")), types.FloatTensor1D)
    assert not isinstance(np.ones(1, np.float32), types.FloatTensor1D | types.TTensor)


@pytest.mark.parametrize("hint", [types.FloatTensor2D, (types.FloatTensor2D, str), types.FloatTensor2D | None])
def test_isinstance_is_right_under_torch_compile(hint):
    if not isinstance(hint, type | tuple) and torch.__version__ < "2.7":
        pytest.skip("torch 2.6 traces no isinstance with a union")

    def sign(x):
        return x + 1 if isinstance(x, hint) else x - 1

    torch.compiler.reset()
    compiled = torch.compile(sign, fullgraph=torch.__version__ < "2.16", backend="aot_eager")
    inputs = [torch.zeros(1, 1), torch.zeros(1), torch.zeros(1, 1).long()]
    assert [compiled(x).item() for x in inputs] == [1, -1, -1]


def test_constructors_compile():
    def build(x):
        return types.FloatTensor2D(*x.shape).fill_(1) + types.LongTensor1D([1, 2])

    assert torch.compile(build, fullgraph=True, backend="aot_eager")(torch.ones(1, 2)).tolist() == [[2, 3]]


def test_classes_can_be_pickled():
    assert pickle.loads(pickle.dumps(types.LongTensor1D)) is types.LongTensor1D


@pytest.mark.parametrize(
    "args", [(), (3,), (2, 3), (1, 2, 3), (1.5,), ([1, 0],), ([[1.7]],), (torch.ones(2).double(),)]
)
def test_constructors_agree_with_torchwrench(peer, args):
    def outcome(cls):
        try:
            x = cls(*args)
        except ValueError:
            return "refused"
        is_data = args and not isinstance(args[0], int)
        return type(x), x.dtype, x.shape, is_data and x.tolist()

    for name in NAMES:
        assert outcome(getattr(classes, name)) == outcome(getattr(peer, name)), name


@pytest.mark.parametrize("name", NAMES)
def test_an_empty_call_gives_a_plain_tensor_that_fits(name):
    cls = getattr(classes, name)
    assert type(cls()) is torch.Tensor and isinstance(cls(), cls)


def test_an_int_is_a_size_unless_the_rank_is_zero():
    assert (types.Tensor1D(3).shape, types.Tensor0D(3).tolist(), types.BoolTensor0D(True).tolist()) == ((3,), 3, True)


def test_a_wrong_rank_names_the_shape():
    with pytest.raises(ValueError, match=r"Tensor2D needs data of rank 2, got shape \(3,\)"):
        types.Tensor2D([1, 2, 3])


@pytest.mark.parametrize("options", [{"dtype": "long"}, {"out": torch.ones(1).long()}])
def test_a_conflicting_dtype_is_refused(options):
    with pytest.raises(ValueError, match=r"FloatingTensor needs a real float dtype, got dtype=torch\.int64"):
        types.FloatingTensor([1], **options)


@pytest.mark.parametrize("args", [(2, 1), ([[1.0], [2.0]],)])
def test_options_apply_to_sizes_and_to_data(args):
    x = types.FloatingTensor2D(*args, dtype="double", device="meta", requires_grad=True)
    assert (x.shape, x.dtype, x.is_meta, x.requires_grad) == ((2, 1), torch.double, True, True)
    assert types.FloatTensor2D(*args, layout=torch.sparse_coo).is_sparse
    out = torch.empty(0)
    assert types.FloatTensor2D(*args, out=out) is out and out.shape == (2, 1)


def test_requires_grad_does_not_change_the_data():
    data = torch.ones(2)
    assert types.FloatTensor(data, requires_grad=True).requires_grad
    assert not data.requires_grad


def test_reversed_arrays_are_data():
    assert types.LongTensor1D(np.arange(2)[::-1]).tolist() == [1, 0]
