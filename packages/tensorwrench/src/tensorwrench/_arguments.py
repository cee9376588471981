"""The types and options that several commands share."""

import argparse
from pathlib import Path


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"needs a whole number from 1 up, got {text!r}")
    return int(text)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"needs a whole number from 0 up, got {text!r}")
    return int(text)


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"needs the name of a text encoding, such as cp1252, got {name!r}") from None
    return name


def _add_encoding(command: argparse.ArgumentParser, files: str) -> None:
    command.add_argument("--encoding", type=_encoding, metavar="E", help=f"of {files}, if not Unicode, such as cp1252")


def _add_sound_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--track", type=_count, metavar="N", help="the sound track, from 0 (default: a player's)")
    command.add_argument("--channel", type=_count, metavar="N", help="one channel, from 0 (default: their mix)")
