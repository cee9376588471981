"""Turn nested lists of numbers, arrays and tensors into one tensor, padding them if asked."""

from collections.abc import Iterable, Mapping, Sequence, Set
from functools import reduce
from math import prod
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...core import ndarray_to_tensor
from ._align import Align, draw_offset
from ._checks import can_copy_in_place, check_depth
from ._pad import as_pad_value, filled, pad_as_planned

_NUMBERS: tuple[type[Any], ...] = (bool, int, float, complex)
_LARGE_ITEM = 1 << 15  # From this many elements, filling an item's padding alone is worth the extra calls.


class Rows(NamedTuple):
    """Lists of Python numbers, joined."""

    values: list[Any]
    lengths: np.ndarray


class Nested:
    """Nested data, scanned once for its rank, dtype and device.

    Empty lists have no dtype, and may stand where any number of dimensions is expected. The scanned tree holds
    only tensors, lists of trees, `Rows`, and Python numbers, alone or in a tuple.
    """

    def __init__(self, data: Any, name: str, *, sets: bool = False) -> None:
        self.name = name
        self.refused = (str, bytes, Mapping) if sets else (str, bytes, Mapping, Set)
        self.kinds: set[type] = set()
        self.dtypes: set[torch.dtype] = set()
        self.dtypes_of_empty: set[torch.dtype] = set()
        self.ranks: set[int] = set()
        self.least_rank = 0
        self.device: torch.device | None = None
        self.tree = self._scan(data, 0)
        self.rank = max([self.least_rank, *self.ranks])
        if self.ranks - {self.rank}:
            raise ValueError(
                f"the items of {name} must have the same number of dimensions, but values lie at depths "
                f"{sorted(self.ranks | {self.rank})}"
            )

    def common_dtype(self) -> torch.dtype:
        default = torch.get_default_dtype()
        of_kind = [torch.bool, torch.int64, default, torch.promote_types(default, torch.complex64)]
        found = [dtype for kind, dtype in zip(_NUMBERS, of_kind, strict=True) if kind in self.kinds]
        common, *others = [*found, *self.dtypes] or [*self.dtypes_of_empty] or [default]
        for other in others:
            common = torch.promote_types(common, other)
        return common

    def _scan(self, node: Any, depth: int) -> Any:
        if isinstance(node, Tensor):
            self.ranks.add(depth + node.ndim)
            (self.dtypes if node.numel() else self.dtypes_of_empty).add(node.dtype)
            if self.device is None or (not node.is_cpu and self.device.type == "cpu"):
                self.device = node.device
            return node
        if not isinstance(node, (list, tuple)):
            return self._scan_other(node, depth)
        kinds = set(map(type, node))
        if all(kind in _NUMBERS for kind in kinds):
            self._note_numbers(kinds, depth + 1)
            return tuple(node)
        if not torch.compiler.is_compiling() and kinds <= {list, tuple}:
            values: list[Any] = reduce(iadd, node, [])
            kinds = set(map(type, values))
            if all(kind in _NUMBERS for kind in kinds):
                self._note_numbers(kinds, depth + 2)
                return Rows(values, np.fromiter(map(len, node), np.int64, len(node)))
        check_depth(depth, self.name)
        return [self._scan(item, depth + 1) for item in node]

    def _note_numbers(self, kinds: set[type], depth: int) -> None:
        self.kinds |= kinds
        self.least_rank = max(self.least_rank, depth)
        if kinds:
            self.ranks.add(depth)

    def _scan_other(self, node: Any, depth: int) -> Any:
        if isinstance(node, (np.ndarray, np.number, np.bool_)):
            return self._scan(ndarray_to_tensor(np.asarray(node)), depth)
        for kind in _NUMBERS:
            if isinstance(node, kind):
                self.kinds.add(kind)
                self.ranks.add(depth)
                return kind(node)
        if isinstance(node, Iterable) and not isinstance(node, self.refused):
            return self._scan(list(node), depth)
        raise TypeError(f"{self.name} must hold numbers, tensors, arrays or sequences of them, got {node!r}")


