"""One column across all shards, read with a dataset's options."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .._codec.dtypes import convert, promote, public_dtype, storage_dtype
from .._codec.records import Form, rebuild, shares_tree
from .casts import as_numpy_strings, cast_block
from .stored import StoredColumn

Rows = Sequence[tuple[int, np.ndarray]]  # Runs of rows, each with the number of its shard.


class Column:
    def __init__(self, parts: Sequence[StoredColumn], paths: Sequence[Path], cast: str, keep_padding: bool) -> None:
        self.parts, self._paths, self._cast = parts, paths, cast
        model = next((p for p in parts if p.kind not in ("none", "empty")), None) or min(parts, key=lambda p: p.kind)
        self.name, self.kind, self.rank = model.name, model.kind, max(p.stored_shapes.shape[1] for p in parts)
        self._plain_text = all(part.plain_text for part in parts)
        self._keep_padding = keep_padding and self.rank > 0 and self.kind != "tree"
        self._dtype = self._reconcile(model)
        self._storage = storage_dtype(self._dtype)
        self.children = {
            key: Column([p.children.get(key) or Absent(p, key) for p in parts], paths, cast, keep_padding)
            for key in (model.children if cast == "source" else sorted(model.children))
        }

    def _reconcile(self, model: StoredColumn) -> str:
        """Check that the shards agree, and return the dtype they share."""
        misfits = [
            (part, path)
            for part, path in zip(self.parts, self._paths, strict=True)
            if not (part.kind == "none" or (part.kind == "empty" and self.rank and self.kind != "tree"))
            and (part.kind, part.stored_shapes.shape[1], part.children.keys())
            != (self.kind, self.rank, model.children.keys())
        ]
        forms = [form for part in self.parts for form in part.forms if form.kind != "none"]
        if misfits and shares_tree(forms):  # As the same items would in one file.
            self.kind, self.rank, self._keep_padding = "tree", 1, False
        elif misfits and not all(form.kind == "tree" for form in forms):
            part, path = misfits[0]
            found = [f"{p.kind} of rank {p.stored_shapes.shape[1]}{list(p.children) or ''}" for p in (part, model)]
            raise ValueError(
                f"column {self.name!r} holds {found[0]} in {str(path)!r}, which does not fit the other shards: "
                f"one holds {found[1]}, and the highest rank is {self.rank}"
            )
        numbers = [part for part in self.parts if part.kind == "number" == self.kind]
        filled = [part for part in numbers if len(numbers) > 1 and part.stored_shapes.all(1).any()] or numbers[:1]
        restore = self._cast.endswith("_src")
        try:
            return promote([p.source_dtype.str if restore and p.source_dtype else p.dtype for p in filled] or ["|u1"])
        except TypeError as error:
            raise ValueError(f"column {self.name!r} differs between {list(map(str, self._paths))}: {error}") from None

    def _fit(self, shapes: np.ndarray) -> np.ndarray:
        """Give the shapes of a shard that has only None or empty lists the column's rank."""
        missing = self.rank - shapes.shape[1]
        return np.pad(shapes, ((0, 0), (0, missing))) if missing > 0 else shapes[:, : self.rank]

    def shapes(self) -> np.ndarray:
        return np.concatenate([self._fit(p.stored_shapes if self._cast == "source" else p.shapes) for p in self.parts])

    @functools.cached_property
    def largest(self) -> tuple[int, ...]:
        sizes = [[int(axis.max(initial=0)) for axis in self._fit(part.stored_shapes).T] for part in self.parts]
        return tuple(map(max, zip(*sizes, strict=True)))

    @functools.cached_property
    def ragged(self) -> bool:
        """Whether items differ in shape, or are cropped by a shape column."""
        return self.rank > 0 and any(
            part.crop is not None or (self._fit(part.stored_shapes) != self.largest).any() for part in self.parts
        )

    @functools.cached_property
    def stackable(self) -> bool:
        return self.kind not in ("tree", "dict") and all(part.present is None for part in self.parts)

    @property
    def dense(self) -> bool:
        """Whether several rows come as one array."""
        return self.stackable and self._cast != "source" and (self._keep_padding or not self.ragged)

    @property
    def dtype(self) -> np.dtype | torch.dtype:
        if self.kind == "number":
            return public_dtype(self._dtype)
        if stored := [part.string_dtype for part in self.parts if part.string_dtype is not None]:
            return max(stored, key=lambda dtype: dtype.itemsize)
        return np.dtype({"text": "U", "bytes": "S", "empty": "V1"}.get(self.kind, "O"))

    @property
    def type_name(self) -> str:
        if self.kind == "number":
            return str(self.dtype).removeprefix("torch.")
        return self.kind if self.kind in ("text", "bytes") else "object"

    def leaves(self) -> list["Column"]:
        return [leaf for child in self.children.values() for leaf in child.leaves()] or [self]

    def reader(self, shard: int) -> Callable[[int], Any]:
        """Return `get` for one shard. For most columns, nothing is then left to decide at each read."""
        part, kind, dtype = self.parts[shard], self.kind, self._dtype
        plain = self.stackable and not (self._cast == "source" or self._keep_padding or self._plain_text)
        if not plain or (part.kind, part.dtype) != (kind, dtype):
            return functools.partial(self.get, shard)
        read, cast = part.reader(), self._cast
        return lambda row: cast_block(read(row), kind, dtype, cast)

    def get(self, shard: int, row: int, raw: bool = False) -> Any:
        part = self.parts[shard]
        if self.kind == "dict":
            if part.form(row).kind == "none":
                return None
            return {key: child.get(shard, row, raw) for key, child in self.children.items()}
        if self._cast == "source" and not raw:
            return self._source(part, row)
        if self.kind == "tree":
            return cast_block(self._source(part, row), "tree", "", self._cast)
        block = self._block(shard, row, raw or self._keep_padding)
        return None if block is None else self._finish(block, raw)

    def _source(self, part: StoredColumn, row: int) -> Any:
        # Cropping undoes the padded layout, but would alter what the ragged one was given.
        block = part.read(row, part.pads and not self._keep_padding)
        if block is None or part.kind == "tree":
            return block
        form = part.form(row)
        if self._keep_padding:
            if form.kind == "empty":  # Padding gives it values, like those of the other items.
                form = next(each for other in self.parts for each in other.forms if each.kind == self.kind)
                block = np.empty((0,) * self.rank, self._block_dtype)
            block, form = self._pad(block), form._replace(ints=())
        return rebuild(block, form)

    def _block(self, shard: int, row: int, padded: bool) -> Any:
        part = self.parts[shard]
        block = part.read(row, not padded)
        if block is None:
            return None
        if part.kind != self.kind or part.dtype != self._dtype:
            block = self._adapt(block, shard)
        return self._pad(block) if padded and self.rank else block

    def _adapt(self, block: np.ndarray, shard: int) -> np.ndarray:
        if not block.size:
            shape = block.shape + (0,) * (self.rank - self.parts[shard].stored_shapes.shape[1])
            return np.empty(shape, self._block_dtype)
        try:
            return convert(block, self._storage)
        except ValueError as error:
            raise ValueError(f"column {self.name!r} of {str(self._paths[shard])!r}: {error}") from None

    @property
    def _block_dtype(self) -> np.dtype:
        return self._storage if self.kind == "number" else np.dtype("V1" if self.kind == "empty" else "O")

    def _pad(self, block: np.ndarray) -> np.ndarray:
        if block.shape == self.largest:
            return block
        padded = np.zeros(self.largest, block.dtype)
        if block.dtype == object:
            padded.fill("" if self.kind == "text" else b"")
        padded[tuple(map(slice, block.shape))] = block
        return padded

    def _finish(self, block: Any, raw: bool) -> Any:
        if raw and self.kind == "text":
            strings = np.array(block, object)
            data = [each.encode(self.parts[0].encoding, "surrogatepass") for each in strings.flat]
            return as_numpy_strings(np.array(data, object).reshape(strings.shape)[()], "bytes")
        cast = "none" if raw else "as_builtin" if self._plain_text and not isinstance(block, str) else self._cast
        return cast_block(block, self.kind, self._dtype, cast)

    def gather(self, rows: Rows, raw: bool = False) -> Any:
        """Return several rows: as one array where they all have one shape, else as a list."""
        if not (self.dense or (raw and self.stackable)):
            return [self.get(shard, row, raw) for shard, run in rows for row in run.tolist()]
        stacked = np.empty((sum(len(run) for _, run in rows), *self.largest), self._block_dtype)
        start = 0
        for shard, run in rows:
            part = self.parts[shard]
            block = None if self.ragged or part.kind != self.kind else part.read_dense(run)
            if block is None:
                for position, row in enumerate(run.tolist(), start):
                    stacked[position] = self._block(shard, row, True)
            else:
                stacked[start : start + len(run)] = block if part.dtype == self._dtype else self._adapt(block, shard)
            start += len(run)
        return self._finish(stacked, raw)


class Absent(StoredColumn):
    """A key of a nested dict, in a shard where that dict is always None."""

    def __init__(self, parent: StoredColumn, key: str) -> None:
        super().__init__()
        self.name, self.kind, self.dtype, self.forms = f"{parent.name}/{key}", "none", "|u1", [Form("none")]
        self.stored_shapes = np.empty((len(parent.shapes), 0), np.int64)

    def read(self, row: int, cropped: bool) -> None:
        return None


class Shapes(StoredColumn):
    """The shape column of a ragged column."""

    def __init__(self, name: str, column: Column, shard: int) -> None:
        super().__init__()
        self._values = column._fit(column.parts[shard].shapes)
        self.name, self.kind, self.dtype = name, "number", "<i4" if max(column.largest) < 2**31 else "<i8"
        self.forms = [Form("number", "array", self.dtype)]
        self.stored_shapes = np.broadcast_to(column.rank, (len(self._values), 1))

    def read(self, row: int, cropped: bool) -> np.ndarray:
        return self._values[row].astype(self.dtype)

    def read_dense(self, rows: np.ndarray) -> np.ndarray:
        return self._values[rows].astype(self.dtype)
