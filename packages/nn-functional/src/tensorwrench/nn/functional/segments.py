"""Convert between boolean activity over time and segments, each from a start up to an end that is left out."""

from collections.abc import Sequence
from math import prod
from typing import Any, cast

import torch
from torch import Tensor

from ...core.make import DeviceLike, as_device
from ...types import BoolTensor, LongTensor
from ._checks import as_count, check_between, check_tensor, check_values, is_readable
from ._convert import as_indices, send
from ._nested import Nested, Rows, Stacker
from ._rows import cut, extent, nest, true_positions


def activity_to_segments(x: Tensor) -> LongTensor:
    """Return a column for each run of true values along the last dimension: its other indices, start and end.

    >>> activity_to_segments(torch.tensor([[1, 1, 0], [1, 0, 1]]).bool())
    tensor([[0, 1, 1],
            [0, 0, 2],
            [2, 1, 3]])
    """
    check_tensor(x, "x")
    if x.dtype != torch.bool or x.ndim == 0:
        raise ValueError(
            f"x must be boolean with time last, such as probs > 0.5, got {x.dtype} of shape {tuple(x.shape)}"
        )
    framed = torch.constant_pad_nd(x, (1, 1))
    before, after = framed[..., :-1], framed[..., 1:]
    if not is_readable(x):
        starts = (after & ~before).nonzero()
        ends = torch.nonzero(before & ~after)[:, -1:]
        torch._check(starts.shape[0] == ends.shape[0])
        return cast(LongTensor, torch.cat([starts.T, ends.T]))
    edges = true_positions(torch.from_numpy(before.numpy() != after.numpy())).numpy()
    rest, first = divmod(edges[::2], x.shape[-1] + 1)
    segments = torch.empty((x.ndim + 1, len(first)), dtype=torch.int64, device="cpu")
    columns = segments.numpy()
    columns[-2], columns[-1] = first, first + edges[1::2] - edges[::2]
    for dim in reversed(range(1, x.ndim - 1)):
        rest, columns[dim] = divmod(rest, x.shape[dim])
    columns[:-2][:1] = rest
    return cast(LongTensor, segments)


def activity_to_segments_list(x: Tensor) -> list[Any]:
    """Return the `(start, end)` of each run of true values, in a level of lists for each leading dimension.

    >>> activity_to_segments_list(torch.tensor([[1, 0, 1], [0, 0, 0]]).bool())
    [[(0, 1), (2, 3)], []]
    """
    return segments_to_segments_list(activity_to_segments(x), x.shape[:-1])


def segments_to_segments_list(segments: Tensor, maxsize: int | Sequence[int] | None = None) -> list[Any]:
    """Turn the columns of `activity_to_segments` into nested lists of `(start, end)`.

    `maxsize` gives the first leading dimension or several, so that silent rows at the end get their lists too.
    """
    _check_columns(segments, "segments")
    segments = segments.cpu()
    rows, batch = _flat_rows(segments, [maxsize] if isinstance(maxsize, int) else list(maxsize or ()))
    if batch and not (rows[1:] >= rows[:-1]).all():
        segments = segments[:, rows.argsort(stable=True)]
    pairs = list(zip(*segments[-2:].tolist(), strict=True))
    return nest(cut(pairs, rows.bincount(minlength=prod(batch)).tolist()), batch) if batch else pairs


def segments_to_activity(x: Tensor, maxsize: int | Sequence[int] | None = None) -> BoolTensor:
    """Undo `activity_to_segments`. A batch of starts and ends, of shape `(..., 2, N)`, works too.

    `maxsize` is the length of time, or the whole shape of the result. What it leaves open is as small as the
    segments allow.

    >>> segments_to_activity(torch.tensor([[0], [1], [3]]), (2, 4))
    tensor([[False,  True,  True, False],
            [False, False, False, False]])
    """
    check_tensor(x, "x")
    sizes, length = (list(maxsize[:-1]), maxsize[-1]) if isinstance(maxsize, Sequence) else ([], maxsize)
    if x.ndim > 2 and x.shape[-2] == 2 and sizes in ([], list(x.shape[:-2])):
        return segments_list_to_activity(x.mT, length)
    _check_columns(x, "x")
    if isinstance(maxsize, Sequence) and len(sizes) != len(x) - 2:
        raise ValueError(f"maxsize must be one size or {len(x) - 1} for x of shape {tuple(x.shape)}, got {maxsize}")
    rows, batch = _flat_rows(x, sizes)
    return _paint(rows, x[-2], x[-1], batch, length)


