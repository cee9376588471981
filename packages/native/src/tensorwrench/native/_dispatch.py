"""Choose each call's route: straight to a kernel, through `torch.library`, or to the fallback."""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any, Literal, TypeVar

import torch
from torch import Tensor

from . import _torch_private as private
from ._derivative import Derivative
from ._kernels import Kernels
from ._memory import is_plain, readable

Function = TypeVar("Function", bound=Callable[..., Any])
Route = Literal["kernel", "fallback"]

# A torch that lacks this tag makes no CUDA graph of a function that has a tensor on the CPU.
_NOT_IN_CUDA_GRAPHS = [torch.Tag.cudagraph_unsafe] if hasattr(torch.Tag, "cudagraph_unsafe") else []


class Operator:
    """One operation of a package. Its kernel is the compiled module's function of the same name.

    A call takes one of three routes, which is chosen before anything runs. Ordinary tensors go straight to the kernel,
    since torch's dispatcher costs more than a small kernel does, or to the fallback where there is no kernel. These are
    direct calls. Compilers, tracers, modes and tensor subclasses see a `torch.library` operator instead.

    Args:
        kernels: the package's compiled module.
        schema: as `torch.library` reads it, with the tensors first. The first one's device runs the call.
        fallback: the operation on torch's own kernels.
        shapes: returns empty results of the right shapes and dtypes. In the `torch.library` operator, zeros like these
            replace a result that is None. Without `shapes` there is no such operator, and tracers see the fallback.
        differentiable_fallback: whether autograd can follow the fallback. It then also serves `torch.func` and ONNX.
        kernel_takes: tells from the arguments whether the kernel can serve a call. By default it can serve all.
        prepare: maps the arguments to those that the kernel gets. It may read their values.
        returns_saved_state: whether the results after the first exist only for the derivative. A call then returns
            only the first. The kernel and the fallback may append results to the schema's, for a derivative of their
            own route.
        synchronises: whether a call waits for the GPU, so that the compiler must keep it out of CUDA graphs.
    """

    def __init__(
        self,
        kernels: Kernels,
        schema: str,
        *,
        fallback: Callable[..., Any],
        shapes: Callable[..., Any] | None = None,
        differentiable_fallback: bool = False,
        kernel_takes: Callable[..., bool] | None = None,
        prepare: Callable[..., tuple[Any, ...]] | None = None,
        returns_saved_state: bool = False,
        synchronises: bool = False,
    ) -> None:
        self._name, _, parameters = schema.partition(")")[0].partition("(")
        kinds, self._names = zip(*(parameter.split() for parameter in parameters.split(",")), strict=True)
        self._tensor_count = sum(kind.startswith("Tensor") for kind in kinds)
        self._result_count = schema.partition("->")[2].count("Tensor")
        self._kernels, self._fallback, self._shapes = kernels, fallback, shapes
        self._kernel_takes, self._prepare = kernel_takes, prepare
        self._differentiable_fallback, self._returns_saved_state = differentiable_fallback, returns_saved_state
        self._differentiable_count = self._tensor_count if differentiable_fallback else 0
        self._attach: dict[Route, Callable[..., Any]] = {}  # Puts a direct call's results into autograd's graph.
        self._transformable: Any = None
        self.overload: Any = None
        self.host_overload: Any = None
        if shapes is not None:
            tags = _NOT_IN_CUDA_GRAPHS if synchronises else []
            self.overload = self._define_overload(schema, self._capturable_implementation, shapes, *tags)
            # A CUDA graph would freeze the values of lengths that are on the CPU. So a call with such a tensor names a
            # second operator, which the compiler keeps out of its graphs.
            host_schema = schema.replace("(", "_with_host_tensors(", 1)
            self.host_overload = self._define_overload(host_schema, self._implementation, shapes, *_NOT_IN_CUDA_GRAPHS)

    def derivative(
        self, inputs: int, save: Callable[..., Any], route: Route | None = None
    ) -> Callable[[Function], Function]:
        """Decorate the backward function for the first `inputs` arguments. `Derivative` describes it and `save`.

        With `route`, it serves only direct calls on that route, in place of the derivative that names none.
        """

        def register(backward: Function) -> Function:
            derivative = Derivative(f"{self._kernels.package}::{self._name}", save, backward, self._returns_saved_state)
            attach = derivative.attach_function()
            self._differentiable_count = inputs
            if route is not None:
                self._attach[route] = attach
                return backward
            self._attach = {"kernel": attach, "fallback": attach, **self._attach}
            derivative.register(self.overload, self._kernels.library)
            derivative.register(self.host_overload, self._kernels.library)
            self._transformable = derivative.transformable_function(self.overload)
            return backward

        return register

    def __call__(self, *arguments: Any) -> Any:
        if not is_plain(arguments[: self._tensor_count]):
            return self._call_intercepted(arguments)
        device = arguments[0].device
        target = self._kernels.targets.get(device) or self._kernels.target(device)
        inputs, needs_graph = arguments[: self._differentiable_count], False
        if torch.is_grad_enabled():
            for tensor in inputs:  # A generator would cost more than the rest of this function.
                if tensor is not None and tensor.requires_grad:
                    needs_graph = True
                    break

        route: Route = "kernel"
        has_kernel = target.module is not None and (self._kernel_takes is None or self._kernel_takes(*arguments))
        if has_kernel and (self._attach or not needs_graph):
            if self._prepare is not None:
                arguments = self._prepare(*arguments)
            results = getattr(target.module, self._name)(target, self._names, arguments, False)
        elif self._differentiable_fallback:
            return self._fall_back(arguments)
        else:
            route = "fallback"
            with torch.no_grad():
                results = self._fall_back(arguments)
        if needs_graph:
            return self._attach[route](*inputs, (arguments, results))
        return results[0] if self._returns_saved_state else results

    def _call_intercepted(self, arguments: tuple[Any, ...]) -> Any:
        """Serve a call that a compiler, tracer, mode, transform or tensor subclass must see."""
        tensors, compiling = arguments[: self._tensor_count], torch.compiler.is_compiling()
        if not compiling and private.only_default_device_is_set():
            with private.without_function_modes():  # A default device changes nothing here, so it need not slow us.
                if is_plain(tensors):
                    return self(*arguments)
        transformed = private.is_transformed()
        if self._differentiable_fallback and (transformed or self.overload is None or _needs_torch_operators(tensors)):
            return self._fall_back(arguments)
        operator = self.host_overload if _has_host_tensor(tensors) else self.overload
        if self._transformable is not None and transformed:
            if compiling:
                private.break_graph()  # The compiler cannot trace an operator's derivative under `torch.func`.
            if not private.is_functionalizing():  # That transform takes no autograd.Function.
                operator = self._transformable.apply
        results = operator(*arguments)
        return results[0] if self._returns_saved_state else results

    def _define_overload(
        self, schema: str, implementation: Callable[..., Any], shapes: Callable[..., Any], *tags: torch.Tag
    ) -> Any:
        overload = _define(self._kernels, schema, implementation, "CompositeExplicitAutograd", *tags).default
        torch.library.register_fake(overload, shapes, lib=self._kernels.library)
        torch.library.register_vmap(overload, functools.partial(self._map_slices, overload), lib=self._kernels.library)
        return overload

    def _capturable_implementation(self, *arguments: Any) -> Any:
        """A program that an earlier release exported may give this operator tensors on the CPU."""
        if _has_host_tensor(arguments[: self._tensor_count]) and torch.cuda.is_current_stream_capturing():
            raise ValueError(
                f"{self._kernels.package}::{self._name} needs all its tensors on {arguments[0].device} while a CUDA "
                "graph is captured, since the graph would keep this batch's lengths: move them, or export again"
            )
        return self._implementation(*arguments)

    def _implementation(self, *arguments: Any) -> Any:
        """What the `torch.library` operator runs on real tensors. Its results' shapes follow from theirs alone."""
        target = self._kernels.target(arguments[0].device)
        if target.module is not None and (self._kernel_takes is None or self._kernel_takes(*arguments)):
            prepared = arguments if self._prepare is None else self._prepare(*arguments)
            results = getattr(target.module, self._name)(target, self._names, prepared, True)
        else:
            results = self._fall_back(arguments)
        if self._result_count == 1:
            return results
        results = tuple(results[: self._result_count])
        if self._shapes is not None and any(result is None for result in results):
            pairs = zip(results, self._shapes(*arguments), strict=True)
            return tuple(empty.zero_() if result is None else result for result, empty in pairs)
        return results

    def _fall_back(self, arguments: tuple[Any, ...]) -> Any:
        tensors = readable(self._names, arguments[: self._tensor_count])
        kind = arguments[0].device.type
        casts = kind != "meta" and torch.is_autocast_enabled(kind)
        with torch.autocast(kind, enabled=False) if casts else contextlib.nullcontext():
            return self._fallback(*tensors, *arguments[self._tensor_count :])

    def _map_slices(
        self, overload: Any, info: Any, dimensions: tuple[int | None, ...], *arguments: Any
    ) -> tuple[Any, Any]:
        """The rule for `vmap`."""
        pairs = [(a, d if isinstance(a, Tensor) else None) for a, d in zip(arguments, dimensions, strict=True)]
        slices = [overload(*(a if d is None else a.select(d, i) for a, d in pairs)) for i in range(info.batch_size)]
        if self._result_count == 1:
            return torch.stack(slices), 0
        return tuple(torch.stack(parts) for parts in zip(*slices, strict=True)), (0,) * self._result_count


