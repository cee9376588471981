"""The layouts, and the checks on arguments."""

from typing import Literal

import torch
from torch import Tensor

from ..core._checks import as_int, check_choice
from ..native._memory import host_values

Layout = Literal["BCT", "BTC", "TBC"]

# A layout's name gives its axes: `layout.index("T")`.
LAYOUTS = ("BCT", "BTC", "TBC")
HALVES = (torch.float16, torch.bfloat16)
DTYPES = (torch.float32, torch.float64, *HALVES)
_INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint64, torch.uint32, torch.uint16, torch.uint8)


def rearranged(tensor: Tensor, layout: str, wanted: str) -> Tensor:
    """A view of `tensor`, whose axes are `layout`, with them in the order `wanted`."""
    return tensor if layout == wanted else tensor.permute([layout.index(axis) for axis in wanted])


def check_padding(padding_l: int, taps: int) -> None:
    if not 0 <= padding_l < taps:
        raise ValueError(f"padding_l must be in [0, {taps}) for a kernel size of {taps}, got {padding_l}")


def check_tensor(name: str, value: object) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, got {type(value).__name__}")
    if value.layout != torch.strided or value.is_nested:
        raise TypeError(f"{name} must be a dense tensor, got a {'nested' if value.is_nested else value.layout} one")


def check_types(
    x: Tensor, taps: tuple[str, Tensor], bias: Tensor | None, lengths: Tensor | None, padding_l: int
) -> int:
    """`taps` is that argument's name and value. Return `padding_l` as an int."""
    check_tensor("x", x)
    check_tensor(*taps)
    if bias is not None:
        check_tensor("bias", bias)
    if lengths is not None:
        check_tensor("lengths", lengths)
    return (
        padding_l if type(padding_l) is int or isinstance(padding_l, torch.SymInt) else as_int("padding_l", padding_l)
    )


def check_input(x: Tensor, layout: str) -> None:
    if layout not in LAYOUTS:
        check_choice("layout", layout, LAYOUTS)
    if x.dim() != 3:
        raise ValueError(f"x must have 3 dimensions ({layout}), got shape {tuple(x.shape)}")
    if x.dtype not in DTYPES:
        raise TypeError(f"x must be float16, bfloat16, float32 or float64, got {x.dtype}")


def check_arguments(
    x: Tensor, weight: Tensor, bias: Tensor | None, lengths: Tensor | None, padding_l: int, layout: str
) -> None:
    """Check everything about a call of `lightconv` that is known without reading a tensor's values."""
    check_input(x, layout)
    if weight.dim() != 2 or weight.numel() == 0:
        raise ValueError(f"weight must have shape (heads, kernel size), both positive, got {tuple(weight.shape)}")
    heads, size = weight.shape
    check_common(x, ("weight", weight), heads, size, bias, lengths, padding_l, layout)


def check_common(
    x: Tensor,
    taps: tuple[str, Tensor],
    heads: int,
    size: int,
    bias: Tensor | None,
    lengths: Tensor | None,
    padding_l: int,
    layout: str,
) -> None:
    """The checks that follow those of x and of the taps' shape."""
    channels = x.shape[layout.index("C")]
    if channels % heads:
        owner = "weight's" if taps[0] == "weight" else "the taps'"
        raise ValueError(
            f"{owner} {heads} heads must divide x's {channels} channels (x has shape {tuple(x.shape)}, layout {layout})"
        )
    check_padding(padding_l, size)
    _check_parameter(*taps, x)
    if bias is not None:
        if bias.shape != (channels,):
            raise ValueError(f"bias must have shape ({channels},), one value a channel, got {tuple(bias.shape)}")
        _check_parameter("bias", bias, x)
    if lengths is not None:
        check_lengths(lengths, x, layout)


def check_lengths(lengths: Tensor, x: Tensor, layout: str) -> None:
    batch = x.shape[layout.index("B")]
    if lengths.dtype not in _INTEGERS:
        raise TypeError(f"lengths must hold integers, got {lengths.dtype}")
    if lengths.shape != (batch,):
        raise ValueError(
            f"lengths must have shape ({batch},) for x of shape {tuple(x.shape)} in layout {layout}, "
            f"got {tuple(lengths.shape)}"
        )
    if not lengths.is_cpu and lengths.device != x.device:
        raise ValueError(f"lengths must be on the CPU or on x's device, {x.device}, got {lengths.device}")


def check_length_values(lengths: Tensor, frames: int) -> None:
    """Check lengths that lie on the CPU. Reading others would stall their device."""
    if (values := host_values("lengths", lengths)) and (min(values) < 0 or max(values) > frames):
        row = next(row for row, value in enumerate(values) if not 0 <= value <= frames)
        raise ValueError(f"lengths must be in [0, {frames}], as x has {frames} frames, got {values[row]} in row {row}")


def _check_parameter(name: str, value: Tensor, x: Tensor) -> None:
    if value.dtype != x.dtype and not (value.dtype == torch.float32 and x.dtype in HALVES):
        also = " or torch.float32" if x.dtype in HALVES else ""
        raise TypeError(f"{name} must have x's dtype, {x.dtype}{also}, got {value.dtype}")
    if value.device != x.device:
        raise ValueError(f"{name} must be on x's device, {x.device}, got {value.device}")
