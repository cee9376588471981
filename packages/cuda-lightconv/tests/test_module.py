import pytest
import torch

from tensorwrench.lightconv import LightConv1d

from .helpers import LAYOUTS, definition, random_input


@pytest.mark.parametrize(("causal", "padding_l"), [(False, 2), (True, 3)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_it_convolves_with_the_softmax_of_its_weight(device, layout, causal, padding_l):
    layer = LightConv1d(6, 4, 2, layout=layout, causal=causal, bias=True, device=device)
    torch.nn.init.normal_(layer.bias)
    x, lengths = random_input((2, 6, 9), layout, torch.float32, "cpu"), torch.tensor([9, 4])
    expected = definition(x, layer.weight.cpu().softmax(1), padding_l, layout, lengths, layer.bias.cpu())
    torch.testing.assert_close(layer(x.to(device), lengths).cpu(), expected)


def test_a_16_bit_layer_keeps_its_softmax_in_float32():
    layer, x = LightConv1d(4, 31, dtype=torch.bfloat16), torch.ones(1, 4, 40, dtype=torch.bfloat16)
    assert layer(x)[0, 0, 20] == 1


def test_dropout_draws_one_mask_a_call_after_the_softmax():
    layer = LightConv1d(8, 1, 8, weight_dropout=0.5)
    y = layer(torch.ones(3, 8, 5))
    assert set(y.flatten().tolist()) == {0, 2}
    assert torch.equal(y, y[:1, :, :1].expand_as(y))


def test_dropout_is_off_in_eval_mode():
    x = torch.randn(3, 8, 5)
    assert torch.equal(LightConv1d(8, 1, 8, weight_dropout=0.5).eval()(x), x)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"num_heads": 4}, "num_heads must divide channels, 6, got 4"),
        ({"kernel_size": 0}, "kernel_size must be at least 1, got 0"),
        ({"weight_dropout": 2}, r"\[0, 1\], got 2"),
        ({"weight_dropout": None}, "weight_dropout must be a number .* got None"),
        ({"layout": "NCL"}, "got 'NCL'"),
    ],
)
def test_bad_settings_fail_at_construction(changes, message):
    with pytest.raises(ValueError, match=message):
        LightConv1d(**{"channels": 6, "kernel_size": 3, **changes})


def test_an_input_in_another_layout_is_refused():
    with pytest.raises(ValueError, match=r"layout BCT with C = 6, got shape \(2, 8, 6\)"):
        LightConv1d(6, 3, 2)(torch.ones(2, 8, 6))


def test_repr_shows_the_settings():
    assert repr(LightConv1d(6, 3, 2, causal=True)).startswith(
        "LightConv1d(6, kernel_size=3, num_heads=2, layout='BCT', causal=True, weight_softmax=True"
    )
