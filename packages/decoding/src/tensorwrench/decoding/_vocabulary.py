"""What text each class stands for."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from ..core._checks import as_int, check_choice

Kind = Literal["characters", "sentencepiece", "wordpiece"]

NOT_TEXT = re.compile(r"<[^<>]+>|\[[^\[\]]+\]|▁?⁇▁?|")
_BYTE_PIECE = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_BLANK = re.compile(r"[<\[_][|_]?(ctc[_-]?)?(blank|blk)[|_]?[>\]_]|", re.IGNORECASE)
_PADDING = re.compile(r"[<\[](pad|eps|epsilon)[>\]]", re.IGNORECASE)
_SPACE = "<space>"  # As ESPnet writes it.
_SURROGATE = re.compile("[\ud800-\udfff]")
_WORD = re.compile(r"\S+", re.ASCII)


class Word(NamedTuple):
    """A word, the frames [start, end) that it takes, and the mean probability of its labels over their frames."""

    text: str
    start: int
    end: int
    score: float


class Piece(NamedTuple):
    """What a label adds to a transcript: it ends the word before it if `opens_word`, and then adds `text`.

    A byte that is only part of a character is written as by `bytes.decode(errors="surrogateescape")`.
    """

    text: str
    opens_word: bool


def split_at_spaces(text: str) -> list[str]:
    """Split at ASCII white space only, as ARPA files do: a word may hold any other."""
    return _WORD.findall(text)


class Vocabulary:
    """The text of a CTC model's classes.

    Args:
        tokens: one string for each class, in order, or a mapping from token to class, such as `tokenizer.get_vocab()`.
            Tokens in angle or square brackets, such as `<unk>`, are not text, apart from `<space>` and bytes such as
            `<0x41>`.
        blank: the blank's class or token. -1 is the last class. By default it is a token such as `<blank>`, or else
            `<pad>`, or else class 0 if that is no letter.
        kind: `"sentencepiece"` if `▁` opens a word, `"wordpiece"` if `##` continues one, or `"characters"` if a space,
            or else `|`, parts words. By default, the first of these whose mark opens a token.
        pieces: what each class adds to a transcript, if that cannot be read from its token.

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
        self,
        tokens: Iterable[str] | Mapping[str, int],
        blank: int | str | None = None,
        *,
        kind: Kind | None = None,
        pieces: Iterable[tuple[str, bool]] | None = None,
    ) -> None:
        tokens = _in_order(tokens)
        label = _evident_blank(tokens) if blank is None else _given_blank(tokens, blank)
        if not isinstance(blank, str) and pieces is None:
            _refuse_letter_as_blank(tokens, label)
        self._set_up(tokens, label, kind, pieces)

    def _set_up(
        self, tokens: tuple[str, ...], blank: int, kind: Kind | None, pieces: Iterable[tuple[str, bool]] | None
    ) -> None:
        self.tokens, self.blank = tokens, blank
        if pieces is None:
            others = [token for label, token in enumerate(tokens) if label != blank]
            self.kind = _find_kind(others) if kind is None else kind
            gap = " " if " " in others else "|"
            found = [_as_piece("" if label == blank else token, self.kind, gap) for label, token in enumerate(tokens)]
        else:
            found = _check_pieces(pieces, len(tokens))
            found[blank] = Piece("", False)
            self.kind = _kind_of_pieces(found) if kind is None else kind
        check_choice("kind", self.kind, ("characters", "sentencepiece", "wordpiece"))
        self.pieces, self._has_given_pieces = tuple(found), pieces is not None
        # Keys are in bytes, since a piece may hold part of a character. Of equal pieces, a byte piece comes last.
        order = sorted(range(len(tokens)), key=lambda label: (bool(_BYTE_PIECE.fullmatch(tokens[label])), label))
        self._labels = {(_as_bytes(found[label].text), found[label].opens_word): label for label in reversed(order)}
        self._longest = max(len(text) for text, _ in self._labels)
        self.gap = self._labels.get((b"", True))

    def __len__(self) -> int:
        return len(self.tokens)

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self)} classes, kind={self.kind!r}, blank={self.blank}>"

    def __getstate__(self) -> dict[str, Any]:
        pieces = [tuple(piece) for piece in self.pieces] if self._has_given_pieces else None
        return {"tokens": self.tokens, "blank": self.blank, "kind": self.kind, "given_pieces": pieces}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set_up(tuple(state["tokens"]), state["blank"], state["kind"], state.get("given_pieces"))

    def can_spell(self, text: str) -> bool:
        """Tell whether `encode` takes `text`."""
        return all(self._spell(word, i == 0) is not None for i, word in enumerate(split_at_spaces(text)))

    def encode(self, text: str) -> list[int]:
        """Return the fewest labels that spell the words of `text` exactly, in its letter case.

        Raises:
            ValueError: if a word cannot be spelt.
        """
        if not isinstance(text, str):
            raise TypeError(f"text must be a string, got {text!r}")
        labels: list[int] = []
        for word in split_at_spaces(text):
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
        return " ".join(split_at_spaces(_as_bytes("".join(parts)).decode(errors="replace")))

    def _spell(self, word: str, is_first: bool) -> list[int] | None:
        if _SURROGATE.search(word):
            return None
        text = word.encode()
        # Characters need no gap before the first word.
        lead = [] if is_first and self.kind == "characters" else None if self.gap is None else [self.gap]
        # For each prefix: the fewest labels, where the last one starts, and that label. -1 is before the lead.
        best = [(math.inf if lead is None else len(lead), -1, -1)]
        for end in range(1, len(text) + 1):
            opener = self._labels.get((text[:end], True)) if end <= self._longest else None
            choice = (math.inf, -1, -1) if opener is None else (1, -1, opener)
            for start in range(max(0, end - self._longest), end):
                label = self._labels.get((text[start:end], False))
                if label is not None and best[start][0] + 1 < choice[0]:
                    choice = best[start][0] + 1, start, label
            best.append(choice)
        if best[-1][0] == math.inf:
            return None
        labels, end = [], len(text)
        while end > 0:
            _, end, label = best[end]
            labels.append(label)
        return (lead if end == 0 and lead else []) + labels[::-1]

    def _obstacle(self, word: str) -> str:
        letters = set("".join(piece.text for piece in self.pieces))
        for letter in word:
            if letter not in letters:
                hint = f", though one has {letter.swapcase()!r}" if letter.swapcase() in letters else ""
                return f"no token has {letter!r}{hint}"
        return "no token parts words" if self._spell(word, True) else "no run of its tokens makes that word"


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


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


