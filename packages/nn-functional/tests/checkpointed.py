"""A model that either library can build. fixtures/torchwrench_0.9.2.pt is `build(torchwrench.nn).state_dict()`."""

from types import SimpleNamespace

import torch


def build(nn, width=4, strict_load=True):
    class Model(nn.EModule):
        def __init__(self):
            super().__init__(strict_load=strict_load)
            self.width = width
            self.sizes = [1, (2, {"a": None})]
            self.pre_training = True
            self._hidden = 1
            self.options = SimpleNamespace(rate=0.5, _seen=2, table=torch.ones(1))
            self.front = nn.ESequential(nn.PadDim(4), nn.TransformDrop(nn.Abs(), 1.0, 3), strict_load=strict_load)
            self.position = nn.PositionalEncoding(4, 0.0, maxlen=3)
            self.heads = nn.EModuleDict({"a": torch.nn.Sequential(torch.nn.Linear(4, 2), nn.Max(-1))})
            self.rest = nn.EModuleList([nn.EModulePartial(torch.add, 1, alpha=2), nn.Permute(1, 0), nn.View(-1)])
            self.powerset = nn.PowersetToMultilabel(2, 2)

        def forward(self, x):
            return self.heads(self.position(self.front(x)))["a"].values

    return Model()
