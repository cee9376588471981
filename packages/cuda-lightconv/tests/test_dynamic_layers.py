"""The layers of dynamic convolution, beside what fairseq 0.12.2 gave (fixtures/record_fairseq.py), and `step`."""

import copy
import inspect
import itertools
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from tensorwrench import lightconv as package
from tensorwrench.lightconv import (
    DynamicConv,
    DynamicConv1d,
    DynamicConv1dTBC,
    DynamicconvLayer,
    LightConv1d,
    dynamic_conv,
)

from .helpers import LAYOUTS, from_bct, random_input, to_bct

RECORDED = torch.load(Path(__file__).parent / "fixtures/fairseq-dynamic.pt")


@pytest.mark.parametrize("record", RECORDED["records"], ids=lambda r: f"{r['class']}{r['arguments']}{r['settings']}")
def test_fairseqs_results(device, record):
    layer = getattr(package, record["class"])(*record["arguments"], **record["settings"]).to(device)
    layer.load_state_dict({name: torch.tensor(value) for name, value in record["state"].items()})
    x, query, whole, steps = (
        None if record[name] is None else torch.tensor(record[name], device=device)
        for name in ("x", "query", "whole", "steps")
    )
    if whole is not None:
        assert_close(layer(x, query=query), whole, rtol=1e-5, atol=1e-5)
    for cuts, needs_graph in (((0, 1, 2, 3, 4, 5, 6), False), ((0, 1, 4, 6), True)):
        state, parts = {}, []
        for start, end in itertools.pairwise(cuts):
            if start == 4:
                layer.reorder_incremental_state(state, torch.tensor([1, 1]))
            with torch.set_grad_enabled(needs_graph):
                parts.append(layer(x[start:end], state, None if query is None else query[start:end]))
        assert_close(torch.cat(parts), steps, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", RECORDED["bounds"])
def test_weights_start_as_in_fairseq(name):
    largest = getattr(package, name)(64, 31, num_heads=8).weight_linear.weight.abs().max().item()
    assert largest == pytest.approx(RECORDED["bounds"][name], rel=0.002)


def test_arguments_come_in_fairseqs_order():
    first = ["input_size", "kernel_size", "padding_l"]
    plain = "num_heads weight_dropout weight_softmax renorm_padding bias conv_bias query_size in_proj"
    cuda = "weight_softmax num_heads weight_dropout bias renorm_padding conv_bias query_size"
    for maker, rest in ((DynamicConv, plain), (DynamicConv1dTBC, plain), (DynamicconvLayer, cuda)):
        assert list(inspect.signature(maker).parameters) == first + rest.split()


@pytest.mark.parametrize("dropout", [0, 1e-9])
@pytest.mark.parametrize("renorm_padding", [False, True])
def test_a_padded_row_equals_the_row_alone(device, renorm_padding, dropout):
    layer = DynamicConv(8, 5, 2, 2, dropout, True, renorm_padding, conv_bias=True, in_proj=True).to(device)
    x = torch.randn(9, 2, 8, device=device)
    x[3:, 1] = torch.nan
    y, alone = layer(x, lengths=torch.tensor([9, 3]))[:, 1:], layer(x[:3, 1:])
    assert_close(y[:3], alone)
    assert not y[3:].any()
    assert_close(*(torch.autograd.grad(result.square().sum(), list(layer.parameters())) for result in (y, alone)))


def test_dropout_follows_the_softmax():
    layer = DynamicConv1d(1, 2, layout="BTC", weight_dropout=0.5)
    torch.nn.init.zeros_(layer.weight_linear.weight)
    x = torch.ones(1, 200, 1)
    assert set(layer(x)[0, 1:, 0].tolist()) == {0, 1, 2}
    assert set(layer.eval()(x)[0, 1:, 0].tolist()) == {1}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_layer_predicts_its_taps_from_the_query(device, layout):
    layer = DynamicConv1d(6, 4, 3, layout=layout, bias=True, query_size=5, device=device)
    torch.nn.init.normal_(layer.conv_bias)
    x, query = (random_input((2, channels, 7), layout, torch.float32, device) for channels in (6, 5))
    taps = (to_bct(query, layout).mT @ layer.weight_linear.weight.T).unflatten(2, (3, 4)).softmax(3)
    expected = dynamic_conv(to_bct(x, layout).mT, taps, 2, layout="BTC") + layer.conv_bias
    assert_close(layer(x, query=query), from_bct(expected.mT, layout))


@pytest.mark.parametrize("needs_graph", [False, True])
@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("maker", [LightConv1d, DynamicConv1d])
def test_steps_equal_the_whole_sequence_on_any_replica(device, maker, layout, size, needs_graph):
    layer = maker(8, size, 2, layout=layout, causal=True, bias=True, device=device)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    x, state, parts = random_input((3, 8, 12), layout, torch.float32, device), None, []
    with torch.set_grad_enabled(needs_graph):
        for chunk in x.split([1, 1, 7, 0, 2, 1], layout.index("T")):
            y, state = copy.deepcopy(layer).step(chunk, state)
            assert type(state) is torch.Tensor and state.shape == (size - 1, 3, 8) and state.is_contiguous()
            parts.append(y)
    assert_close(torch.cat(parts, layout.index("T")), layer(x))


@pytest.mark.parametrize("maker", [LightConv1d, DynamicConv1d])
def test_bad_steps(maker):
    with pytest.raises(ValueError, match="causal=True"):
        maker(4, 3).step(torch.ones(2, 4, 1))
    with pytest.raises(ValueError, match=r"state holds .* \(2, 3, 4\).* needs .* \(2, 2, 4\)"):
        maker(4, 3, causal=True).step(torch.ones(2, 4, 1), torch.ones(2, 3, 4))
    with pytest.raises(ValueError, match=r"layout BCT with C = 4, got shape \(2, 4\)"):
        maker(4, 3, causal=True).step(torch.ones(2, 4))


def test_bad_queries():
    x = torch.ones(5, 2, 4)
    with pytest.raises(ValueError, match=r"query must have shape \(5, 2, 3\).* got None"):
        DynamicConv(4, 3, 1, query_size=3)(x)
    with pytest.raises(ValueError, match=r"query must have shape \(5, 2, 4\).* got \(2, 5, 4\)"):
        DynamicConv(4, 3, 1)(x, query=x.transpose(0, 1))
    with pytest.raises(ValueError, match="query must be None with in_proj"):
        DynamicConv(4, 3, 1, in_proj=True)(x, query=x)