def _evident_blank(tokens: tuple[str, ...]) -> int:
    if named := _named_blanks(tokens):
        is_ambiguous = named[0] != 0 and tokens[0] == "<s>" and _PADDING.fullmatch(tokens[named[0]])
        if is_ambiguous:
            raise ValueError(
                f"blank must be given: it is '<s>' in a model from fairseq, and {tokens[named[0]]!r} in one that "
                f"transformers trained. Pass blank=0 or blank={named[0]}"
            )
        return named[0]
    has_letter = any(unicodedata.category(character)[0] in "LMN" for character in tokens[0])
    is_text = (has_letter or tokens[0].strip() in "|'\u2019▁") and not NOT_TEXT.fullmatch(tokens[0])
    if is_text or tokens[0].lower() == _SPACE or _BYTE_PIECE.fullmatch(tokens[0]):
        raise ValueError(
            f"blank must be given, since no token is named as one and class 0 is {tokens[0]!r}: pass its class, "
            "such as blank=-1 for the last"
        )
    return 0


def _named_blanks(tokens: tuple[str, ...]) -> list[int]:
    return [label for name in (_BLANK, _PADDING) for label, token in enumerate(tokens) if name.fullmatch(token)]


def _refuse_letter_as_blank(tokens: tuple[str, ...], blank: int) -> None:
    if not NOT_TEXT.fullmatch(tokens[blank]) and (named := _named_blanks(tokens)) and blank not in named:
        raise ValueError(
            f"blank is class {blank}, {tokens[blank]!r}, but class {named[0]} is {tokens[named[0]]!r}: "
            f"pass blank={named[0]}, or blank={tokens[blank]!r} if that is meant"
        )


def _given_blank(tokens: tuple[str, ...], blank: int | str) -> int:
    if isinstance(blank, str):
        if blank not in tokens:
            raise ValueError(f"blank must be a class or one of the tokens, got {blank!r}")
        return tokens.index(blank)
    blank = as_int("blank", blank)
    if not -len(tokens) <= blank < len(tokens):
        raise ValueError(f"blank must be one of the {len(tokens)} classes, got {blank}")
    return blank % len(tokens)


def _find_kind(tokens: list[str]) -> Kind:
    if any(token.startswith("▁") for token in tokens):
        return "sentencepiece"
    return "wordpiece" if any(token.startswith("##") and token != "##" for token in tokens) else "characters"


def _check_pieces(pieces: Iterable[tuple[str, bool]], classes: int) -> list[Piece]:
    checked = [Piece(text, bool(opens_word)) for text, opens_word in pieces]
    if len(checked) != classes or not all(isinstance(piece.text, str) for piece in checked):
        raise ValueError(f"pieces must hold a text and a flag for each of the {classes} tokens, but has {len(checked)}")
    return checked


def _kind_of_pieces(pieces: list[Piece]) -> Kind:
    if not any(piece.opens_word and piece.text for piece in pieces):
        return "characters"
    return "sentencepiece" if Piece("", True) in pieces else "wordpiece"


def _as_piece(token: str, kind: Kind, gap: str) -> Piece:
    if match := _BYTE_PIECE.fullmatch(token):
        byte = bytes.fromhex(match[1])
        return Piece("", True) if byte.isspace() else Piece(byte.decode(errors="surrogateescape"), False)
    if NOT_TEXT.fullmatch(token):
        return Piece("", token.lower() == _SPACE)
    if not split_at_spaces(token) or (kind == "characters" and token == gap):
        return Piece("", True)
    if kind == "sentencepiece":
        piece = Piece(token.removeprefix("▁").replace("▁", " "), token.startswith("▁"))
    elif kind == "wordpiece" and not (token.startswith("##") and token != "##"):
        piece = Piece(token, True)
    else:
        piece = Piece(token.removeprefix("##") if kind == "wordpiece" else token, False)
    if piece.text and split_at_spaces(piece.text) != [piece.text]:
        raise ValueError(f"a token must lie within one word, but {token!r} has a gap after its start")
    return piece
