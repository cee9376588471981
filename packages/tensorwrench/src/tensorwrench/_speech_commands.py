"""What `transcribe` and `align` do with their arguments."""

import argparse
import sys
from pathlib import Path

from . import ctc, speech
from .native._selftest.command import usable_device

_NAME = "{name}"


def transcribe(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    if args.alpha is not None and args.lm is None:
        raise ValueError("--alpha weighs a language model, so it needs --lm")
    outputs = _outputs(args.output, args.audio, [args.hotwords, args.lm]) if args.output else {}
    options = {"alpha": args.alpha, "beta": args.beta, "beam_width": args.beam}
    options["hotwords"] = args.hotwords and speech.read_hotwords(args.hotwords, encoding=args.encoding)
    options["lm"] = args.lm and ctc.NgramModel.load(args.lm, encoding=args.encoding)
    model = speech.load_model(args.model, usable_device(args.device), language=args.language)
    decoder = ctc.BeamDecoder(model.vocabulary, **{name: value for name, value in options.items() if value is not None})

    is_shared = len(args.audio) > 1 and args.output and _NAME not in str(args.output)
    status, together = 0, []
    for audio in tqdm(args.audio, unit="file", disable=len(args.audio) == 1 or (not outputs and sys.stdout.isatty())):
        try:
            transcript = speech.transcribe(audio, model, decoder, track=args.track, channel=args.channel, verbose=True)
        except (OSError, ValueError) as error:
            tqdm.write(f"skipped {audio}: {error}", sys.stderr)
            status = 1
            continue
        if is_shared:
            together.append(transcript)
        elif outputs:
            speech.save_transcript(transcript, outputs[audio])
        else:
            print(f"{audio}\t{transcript.text}")
    if together:
        speech.save_transcript(together, args.output)
    return status


def align(args: argparse.Namespace) -> int:
    from .serialization import load_text

    output = _outputs(args.output, [args.audio], [args.text])[args.audio]
    text = load_text(args.text, encoding=args.encoding)
    if not text.split():
        raise ValueError(f"{args.text}: holds no words")
    model = speech.load_model(args.model, usable_device(args.device), language=args.language)
    transcript = speech.align(
        args.audio, text, model, partial=args.partial, track=args.track, channel=args.channel, verbose=True
    )
    speech.save_transcript(transcript, output)
    return 0


def _outputs(pattern: Path, recordings: list[str], inputs: list[Path | None]) -> dict[str, Path]:
    """Return each recording's file. A mistake shows now, before the work."""
    from .speech import transcript_format

    outputs = {audio: Path(str(pattern).replace(_NAME, Path(audio).stem)) for audio in recordings}
    transcript_format(pattern, 1 if _NAME in str(pattern) else len(recordings))
    writers: dict[Path, str] = {}
    for audio, output in outputs.items():
        if _NAME in str(pattern) and writers.setdefault(output, audio) != audio:
            raise ValueError(f"{writers[output]} and {audio} would both be written to {output}")
        if output.is_dir() or output.resolve() in [path.resolve() for path in inputs if path]:
            raise ValueError(f"-o {output} is {'a folder' if output.is_dir() else 'an input'}: choose another name")
    return outputs
