"""KenLM's binary files, through its own library."""

import mmap
import os
from pathlib import Path
from typing import Any

from ...core._optional import require
from ...core.paths import PathLike
from .model import NgramModel


class KenlmBinary(NgramModel):
    def __init__(self, path: Path) -> None:
        self._kenlm = require("kenlm", f"Reading {path}, a KenLM binary file,")
        self._path, self._name = path.resolve(), str(path)
        config = self._kenlm.Config()
        config.load_method = self._kenlm.LoadMethod.LAZY
        try:
            self._model = self._kenlm.Model(os.fspath(path), config)
        except OSError as error:
            raise ValueError(f"{path}: kenlm cannot read it: {error}") from error

    @property
    def order(self) -> int:
        return self._model.order

    def save(self, path: PathLike) -> None:
        raise ValueError(
            f"{self._name}: a KenLM binary file does not list its n-grams: save from its ARPA file instead"
        )

    def start(self, boundary: bool = True) -> Any:
        state = self._kenlm.State()
        (self._model.BeginSentenceWrite if boundary else self._model.NullContextWrite)(state)
        return state

    def score(self, state: Any, word: str) -> tuple[Any, float]:
        after = self._kenlm.State()
        return after, self._model.BaseScore(state, word, after)

    def unigrams(self) -> dict[str, float]:
        # The library does not list the words. They end the file, from <unk> on, each followed by a zero byte.
        with self._path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            start = content.rfind(b"<unk>\0")
            if start < 0:
                raise ValueError(f"{self._name}: does not list its words: build it again without build_binary's -v")
            words = _decode_words(content[start:], self._name)
        empty = self.start(False)
        return {word: self.score(empty, word)[1] for word in words if word == "<unk>" or word in self._model}

    def __reduce__(self) -> tuple[Any, ...]:
        return NgramModel.load, (os.fspath(self._path),)


def _decode_words(words: bytes, name: str) -> list[str]:
    try:
        return words.decode().split("\0")
    except UnicodeDecodeError:
        raise ValueError(f"{name}: its words are not UTF-8: load its ARPA file instead, with encoding=") from None
