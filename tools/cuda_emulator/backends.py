"""Run a native package's tests on each backend in turn, its CUDA kernels on the emulator among them."""

import contextlib
import ctypes
import functools
import importlib.util
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest
import torch

_CPU = torch.device("cpu")


class EmulatedModule:
    """An emulated extension module. Its kernels may touch only tensors whose `data_ptr()` was taken for that call."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module
        self._library = ctypes.CDLL(module.__file__)

    def configure(self, multiprocessors: int = 4, shared_bytes: int = 227 * 1024) -> None:
        """Set what `device_info` reports."""
        self._library.emulator_configure(multiprocessors, ctypes.c_size_t(shared_bytes))

    def data_ptr(self, tensor: torch.Tensor) -> int:
        address = torch._C.TensorBase.data_ptr(tensor)
        if tensor.numel():
            span = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
            self._library.emulator_allow(ctypes.c_void_p(address), ctypes.c_size_t(span * tensor.element_size()))
        return address

    def __getattr__(self, name: str) -> Callable[..., Any]:
        function = getattr(self._module, name)

        def call(*args: Any) -> Any:
            try:
                return function(*args)
            finally:
                self._library.emulator_forget()

        return call


@functools.cache
def load_emulated(folder: Path) -> EmulatedModule:
    """Load the module that Bazel built into `folder`/emulated, or skip the test."""
    spec = importlib.util.spec_from_file_location("_emulated", folder / "emulated" / "_emulated.so")
    if spec is None or spec.loader is None or not Path(str(spec.origin)).exists():
        pytest.skip("the emulated module is built by Bazel")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return EmulatedModule(module)


def cpu_backends(kernels: Any) -> list[str]:
    """The instruction sets that this CPU has kernels for, best first."""
    return [name for name in kernels.codes if name != "cuda"]


@contextlib.contextmanager
def use_backend(kernels: Any, backend: str, folder: Path) -> Iterator[torch.device]:
    """Make `kernels`, a `core._native.Kernels`, use `backend`, and yield the device to put tensors on.

    That is one of `cpu_backends`, "pytorch", "emulated" or "cuda". On the CPU, `torch.empty` then returns NaNs, so that
    an element that no kernel wrote shows.
    """
    assert kernels.module is not None, kernels.choose(_CPU)[1]
    if backend == "cuda":
        if not torch.cuda.is_available():
            pytest.skip("needs a GPU")
        assert kernels.choose("cuda") == ("cuda", "")
        yield torch.device("cuda", torch.cuda.current_device())
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernels, "_choices", {_CPU: ("cuda" if backend == "emulated" else backend, "")})
        patch.setattr(kernels, "_warned", {""})
        if backend == "emulated":
            module = load_emulated(folder)
            module.configure()
            patch.setattr(kernels, "module", module)
            patch.setattr(torch.Tensor, "data_ptr", lambda tensor: module.data_ptr(tensor), raising=False)
        # The public switch would import the compiler, which takes seconds.
        torch._C._set_deterministic_algorithms(True)
        try:
            yield _CPU
        finally:
            torch._C._set_deterministic_algorithms(False)
