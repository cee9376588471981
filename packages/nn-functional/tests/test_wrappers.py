"""The modules that wrap a function."""

import dataclasses
import importlib
import inspect
import pickle

import pytest
import torch

from tensorwrench import nn

from .cases import NAMES, assert_same, make_batch

B = make_batch()
Z = torch.complex(B.x, B.x.flip(0))
ONEHOT = B.labels[..., None] == torch.arange(4)

# Each row: the arguments of the constructor, then those of a call.
MODULES = {
    **dict.fromkeys(["Abs", "Angle", "Exp", "Real", "Imag", "FFT", "IFFT", "ViewAsReal"], ((), Z)),
    **dict.fromkeys(["Exp2", "Log", "Log10", "Log2", "ToList", "Max", "Normalize", "MoveToRec"], ((), B.x + 1)),
    **dict.fromkeys(["SoftmaxMultidim", "LogSoftmaxMultidim", "Shuffled", "Sort", "Squeeze"], ((), B.x)),
    **dict.fromkeys(["ProbsToIndex", "ProbsToOnehot", "TensorToNDArray", "ToNDArray", "TensorTo"], ((), B.x)),
    **dict.fromkeys(["Min", "Mean", "TFlatten", "Unsqueeze", "TopK", "CropDim"], ((1,), B.x)),
    **dict.fromkeys(["Pow", "Interpolate", "PadAndCropDim", "ResampleNearestSteps"], ((3,), B.x)),
    **dict.fromkeys(["RepeatInterleave", "RepeatInterleaveNd", "Transpose", "ResampleNearestFreqs"], ((2, 1), B.x)),
    **dict.fromkeys(["ProbsToMultihot", "ProbsToMultiIndices", "ResampleNearestRates"], ((0.5,), B.x)),
    **dict.fromkeys(["MaskedMean", "MaskedSum"], ((-1,), B.x[:, 0], B.mask)),
    **dict.fromkeys(["Reshape", "View"], ((2, -1), B.x)),
    **dict.fromkeys(["Permute", "Repeat"], ((2, 0, 1), B.x)),
    **dict.fromkeys(["CropDims", "PadDims"], (([5],), B.x)),
    **dict.fromkeys(["IndexToOnehot", "MultiIndicesToMultihot"], ((4,), B.labels)),
    **dict.fromkeys(["IndexToName", "MultiIndicesToMultinames"], ((NAMES,), B.labels)),
    **dict.fromkeys(["NameToIndex", "NameToOnehot", "MultinamesToMultihot"], ((NAMES,), [["b", "d"]])),
    **dict.fromkeys(["OnehotToName", "MultihotToMultinames", "ProbsToName"], ((NAMES,), ONEHOT.float())),
    **dict.fromkeys(["OnehotToIndex", "MultihotToMultiIndices"], ((), ONEHOT)),
    "MultinamesToMultiIndices": ((NAMES,), [["b", "d"], []]),
    "ProbsToMultinames": ((0.5, NAMES), B.x.mT),
    "MultilabelToPowerset": ((3, 2), B.sets),
    "PowersetToMultilabel": ((2, 2), B.x.mT),
    "PadDim": ((9,), B.x),
    "PadAndStackRec": ((-1,), [[1], [2, 3]]),
    "AsTensor": ((), [B.x, B.x]),
    "NDArrayToTensor": ((), B.x.numpy()),
    "ToItem": ((), B.lengths[:1]),
    "TopP": ((0.5,), B.x[0, 0].softmax(0)),
    "TransformDrop": ((torch.neg, 1.0), B.x),
    "ViewAsComplex": ((), torch.view_as_real(Z)),
}
FAULTY_IN_TORCHWRENCH = {"LogSoftmaxMultidim", "TopP"}
every = pytest.mark.parametrize("name", MODULES)


def run(module, name):
    torch.manual_seed(0)
    return module(*MODULES[name][1:])


