"""What text each class stands for."""

import re
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from ..core._checks import as_int, check_choice

Kind = Literal["characters", "sentencepiece", "wordpiece"]

_NOT_TEXT = re.compile(r"<[^<>]+>|\[[^\[\]]+\]|▁?⁇▁?|")
_USUAL_BLANKS = ("", "<pad>", "[pad]", "<blank>", "<blk>")
_WORD = re.compile(r"\S+", re.ASCII)


class Word(NamedTuple):
    """A word, the frames [start, end) that it takes, and the mean probability of its labels over their frames."""

    text: str
    start: int
    end: int
    score: float


class Piece(NamedTuple):
    """What a label adds to a transcript: it ends the word before it if `opens_word`, and then adds `text`."""

    text: str
    opens_word: bool


def split_words(text: str) -> list[str]:
    """Split at ASCII white space only, as ARPA files do: a word may hold any other."""
    return _WORD.findall(text)


class Vocabulary:
    """The text of a CTC model's classes.

    Args:
        tokens: one string for each class, in order, or a mapping from token to class, such as `tokenizer.get_vocab()`.
            Tokens in angle or square brackets, such as `<unk>`, are not text.
        blank: the blank's class or token. -1 is the last class.
        kind: `"sentencepiece"` if `▁` opens a word, `"wordpiece"` if `##` continues one, or `"characters"` if a space,
            or else `|`, parts words. By default, the first of these whose mark opens a token.

    Attributes:
        pieces: what each class adds to a transcript.
        gap: the label that parts words and adds no text, or None.

    >>> vocabulary = Vocabulary(["<pad>", "|", "A", "B"])
    >>> vocabulary.encode("ABBA A")
    [2, 3, 3, 2, 1, 2]
    >>> Vocabulary(["▁a", "b", "▁b", "<blank>"], blank=-1).decode([0, 1, 1, 2])
    'abb b'
    """

    def __init__(
        self, tokens: Iterable[str] | Mapping[str, int], blank: int | str = 0, *, kind: Kind | None = None
    ) -> None:
        self.tokens = _in_order(tokens)
        self.blank = _find_blank(self.tokens, blank)
        others = [token for label, token in enumerate(self.tokens) if label != self.blank]
        self.kind = _find_kind(others) if kind is None else kind
        check_choice("kind", self.kind, ("characters", "sentencepiece", "wordpiece"))
        gap = " " if " " in others else "|"
        self.pieces = tuple(
            Piece("", False) if label == self.blank else _as_piece(token, self.kind, gap)
            for label, token in enumerate(self.tokens)
        )
        self._labels = {piece: label for label, piece in reversed(list(enumerate(self.pieces)))}
        self._longest = max(len(piece.text) for piece in self.pieces)
        self.gap = self._labels.get(Piece("", True))

    def __len__(self) -> int:
        return len(self.tokens)

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self)} classes, kind={self.kind!r}, blank={self.blank}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"tokens": self.tokens, "blank": self.blank, "kind": self.kind}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Vocabulary.__init__(self, state["tokens"], state["blank"], kind=state["kind"])

    def can_spell(self, text: str) -> bool:
        """Tell whether `encode` takes `text`."""
        return all(self._spell(word, i == 0) is not None for i, word in enumerate(split_words(text)))

    def encode(self, text: str) -> list[int]:
        """Return the fewest labels that spell the words of `text` exactly, in its letter case.

        Raises:
            ValueError: if a word cannot be spelt.
        """
        if not isinstance(text, str):
            raise TypeError(f"text must be a string, got {text!r}")
        labels: list[int] = []
        for word in split_words(text):
            spelling = self._spell(word, not labels)
            if spelling is None:
                raise ValueError(f"the vocabulary cannot spell {word!r}: {self._obstacle(word)}")
            labels += spelling
        return labels

    def decode(self, labels: Iterable[int]) -> str:
        """Return the text of `labels`, as `greedy_decode` gives them. A repeated label is a repeated letter."""
        parts = []
        for label in labels:
            label = as_int("each of labels", label)
            if not 0 <= label < len(self):
                raise ValueError(f"each of labels must be a class in [0, {len(self)}), got {label}")
            text, opens_word = self.pieces[label]
            parts.append(" " * opens_word + text)
        return " ".join(split_words("".join(parts)))

    def _spell(self, word: str, is_first: bool) -> list[int] | None:
        # The fewest labels for each prefix. Characters need no gap before the first word.
        bare = [] if is_first and self.kind == "characters" else None if self.gap is None else [self.gap]
        best: list[list[int] | None] = [bare]
        for end in range(1, len(word) + 1):
            opener = self._labels.get(Piece(word[:end], True))
            options = [] if opener is None else [[opener]]
            for start in range(max(0, end - self._longest), end):
                before, label = best[start], self._labels.get(Piece(word[start:end], False))
                if before is not None and label is not None:
                    options.append([*before, label])
            best.append(min(options, key=len, default=None))
        return best[-1]

    def _obstacle(self, word: str) -> str:
        letters = set("".join(piece.text for piece in self.pieces))
        for letter in word:
            if letter not in letters:
                hint = f", though one has {letter.swapcase()!r}" if letter.swapcase() in letters else ""
                return f"no token has {letter!r}{hint}"
        return "no token parts words" if self._spell(word, True) else "no run of its tokens makes that word"


