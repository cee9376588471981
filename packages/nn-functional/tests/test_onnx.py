import pytest
import torch

from tensorwrench import nn


class Model(nn.EModule):
    """Layers that a model of sequences has inside. It takes (T, B, C)."""

    def __init__(self):
        super().__init__()
        self.body = nn.ESequential(nn.PositionalEncoding(4, 0.1, 64), nn.Transpose(0, 1), nn.SoftmaxMultidim((2,)))
        self.pool = nn.MaskedMean(1)
        self.head = nn.ESequential(nn.PadDim(6), nn.CropDim(5), nn.Unsqueeze(1), nn.Normalize(dim=2))

    def forward(self, x, lengths):
        mask = nn.functional.lengths_to_non_pad_mask(lengths, x.shape[0])
        return self.head(self.pool(self.body(x), mask[..., None]))


@pytest.mark.filterwarnings("ignore")
def test_a_model_agrees_in_onnxruntime_on_any_batch_and_length(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    pytest.importorskip("onnxscript")
    model, file = Model().eval(), str(tmp_path / "model.onnx")
    batch, frames = torch.export.Dim("batch"), torch.export.Dim("frames", max=60)
    shapes, example = {"x": {0: frames, 1: batch}, "lengths": {0: batch}}, (torch.randn(9, 2, 4), torch.tensor([9, 3]))
    torch.onnx.export(model, example, file, dynamo=True, dynamic_shapes=shapes, verbose=False)
    x, lengths = torch.randn(21, 3, 4), torch.tensor([21, 1, 8])
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    (y,) = session.run(None, {"x": x.numpy(), "lengths": lengths.numpy()})
    torch.testing.assert_close(torch.from_numpy(y), model(x, lengths))
