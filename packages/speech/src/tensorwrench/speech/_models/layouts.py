"""Spare a Conformer on the CPU the copies that its convolutions make to change the layout of their input."""

import torch
from torch import Tensor, nn


class _Pointwise(nn.Module):
    """A convolution of width 1 as a matrix product. Its input is a transposed view of contiguous frames."""

    def __init__(self, convolution: nn.Conv1d) -> None:
        super().__init__()
        self.weight, self.bias = convolution.weight, convolution.bias

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x.mT, self.weight[:, :, 0], self.bias).mT


def keep_channels_last(network: nn.Module) -> None:
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Conv2d:
                child.weight.data = child.weight.data.to(memory_format=torch.channels_last)
            elif type(child) is nn.Conv1d and child.kernel_size == child.stride == (child.groups,) == (1,):
                setattr(parent, name, _Pointwise(child) if child.padding == (0,) else child)