def _in_order(tokens: Any) -> tuple[str, ...]:
    if isinstance(tokens, Mapping):
        classes = {as_int(f"the class of token {token!r}", label) for token, label in tokens.items()}
        for missing in sorted(set(range(len(tokens))) - classes)[:1]:
            raise ValueError(f"tokens must number the classes from 0 to {len(tokens) - 1}, but none is {missing}")
        tokens = sorted(tokens, key=tokens.__getitem__)
    if isinstance(tokens, (set, frozenset)) or not isinstance(tokens, Iterable):
        raise TypeError(f"tokens must be strings in the order of their classes, got a {type(tokens).__name__}")
    tokens = tuple(tokens)
    if not tokens:
        raise ValueError("tokens must hold at least the blank, but is empty")
    for label, token in enumerate(tokens):
        if not isinstance(token, str):
            raise TypeError(f"tokens must be strings, but token {label} is {token!r}")
    return tokens


def _find_blank(tokens: tuple[str, ...], blank: int | str) -> int:
    if isinstance(blank, str):
        if blank not in tokens:
            raise ValueError(f"blank must be a class or one of the tokens, got {blank!r}")
        return tokens.index(blank)
    blank = as_int("blank", blank)
    if not -len(tokens) <= blank < len(tokens):
        raise ValueError(f"blank must be one of the {len(tokens)} classes, got {blank}")
    usual = [label for label, token in enumerate(tokens) if token.lower() in _USUAL_BLANKS]
    if usual and not _NOT_TEXT.fullmatch(tokens[blank]):
        message = (
            f"blank is class {blank}, {tokens[blank]!r}, but class {usual[0]} is {tokens[usual[0]]!r}: "
            f"pass blank={usual[0]}, or blank={tokens[blank]!r} if that is meant"
        )
        warnings.warn(message, UserWarning, stacklevel=3)
    return blank % len(tokens)


def _find_kind(tokens: list[str]) -> Kind:
    if any(token.startswith("▁") for token in tokens):
        return "sentencepiece"
    return "wordpiece" if any(token.startswith("##") and token != "##" for token in tokens) else "characters"


def _as_piece(token: str, kind: Kind, gap: str) -> Piece:
    if _NOT_TEXT.fullmatch(token):
        return Piece("", False)
    if not split_words(token) or (kind == "characters" and token == gap):
        return Piece("", True)
    if kind == "sentencepiece":
        piece = Piece(token.removeprefix("▁").replace("▁", " "), token.startswith("▁"))
    elif kind == "wordpiece" and not (token.startswith("##") and token != "##"):
        piece = Piece(token, True)
    else:
        piece = Piece(token.removeprefix("##") if kind == "wordpiece" else token, False)
    if piece.text and split_words(piece.text) != [piece.text]:
        raise ValueError(f"a token must lie within one word, but {token!r} has a gap after its start")
    return piece