def peer_class(name):
    pytest.importorskip("torchwrench")
    homes = [importlib.import_module(f"torchwrench.nn.modules{path}") for path in ("", ".tensor", ".transform")]
    return next(getattr(home, name) for home in homes if hasattr(home, name))


@pytest.mark.parametrize("name", [name for name in MODULES if name not in FAULTY_IN_TORCHWRENCH])
def test_agrees_with_torchwrench(name):
    args = MODULES[name][0]
    assert_same(run(getattr(nn, name)(*args), name), run(peer_class(name)(*args), name))


@every
def test_adds_what_torchwrench_adds_to_a_checkpoint(name):
    args = MODULES[name][0]
    ours = nn.ESequential(getattr(nn, name)(*args))
    assert ours.state_dict() == peer_class("ESequential")(peer_class(name)(*args)).state_dict()


@every
def test_pickles(name):
    module = getattr(nn, name)(*MODULES[name][0])
    twin = pickle.loads(pickle.dumps(module))
    assert repr(twin) == repr(module)
    assert_same(run(twin, name), run(module, name))


def test_signature_and_repr_are_real():
    assert list(inspect.signature(nn.CropDim).parameters) == ["target_length", "align", "dim", "generator"]
    assert repr(nn.CropDim(3, align="right")) == "CropDim(target_length=3, align='right', dim=-1)"
    assert not dataclasses.is_dataclass(nn.CropDim)
    with pytest.raises(TypeError, match="target_length"):
        nn.CropDim()


def test_settings_can_be_changed_and_subclassed():
    class Short(nn.CropDim):
        def __init__(self):
            super().__init__(1)

    module = Short()
    module.align = "right"
    assert module(torch.arange(3)) == 2


def test_a_setting_may_be_a_parameter():
    value = torch.nn.Parameter(torch.tensor(2.0))
    module = nn.PadDim(4, pad_value=value)
    module(torch.ones(1)).sum().backward()
    assert list(module.parameters()) == [value] and value.grad == 3


def test_an_iterator_lasts_beyond_one_call():
    module = nn.SoftmaxMultidim(iter([0]))
    assert_same(module(B.x), module(B.x))


@pytest.mark.parametrize(
    "build",
    [
        lambda: nn.Shuffled(generator=0),
        lambda: nn.CropDim(2, align="random", generator=0),
        lambda: nn.TransformDrop(torch.neg, 0.5, 0),
    ],
)
def test_a_seed_starts_a_sequence_of_draws(build):
    first, second = ([module(torch.arange(9)).tolist() for _ in range(8)] for module in (build(), build()))
    assert first == second and any(draw != first[0] for draw in first)


def test_seeded_module_draws_anew_in_each_worker_and_epoch():
    loader = torch.utils.data.DataLoader(
        [torch.arange(20)] * 2, batch_size=None, collate_fn=nn.Shuffled(generator=0), num_workers=2
    )
    assert len({tuple(x.tolist()) for _ in range(2) for x in loader}) == 4


@pytest.mark.parametrize("name", ["Abs", "FFT", "Transpose", "Pow", "Normalize"])
@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this torch has no TorchScript")
@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_simple_modules_can_be_scripted(name):
    module = getattr(nn, name)(*MODULES[name][0])
    assert_same(run(torch.jit.script(module), name), run(module, name))


class Holder(torch.nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x, mask):
        return self.layer(x, mask) if isinstance(self.layer, nn.MaskedMean | nn.MaskedSum) else self.layer(x)


@every
def test_fx_traces_a_model_that_holds_it(name):
    module = getattr(nn, name)(*MODULES[name][0])
    traced = torch.fx.symbolic_trace(Holder(module))
    assert_same(run(lambda x, mask=None: traced(x, mask), name), run(module, name))


def test_torch_names_are_torchs_own():
    assert nn.Linear is nn.modules.Linear is torch.nn.Linear
    assert (nn.Identity, nn.Parameter, nn.functional.relu) == (
        torch.nn.Identity,
        torch.nn.Parameter,
        torch.nn.functional.relu,
    )