def segments_list_to_activity(
    segments_list: Any, maxsize: int | None = None, *, device: DeviceLike = None
) -> BoolTensor:
    """Return activity that is true within each `(start, end)`, from nested lists or a tensor of shape `(..., N, 2)`.

    Segments may overlap and come in any order. They are clipped to `maxsize`, by default the last end.

    >>> segments_list_to_activity([[(0, 2)], []], 3)
    tensor([[ True,  True, False],
            [False, False, False]])
    """
    pairs = segments_list if isinstance(segments_list, Tensor) else _stack_pairs(segments_list)
    if pairs.ndim and pairs.shape[-1] == 0:
        pairs = pairs.new_empty((*pairs.shape, 2))
    if pairs.ndim < 2 or pairs.shape[-1] != 2:
        raise ValueError(f"segments_list must hold (start, end) pairs, got shape {tuple(pairs.shape)}")
    pairs = send(pairs, as_device(device))
    batch = list(pairs.shape[:-2])
    rows = torch.arange(prod(batch), device=pairs.device)[:, None].expand(-1, pairs.shape[-2]).flatten()
    return _paint(rows, pairs[..., 0].flatten(), pairs[..., 1].flatten(), batch, maxsize)


def _stack_pairs(segments_list: Any) -> Tensor:
    """Stack ragged lists of pairs, padding them with the empty segment (0, 0)."""
    nested = Nested(segments_list, "segments_list")
    dtype = torch.float64 if nested.common_dtype().is_floating_point else torch.int64
    if sizes := _innermost_sizes(nested.tree, nested.rank) - {2}:
        raise ValueError(f"segments_list must hold (start, end) pairs, got an item of {min(sizes)} values")
    return Stacker(nested, dtype, None, "left").build()


def _innermost_sizes(node: Any, rank: int) -> set[int]:
    """Return the sizes along the last dimension of a tree from `Nested`, where that holds values."""
    if isinstance(node, Rows):
        return set(node.lengths.tolist()) if node.values else set()
    if isinstance(node, Tensor):
        return set(node.shape[-1:]) if node.numel() else set()
    if rank == 1:
        return {len(node)} - {0}
    return {size for item in node for size in _innermost_sizes(item, rank - 1)} if rank else set()


def _check_columns(segments: Tensor, name: str) -> None:
    check_tensor(segments, name)
    if segments.ndim != 2 or len(segments) < 2:
        raise ValueError(f"{name} must have rows of indices, starts and ends, got shape {tuple(segments.shape)}")


def _flat_rows(segments: Tensor, sizes: list[int]) -> tuple[Tensor, list[int]]:
    """Return each segment's row in the flattened batch, and the batch's shape, which starts with `sizes`."""
    rows, batch = segments.new_zeros(segments.shape[1], dtype=torch.int64), []
    for dim, index in enumerate(as_indices(segments[:-2], "the indices of segments")):
        size = as_count(sizes[dim], "maxsize") if dim < len(sizes) else extent(index + 1)
        check_between(index, 0, size - 1, "the indices of segments must be at least 0 and below maxsize")
        rows = rows * size + index
        batch.append(size)
    return rows, batch


def _paint(rows: Tensor, starts: Tensor, ends: Tensor, batch: list[int], length: int | None) -> BoolTensor:
    """Mark the segments, with no more memory than the result takes."""
    check_values(starts <= ends, "each segment's end must be at least its start", ends)
    if starts.is_floating_point():
        starts, ends = (edge.double().clamp(0, 2**62).ceil() for edge in (starts, ends))
    starts, ends = starts.long(), ends.long()
    length = extent(ends) if length is None else as_count(length, "maxsize")
    starts, order = (starts.clamp(0, length) + rows * length).sort()
    ends = (ends.clamp(0, length) + rows * length)[order].cummax(0).values
    # Once overlaps are trimmed, a running sum of +1 at starts and -1 at ends is 0 or 1, and fits in a byte.
    starts = torch.cat([starts[:1], torch.maximum(starts[1:], ends[:-1])])
    steps = torch.zeros(prod(batch) * length + 1, dtype=torch.int8, device=starts.device)
    ones = torch.ones_like(starts, dtype=torch.int8)
    steps.index_add_(0, starts, ones).index_add_(0, ends, -ones)
    if torch.compiler.is_compiling():
        return cast(BoolTensor, (steps[:-1].cumsum(0, dtype=torch.int8) != 0).view(*batch, length))
    return cast(BoolTensor, steps[:-1].cumsum_(0).view(torch.bool).view(*batch, length))