class Stacker:
    """Builds the tensor for a `Nested`. With no `align`, items of unequal shape are an error."""

    def __init__(
        self,
        nested: Nested,
        dtype: torch.dtype | None,
        device: torch.device | None,
        align: Align | None = None,
        pad_value: Any = 0,
        generator: torch.Generator | None = None,
    ) -> None:
        self.nested = nested
        self.dtype = dtype or nested.common_dtype()
        self.device = device or nested.device
        self.align = align
        self.pad_value = pad_value
        self.generator = generator

    def build(self) -> Tensor:
        return self._build(self.nested.tree, self.nested.rank)

    def _build(self, node: Any, rank: int) -> Tensor:
        if isinstance(node, Tensor):
            same = node.dtype == self.dtype and node.device == self.device
            return node if same else node.to(self.device, self.dtype)
        if isinstance(node, list):
            return self._stack([self._build(item, rank - 1) for item in node])
        if isinstance(node, Rows):
            return self._rows(node) if node.values else self._empty((len(node.lengths),) + (0,) * (rank - 1))
        if isinstance(node, tuple):
            return self._convert(node) if node else self._empty((0,) * rank)
        return self._convert([node])[0]

    def _empty(self, shape: tuple[int, ...]) -> Tensor:
        return torch.empty(shape, dtype=self.dtype, device=self.device)

    def _convert(self, numbers: Sequence[Any]) -> Tensor:
        """Convert Python numbers, through numpy where that gives the same, since it is several times faster."""
        kinds = self.nested.kinds
        if torch.compiler.is_compiling() or complex in kinds:
            return torch.tensor(numbers, dtype=self.dtype, device=self.device)
        values: Any = numbers
        if self.dtype.is_floating_point:
            values = np.fromiter(numbers, np.float64, len(numbers))
        elif self.dtype == torch.int64 and float not in kinds:
            values = np.fromiter(numbers, np.int64, len(numbers))
        if self.device is None or self.device.type != "cuda":
            return torch.as_tensor(values, dtype=self.dtype, device=self.device)
        # This memory is not pinned, so the driver has read it when `to` returns, and the GPU is not waited for.
        return torch.as_tensor(values, dtype=self.dtype, device="cpu").to(self.device, non_blocking=True)

    def _rows(self, rows: Rows) -> Tensor:
        """Pad rows of Python numbers with one conversion and one scatter."""
        values, lengths = self._convert(rows.values), rows.lengths
        count, width = len(lengths), int(lengths.max())
        if len(values) == count * width:
            return values.view(count, width)
        canvas = self._canvas((count, width), [(int(lengths.min()),), (width,)])
        shifts = np.arange(count) * width - (lengths.cumsum() - lengths)
        if self.align != "left":
            shifts += [int(draw_offset(width - size, str(self.align), self.generator)) for size in lengths.tolist()]
        places = torch.from_numpy(np.arange(len(values)) + shifts.repeat(lengths))
        canvas.view(-1).index_copy_(0, places.to(canvas.device, non_blocking=True), values)
        return canvas

    def _stack(self, tensors: list[Tensor]) -> Tensor:
        shapes = [tensor.shape for tensor in tensors]
        if all(shape == shapes[0] for shape in shapes):
            return torch.stack(tensors)
        full = [max(sizes) for sizes in zip(*shapes, strict=True)]
        self._check_may_pad(shapes)
        if self.align == "random" or not can_copy_in_place(tensors):
            plan = [(size, dim, self.align or "left") for dim, size in enumerate(full)]
            return torch.stack([pad_as_planned(x, plan, self.pad_value, "constant", self.generator) for x in tensors])
        if self.align == "left" and prod(full) >= _LARGE_ITEM:
            return self._stack_large(tensors, full)
        canvas = self._canvas((len(tensors), *full), shapes)
        step, *strides = canvas.stride()
        for row, (tensor, shape) in enumerate(zip(tensors, shapes, strict=True)):
            start = row * step
            if self.align != "left":
                for size, longest, stride in zip(shape, full, strides, strict=True):
                    start += int(draw_offset(longest - size, str(self.align), None)) * stride
            canvas.as_strided(shape, strides, start).copy_(tensor)
        return canvas

    def _stack_large(self, tensors: list[Tensor], full: list[int]) -> Tensor:
        """Write each element once, by filling only what the items leave free."""
        canvas, fill = self._empty((len(tensors), *full)), as_pad_value(self.pad_value, self.dtype)
        for block, tensor in zip(canvas, tensors, strict=True):
            for dim, size in enumerate(tensor.shape):
                if size < full[dim]:
                    block, free = block.tensor_split((size,), dim)
                    free.fill_(fill)
            block.copy_(tensor)
        return canvas

    def _canvas(self, shape: tuple[int, ...], shapes: Sequence[Sequence[int]]) -> Tensor:
        self._check_may_pad(shapes)
        return filled(shape, as_pad_value(self.pad_value, self.dtype), self.dtype, self.device)

    def _check_may_pad(self, shapes: Sequence[Sequence[int]]) -> None:
        if self.align is None:
            other = next(shape for shape in shapes if shape != shapes[0])
            raise ValueError(
                f"the items of {self.nested.name} must have one shape, got {tuple(shapes[0])} and {tuple(other)}; "
                "pad_and_stack_rec pads them"
            )
