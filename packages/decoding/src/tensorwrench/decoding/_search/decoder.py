"""The beam search that users call."""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

from ...core._checks import as_int
from ...core.paths import PathLike
from .._compiled import compiled_or
from .._ngrams.model import NgramModel
from .._vocabulary import Vocabulary, Word
from ..scores import Lengths, Scores, check_frames, check_scores, frame_blocks, refuse_probabilities, split_rows
from . import twin
from .numbered import NumberedModel
from .preparation import Options, as_hotwords, as_number, hides_word_ends, make_lexicon
from .pretrained import read_folder
from .reading import read_words

_WIDEST_BEAM = _LONGEST_LIST = 100_000
_SECONDS_BETWEEN_SIGNAL_CHECKS = 0.1


class Hypothesis(NamedTuple):
    """A transcript, its score, its words with their frames, and the labels that spell it."""

    text: str
    score: float
    words: list[Word]
    labels: list[int]


class BeamDecoder:
    """CTC prefix beam search, with or without a language model.

    A hypothesis scores `ln P(labels | audio) + alpha * ln P(words) + beta * len(words)`, plus its hotwords' bonuses.

    Args:
        vocabulary: the text of each class.
        lm: an `NgramModel`, the path of one, or any object with `start()`, `score(state, word)` and `finish(state)`.
        alpha: the weight of `lm`.
        beta: a bonus for each word. By default 1.5 with `lm`, and 0 without.
        beam_width: the most prefixes that a frame keeps, up to 100,000. If all fit, the search is exhaustive.
        hotwords: words or phrases, each with the bonus that it earns whenever it occurs. A list gives each 5.
        margin: prefixes that score this far under the best are dropped. By default 8, times `sqrt(beam_width / 100)`
            for a wider beam.
        unknown_penalty: what a word that `lm` lacks loses, besides counting as `<unk>`. In log10, as `lm`'s scores are.
        letter_penalty: what such a word also loses for each letter.
        score_boundary: whether `lm` scores a row as a sentence, between `<s>` and `</s>`.

    >>> import numpy as np
    >>> decoder = BeamDecoder(Vocabulary(["<blank>", "|", "A", "B"]))
    >>> [[best]] = decoder(9 * np.eye(4)[[2, 2, 3, 0, 3, 1, 2]])
    >>> best.text, [(word.start, word.end) for word in best.words]
    ('ABB A', [(0, 5), (6, 7)])
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        lm: Any = None,
        alpha: float = 0.3,
        beta: float | None = None,
        beam_width: int = 100,
        hotwords: Mapping[str, float] | Iterable[str] | None = None,
        *,
        margin: float | None = None,
        unknown_penalty: float = 0.0,
        letter_penalty: float = 0.75,
        score_boundary: bool = True,
    ) -> None:
        if not isinstance(vocabulary, Vocabulary):
            raise TypeError(f"vocabulary must be a Vocabulary(tokens, blank), not {type(vocabulary).__name__}")
        beam_width = as_int("beam_width", beam_width, least=1)
        if beam_width > _WIDEST_BEAM:
            raise ValueError(f"beam_width must be at most {_WIDEST_BEAM}, got {beam_width}")
        self._settings: dict[str, Any] = {
            "alpha": as_number("alpha", alpha, 0, 100),
            "beta": as_number("beta", (0.0 if lm is None else 1.5) if beta is None else beta, -100, 100),
            "beam_width": beam_width,
            "hotwords": as_hotwords(hotwords),
            "margin": as_number("margin", 0.8 * math.sqrt(max(beam_width, 100)) if margin is None else margin, 1),
            "unknown_penalty": as_number("unknown_penalty", unknown_penalty),
            "letter_penalty": as_number("letter_penalty", letter_penalty),
            "score_boundary": bool(score_boundary),
        }
        self._vocabulary, self._lm = vocabulary, _as_model(lm)
        lexicon = make_lexicon(vocabulary, self._lm, self._settings["hotwords"], self._settings["beta"] != 0)
        self._module = compiled_or(twin)
        # The compiled search reads plain words itself, which is faster.
        self._by_label = self._module is twin or hides_word_ends("".join(piece.text for piece in vocabulary.pieces))
        numbers = {**self._settings, "blank": vocabulary.blank, "weight": self._settings["alpha"] * math.log(10)}
        numbers["by_label"] = self._by_label
        self._prepared = self._module.Prepared(lexicon, Options(*(numbers[field] for field in Options._fields)))
        is_compiled = type(self._lm) is NgramModel and type(self._lm._ngrams) is getattr(self._module, "Ngrams", None)
        self._calls_python = self._lm is not None and not (is_compiled and lexicon.words)
        self._words = lexicon.words.decode(errors="surrogateescape").split("\n") if self._calls_python else []

    @classmethod
    def from_pretrained(cls, folder: PathLike, **options: Any) -> "BeamDecoder":
        """Read the local folder of a Hugging Face model "with LM". `options` override what it holds."""
        return cls(**read_folder(folder) | options)

    @property
    def vocabulary(self) -> Vocabulary:
        return self._vocabulary

    @property
    def lm(self) -> Any:
        return self._lm

    def __call__(
        self,
        scores: "Scores | Sequence[Scores]",
        lengths: "Lengths | None" = None,
        batch_first: bool | None = None,
        nbest: int = 1,
        *,
        threads: int | None = None,
    ) -> list[list[Hypothesis]]:
        """Return, for each row, up to `nbest` different texts, best first.

        Args:
            scores: logits or log-probabilities, as a tensor on any device or an array: (T, N, C), (T, C) for a batch
                of one, or a list of (T, C) rows.
            lengths: each row's number of frames, T by default.
            batch_first: whether `scores` is (N, T, C). Left out, the layout is (T, N, C), and scores that look like
                (N, T, C) are an error.
            nbest: the most hypotheses for a row. No list is longer than 100,000.
            threads: how many rows are searched at once. By default `torch.get_num_threads()` in a program that uses
                torch, and otherwise the number of CPUs. It is 1 for an `lm` that is called through Python.
        """
        rows = split_rows(scores, lengths, batch_first, len(self._vocabulary))
        nbest = _as_nbest(nbest)
        if threads is None:
            threads = 1 if self._calls_python else _default_threads()
        threads = min(as_int("threads", threads, least=1), len(rows))
        for n, row in enumerate(rows):
            refuse_probabilities(f"row {n} of scores", row)
        stopped = threading.Event()

        def check() -> None:
            if stopped.is_set():
                raise CancelledError

        def decode(n: int) -> list[Hypothesis]:
            search = self._search(nbest)
            _feed(search, rows[n], f"row {n} of scores", check)
            return self._results(search, check)

        if threads <= 1:
            return [decode(n) for n in range(len(rows))]
        pool = ThreadPoolExecutor(threads)
        try:
            futures = {n: pool.submit(decode, n) for n in sorted(range(len(rows)), key=lambda n: -len(rows[n]))}
            return [_await(futures[n]) for n in range(len(rows))]
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)

    def stream(self, nbest: int = 1) -> "DecodingStream":
        """Start a row whose frames come in chunks. Its result is that of the whole row."""
        return DecodingStream(self._search(_as_nbest(nbest)), self)

    def __repr__(self) -> str:
        settings = {**self._settings, "hotwords": len(self._settings["hotwords"])}
        return f"<BeamDecoder, lm={self._lm!r}, {', '.join(f'{name}={value}' for name, value in settings.items())}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"vocabulary": self._vocabulary, "lm": self._lm, **self._settings}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state["beam_width"] = min(state["beam_width"], _WIDEST_BEAM)  # Release 0.2 had no limit.
        BeamDecoder.__init__(self, **state)

    def _search(self, nbest: int) -> Any:
        if self._calls_python:
            model = NumberedModel(self._lm, self._words, self._settings["score_boundary"])
        else:
            model = self._lm and self._lm._ngrams
        return self._module.Search(self._prepared, model, nbest)

    def _results(self, search: Any, check: Callable[[], None] = lambda: None) -> list[Hypothesis]:
        hypotheses = []
        for text, score, spans, labels in search.results(check):
            check()
            words = list(map(Word._make, spans))
            if self._by_label:
                text, words = self._vocabulary.decode(labels), read_words(self._vocabulary, labels, words)
            hypotheses.append(Hypothesis(text, score, words, labels))
        return hypotheses


class DecodingStream:
    """One row's search, from `BeamDecoder.stream`. Frames are counted from the stream's start."""

    def __init__(self, search: Any, decoder: BeamDecoder, /) -> None:
        self._search, self._decoder = search, decoder
        self._closed = ""
        self._is_new = True
        self._lock = threading.Lock()

    def feed(self, chunk: Scores) -> None:
        """Take the next frames, of shape (T, C). A chunk that is refused leaves the stream as it was."""
        chunk = check_scores("chunk", chunk, len(self._decoder.vocabulary))
        check_frames("chunk", chunk)
        with self._lock:
            self._check_open()
            if self._is_new and len(chunk):
                refuse_probabilities("chunk", chunk)
                self._is_new = False
            self._closed = "an earlier feed was interrupted"
            _feed(self._search, chunk, "chunk")
            self._closed = ""

    def peek(self) -> list[Hypothesis]:
        """Return what `finish` would, but keep the stream open. Later frames may change any of it."""
        with self._lock:
            self._check_open()
            return self._decoder._results(self._search)

    def finish(self) -> list[Hypothesis]:
        """End the row, and return its best hypotheses."""
        with self._lock:
            self._check_open()
            results = self._decoder._results(self._search)
            self._search, self._closed = None, "it is finished"
            return results

    def _check_open(self) -> None:
        if self._closed:
            raise RuntimeError(f"this stream cannot be used, since {self._closed}: start another with decoder.stream()")


def _feed(search: Any, row: Scores, name: str, check: Callable[[], None] = lambda: None) -> None:
    """Ctrl-C reaches only the main thread. Any other is stopped by `check`, which is called often and may raise."""
    for frames in frame_blocks(row):
        while len(frames):
            check()
            taken = search.advance(frames, check)
            if not taken:
                check_frames(name, row)
            frames = frames[taken:]


def _await(future: Future[list[Hypothesis]]) -> list[Hypothesis]:
    """A signal that the system gives to another thread does not wake this one, so it wakes by itself."""
    while not wait([future], _SECONDS_BETWEEN_SIGNAL_CHECKS).done:
        pass
    return future.result()


def _default_threads() -> int:
    torch = sys.modules.get("torch")
    return (os.cpu_count() or 1) if torch is None else torch.get_num_threads()


def _as_model(lm: Any) -> Any:
    if isinstance(lm, str | os.PathLike):
        return NgramModel.load(lm)
    if lm is not None and not all(callable(getattr(lm, method, None)) for method in ("start", "score", "finish")):
        raise TypeError(
            f"lm must be an NgramModel, a path, or an object with start, score and finish, not {type(lm).__name__}"
        )
    return lm


def _as_nbest(nbest: int) -> int:
    return min(as_int("nbest", nbest, least=1), _LONGEST_LIST)
