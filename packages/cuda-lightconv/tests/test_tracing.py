"""Models that hold our layers, through `torch.fx` and ONNX."""

import pytest
import torch
from torch import nn

from tensorwrench.lightconv import (
    DynamicConv,
    DynamicConv1d,
    LightConv1d,
    LightconvLayer,
    LightweightConv1dTBC,
    lightconv,
)

pytestmark = pytest.mark.filterwarnings("ignore")
needs_dynamo = pytest.mark.skipif(torch.__version__ < "2.7", reason="its exporter does not say that it is running")


class Model(nn.Module):
    """Every layer and layout, with and without lengths. It takes (B, T, C)."""

    def __init__(self):
        super().__init__()
        self.centred = LightConv1d(8, 3, 2, bias=True)
        self.causal = LightConv1d(8, 4, 8, layout="BTC", causal=True, weight_softmax=False, weight_dropout=0.5)
        self.fairseq = nn.ModuleList([LightconvLayer(8, 5, 1, True, 4, bias=True), LightweightConv1dTBC(8, 2, 1, 2)])
        self.dynamic = nn.ModuleList([DynamicConv1d(8, 2, 2), DynamicConv(8, 3, 1, 2, 0, True, True, in_proj=True)])
        self.taps = nn.Parameter(torch.randn(1, 3))
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                nn.init.normal_(parameter)

    def forward(self, x, lengths):
        x = self.causal(self.dynamic[0](self.centred(x.transpose(1, 2), lengths)).transpose(1, 2), lengths).transpose(
            0, 1
        )
        x = self.fairseq[1](self.fairseq[0](x, lengths=lengths))
        return lightconv(self.dynamic[1](x, lengths=lengths), self.taps, 0, layout="TBC", activation="silu")


def inputs(batch, frames):
    return torch.randn(batch, frames, 8), torch.linspace(frames, 1, batch).long()


def test_fx_traces_a_model():
    model, other = Model().eval(), inputs(3, 11)
    assert torch.equal(torch.fx.symbolic_trace(model)(*other), model(*other))


def test_fx_traces_a_layer_and_keeps_its_checks():
    layer, x = LightConv1d(8, 3, 2), torch.randn(2, 8, 9)
    traced = torch.fx.symbolic_trace(layer)
    assert torch.equal(traced(x), layer(x))
    with pytest.raises(ValueError, match="with C = 8"):
        traced(x[:, :4])


def export_by_dynamo(model, example, file):
    batch, frames = torch.export.Dim("batch"), torch.export.Dim("frames")
    shapes = {"x": {0: batch, 1: frames}, "lengths": {0: batch}}
    torch.onnx.export(model, example, file, dynamo=True, dynamic_shapes=shapes, verbose=False)


def export_by_tracing(model, example, file):
    axes = {"x": {0: "batch", 1: "frames"}, "lengths": {0: "batch"}}
    torch.onnx.export(model, example, file, dynamo=False, input_names=list(axes), dynamic_axes=axes)


@pytest.mark.parametrize("export", [pytest.param(export_by_dynamo, marks=needs_dynamo), export_by_tracing])
def test_onnx_agrees_on_any_batch_and_length(export, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    pytest.importorskip("onnxscript")
    model, file = Model().eval(), str(tmp_path / "model.onnx")
    export(model, inputs(2, 9), file)
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    for x, lengths in (inputs(1, 1), inputs(5, 40)):
        (y,) = session.run(None, {"x": x.numpy(), "lengths": lengths.numpy()})
        torch.testing.assert_close(torch.from_numpy(y), model(x, lengths))


class Stepper(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(maker(8, 3, 2, layout="BTC", causal=True) for maker in (LightConv1d, DynamicConv1d))

    def forward(self, x, first, second):
        x, first = self.layers[0].step(x, first)
        x, second = self.layers[1].step(x, second)
        return x, first, second


@pytest.mark.parametrize("dynamo", [pytest.param(True, marks=needs_dynamo), False])
def test_onnx_takes_a_step_with_its_state(dynamo, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    pytest.importorskip("onnxscript")
    model, file, names = Stepper().eval(), str(tmp_path / "step.onnx"), ["x", "first", "second"]
    example = (torch.randn(3, 1, 8), torch.zeros(2, 3, 8), torch.zeros(2, 3, 8))
    with torch.no_grad():
        torch.onnx.export(model, example, file, dynamo=dynamo, input_names=names, verbose=False)
        x = torch.randn(3, 4, 8)
        expected = model.layers[1](model.layers[0](x))
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    states = [state.numpy() for state in example[1:]]
    for t in range(4):
        y, *states = session.run(None, dict(zip(names, [x[:, t : t + 1].numpy(), *states], strict=True)))
        torch.testing.assert_close(torch.from_numpy(y), expected[:, t : t + 1])
