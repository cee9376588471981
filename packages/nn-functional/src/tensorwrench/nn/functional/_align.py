"""Where a shorter run of values sits inside a longer one."""

from collections.abc import Iterable, Sequence
from typing import Literal

import torch
from torch import Tensor

from ...core._checks import check_choice
from ._checks import as_count, as_dims, one_each

Align = Literal["left", "right", "center", "random"]
ALIGNS = ("left", "right", "center", "random")


def draw_offset(slack: int, align: str, generator: torch.Generator | None) -> int | Tensor:
    """Return an offset from 0 to `slack`. A random one stays a tensor where reading it would stall or not trace."""
    if align == "left":
        return 0
    if align == "right":
        return slack
    if align == "center":
        return (slack + 1) // 2
    offset = torch.randint(slack + 1, (), generator=generator, device="cpu" if generator is None else generator.device)
    return offset if torch.compiler.is_compiling() or not offset.is_cpu else int(offset)


def plan_dims(
    shape: Sequence[int],
    target_lengths: Iterable[int],
    dims: Iterable[int] | Literal["auto"] | None,
    aligns: Align | Iterable[Align],
) -> list[tuple[int, int, Align]]:
    """Return a checked `(target length, dim, align)` for each dimension to pad or crop."""
    lengths = [as_count(length, "target_lengths") for length in target_lengths]
    if isinstance(dims, str):
        check_choice("dims", dims, ("auto",))
    chosen = as_dims(range(-len(lengths), 0) if dims is None or isinstance(dims, str) else dims, shape)
    if len(chosen) != len(lengths):
        raise ValueError(f"dims must name {len(lengths)} dimensions, one for each of target_lengths, got {dims}")
    each: list[Align] = one_each(aligns, len(lengths), "aligns")
    for align in each:
        check_choice("aligns", align, ALIGNS)
    return list(zip(lengths, chosen, each, strict=True))
