"""An n-gram language model, from any of its files."""

import io
import mmap
import os
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ...core.atomic import atomic_write
from ...core.paths import PathLike, as_path
from .._compiled import compiled_or
from .._vocabulary import split_at_spaces
from . import saved, twin
from .arpa import read_arpa
from .tables import Tables

_KENLM_MAGIC = b"mmap lm "
_BYTES_AT_ONCE = 1 << 20  # So that Ctrl-C is soon noticed.


class NgramModel:
    r"""A back-off n-gram model of words. Make one with `load`.

    >>> _ = Path("lm.arpa").write_text("\\data\\\nngram 1=3\n\\1-grams:\n-99 <s>\n-0.5 </s>\n-0.25 yes\n\\end\\\n")
    >>> NgramModel.load("lm.arpa").save("lm.ngrams")
    >>> NgramModel.load("lm.ngrams").log10_probability(["yes", "yes"])
    -1.0
    """

    def __init__(self, tables: Tables, /, _name: str = "the model", _mapped: Path | None = None) -> None:
        if not isinstance(tables, Tables):
            raise TypeError(f"use NgramModel.load(path) to read a model, not NgramModel({tables!r})")
        self._tables, self._name, self._mapped = tables, _name, _mapped
        complaint = saved.damage(_name).encode(errors="backslashreplace")
        self._ngrams = compiled_or(twin).Ngrams(tables.orders, tables.has_all_contexts, tables.image, complaint)

    @staticmethod
    def load(path: PathLike, *, encoding: str | None = None) -> "NgramModel":
        """Read an ARPA file, plain or compressed, or map one from `save`. KenLM's binary files need kenlm.

        Args:
            path: the file, whose content tells its form.
            encoding: that of an ARPA file, if it is not UTF-8, UTF-16 or UTF-32. The other forms always hold UTF-8.

        Raises:
            ValueError: if the file is cut short, damaged or in another encoding. For an ARPA file, the message has
                the line or the word.
        """
        path = as_path(path)
        with path.open("rb") as file:
            if not file.seekable():
                raise ValueError(f"{path}: a model must be a regular file, not a pipe")
            magic = file.read(len(saved.MAGIC))
            if magic == _KENLM_MAGIC:
                from .kenlm_binary import KenlmBinary

                return KenlmBinary(path)
            if magic != saved.MAGIC:
                return NgramModel(read_arpa(file, str(path), encoding), str(path))
            image = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        return NgramModel(saved.open_image(image, str(path)), str(path), path.resolve())

    def save(self, path: PathLike) -> None:
        """Write a form that `load` maps: it opens at once, and processes share its memory."""
        with atomic_write(path) as file:
            file.writelines(part.data for part in saved.image_parts(self._tables, self._name))

    @property
    def order(self) -> int:
        """The length of the longest n-grams."""
        return len(self._tables.orders)

    def log10_probability(self, words: Iterable[str] | str) -> float:
        """Return that of a sentence, between `<s>` and `</s>`. A word that the model lacks counts as `<unk>`."""
        state, total = self.start(), 0.0
        for word in split_at_spaces(words) if isinstance(words, str) else words:
            if not isinstance(word, str):
                raise TypeError(f"words must be strings, got {word!r}")
            state, score = self.score(state, word)
            total += score
        return total + self.finish(state)

    def start(self, boundary: bool = True) -> Any:
        """Return the state after `<s>` or, without `boundary`, after nothing."""
        return self.score((), "<s>")[0] if boundary else ()

    def score(self, state: Any, word: str) -> tuple[Any, float]:
        """Return the state after `word`, and its log10 probability."""
        return self._ngrams.score(state, word.encode(errors="surrogateescape"))

    def finish(self, state: Any) -> float:
        """Return the log10 probability that the sentence ends."""
        return self.score(state, "</s>")[1]

    def unigrams(self) -> dict[str, float]:
        """Return each word's log10 probability with no context."""
        words = saved.read_words(self._tables, self._name)
        unigrams: dict[str, float] = {}
        with io.BytesIO(words) as file:
            while lines := file.read(_BYTES_AT_ONCE) + file.readline():
                texts = lines.decode(errors="surrogateescape").split("\n")[:-1]
                unigrams.update(zip(texts, self._ngrams.score_each(lines), strict=True))
        return unigrams

    def __repr__(self) -> str:
        return f"<NgramModel of order {self.order}, from {self._name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._mapped:
            return NgramModel._map_again, (os.fspath(self._mapped), _digest(self))
        image = b"".join(part.data for part in saved.image_parts(self._tables, self._name))
        return NgramModel._from_image, (image, self._name)

    # Pickles name these two.
    @staticmethod
    def _map_again(path: str, digest: int) -> "NgramModel":
        model = NgramModel.load(path)
        if type(model) is not NgramModel or _digest(model) != digest:
            raise ValueError(f"{path}: holds another model than when this one was pickled")
        return model

    @staticmethod
    def _from_image(image: bytes, name: str) -> "NgramModel":
        return NgramModel(saved.open_image(np.frombuffer(image, np.uint8), name), name)


def _digest(model: NgramModel) -> int | None:
    image = model._tables.image
    return None if image is None else zlib.crc32(saved.stored_checksums(image).data)
