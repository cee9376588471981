"""The open shards of a dataset, joined into one set of rows and columns."""

import bisect
import contextlib
import hashlib
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._codec.format import LAYOUT_ATTRIBUTE, VERSION, VERSION_ATTRIBUTE
from .columns import Column, Rows, Shapes
from .file import File, HDFFileError
from .padded import default_attributes, open_padded
from .ragged import open_ragged
from .stored import Shard

_READERS = {"ragged": open_ragged, "padded": open_padded}


def _open_shard(file: File) -> Shard:
    with file.blame():
        version, layout = int(file.attribute(VERSION_ATTRIBUTE, VERSION)), file.attribute(LAYOUT_ATTRIBUTE, "padded")
        if version > VERSION or layout not in _READERS:
            raise HDFFileError(
                f"{str(file.path)!r} is in a newer format (layout {layout!r}, version {version}) than this "
                f"tensorwrench-data reads (up to version {VERSION}); upgrade it"
            )
        shard = _READERS[layout](file)
    file.finish_opening()
    return shard


class Table:
    def __init__(
        self, paths: Sequence[Path], file_kwds: Mapping[str, Any], cast: str, keep_padding: Collection[str]
    ) -> None:
        with contextlib.ExitStack() as stack:
            shards = [_open_shard(stack.enter_context(contextlib.closing(File(path, file_kwds)))) for path in paths]
            self.identities = [hashlib.sha256(repr(shard.identity).encode()).hexdigest() for shard in shards]
            self._shards = [shard for shard in shards if len(shard)] or shards[:1]
            self._starts = [0, *itertools.accumulate(map(len, self._shards))]
            self.length = self._starts.pop()
            self._join(cast, keep_padding)
            self._files = [shard.file for shard in shards]
            self._readers: dict[tuple[int, bool], list[tuple[str, Callable[[int], Any]]]] = {}
            stack.pop_all()

    def _join(self, cast: str, keep_padding: Collection[str]) -> None:
        first, paths = self._shards[0], [shard.file.path for shard in self._shards]
        self.item_type, suffix = first.attrs["item_type"], first.attrs["shape_suffix"]
        for shard, path in zip(self._shards, paths, strict=True):
            if shard.columns.keys() != first.columns.keys() or shard.attrs["item_type"] != self.item_type:
                raise ValueError(
                    f"shards must have the same columns, but {str(path)!r} has a {shard.attrs['item_type']} of "
                    f"{list(shard.columns)} and {str(paths[0])!r} a {self.item_type} of {list(first.columns)}"
                )
        if self.length and (unknown := set(keep_padding) - first.columns.keys()):
            raise ValueError(f"keep_padding names {sorted(unknown)}, but the columns are {list(first.columns)}")

        self.columns: dict[str, Column] = {}
        self.added = [name for name in first.attrs.get("added_columns", ()) if name in first.columns]
        for name in first.columns:
            parts = [shard.columns[name] for shard in self._shards]
            column = self.columns[name] = Column(parts, paths, cast, name in keep_padding)
            if column.ragged and name + suffix not in first.columns:
                shapes = [Shapes(name + suffix, column, shard) for shard in range(len(paths))]
                self.columns[name + suffix] = Column(shapes, paths, cast, False)
                self.added.append(name + suffix)
        if self.item_type == "tuple":
            order = sorted(self.columns, key=lambda name: (not name.isdecimal(), len(name), name))
        else:
            order = list(self.columns) if first.ordered or cast == "source" else sorted(self.columns)
        self.columns = {name: self.columns[name] for name in order}
        self.own = {name: column for name, column in self.columns.items() if name not in self.added}

    @property
    def attrs(self) -> dict[str, Any]:
        dtypes = {name: column.dtype for name, column in self.own.items()}
        attrs = default_attributes() | {"src_np_dtypes": dtypes} | self._shards[0].attrs
        if len(self._shards) > 1:
            attrs["global_hash_value"] = sum(shard.attrs["global_hash_value"] for shard in self._shards) % 2**31
        return attrs | {"length": self.length, "added_columns": self.added}

    def column(self, name: str) -> Column:
        """Return a column by name. `"audio/samples"` reaches into a nested dict."""
        if name in self.columns:
            return self.columns[name]
        pending = list(self.columns.values())
        for column in pending:
            if column.name == name:
                return column
            pending.extend(column.children.values())
        raise ValueError(f"no column {name!r}; the columns are {[column.name for column in pending]}")

    def item(self, position: int, with_added: bool) -> Any:
        shard, row = self.locate(position)
        readers = self._readers.get((shard, with_added))
        if readers is None:
            columns = self.columns if with_added else self.own
            readers = self._readers[shard, with_added] = [(name, each.reader(shard)) for name, each in columns.items()]
        if self.item_type == "tuple":
            return tuple([read(row) for _, read in readers])
        return {name: read(row) for name, read in readers}

    def locate(self, position: int) -> tuple[int, int]:
        shard = bisect.bisect_right(self._starts, position) - 1
        return shard, position - self._starts[shard]

    def runs(self, positions: np.ndarray) -> Rows:
        if not len(positions):
            return []
        shards = np.searchsorted(self._starts, positions, "right") - 1
        edges = [0, *(np.flatnonzero(np.diff(shards)) + 1).tolist(), len(positions)]
        return [(int(shards[a]), positions[a:b] - self._starts[shards[a]]) for a, b in itertools.pairwise(edges)]

    def close(self) -> None:
        for file in self._files:
            file.close()
