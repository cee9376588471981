"""Ask a Hugging Face tokenizer and config what each class of a CTC model means."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...decoding import Piece, Vocabulary

_NO_TEXT = Piece("", False)
_BYTE_PIECE = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_BLANK_TOKEN = re.compile(r"[<\[].*[>\]]|_?")

# Byte-level BPE writes a byte as the Latin-1 character if that is visible, and numbers the others from U+0100.
_HIDDEN_BYTES = [byte for byte in range(256) if byte == ord(" ") or not chr(byte).isprintable()]
_FROM_BYTE_LEVEL = dict(enumerate(_HIDDEN_BYTES, 0x100))


def read_languages(transformers: Any, name: str) -> list[str]:
    """Return the languages that have a vocabulary of their own, as in MMS. Other models have none."""
    path = transformers.utils.cached_file(name, "vocab.json", _raise_exceptions_for_missing_entries=False)
    content = json.loads(Path(path).read_bytes()) if path else {}
    return [language for language, tokens in content.items() if isinstance(tokens, dict)]


def make_vocabulary(tokenizer: Any, config: Any, classes: int, heard_in_silence: int) -> Vocabulary:
    """A tokenizer may have more tokens than the model has classes, or fewer."""
    known = set(tokenizer.get_vocab().values())
    tokens = [tokenizer.convert_ids_to_tokens(label) if label in known else "<unused>" for label in range(classes)]
    blank = _find_blank(tokenizer, config, tokens, heard_in_silence)
    # In transformers 5, the attribute of a loaded tokenizer is "|" whatever was saved.
    gap = tokenizer.special_tokens_map.get("word_delimiter_token", getattr(tokenizer, "word_delimiter_token", None))
    gaps = {label for label, token in enumerate(tokens) if gap is not None and token == str(gap)}
    text_labels = sorted(known.intersection(range(classes)) - {blank, *tokenizer.all_special_ids, *gaps})

    def decode(*labels: int) -> str:
        options = {"group_tokens": False, "skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        return tokenizer.decode(list(labels), **options).replace("▁", " ")

    pieces = dict.fromkeys(gaps, Piece("", True)) | _ask_for_pieces(decode, text_labels, tokens)
    return Vocabulary(tokens, blank, pieces=[pieces.get(label, _NO_TEXT) for label in range(classes)])


def _find_blank(tokenizer: Any, config: Any, tokens: list[str], heard_in_silence: int) -> int:
    """The loss takes the config's pad token for the blank, and the tokenizer drops its own.

    In a model that was converted from another toolkit, either may be wrong. If both could be it, the model decides.
    """
    if getattr(config, "blank_token_id", None) is not None:
        return config.blank_token_id
    pads = [label for label in (config.pad_token_id, tokenizer.pad_token_id) if label in range(len(tokens))]
    blanks = [label for label in pads if label == tokenizer.pad_token_id or _BLANK_TOKEN.fullmatch(tokens[label])]
    if not pads:
        raise ValueError(f"neither its config nor its tokenizer has a pad token among the {len(tokens)} classes")
    return heard_in_silence if heard_in_silence in blanks else (blanks or pads)[0]


def _ask_for_pieces(decode: Callable[..., str], labels: list[int], tokens: list[str]) -> dict[int, Piece]:
    """Decode each label between two copies of a plain one, since a tokenizer strips the ends of its text."""
    whole_labels = (label for label in labels if not _BYTE_PIECE.fullmatch(tokens[label]))
    usable = [label for label in whole_labels if "\ufffd" not in decode(label) and decode(label).strip()]
    plain = next((label for label in usable if decode(label).strip().isalpha()), usable[0] if usable else None)
    if plain is None:
        raise ValueError("its tokenizer gives no text for any class")
    before = decode(plain)
    after = decode(plain, plain).removeprefix(before)
    pieces = {}
    for label in labels:
        whole = decode(plain, label, plain)
        if not (whole.startswith(before) and whole.endswith(after)):
            raise ValueError(f"its tokenizer changes the text round {tokens[label]!r}, which is not supported")
        text = whole[len(before) : len(whole) - len(after)]
        if "\ufffd" in text and "\ufffd" not in tokens[label]:
            text = _as_bytes(tokens[label]).decode(errors="surrogateescape")
        text = re.sub(r"\s+", " ", text, flags=re.ASCII)
        pieces[label] = Piece(text.removeprefix(" "), text.startswith(" "))
    return pieces


def _as_bytes(token: str) -> bytes:
    """Return the bytes of a token that holds part of a character."""
    match = _BYTE_PIECE.fullmatch(token)
    return bytes.fromhex(match[1]) if match else token.translate(_FROM_BYTE_LEVEL).encode("latin-1")
