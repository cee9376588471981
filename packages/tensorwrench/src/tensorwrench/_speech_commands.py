"""The commands `transcribe` and `align`. Importing this does not import torch."""

import argparse
import sys
from pathlib import Path
from typing import Any

from . import speech
from ._arguments import _add_encoding, _add_sound_options, _path, _positive
from .native._selftest.command import usable_device

_FORMATS = ".srt, .vtt, .ctm, .TextGrid, .json or .tsv"
_SUBTITLES = (".srt", ".vtt")


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    _add_transcribe(commands.add_parser("transcribe", help="turn recordings into text, word times or subtitles"))
    _add_align(commands.add_parser("align", help="time a text's words, retime subtitles, or cut a corpus from a text"))


def _add_model_options(command: argparse.ArgumentParser, kinds: str, default: str) -> None:
    models = f"a Hugging Face {kinds}, by name or folder, or the demo's folder (default: %(default)s)"
    command.add_argument("--model", default=default, metavar="NAME", help=models)
    command.add_argument("--language", metavar="L", help="for a model that must be told, such as fra in MMS")
    command.add_argument("--device", metavar="D", help="default: cuda if there is a GPU, else cpu")
    precision = "bfloat16 is faster on a GPU, and on a CPU with AMX or AVX-512 BF16 (default: %(default)s)"
    command.add_argument("--dtype", choices=["float32", "bfloat16", "float16"], default="float32", help=precision)
    everything = "give the model everything, as singing needs, and not only what is detected as speech"
    command.add_argument("--no-vad", dest="vad", action="store_false", help=everything)
    _add_sound_options(command)


def _add_transcribe(command: argparse.ArgumentParser) -> None:
    command.add_argument("audio", nargs="+", metavar="AUDIO", help="recordings, videos, or corpora as for pack")
    each = "{name} in it stands for each recording's name or id (default: print id<TAB>text)"
    command.add_argument("-o", "--output", type=_path, metavar="OUT", help=f"a file that ends in {_FORMATS}; {each}")
    _add_model_options(command, "CTC model or transducer", speech.DEFAULT_MODEL)
    command.add_argument("--hotwords", type=_path, metavar="FILE", help="phrases to favour, one on each line")
    choice = command.add_mutually_exclusive_group()
    own = (
        "for a CTC model, an n-gram language model such as lm.arpa.gz (default: the one in the model's folder, if any)"
    )
    choice.add_argument("--lm", type=_path, metavar="FILE", help=own)
    choice.add_argument("--no-lm", action="store_true", help="do not use the language model in the model's folder")
    command.add_argument("--alpha", type=float, metavar="A", help="the language model's weight (default: 0.3)")
    command.add_argument("--beta", type=float, metavar="B", help="a bonus for each word (default: 1.5 with --lm)")
    command.add_argument("--beam", type=_positive, metavar="N", help="the width of a CTC model's search (default: 100)")
    _add_encoding(command, "a corpus, the hotwords and an ARPA file")
    command.set_defaults(run=_transcribe)


def _transcribe(args: argparse.Namespace) -> int:
    from ._transcribing.command import transcribe

    return transcribe(args)


def _add_align(command: argparse.ArgumentParser) -> None:
    command.add_argument("audio", metavar="AUDIO", help="a recording or a video, of any length")
    command.add_argument("text", type=_path, metavar="TEXT", help="what is said, as plain text or as .srt or .vtt")
    formats = f"a file that ends in {_FORMATS}, or .jsonl for a manifest of the lines that are spoken as written"
    command.add_argument("-o", "--output", type=_path, required=True, metavar="OUT", help=formats)
    _add_model_options(command, "CTC model", speech.DEFAULT_ALIGNMENT_MODEL)
    command.add_argument("--partial", action="store_true", help="there is other speech around TEXT's lines")
    strictness = (
        "for a manifest, how far a line may be from what is heard, in nats (default: 11, or 25 for a model of letters)"
    )
    command.add_argument("--max-cost", type=float, metavar="C", help=strictness)
    _add_encoding(command, "TEXT")
    command.set_defaults(run=_align)


def _align(args: argparse.Namespace) -> int:
    from ._transcribing.outputs import check_outputs, with_name
    from .serialization import load_text

    audio, output = _path(args.audio), with_name(args.output, args.audio)
    is_manifest, has_cues = output.suffix.lower() == ".jsonl", args.text.suffix.lower() in _SUBTITLES
    if not is_manifest:
        try:
            speech.transcript_format(output, 1)
        except ValueError as error:
            raise ValueError(f"{error}; .jsonl gives a manifest") from None
        if args.max_cost is not None:
            raise ValueError("--max-cost chooses the lines of a manifest, so it needs an output that ends in .jsonl")
    check_outputs([output], [audio, args.text])
    text = (speech.read_spoken_text if has_cues else load_text)(args.text, encoding=args.encoding)
    if not text.split():
        raise ValueError(f"{args.text}: holds no words")
    audio.stat()  # A typing error must not cost a download.
    device = usable_device(args.device)
    model = speech.load_model(args.model, device, language=args.language, dtype=args.dtype, ctc_for="align")
    options: dict[str, Any] = {name: getattr(args, name) for name in ("partial", "vad", "track", "channel")}
    if is_manifest:
        lines = speech.align_lines(audio, text, model, max_cost=args.max_cost, verbose=True, **options)
        _save_manifest(lines, audio, output, "cue" if has_cues else "line")
    elif has_cues and output.suffix.lower() in _SUBTITLES:
        options |= {"encoding": args.encoding, "verbose": True}
        if unheard := speech.retime_subtitles(audio, args.text, output, model, **options):
            print(
                f"cues that are not heard, and moved with the others: {', '.join(map(str, unheard))}", file=sys.stderr
            )
    else:
        speech.save_transcript(speech.align(args.audio, text, model, verbose=True, **options), output)
    return 0


def _save_manifest(lines: "list[speech.AlignedLine]", audio: Path, output: Path, unit: str) -> None:
    for line in lines:
        if not line.matches:
            reason = f'heard "{line.heard}" at {line.start:.1f} s, cost {line.cost:.0f}' if line.heard else "not heard"
            print(f'left out {unit} {line.number}, "{line.text}": {reason}', file=sys.stderr)
    if not (kept := [line for line in lines if line.matches]):
        raise ValueError(f"none of the {len(lines)} {unit}s is spoken as written, so {output} is not written")
    speech.save_lines(lines, audio, output)
    seconds = sum(line.end - line.start for line in kept)
    print(f"{output}: kept {len(kept)} of {len(lines)} {unit}s ({seconds:.0f} s), left out {len(lines) - len(kept)}")
