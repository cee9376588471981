import copy
import inspect
import pickle

import pytest
import torch

from tensorwrench.lightconv import LightConv1d, LightconvLayer, LightweightConv, LightweightConv1dTBC

from .helpers import DTYPES, VIEWS, definition

MAKERS = [LightconvLayer, LightweightConv1dTBC, LightweightConv]


def make(maker=LightconvLayer, taps=4, **settings):
    layer = maker(32, taps, **{"padding_l": taps - 1, "num_heads": 2, "weight_softmax": True, "bias": True, **settings})
    torch.nn.init.normal_(layer.bias)
    return layer


def expected(layer, x, padding_l, lengths=None):
    taps = layer.weight.flatten(1).double().softmax(1)
    return definition(x.cpu().double(), taps.cpu(), padding_l, "TBC", lengths, layer.bias.cpu().double()).to(x)


@pytest.mark.parametrize(
    ("maker", "middle"),
    [
        (LightconvLayer, ["weight_softmax", "num_heads", "weight_dropout"]),
        (LightweightConv1dTBC, ["num_heads", "weight_dropout", "weight_softmax"]),
        (LightweightConv, ["num_heads", "weight_dropout", "weight_softmax"]),
    ],
)
def test_arguments_come_in_fairseqs_order(maker, middle):
    assert list(inspect.signature(maker).parameters) == ["input_size", "kernel_size", "padding_l", *middle, "bias"]


@pytest.mark.parametrize("maker", MAKERS)
def test_whole_sequences(device, maker):
    layer, x, lengths = make(maker, padding_l=1).to(device), torch.randn(9, 2, 32, device=device), torch.tensor([9, 4])
    torch.testing.assert_close(layer(x, lengths=lengths), expected(layer, x, 1, lengths))


@pytest.mark.parametrize(
    ("maker", "shape", "bound"), [(LightconvLayer, (16, 31), 0.357), (LightweightConv1dTBC, (16, 1, 31), 0.107)]
)
def test_weights_start_as_in_fairseq(maker, shape, bound):
    layer = maker(32, 31, num_heads=16, bias=True)
    assert layer.weight.shape == shape
    assert layer.weight.abs().max().item() == pytest.approx(bound, rel=0.02)
    assert not layer.bias.any()


@pytest.mark.parametrize("shape", [(2, 4), (2, 1, 4)])
@pytest.mark.parametrize("maker", [*MAKERS, LightConv1d])
def test_checkpoints_of_either_shape_load(maker, shape):
    model, checkpoint = torch.nn.Sequential(maker(32, 4, num_heads=2)), {"0.weight": torch.randn(shape)}
    model.load_state_dict(checkpoint)
    assert torch.equal(model[0].weight.flatten(), checkpoint["0.weight"].flatten())
    assert checkpoint["0.weight"].shape == shape


def test_a_checkpoint_of_another_shape_is_refused():
    with pytest.raises(RuntimeError, match="size mismatch"):
        LightconvLayer(32, 4, num_heads=2).load_state_dict({"weight": torch.ones(4, 1, 2)})


def test_padding_may_be_the_encoders_pair():
    assert make(padding_l=(2, 1)).padding_l == 2


@pytest.mark.parametrize(("padding_l", "message"), [((2, 2), "must sum to 3"), (4, r"\[0, 4\) .* got 4")])
def test_bad_padding_fails_at_construction(padding_l, message):
    with pytest.raises(ValueError, match=message):
        make(padding_l=padding_l)


def test_a_whole_sequence_needs_a_padding():
    with pytest.raises(ValueError, match=r"3 \(causal\) or 2 \(centred\)"):
        make(padding_l=None)(torch.ones(5, 1, 32))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("taps", [1, 2, 7, 31])
@torch.no_grad()
def test_decoding_in_any_chunks_equals_the_causal_result(anywhere, taps, dtype):
    layer, state = make(taps=taps, padding_l=0).to(anywhere), {}
    x = torch.randn(60, 2, 32).to(anywhere, dtype)
    chunks = [layer(chunk, state) for chunk in x.split([1, 1, 0, 3, 9, 36, 1, 2, 7])]
    torch.testing.assert_close(torch.cat(chunks), expected(layer, x, taps - 1))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("channels", "heads", "batch"), [(48, 3, 45), (18, 3, 2), (5, 5, 1), (4, 1, 0)])
