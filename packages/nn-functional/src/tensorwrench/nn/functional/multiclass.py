"""Convert labels of one class each between indices, one-hot rows, names and probabilities."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from ...core import ndarray_to_tensor
from ...core.make import DeviceLike, DTypeLike, as_device, as_dtype
from ...types import LongTensor, is_number_like
from ._checks import as_count, as_dim, check_values
from ._convert import as_indices, as_tensor, send
from ._labels import Names, as_table, count_classes, find_indices, find_names, mark_classes
from ._masked import TensorOrArray


def index_to_onehot(
    index: Any,
    num_classes: int,
    *,
    padding_idx: int | None = None,
    device: DeviceLike = None,
    dtype: DTypeLike = torch.bool,
) -> Tensor:
    """Add a last dimension of `num_classes` that is true at each index, and false throughout for `padding_idx`.

    >>> index_to_onehot([2, -1], 3, padding_idx=-1)
    tensor([[False, False,  True],
            [False, False, False]])
    """
    indices = as_indices(index, "index", as_device(device)).unsqueeze(-1)
    dtype = as_dtype(dtype) or torch.int64  # That of torch's `one_hot`.
    return mark_classes(indices, as_count(num_classes, "num_classes"), padding_idx, dtype, "index")


one_hot = index_to_onehot


def index_to_name(index: Any, idx_to_name: Names, *, is_number_fn: Callable[[Any], bool] = is_number_like) -> list[Any]:
    """Replace each index, at any depth, by its name. `is_number_fn` tells an index from a sequence of them.

    >>> index_to_name(torch.tensor([1, 0]), ["cat", "dog"])
    ['dog', 'cat']
    """
    return find_names(index, idx_to_name, is_number=None if is_number_fn is is_number_like else is_number_fn)


def name_to_index(name: Any, idx_to_name: Names) -> Tensor:
    """Replace each name, at any depth, by its index. An unknown or ambiguous name raises ValueError."""
    return as_tensor(find_indices(name, as_table(idx_to_name)), torch.int64)


def name_to_onehot(
    name: Any, idx_to_name: Names, *, device: DeviceLike = None, dtype: DTypeLike = torch.bool
) -> Tensor:
    """Apply `name_to_index`, then `index_to_onehot`."""
    table = as_table(idx_to_name)
    return index_to_onehot(find_indices(name, table), count_classes(table), device=device, dtype=dtype)


def onehot_to_index(onehot: TensorOrArray, *, padding_idx: int | None = None, dim: int = -1) -> TensorOrArray:
    """Return the position of the greatest value along `dim`. A row of zeros gives `padding_idx`, or else an error.

    >>> onehot_to_index(torch.tensor([[0, 1], [0, 0]]), padding_idx=-1)
    tensor([ 1, -1])
    """
    if isinstance(onehot, np.ndarray):
        return onehot_to_index(ndarray_to_tensor(onehot), padding_idx=padding_idx, dim=dim).numpy()
    peak, index = _best(onehot, dim, "onehot")
    if padding_idx is not None:
        return index.masked_fill(peak == 0, padding_idx)
    check_values(peak != 0, "onehot has a row with no class; onehot_to_index takes a padding_idx to stand for it")
    return index


def onehot_to_name(onehot: Tensor, idx_to_name: Names, *, dim: int = -1) -> list[Any]:
    """Apply `onehot_to_index`, then `index_to_name`."""
    return index_to_name(onehot_to_index(onehot, dim=dim), idx_to_name)


def probs_to_index(probs: Tensor, *, dim: int = -1) -> LongTensor:
    """Return the most probable class along `dim`, the first of several equal ones. Logits work too; NaN is an error."""
    return cast(LongTensor, _best(probs, dim, "probs")[1])


def probs_to_name(probs: Tensor, idx_to_name: Names, *, dim: int = -1) -> list[Any]:
    """Apply `probs_to_index`, then `index_to_name`."""
    return index_to_name(probs_to_index(probs, dim=dim), idx_to_name)


def probs_to_onehot(
    probs: Tensor, *, dim: int = -1, device: DeviceLike = None, dtype: DTypeLike = torch.bool
) -> Tensor:
    """Return a tensor in the shape of `probs` that is true at the most probable class along `dim`.

    >>> probs_to_onehot(torch.tensor([[0.9, 0.2], [0.1, 0.8]]), dim=0)
    tensor([[ True, False],
            [False,  True]])
    """
    probs = as_tensor(probs)
    index = send(probs_to_index(probs, dim=dim), as_device(device)).unsqueeze(dim)
    return index.new_zeros(probs.shape, dtype=as_dtype(dtype) or torch.int64).scatter_(dim, index, 1)


def _best(scores: Any, dim: int, name: str) -> tuple[Tensor, Tensor]:
    scores = as_tensor(scores).detach()
    if scores.shape[as_dim(dim, scores.shape)] == 0:
        raise ValueError(f"{name} must have at least one class along dim={dim}, got shape {tuple(scores.shape)}")
    peak, index = scores.max(dim)
    if peak.is_floating_point():
        check_values(peak == peak, f"{name} must not hold NaN")
    return peak, index
