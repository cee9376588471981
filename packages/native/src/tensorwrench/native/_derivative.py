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

    `save(ctx, arguments, results)` returns the tensors to keep, and may set attributes of `ctx`.
    `backward(ctx, kept, *upstream)` returns a gradient or None for each of those arguments.
    """

    name: str
    save: Callable[[Any, tuple[Any, ...], Any], Sequence[Tensor | None]]
    backward: Callable[..., tuple[Tensor | None, ...]]
    keeps: bool  # Whether the results after the first exist only for `save`.

    def setup_context(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        kept = self.save(ctx, inputs, output)
        ctx.save_for_backward(*kept)
        ctx.kept_types = _types(kept)

    def attach_function(self) -> Callable[..., Any]:
        """Return `attach(*differentiable_arguments, (arguments, results))`, which puts results into autograd's graph.

        The kernel has been launched by then, so a GPU works while the host does this.
        """
        setup_context, restore, differentiate, keeps = self.setup_context, self._restore, self.backward, self.keeps

        def forward(ctx: Any, *inputs: Any) -> Any:
            arguments, results = inputs[-1]
            setup_context(ctx, arguments, results)
            return results[0] if keeps else results

        def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
            return *differentiate(ctx, restore(ctx), *upstream), None

        return direct_apply(self._function(forward=forward, backward=backward))

    def register(self, overload: Any, library: torch.library.Library) -> None:
        def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
            self.setup_context(ctx, inputs, output)
            ctx.set_materialize_grads(not self.keeps)  # Zeros for what was only kept would be wasted.

        torch.library.register_autograd(overload, self._of_all_results, setup_context=setup_context, lib=library)

    def transformable_function(self, overload: Any) -> type[torch.autograd.Function]:
        """`torch.func` does not accept a derivative that is registered with an operator."""

        def jvp(*_: Any) -> NoReturn:
            raise NotImplementedError(f"forward AD is not implemented for {self.name}: use a backward pass")

        function = self._function(
            forward=lambda *arguments: overload(*arguments),
            setup_context=self.setup_context,
            backward=self._of_all_results,
            jvp=jvp,
        )
        function.generate_vmap_rule = True
        return function

    def _of_all_results(self, ctx: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        gradients: tuple[Tensor | None, ...] = ()
        if not self.keeps or upstream[0] is not None:
            gradients = self.backward(ctx, self._restore(ctx), *(upstream[:1] if self.keeps else upstream))
        return gradients + (None,) * (len(ctx.needs_input_grad) - len(gradients))

    def _restore(self, ctx: Any) -> tuple[Tensor | None, ...]:
        kept = ctx.saved_tensors
        types = _types(kept)
        if types != ctx.kept_types:
            changed = next(pair for pair in zip(ctx.kept_types, types, strict=True) if pair[0] != pair[1])
            before, now = (kind and f"{kind[0]} of shape {tuple(kind[1])}" for kind in changed)
            raise RuntimeError(
                f"a tensor that {self.name} saved for its backward pass was {before}, and is now {now}: its .data "
                "must not be replaced meanwhile, and a saved-tensor hook must restore the dtype and shape"
            )
        return kept

    def _function(self, **methods: Callable[..., Any]) -> type[torch.autograd.Function]:
        name = "".join(word.title() for word in self.name.rpartition(".")[2].replace("::", "_").split("_"))
        return type(name, (torch.autograd.Function,), {key: staticmethod(value) for key, value in methods.items()})


def _types(tensors: Sequence[Tensor | None]) -> list[tuple[torch.dtype, torch.Size] | None]:
    return [None if tensor is None else (tensor.dtype, tensor.shape) for tensor in tensors]
