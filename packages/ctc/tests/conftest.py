from pathlib import Path

import pytest
import torch

from tensorwrench.ctc._kernels import kernels
from tools.cuda_emulator.backends import cpu_backends, use_backend


def _backend_fixture(names):
    @pytest.fixture(params=names)
    def fixture(request):
        with use_backend(kernels, request.param, Path(__file__).parent) as device:
            yield device

    return fixture


# Each yields the device to put tensors on.
anywhere = _backend_fixture([*cpu_backends(kernels), "pytorch", "emulated", "cuda"])
native = _backend_fixture([*cpu_backends(kernels), "emulated", "cuda"])
hardware = _backend_fixture([*cpu_backends(kernels), "cuda"])  # For what would take the emulator too long.
gpu_kernels = _backend_fixture(["emulated", "cuda"])
gpu = _backend_fixture(["cuda"])


@pytest.fixture
def on_gpu(gpu_kernels, monkeypatch):
    """A function that copies a tensor to the GPU. On the emulator, the copy and its views deny being on the CPU."""
    if gpu_kernels.type == "cuda":
        return lambda tensor: tensor.to(gpu_kernels)
    copies = {}

    def move(tensor):
        copy = tensor.clone()
        copies[copy.untyped_storage().data_ptr()] = copy
        return copy

    is_cpu = property(lambda tensor: tensor.untyped_storage().data_ptr() not in copies)
    monkeypatch.setattr(torch.Tensor, "is_cpu", is_cpu, raising=False)
    return move
