"""`accelerate`, beside the layers that it changes."""

import copy
import pickle

import pytest
import torch
from hypothesis import given, strategies as st
from torch import nn
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from tensorwrench.lightconv import accelerate

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


class Calls(TorchDispatchMode):
    """The arguments of each call of our forward operator."""

    def __enter__(self):
        self.seen = []
        return super().__enter__().seen

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        if operator.namespace == "tensorwrench_lightconv":
            self.seen.append(arguments)
        return operator(*arguments, **(options or {}))


def results(model, x):
    y = model(x)
    return y, torch.autograd.grad(y.square().sum(), (x, *model.parameters()))


@given(data=st.data())
def test_any_padding_gives_torchs_results(device, data):
    size = data.draw(st.integers(1, 6))
    padding = data.draw(st.sampled_from(["same", "valid"]) | st.integers(0, 9))
    frames = data.draw(
        st.integers(1 if padding == "same" or (padding != "valid" and 2 * padding >= size) else size, 12)
    )
    before = nn.Conv1d(3, 3, size, padding=padding, groups=3, bias=data.draw(st.booleans())).to(device, torch.float64)
    after = copy.deepcopy(before)
    assert accelerate(after) == [""]
    x = torch.randn(2, frames, 3, dtype=torch.float64, device=device).mT
    x = data.draw(st.sampled_from([x, x.contiguous(), x[0]])).detach().requires_grad_()
    assert_close(results(after, x), results(before, x))
    assert after(x.contiguous()).is_contiguous()


class Causal(nn.Conv1d):
    def forward(self, x):
        return super().forward(nn.functional.pad(x, (2, 0)))


def test_only_depthwise_layers_change():
    model = nn.Sequential(
        nn.Conv1d(4, 4, 3, groups=4),
        nn.Conv1d(4, 4, 3, groups=2),
        nn.Conv1d(4, 4, 3, groups=4, stride=2),
        nn.Conv1d(4, 4, 3, groups=4, dilation=2),
        nn.Conv1d(4, 4, 3, groups=4, padding=1, padding_mode="reflect"),
        nn.ConvTranspose1d(4, 4, 3, groups=4),
        nn.Sequential(Causal(4, 4, 3, groups=4), nn.utils.parametrizations.weight_norm(nn.Conv1d(4, 4, 3, groups=4))),
        nn.Conv1d(4, 8, 3, groups=4),
    )
    x, parameters, keys = torch.randn(2, 4, 40), list(model.parameters()), list(model.state_dict())
    expected = model(x)
    assert accelerate(model) == ["0", "6.0", "6.1"]
    assert accelerate(model) == []
    assert list(model.state_dict()) == keys and list(map(id, model.parameters())) == list(map(id, parameters))
    with Calls() as calls:
        assert_close(model(x), expected)
    assert len(calls) == 3


@pytest.mark.parametrize("padding", [0, 2, 4])
def test_a_transposed_input_is_read_where_it_lies(padding):
    layer, x = nn.Conv1d(8, 8, 5, padding=padding, groups=8), torch.randn(2, 30, 16)[..., :8]
    accelerate(layer)
    with Calls() as calls:
        assert layer(x.mT).stride(1) == 1
    assert (calls[0][0].data_ptr(), calls[0][0].stride(), calls[0][5]) == (x.data_ptr(), x.stride(), "BTC")


def test_copies_stay_accelerated_and_it_compiles():
    layer, x = nn.Conv1d(4, 4, 4, padding=3, groups=4), torch.randn(2, 9, 4).mT
    expected = layer(x)
    accelerate(layer)
    for other in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert accelerate(other) == []
        assert_close(other(x), expected)
    assert_close(torch.compile(layer, fullgraph=True, backend="aot_eager")(x), expected)


@pytest.mark.parametrize("shape", [(2, 5, 9), (2, 4, 2), (4,)])
def test_bad_inputs_raise_torchs_errors(shape):
    layer = nn.Conv1d(4, 4, 3, groups=4)
    accelerate(layer)
    with pytest.raises(RuntimeError, match=r"4 channels|Kernel size|2D \(unbatched\)"):
        layer(torch.ones(shape))


@pytest.mark.parametrize(
    "change",
    [{"padding": (0,)}, {"padding": 2}, {"padding": "same"}, {"stride": (2,)}, {"dilation": (2,)}, {"groups": 2}],
    ids=str,
)
def test_a_layer_and_its_copies_follow_their_own_later_settings(change):
    plain, x = nn.Conv1d(4, 4, 3, padding=1, groups=4), torch.randn(2, 4, 9)
    original = copy.deepcopy(plain)
    accelerate(original)
    before, layers = plain(x), [plain, copy.deepcopy(original), pickle.loads(pickle.dumps(original))]
    weight = nn.Parameter(torch.randn(4, 4 // change.get("groups", 4), 3))
    for layer in layers:
        vars(layer).update(change)
        layer.weight = weight
    for layer in layers[1:]:
        assert_close(layer(x), plain(x))
    assert_close(original(x), before)


def test_a_subclass_is_listed_only_if_it_reaches_the_kernels():
    class Causal(nn.Conv1d):
        def forward(self, x):
            return super().forward(nn.functional.pad(x, (2, 0)))

    class Own(nn.Conv1d):
        def forward(self, x):
            return nn.functional.conv1d(x, self.weight, groups=4)

    model = nn.Sequential(Causal(4, 4, 3, groups=4), Own(4, 4, 3, groups=4))
    assert accelerate(model) == ["0"]
    with Calls() as calls:
        model(torch.randn(1, 4, 9))
    assert len(calls) == 1


@pytest.mark.parametrize("name", ["Wav2Vec2Conformer", "Mamba", "Mamba2", "FalconMamba"])
def test_models_from_transformers(name):
    transformers = pytest.importorskip("transformers")
    front = {"conv_dim": (8,), "conv_stride": (5,), "conv_kernel": (10,), "num_conv_pos_embedding_groups": 2}
    settings = {
        "Wav2Vec2Conformer": {"num_attention_heads": 2, "intermediate_size": 16, **front},
        "Mamba2": {"vocab_size": 9, "num_heads": 4, "head_dim": 8, "n_groups": 1, "state_size": 4, "chunk_size": 8},
    }.get(name, {"vocab_size": 9})
    config = getattr(transformers, f"{name}Config")(hidden_size=16, num_hidden_layers=2, **settings)
    model = getattr(transformers, f"{name}Model")(config).eval()
    x = torch.randint(9, (2, 11)) if "Mamba" in name else torch.randn(2, 300)

    def output_and_gradients():
        y = model(x).last_hidden_state
        return y, torch.autograd.grad(y.sin().mean(), list(model.parameters()), materialize_grads=True)

    expected = output_and_gradients()
    assert len(accelerate(model)) == 2 and accelerate(model) == []
    assert_close(output_and_gradients(), expected)
    with Calls() as calls:
        copy.deepcopy(model)(x)
    assert len(calls) >= 2
    assert not torch.overrides.has_torch_function((x,))  # No mode outlives the call.
