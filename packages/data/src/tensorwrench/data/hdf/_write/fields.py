"""Gather the values of one key over all items, checking that they make a column."""

import itertools
from array import array
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._codec.dtypes import convert, promote, public_dtype, storage_dtype
from .._codec.format import as_bytes, checksum
from .._codec.records import NONE, Form, Record, decode, flatten, shares_tree
from .._codec.trees import encode_tree, restore
from .spool import Scratch, Spool

Keys = tuple[str, ...]
Encoded = Record | dict[str, "Encoded"]

_DICT = Record(Form("dict"))
_MAX_INT_POSITIONS = 1 << 16  # Forms go in the manifest, which must stay small.


def misfit(item: int, keys: Keys, problem: object, error: type[Exception] = ValueError) -> Exception:
    return error(f"item {item}, key {'/'.join(keys)!r}: {problem}")


def encode(value: Any, item: int, keys: Keys) -> Encoded:
    """Return the record of `value`, or a dict of them if it is a mapping with text keys."""
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: encode(each, item, (*keys, key)) for key, each in value.items()}
    try:
        return flatten(value) or encode_tree(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise misfit(item, keys, error, TypeError if isinstance(error, TypeError) else ValueError) from None


class Variant(NamedTuple):
    form: Form
    rank: int
    filled: bool  # Empty arrays have no say in the dtype: torch.tensor([]) is float32 among any labels.

    def describe(self) -> str:
        if self.form.kind == "number":
            return f"{public_dtype(self.form.dtype)} of rank {self.rank}"
        names = {"empty": "an empty list", "tree": "an irregular value", "dict": "a dict"}
        return names.get(self.form.kind, f"{self.form.kind} of rank {self.rank}")

    def shares_block_with(self, other: "Variant") -> bool:
        low, high = sorted((self, other), key=lambda variant: (variant.form.kind != "empty", variant.rank))
        if "none" in (low.form.kind, high.form.kind):
            return True
        if low.form.kind == "empty":
            return high.form.kind != "tree" and high.rank >= low.rank
        if low.form.kind != high.form.kind or (low.rank != high.rank and low.form.kind != "tree"):
            return False
        try:
            return not (low.form.kind == "number" and low.filled and high.filled) or bool(
                promote([low.form.dtype, high.form.dtype])
            )
        except TypeError:
            return False


class Field:
    """A column being written. Values go to a spool, and a few numbers per item stay in memory."""

    def __init__(self, keys: Keys, scratch: Scratch) -> None:
        self.keys, self._scratch = keys, scratch
        self.children: dict[str, Field] | None = None
        self.irregular = False
        self._reset()

    def _reset(self) -> None:
        self.spool = Spool(self._scratch)
        self.variants: dict[Variant, int] = {}
        self.variant_ids, self.checksums = array("I"), array("I")
        self.ends, self.lengths, self._sizes = array("q"), array("q"), array("q")
        self._examples: dict[Variant, int] = {}  # The first item of each variant, leaving out where its ints are.
        self._int_positions = 0

    def __len__(self) -> int:
        return len(self.ends)

    def add(self, value: Encoded) -> None:
        record = _DICT if isinstance(value, dict) else value
        number = self.variants.get((record.form, len(record.shape), len(record.payload) > 0))  # type: ignore[call-overload]
        if number is None:
            if record.form.ints and self._int_positions + len(record.form.ints) > _MAX_INT_POSITIONS:
                return self.add(encode_tree(restore(record)))
            number = self._admit(Variant(record.form, len(record.shape), len(record.payload) > 0))
        if isinstance(value, dict):
            self._add_children(value)
        elif self.children:
            self._add_children(dict.fromkeys(self.children, NONE))
        self.spool.append(record.payload)
        self.variant_ids.append(number)
        self.checksums.append(checksum(record.payload))
        self.ends.append(self.spool.size)
        self.lengths.append(record.length)
        self._sizes.extend(record.shape)

    def _admit(self, variant: Variant) -> int:
        for other, item in self._examples.items():
            if not variant.shares_block_with(other):
                if not shares_tree([variant.form, other.form]):
                    raise misfit(
                        len(self), self.keys, f"got {variant.describe()}, but item {item} has {other.describe()}"
                    )
                self.irregular = True
        self._examples.setdefault(variant._replace(form=variant.form._replace(ints=())), len(self))
        self._int_positions += len(variant.form.ints)
        return self.variants.setdefault(variant, len(self.variants))

    def _add_children(self, values: Mapping[str, Encoded]) -> None:
        if self.children is None:
            self.children = {key: Field((*self.keys, key), self._scratch) for key in values}
            for child, _ in itertools.product(self.children.values(), range(len(self))):
                child.add(NONE)
        add_to_fields(self.children, values, len(self), self.keys)

    @property
    def kind(self) -> str:
        kinds = {variant.form.kind for variant in self.variants}
        return next(k for k in ("tree", "dict", "number", "text", "bytes", "empty", "none") if k in kinds)

    @property
    def dtype(self) -> str:
        """The name of the dtype that the values are stored in."""
        numbers = [variant for variant in self.variants if variant.form.kind == "number"]
        if not numbers:
            return "|u1"
        return promote([variant.form.dtype for variant in [v for v in numbers if v.filled] or numbers[:1]])

    def shapes(self) -> np.ndarray:
        """Return each item's shape. None and empty lists have size 0 on the axes they lack."""
        ranks = np.array([variant.rank for variant in self.variants])
        shapes = np.zeros((len(self), ranks.max()), "<i8")
        shapes[np.arange(ranks.max()) < ranks[np.asarray(self.variant_ids), None]] = self._sizes
        return shapes

    def records(self) -> Iterator[Record]:
        """Return the records added so far, even if the field is reset meanwhile."""
        variants, spool, sizes = list(self.variants), self.spool, iter(self._sizes)
        spans = itertools.pairwise(itertools.chain([0], self.ends))
        return (
            Record(variants[n].form, tuple(itertools.islice(sizes, variants[n].rank)), spool.read(*span), length)
            for n, span, length in zip(self.variant_ids, spans, self.lengths, strict=True)
        )

    def settle(self) -> None:
        """Bring all items to one representation, now that the last is known."""
        for child in (self.children or {}).values():
            child.settle()
        if self.irregular:
            self._rewrite(lambda record: record if record.form.kind == "none" else encode_tree(restore(record)))
        elif self.kind == "number":
            dtype = storage_dtype(self.dtype)
            if any(v.filled and storage_dtype(v.form.dtype) != dtype for v in self.variants):
                self._rewrite(
                    lambda r: r._replace(payload=as_bytes(convert(decode(r), dtype))) if len(r.payload) else r
                )

    def _rewrite(self, change: Callable[[Record], Record]) -> None:
        records, spool = self.records(), self.spool
        self._reset()
        for item, record in enumerate(records):
            try:
                changed = change(record)
            except ValueError as error:
                raise misfit(item, self.keys, error) from None
            self.add(changed)
        spool.truncate(0)

    def walk(self) -> list["Field"]:
        """Return this field and all that are nested in it."""
        return [self, *(field for child in (self.children or {}).values() for field in child.walk())]


def add_to_fields(fields: Mapping[str, Field], values: Mapping[str, Encoded], item: int, parents: Keys = ()) -> None:
    if values.keys() != fields.keys():
        for key in fields.keys() - values.keys():
            raise misfit(item, (*parents, key), "missing, but earlier items have it; use None for an absent value")
        extra = next(key for key in values if key not in fields)
        raise misfit(item, (*parents, extra), "earlier items do not have it; give them None for an absent value")
    for key, field in fields.items():
        field.add(values[key])