@torch.no_grad()
def test_steps_on_any_heads_and_views(native, channels, heads, batch, dtype):
    layer, state = LightconvLayer(channels, 6, None, True, heads, bias=True).to(native, dtype), {}
    torch.nn.init.normal_(layer.bias)
    x = torch.randn(11, batch, channels).to(native, dtype)
    views = [torch.clone, VIEWS["misaligned"], VIEWS["transposed"], VIEWS["stepped"], torch.clone]
    y = torch.cat([layer(view(chunk), state) for view, chunk in zip(views, x.split([1, 4, 2, 3, 1]), strict=True)])
    torch.testing.assert_close(y, expected(layer, x, 5) if batch else x)
    assert torch.equal(*state.values(), x[-5:])


def test_gradients_flow_through_the_state():
    layer, state, x = make(), {}, torch.randn(9, 2, 32, requires_grad=True)
    outputs = [torch.cat([layer(chunk, state) for chunk in x.split([1, 6, 2])]), layer(x)]
    torch.testing.assert_close(*[torch.autograd.grad(y.square().sum(), (x, *layer.parameters())) for y in outputs])


@torch.inference_mode()
def test_the_caller_may_reuse_its_input_buffer():
    layer, state, x, buffer = make(), {}, torch.randn(5, 2, 32), torch.empty(1, 2, 32)
    torch.testing.assert_close(torch.cat([layer(buffer.copy_(frame), state) for frame in x]), layer(x))


@torch.no_grad()
def test_a_copied_state_decodes_independently():
    layer, state, x = make(), {}, torch.randn(6, 2, 32)
    layer(x[:5], state)
    layer(-x[5:], dict(state))
    torch.testing.assert_close(layer(x[5:], state), layer(x)[5:])


@pytest.mark.parametrize("grad", [False, True])
def test_reordering_follows_the_beams(device, grad):
    layer, state, order = make().to(device).requires_grad_(grad), {}, torch.tensor([2, 2, 0, 1])
    x = torch.randn(8, 3, 32, device=device)
    layer.reorder_incremental_state(state, order)
    layer(x[:5], state)
    layer.reorder_incremental_state(state, order)
    torch.testing.assert_close(layer(x[5:, order], state), layer(x[:, order])[5:])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda layer: pickle.loads(pickle.dumps(layer))])
def test_copies_of_a_layer_keep_separate_histories(clone):
    first, state, x = make(), {}, torch.randn(6, 2, 32)
    second = clone(first)
    y = torch.cat([second(first(frame, state), state) for frame in x.split(1)])
    torch.testing.assert_close(y, second(first(x)))


@pytest.mark.parametrize("grad", [False, True])
def test_decoding_under_autocast(device, grad):
    layer, state, x = make().to(device).requires_grad_(grad), {}, torch.randn(6, 2, 32, device=device)
    with torch.autocast(device.type, torch.bfloat16):
        torch.testing.assert_close(torch.cat([layer(frame, state) for frame in x.split(1)]), layer(x))


@torch.no_grad()
def test_decoding_compiles():
    layer, state, x = make(taps=2), {}, torch.randn(4, 2, 32)
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(torch.cat([compiled(frame, state) for frame in x.split(1)]), layer(x))


def test_a_state_for_another_batch_is_refused():
    layer, state = make(), {}
    layer(torch.ones(1, 2, 32), state)
    with pytest.raises(ValueError, match=r"holds .* \(3, 2, 32\) .* needs .* \(3, 3, 32\)"):
        layer(torch.ones(1, 3, 32), state)


@pytest.mark.parametrize("order", [[1, 0], torch.ones(2), torch.tensor([[1, 0]])])
def test_a_bad_order_is_refused(order):
    with pytest.raises((TypeError, ValueError), match="new_order must be a"):
        make().reorder_incremental_state({}, order)


def test_lengths_are_refused_while_decoding():
    with pytest.raises(ValueError, match="lengths cannot be combined"):
        make()(torch.ones(1, 2, 32), {}, lengths=torch.tensor([1, 1]))
