"""What a column of one file offers, whatever the layout."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._codec.records import Form
from .file import File, HDFFileError


class StoredColumn(ABC):
    """Values come as blocks: an array, a str, bytes, an object array of those, a tree or None."""

    name: str
    kind: str
    dtype: str
    stored_shapes: np.ndarray  # (items, rank)
    forms: list[Form]
    form_ids: np.ndarray | None = None
    crop: np.ndarray | None = None  # The true shapes, where a shape column gives them.
    pads = False  # Whether the stored shapes include padding that the writer added.
    plain_text = False  # Whether several strings come as a list under every cast.
    source_dtype: np.dtype | None = None  # Where it differs from the stored one.
    string_dtype: np.dtype | None = None  # Where HDF5 itself holds strings.
    encoding = "utf-8"

    def __init__(self) -> None:
        self.children: dict[str, StoredColumn] = {}
        self._lost_shapes: dict[int, str] = {}  # Why the shape column has nothing for these rows.

    @abstractmethod
    def read(self, row: int, cropped: bool) -> Any:
        """Return one item's block, in memory of its own."""

    def reader(self) -> Callable[[int], Any]:
        """Return a fast `read(row, True)` for a column without None. Single numbers may come as numpy scalars."""
        return functools.partial(self.read, cropped=True)

    def string_lengths(self) -> np.ndarray:
        """Return the length of each item, in a column of single strings."""
        return np.zeros(len(self.stored_shapes), np.int64)

    def read_dense(self, rows: np.ndarray) -> np.ndarray | None:
        """Return the stacked, uncropped blocks of `rows`, if there is a faster way than one by one."""
        return None

    def form(self, row: int) -> Form:
        return self.forms[0 if self.form_ids is None else self.form_ids.item(row)]

    @property
    def shapes(self) -> np.ndarray:
        return self.stored_shapes if self.crop is None else self.crop

    @functools.cached_property
    def present(self) -> np.ndarray | None:
        """Which items are not None, or None if all have a value."""
        known = np.array([form.kind != "none" for form in self.forms])
        if known.all():
            return None
        return np.zeros(len(self.shapes), bool) if self.form_ids is None else known[self.form_ids]

    def true_shape(self, row: int) -> list[int]:
        if row in self._lost_shapes:
            raise HDFFileError(self._lost_shapes[row])
        return self.shapes[row].tolist()

    def crop_by(self, column: "StoredColumn") -> bool:
        """Take the true shapes from `column`, and tell whether it is fit to give them."""
        count, rank = self.stored_shapes.shape
        if not (
            self.kind in ("number", "text", "bytes", "empty")
            and column.kind == "number"
            and column.dtype[1] in "iu"
            and column.present is None
            and column.stored_shapes.shape[1] == 1
            and (column.stored_shapes == rank).all()
        ):
            return False
        crop = column.read_dense(np.arange(count))
        if crop is None:
            crop = self.stored_shapes.copy()
            for row in range(count):
                try:
                    crop[row] = column.read(row, False)
                except HDFFileError as error:
                    self._lost_shapes[row] = str(error)
        crop = crop.astype(np.int64)
        if ((crop < 0) | (crop > self.stored_shapes)).any():
            return False
        self.crop = crop
        return True


def crop_block(block: Any, shape: list[int]) -> Any:
    return block[tuple(map(slice, shape))].copy() if shape and list(block.shape) != shape else block


@dataclass
class Shard:
    """One open file."""

    file: File
    attrs: dict[str, Any]
    columns: dict[str, StoredColumn]  # In the order written, without the shape columns that the writer added.
    ordered: bool  # Whether that order was asked for.
    identity: object  # Equal for two openings of the same data.

    def __len__(self) -> int:
        return int(self.attrs["length"])
