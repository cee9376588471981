"""Choose each call's route: straight to a kernel, through `torch.library`, or to the fallback."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

from . import _torch_private as private
from ._derivative import Derivative
from ._kernels import Kernels
from ._memory import is_plain, readable

Function = TypeVar("Function", bound=Callable[..., Any])


class Operator:
    """One operation of a package. Its kernel is the compiled module's function of the same name.

    Ordinary tensors go straight to the kernel, since torch's dispatcher costs more than a small kernel does. Compilers,
    tracers, modes and tensor subclasses see a `torch.library` operator.

    Args:
        kernels: the package's compiled module.
        schema: as `torch.library` reads it, with the tensors first. The first one's device runs the call.
        fallback: the operation on torch's own kernels. It also serves a call to which the kernel answers None.
        shapes: returns empty results of the right shapes and dtypes. In the `torch.library` operator, zeros like these
            replace a result that is None. Without `shapes` there is no such operator, and tracers see the fallback.
        differentiable_fallback: whether autograd can follow the fallback. It then also serves `torch.func` and ONNX.
        prepare: maps the arguments to those that the kernel gets. It may read their values.
        keeps: whether the results after the first exist only for the derivative. A call then returns only the first.
    """

    def __init__(
        self,
        kernels: Kernels,
        schema: str,
        *,
        fallback: Callable[..., Any],
        shapes: Callable[..., Any] | None = None,
        differentiable_fallback: bool = False,
        prepare: Callable[..., tuple[Any, ...]] | None = None,
        keeps: bool = False,
    ) -> None:
        self._name, _, parameters = schema.partition(")")[0].partition("(")
        kinds, self._names = zip(*(parameter.split() for parameter in parameters.split(",")), strict=True)
        self._tensors = sum(kind.startswith("Tensor") for kind in kinds)
        self._results = schema.partition("->")[2].count("Tensor")
        self._kernels, self._fallback, self._shapes, self._prepare = kernels, fallback, shapes, prepare
        self._differentiable_fallback, self._keeps = differentiable_fallback, keeps
        self._differentiable = self._tensors if differentiable_fallback else 0
        self._attach: Callable[..., Any] | None = None
        self._transformable: Any = None
        self.overload: Any = None
        if shapes is not None:
            self.overload = _define(kernels, schema, self._implementation, "CompositeExplicitAutograd").default
            torch.library.register_fake(self.overload, shapes, lib=kernels.library)
            torch.library.register_vmap(self.overload, self._map_slices, lib=kernels.library)

    def derivative(self, inputs: int, save: Callable[..., Any]) -> Callable[[Function], Function]:
        """Decorate the backward function for the first `inputs` arguments. `Derivative` describes it and `save`."""

        def register(backward: Function) -> Function:
            derivative = Derivative(f"{self._kernels.package}::{self._name}", save, backward, self._keeps)
            derivative.register(self.overload, self._kernels.library)
            self._differentiable, self._attach = inputs, derivative.attach_function()
            self._transformable = derivative.transformable_function(self.overload)
            return backward

        return register

    def __call__(self, *arguments: Any) -> Any:
        if not is_plain(arguments[: self._tensors]):
            return self._call_watched(arguments)
        device = arguments[0].device
        target = self._kernels.targets.get(device) or self._kernels.target(device)
        inputs, attach, needs_graph = arguments[: self._differentiable], self._attach, False
        if torch.is_grad_enabled():
            for tensor in inputs:  # A generator would cost more than the rest of this function.
                if tensor is not None and tensor.requires_grad:
                    needs_graph = True
                    break
        results = None
        if target.module is not None and (attach is not None or not needs_graph):
            if self._prepare is not None:
                arguments = self._prepare(*arguments)
            results = getattr(target.module, self._name)(target, self._names, arguments, False)
        if results is None:
            if self._differentiable_fallback:
                return self._fall_back(arguments)
            with torch.no_grad():
                results = self._fall_back(arguments)
        if needs_graph and attach is not None:
            return attach(*inputs, (arguments, results))
        return results[0] if self._keeps else results

    def _call_watched(self, arguments: tuple[Any, ...]) -> Any:
        tensors, compiling = arguments[: self._tensors], torch.compiler.is_compiling()
        if not compiling and private.only_default_device_is_set():
            with private.without_function_modes():  # A default device changes nothing here, so it need not slow us.
                if is_plain(tensors):
                    return self(*arguments)
        transformed = private.is_transformed()
        if self._differentiable_fallback and (transformed or self.overload is None or _needs_torch_operators(tensors)):
            return self._fall_back(arguments)
        operator = self.overload
        if self._transformable is not None and transformed:
            if compiling:
                private.break_graph()  # The compiler cannot trace an operator's derivative under `torch.func`.
            if not private.is_functionalizing():  # That transform takes no autograd.Function.
                operator = self._transformable.apply
        results = operator(*arguments)
        return results[0] if self._keeps else results

    def _implementation(self, *arguments: Any) -> Any:
        """What the `torch.library` operator runs on real tensors. Its results' shapes follow from theirs alone."""
        target, results = self._kernels.target(arguments[0].device), None
        if target.module is not None:
            prepared = arguments if self._prepare is None else self._prepare(*arguments)
            results = getattr(target.module, self._name)(target, self._names, prepared, True)
        if results is None:
            results = self._fall_back(arguments)
        if self._results == 1:
            return results
        results = results[: self._results]
        if self._shapes is not None and any(result is None for result in results):
            pairs = zip(results, self._shapes(*arguments), strict=True)
            return tuple(empty.zero_() if result is None else result for result, empty in pairs)
        return results

    def _fall_back(self, arguments: tuple[Any, ...]) -> Any:
        tensors = readable(self._names, arguments[: self._tensors])
        kind = arguments[0].device.type
        casts = kind != "meta" and torch.is_autocast_enabled(kind)
        with torch.autocast(kind, enabled=False) if casts else contextlib.nullcontext():
            return self._fallback(*tensors, *arguments[self._tensors :])

    def _map_slices(self, info: Any, dimensions: tuple[int | None, ...], *arguments: Any) -> tuple[Any, Any]:
        """The rule for `vmap`."""
        pairs = list(zip(arguments, dimensions, strict=True))
        slices = [
            self.overload(*(a if d is None else a.select(d, i) for a, d in pairs)) for i in range(info.batch_size)
        ]
        if self._results == 1:
            return torch.stack(slices), 0
        return tuple(torch.stack(parts) for parts in zip(*slices, strict=True)), (0,) * self._results


def define_for_torchscript(kernels: Kernels, schema: str, function: Callable[..., Any]) -> Any:
    """Return `function` as an operator, since TorchScript cannot call Python. Other tracers see what it calls."""
    return _define(kernels, schema, function, "CompositeImplicitAutograd")


def _define(kernels: Kernels, schema: str, implementation: Callable[..., Any], key: str) -> Any:
    name = kernels.library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    kernels.library.impl(name, implementation, key)
    return getattr(getattr(torch.ops, kernels.namespace), name)


def _needs_torch_operators(tensors: tuple[Tensor | None, ...]) -> bool:
    """Whether ONNX is being exported, or these come from `torch.autograd.grad(..., is_grads_batched=True)`."""
    if "torch.onnx" in sys.modules and torch.onnx.is_in_onnx_export():
        return True
    if torch.compiler.is_compiling():
        return False
    return any(tensor is not None and private.is_batched_gradient(tensor) for tensor in tensors)
