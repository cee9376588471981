"""An operator's derivative, written once and handed to autograd in the three forms that it takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import torch
from torch import Tensor

from ._torch_private import direct_apply


@dataclass(frozen=True)
class Derivative:
    """How to differentiate the operator `name` by its first few arguments.

    `save(ctx, results, *arguments)` returns the tensors that the backward pass needs, and may set attributes of `ctx`.
    `backward(ctx, saved_tensors, *upstream)` returns a gradient or None for each differentiable argument.
    """

    name: str
    save: Callable[..., Sequence[Tensor | None]]
    backward: Callable[..., tuple[Tensor | None, ...]]
    returns_saved_state: bool  # Whether the results after the first exist only for `save`.

    def setup_context(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        saved_tensors = self.save(ctx, output, *inputs)
        ctx.save_for_backward(*saved_tensors)
        ctx.saved_types = _dtypes_and_shapes(saved_tensors)

    def attach_function(self) -> Callable[..., Any]:
        """Return `attach(*differentiable_arguments, (arguments, results))`, which puts results into autograd's graph.

        The kernel has been launched by then, so a GPU works while the host does this.
        """
        setup_context, restore, differentiate = self.setup_context, self._restore, self.backward
        returns_saved_state = self.returns_saved_state

        def forward(ctx: Any, *inputs: Any) -> Any:
            arguments, results = inputs[-1]
            setup_context(ctx, arguments, results)
            return results[0] if returns_saved_state else results

        def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
            return *differentiate(ctx, restore(ctx), *upstream), None

        return direct_apply(self._autograd_function(forward=forward, backward=backward))

    def register(self, overload: Any, library: torch.library.Library) -> None:
        """Make this the derivative of a `torch.library` operator."""

        def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
            self.setup_context(ctx, inputs, output)
            # Autograd would otherwise allocate a gradient of zeros for the saved state.
            ctx.set_materialize_grads(not self.returns_saved_state)

        torch.library.register_autograd(overload, self._library_backward, setup_context=setup_context, lib=library)

    def transformable_function(self, overload: Any) -> type[torch.autograd.Function]:
        """Return the operator as an `autograd.Function`, since `torch.func` does not accept a registered derivative."""

        def jvp(*_: Any) -> NoReturn:
            raise NotImplementedError(f"forward AD is not implemented for {self.name}: use a backward pass")

        function = self._autograd_function(
            forward=lambda *arguments: overload(*arguments),
            setup_context=self.setup_context,
            backward=self._library_backward,
            jvp=jvp,
        )
        function.generate_vmap_rule = True
        return function

    def _library_backward(self, ctx: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        """Take a gradient for every result of the operator, and return one for every argument."""
        gradients: tuple[Tensor | None, ...] = ()
        if not self.returns_saved_state:
            gradients = self.backward(ctx, self._restore(ctx), *upstream)
        elif upstream[0] is not None:
            gradients = self.backward(ctx, self._restore(ctx), upstream[0])
        return gradients + (None,) * (len(ctx.needs_input_grad) - len(gradients))

    def _restore(self, ctx: Any) -> tuple[Tensor | None, ...]:
        saved_tensors = ctx.saved_tensors
        types = _dtypes_and_shapes(saved_tensors)
        if types != ctx.saved_types:
            changed = next(pair for pair in zip(ctx.saved_types, types, strict=True) if pair[0] != pair[1])
            before, now = (kind and f"{kind[0]} of shape {tuple(kind[1])}" for kind in changed)
            raise RuntimeError(
                f"a tensor that {self.name} saved for its backward pass was {before}, and is now {now}: its .data "
                "must not be replaced meanwhile, and a saved-tensor hook must restore the dtype and shape"
            )
        return saved_tensors

    def _autograd_function(self, **methods: Callable[..., Any]) -> type[torch.autograd.Function]:
        name = "".join(word.title() for word in self.name.rpartition(".")[2].replace("::", "_").split("_"))
        return type(name, (torch.autograd.Function,), {key: staticmethod(value) for key, value in methods.items()})


def _dtypes_and_shapes(tensors: Sequence[Tensor | None]) -> list[tuple[torch.dtype, torch.Size] | None]:
    return [None if tensor is None else (tensor.dtype, tensor.shape) for tensor in tensors]