def define_for_torchscript(kernels: Kernels, schema: str, function: Callable[..., Any]) -> Any:
    """Return `function` as an operator, since TorchScript cannot call Python. Other tracers see what it calls."""
    return _define(kernels, schema, function, "CompositeImplicitAutograd")


def _define(kernels: Kernels, schema: str, implementation: Callable[..., Any], key: str, *tags: torch.Tag) -> Any:
    name = kernels.library.define(schema, tags=(torch.Tag.pt2_compliant_tag, *tags))
    kernels.library.impl(name, implementation, key)
    return getattr(getattr(torch.ops, kernels.namespace), name)


def _has_host_tensor(tensors: tuple[Any, ...]) -> bool:
    """Whether a call that runs on a GPU has a tensor on the CPU."""
    return tensors[0].is_cuda and any(tensor is not None and tensor.device.type == "cpu" for tensor in tensors)


def _needs_torch_operators(tensors: tuple[Tensor | None, ...]) -> bool:
    """Whether ONNX is being exported, or these come from `torch.autograd.grad(..., is_grads_batched=True)`."""
    if "torch.onnx" in sys.modules and torch.onnx.is_in_onnx_export():
        return True
    if torch.compiler.is_compiling():
        return False
    return any(tensor is not None and private.is_batched_gradient(tensor) for tensor in tensors)
