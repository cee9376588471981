"""Treat each small set of classes as one class, so that a multilabel task becomes a multiclass one."""

import functools
from itertools import combinations
from math import comb
from typing import cast

import numpy as np
import torch
from torch import Tensor

from ...core.make import DeviceLike, DTypeLike, as_device, as_dtype
from ...types import Tensor2D, Tensor3D
from ._checks import as_count, check_tensor, check_values, is_readable
from ._convert import send
from ._dtypes import float_result, widened
from .multiclass import probs_to_index


def get_num_powerset_classes(num_classes: int, max_set_size: int) -> int:
    """Count the sets of at most `max_set_size` out of `num_classes`, the empty one included."""
    largest = min(as_count(num_classes, "num_classes"), as_count(max_set_size, "max_set_size"))
    return sum(comb(num_classes, size) for size in range(largest + 1))


def build_powerset_mapping(
    num_classes: int, max_set_size: int, dtype: DTypeLike = None, device: DeviceLike = None
) -> Tensor2D:
    """Return a new matrix with a multi-hot row for each set, ordered by size and then by members.

    >>> build_powerset_mapping(2, 2)
    tensor([[0., 0.],
            [1., 0.],
            [0., 1.],
            [1., 1.]])
    """
    sizes = as_count(num_classes, "num_classes"), as_count(max_set_size, "max_set_size")
    rows = _rows(*sizes) if torch.compiler.is_compiling() else _cached_rows(*sizes)
    mapping = torch.tensor(rows, dtype=as_dtype(dtype) or torch.get_default_dtype())
    return cast(Tensor2D, send(mapping, as_device(device)))


def multilabel_to_powerset(
    multilabel: Tensor,
    *,
    mapping: Tensor | None = None,
    num_classes: int | None = None,
    max_set_size: int | None = None,
) -> Tensor3D:
    """Replace each multi-hot row by an int64 one-hot row over the sets. A row that is not among them is an error.

    Give either `mapping`, or `num_classes` and `max_set_size`. Any leading dimensions work.

    >>> multilabel_to_powerset(torch.tensor([[[0, 1]]]), num_classes=2, max_set_size=2)
    tensor([[[0, 0, 1, 0]]])
    """
    sets = _resolve(multilabel, "multilabel", 1, mapping, num_classes, max_set_size).float()
    labels = multilabel.detach().float()
    if multilabel.dtype != torch.bool:
        defects = torch.addcmul(labels, labels, labels, value=-1).abs_()
        if not (is_readable(defects) and defects.sum() == 0):
            check_values(defects == 0, "multilabel must hold only 0 and 1", multilabel)
    # Members score 1 and other classes -1, so only the very set of a row reaches its own size.
    found = (labels @ (2 * sets - 1).T).sub_(sets.sum(1) - 1).clamp_(min=0)
    message = "each row of multilabel must be one of the sets, so at most max_set_size classes may be active"
    check_values(found @ found.new_ones(len(sets)) == 1, message)
    return cast(Tensor3D, found.long())


def powerset_to_multilabel(
    powerset: Tensor,
    soft: bool = False,
    *,
    mapping: Tensor | None = None,
    num_classes: int | None = None,
    max_set_size: int | None = None,
) -> Tensor3D:
    """Replace each row of scores over the sets by the multi-hot row of the best set.

    With `soft`, return the probability of each class instead. `powerset` is then read as probabilities if every
    row is non-negative and sums to 1, apart from padding rows of zeros, and else as logits or log-probabilities.

    >>> powerset_to_multilabel(torch.tensor([[[0.1, 0.2, 0.3, 0.4]]]), soft=True, num_classes=2, max_set_size=2)
    tensor([[[0.6000, 0.7000]]])
    """
    sets = _resolve(powerset, "powerset", 0, mapping, num_classes, max_set_size)
    if not soft:
        return cast(Tensor3D, torch.nn.functional.embedding(probs_to_index(powerset), sets))
    dtype = float_result(powerset.dtype)
    scores, sets = powerset.to(widened(dtype)), sets.to(widened(dtype))
    if is_readable(scores) and scores.numel() and scores[(0,) * scores.ndim] < 0:
        # These are no probabilities. On the CPU, a softmax over short rows is far slower than exp and a product.
        sums = scores.exp() @ torch.constant_pad_nd(sets, (0, 1), 1)  # Totals come last.
        least, greatest = torch.aminmax(sums.detach()[..., -1])
        if least.item() > 1e-10 and greatest.item() < 1e10:
            return cast(Tensor3D, (sums[..., :-1] / sums[..., -1:]).to(dtype))
    totals = scores.sum(-1)
    sum_to_one = (totals - 1).abs() <= 0.01  # They may have been rounded to bfloat16 and converted back.
    normalised = sum_to_one.any() & (sum_to_one | (totals == 0)).all() & (scores >= 0).all()
    return cast(Tensor3D, (torch.where(normalised, scores, scores.softmax(-1)) @ sets).to(dtype))


def _rows(num_classes: int, max_set_size: int) -> list[list[bool]]:
    sizes = range(min(num_classes, max_set_size) + 1)
    sets = [members for size in sizes for members in combinations(range(num_classes), size)]
    return [[index in members for index in range(num_classes)] for members in sets]


@functools.lru_cache(maxsize=16)
def _cached_rows(num_classes: int, max_set_size: int) -> np.ndarray:
    return np.array(_rows(num_classes, max_set_size))


def _resolve(
    x: Tensor, name: str, axis: int, mapping: Tensor | None, num_classes: int | None, max_set_size: int | None
) -> Tensor:
    """Return the mapping on the device of `x`, whose last dimension must match the mapping's `axis`."""
    check_tensor(x, name)
    if mapping is None:
        if num_classes is None or max_set_size is None:
            raise ValueError(
                "either mapping, or both num_classes and max_set_size are needed, "
                f"got num_classes={num_classes} and max_set_size={max_set_size}"
            )
        mapping = build_powerset_mapping(num_classes, max_set_size)
    if mapping.ndim != 2:
        raise ValueError(f"mapping must be a matrix, got shape {tuple(mapping.shape)}")
    if x.ndim == 0 or x.shape[-1] != mapping.shape[axis]:
        raise ValueError(f"{name} must have a last dimension of {mapping.shape[axis]}, got shape {tuple(x.shape)}")
    return send(mapping, x.device)
