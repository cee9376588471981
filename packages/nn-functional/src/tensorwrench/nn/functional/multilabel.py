"""Convert labels of any number of classes between index lists, multi-hot rows, names and probabilities."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...core._deprecation import deprecated_alias
from ...core.make import DeviceLike, DTypeLike, as_device, as_dtype
from ._checks import as_count, as_dim, check_between, check_values
from ._convert import as_indices, as_tensor, check_whole, send
from ._dtypes import widened
from ._labels import Names, as_table, check_classes, count_classes, find_indices, find_names, mark_classes
from ._nested import Nested, Rows, Stacker
from ._rows import cut, nest, true_positions

Threshold = float | Sequence[float] | Tensor | np.ndarray

_NO_CLASS = -(2**31)  # Pads ragged rows. No caller's index is this low, and float32 holds it exactly.


def multi_indices_to_multihot(
    indices: Any,
    num_classes: int,
    *,
    padding_idx: int | None = None,
    device: DeviceLike = None,
    dtype: DTypeLike = torch.bool,
) -> Tensor:
    """Replace each innermost list or set of indices by a row of `num_classes` that is true at them.

    The lists may differ in length, or form a tensor padded with `padding_idx`.

    >>> multi_indices_to_multihot([[0, 2], []], 3)
    tensor([[ True, False,  True],
            [False, False, False]])
    """
    num_classes = as_count(num_classes, "num_classes")
    if not isinstance(indices, Tensor):
        nested = Nested(indices, "indices", sets=True)
        common = nested.common_dtype()
        if isinstance(nested.tree, Rows) and common == torch.int64:
            return _mark_rows(nested.tree, num_classes, padding_idx, as_device(device), as_dtype(dtype))
        check_whole(torch.empty(0, dtype=common), "indices")
        padding_idx = _NO_CLASS if padding_idx is None else padding_idx
        wide = torch.float64 if common.is_floating_point else torch.int64
        indices = Stacker(nested, wide, None, "left", padding_idx).build()
    if indices.ndim == 0:
        raise ValueError("indices must hold a list of classes for each item, got a single number")
    indices = as_indices(indices, "indices", as_device(device))
    return mark_classes(indices, num_classes, padding_idx, as_dtype(dtype), "indices")


def multi_indices_to_multinames(indices: Any, idx_to_name: Names, *, padding_idx: int | None = None) -> list[Any]:
    """Replace each index, at any depth, by its name, and leave out `padding_idx`."""
    return find_names(indices, idx_to_name, padding_idx)


def multihot_to_multi_indices(
    multihot: Any, *, keep_tensor: bool = False, padding_idx: int | None = None, dim: int = -1
) -> Any:
    """Return, for each row along `dim`, the list of the classes where it is not zero.

    Args:
        multihot: a tensor, an array or nested lists.
        keep_tensor: return rows as tensors, stacked wherever they are equally long.
        padding_idx: pad every row with this to the length of the longest.
        dim: the dimension of the classes. It swaps places with the last, and the others give the result's levels.

    >>> multihot_to_multi_indices(torch.tensor([[1, 0, 1], [0, 0, 0]]))
    [[0, 2], []]
    """
    marks = as_tensor(multihot)
    if marks.is_floating_point():
        message = "multihot must hold whole numbers; probs_to_multi_indices takes probabilities"
        check_between(marks.detach().frac(), 0, 0, message, quote=False)
    active = marks.bool().transpose(as_dim(dim, marks.shape), -1)
    batch, num_classes = active.shape[:-1], max(active.shape[-1], 1)
    places = true_positions(active)
    rows = places // num_classes
    classes = places - rows * num_classes
    counts = rows.new_zeros(prod(batch)).index_add_(0, rows, torch.ones_like(rows))
    if padding_idx is not None:
        check_values(
            classes != padding_idx, f"padding_idx={padding_idx} is an active class; choose another, such as -1"
        )
        width = int(counts.max()) if len(counts) else 0
        padded = classes.new_full((len(counts), width), padding_idx)
        padded[rows, torch.arange(len(rows), device=rows.device) - (counts.cumsum(0) - counts)[rows]] = classes
        return padded.view(*batch, width) if keep_tensor else padded.view(*batch, width).tolist()
    if keep_tensor:
        return _stack_where_even(classes, counts.view(batch))
    return nest(cut(classes.tolist(), counts.tolist()), batch)


def multihot_to_multinames(multihot: Any, idx_to_name: Names, *, dim: int = -1) -> list[Any]:
    """Apply `multihot_to_multi_indices`, then `multi_indices_to_multinames`."""
    return find_names(multihot_to_multi_indices(multihot, dim=dim), idx_to_name)


def multinames_to_multi_indices(names: Any, idx_to_name: Names) -> list[Any]:
    """Replace each name, at any depth, by its index. An unknown or ambiguous name raises ValueError."""
    return find_indices(names, as_table(idx_to_name))


def multinames_to_multihot(
    names: Any, idx_to_name: Names, *, device: DeviceLike = None, dtype: DTypeLike = torch.bool
) -> Tensor:
    """Apply `multinames_to_multi_indices`, then `multi_indices_to_multihot`."""
    table = as_table(idx_to_name)
    return multi_indices_to_multihot(find_indices(names, table), count_classes(table), device=device, dtype=dtype)


def probs_to_multihot(
    probs: Tensor | np.ndarray,
    threshold: Threshold,
    *,
    dim: int = -1,
    device: DeviceLike = None,
    dtype: DTypeLike = torch.bool,
) -> Tensor:
    """Return `probs >= threshold`, given one threshold or one for each class along `dim`.

    The comparison is made in at least float32. NaN reaches no threshold.

    >>> probs_to_multihot(torch.tensor([[0.5, 0.5]]), [0.5, 0.6])
    tensor([[ True, False]])
    """
    scores = as_tensor(probs)
    scores = scores.to(widened(scores.dtype))
    dim = as_dim(dim, scores.shape)
    limits: Any = threshold
    if not isinstance(threshold, (int, float)):
        limits = as_tensor(threshold, scores.dtype, scores.device)
        if limits.ndim and limits.shape != (scores.shape[dim],):
            raise ValueError(
                f"threshold must be one number or {scores.shape[dim]}, one for each class, "
                f"got shape {tuple(limits.shape)}"
            )
        limits = limits.view([limits.numel()] + [1] * (scores.ndim - 1 - dim))
    return (scores >= limits).to(as_device(device), as_dtype(dtype))


def probs_to_multi_indices(
    probs: Tensor | np.ndarray, threshold: Threshold, *, padding_idx: int | None = None, dim: int = -1
) -> list[Any]:
    """Apply `probs_to_multihot`, then `multihot_to_multi_indices`."""
    return multihot_to_multi_indices(probs_to_multihot(probs, threshold, dim=dim), padding_idx=padding_idx, dim=dim)


def probs_to_multinames(probs: Tensor | np.ndarray, threshold: Threshold, idx_to_name: Names) -> list[Any]:
    """Apply `probs_to_multihot`, then `multihot_to_multinames`."""
    return multihot_to_multinames(probs_to_multihot(probs, threshold), idx_to_name)


def _mark_rows(
    rows: Rows, num_classes: int, padding_idx: int | None, device: torch.device | None, dtype: torch.dtype | None
) -> Tensor:
    """Mark ragged lists of Python integers without padding them first."""
    classes = np.fromiter(rows.values, np.int64, len(rows.values))
    places = classes + (np.arange(len(rows.lengths)) * num_classes).repeat(rows.lengths)
    if padding_idx is not None:
        classes, places = classes[classes != padding_idx], places[classes != padding_idx]
    check_classes(torch.from_numpy(classes), num_classes, "indices")
    marks = torch.zeros((len(rows.lengths), num_classes), dtype=dtype or torch.bool, device=device)
    marks.view(-1).scatter_(0, send(torch.from_numpy(places), marks.device), 1)
    return marks


def _stack_where_even(classes: Tensor, counts: Tensor) -> Any:
    if counts.numel() == 0 or counts.min() == counts.max():
        return classes.view(*counts.shape, len(classes) // max(counts.numel(), 1))
    if counts.ndim == 1:
        return list(classes.split(counts.tolist()))
    blocks = classes.split(counts.flatten(1).sum(1).tolist())
    return [_stack_where_even(block, inner) for block, inner in zip(blocks, counts, strict=True)]


indices_to_multihot = deprecated_alias(multi_indices_to_multihot, "indices_to_multihot")
indices_to_multinames = deprecated_alias(multi_indices_to_multinames, "indices_to_multinames")
multihot_to_indices = deprecated_alias(multihot_to_multi_indices, "multihot_to_indices")
multinames_to_indices = deprecated_alias(multinames_to_multi_indices, "multinames_to_indices")
probs_to_indices = deprecated_alias(probs_to_multi_indices, "probs_to_indices")
