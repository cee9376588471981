"""Run a native package's tests on each backend in turn, its CUDA kernels on the emulator among them."""

import contextlib
import ctypes
import functools
import importlib.util
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import pytest
import torch

_CPU = torch.device("cpu")


class EmulatedModule:
    """An emulated extension module. Its kernels may touch only tensors whose `data_ptr()` was taken for that call."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module
        self.path = str(module.__file__)
        self._library = ctypes.CDLL(self.path)

    def configure(self, multiprocessors: int = 4, shared_bytes: int = 227 * 1024, architecture: int = 90) -> None:
        """Set what `device_info` reports."""
        self._library.emulator_configure(multiprocessors, ctypes.c_size_t(shared_bytes), architecture)

    def launches_of(self, call: Callable[[], object]) -> list[tuple[int, int, int]]:
        """Return the address in the file, threads and shared bytes of each launch that `call` makes. None runs."""
        launches = []
        listener = ctypes.CFUNCTYPE(None, *[ctypes.c_size_t] * 3)(lambda *launch: launches.append(launch))
        self._library.emulator_divert(listener)
        try:
            call()
        finally:
            self._library.emulator_divert(None)
        return launches

    def data_ptr(self, tensor: torch.Tensor) -> int:
        address = torch._C.TensorBase.data_ptr(tensor)
        if tensor.numel():
            span = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
            self._library.emulator_allow(ctypes.c_void_p(address), ctypes.c_size_t(span * tensor.element_size()))
        return address

    def __getattr__(self, name: str) -> Any:
        function = getattr(self._module, name)
        if not callable(function):
            return function

        def call(*args: Any) -> Any:
            try:
                return function(*args)
            finally:
                self._library.emulator_forget()

        return call


@functools.cache
def load_emulated(folder: Path) -> EmulatedModule:
    """Load the module that Bazel built into `folder`/emulated, or skip the test."""
    name = f"{folder.parent.name}._emulated"  # pybind11 would hand out an earlier module of the same name.
    spec = importlib.util.spec_from_file_location(name, folder / "emulated" / "_emulated.so")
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
    """Make `kernels`, a `native._kernels.Kernels`, use `backend`, and yield the device to put tensors on.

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
        if backend == "emulated":
            module = load_emulated(folder)
            module.configure()
            patch.setattr(kernels, "module", module)
            patch.setattr(torch.Tensor, "data_ptr", lambda tensor: module.data_ptr(tensor), raising=False)
        # The public switch would import the compiler, which takes seconds.
        torch._C._set_deterministic_algorithms(True)
        try:
            with kernels.using(_CPU, "cuda" if backend == "emulated" else backend):
                yield _CPU
        finally:
            torch._C._set_deterministic_algorithms(False)


@contextlib.contextmanager
def unsettled(kernels: Any, **attributes: Any) -> Iterator[None]:
    """Make `kernels` choose its backends anew, with these attributes."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"_choices": {}, "targets": {}, "_warned": set(), **attributes}.items():
            patch.setattr(kernels, name, value)
        yield


def requested_bytes(kernels: Any, device: torch.device, count: int, call: Callable[[], Any]) -> list[int]:
    """Return the sizes of the first `count` buffers of bytes that `call` allocates, and stop it before its launch."""
    sizes = []

    def empty_strided(shape: tuple[int, ...], _: Any, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
        if dtype == torch.uint8:
            sizes.append(shape[0])
        if len(sizes) == count:
            raise InterruptedError
        return torch.empty((), dtype=dtype, device=device).expand(shape)

    allocator = SimpleNamespace(empty_strided=empty_strided, empty_like=torch.empty_like)
    with kernels.using(device, kernels.choose(device)[0], allocator), pytest.raises(InterruptedError):
        call()
    return sizes
