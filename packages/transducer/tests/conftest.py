from pathlib import Path

import pytest

from tensorwrench.transducer._kernels import kernels
from tools.cuda_emulator.backends import cpu_backends, use_backend


def _backend_fixture(names):
    @pytest.fixture(params=names)
    def fixture(request):
        with use_backend(kernels, request.param, Path(__file__).parent) as device:
            yield device

    return fixture


# Each yields the device to put tensors on.
anywhere = _backend_fixture([*cpu_backends(kernels), "pytorch", "emulated", "cuda"])
hardware = _backend_fixture([*cpu_backends(kernels)[:1], "pytorch", "cuda"])  # The emulator would take too long.
gpu_kernels = _backend_fixture(["emulated", "cuda"])
