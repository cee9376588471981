from pathlib import Path

import pytest

from tensorwrench.ctc._kernels import kernels
from tools.cuda_emulator.backends import BACKENDS, use_backend


def _backend_fixture(names):
    @pytest.fixture(params=names)
    def fixture(request):
        with use_backend(kernels, request.param, Path(__file__).parent) as device:
            yield device

    return fixture


# Each yields the device to put tensors on.
anywhere = _backend_fixture(BACKENDS)
native = _backend_fixture([name for name in BACKENDS if name != "pytorch"])
hardware = _backend_fixture(["avx2", "portable", "cuda"])  # For what would take the emulator too long.
gpu_kernels = _backend_fixture(["emulated", "cuda"])
gpu = _backend_fixture(["cuda"])
