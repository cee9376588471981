"""Choose a file's decoder: libsndfile where that is exact, and FFmpeg for the rest."""

import contextlib
import functools
import io
import os
from collections.abc import Callable, Iterator
from typing import IO, Any

from ...core.paths import as_path
from .._files import File, is_path, name_of, open_binary
from .._magic import HEAD_SIZE, unreadable
from .decoder import END, Decoder
from .ffmpeg import open_with_ffmpeg
from .formats import import_soundfile
from .ogg import count_whole_streams
from .sndfile import SndfileDecoder, sequential_class


@contextlib.contextmanager
def open_audio(file: File) -> Iterator[Decoder]:
    """Yield a decoder. A failure to decode becomes a one-line ValueError."""
    soundfile, name = import_soundfile(), name_of(file)
    reopen: Callable[[], IO[bytes]]
    source: Any
    if is_path(file) and os.path.isfile(path := as_path(file)):
        source, reopen = (str(path) if os.name == "nt" else os.fsencode(path)), lambda: path.open("rb")
    else:
        with open_binary(file) as stream:  # The decoders seek from 0, wherever the caller's stream stands.
            reopen = functools.partial(io.BytesIO, stream.read())
        source = reopen()

    def head() -> bytes:
        with reopen() as stream:
            return stream.read(HEAD_SIZE)

    with contextlib.ExitStack() as stack:
        try:
            sound = stack.enter_context(sequential_class()(source))
        except soundfile.LibsndfileError:
            sound = None
        is_ogg = head().startswith(b"OggS") if sound is None else sound.format == "OGG"
        is_chain = is_ogg and count_whole_streams(name, reopen) > 1
        decoder: Decoder | None = None if sound is None else SndfileDecoder(name, sound, head)
        # libsndfile guesses an MP3's length and stops there, needs a FLAC's, and reads only a chain's first link.
        if decoder is None or is_chain or sound.subtype.startswith("MPEG") or sound.frames >= END:
            stated = sound.frames if sound is not None and sound.format == "MP3" else None
            decoder = stack.enter_context(open_with_ffmpeg(name, stack.enter_context(reopen()), head(), stated))
        try:
            yield decoder
        except soundfile.LibsndfileError as error:
            raise unreadable(name, "audio", head(), error.error_string.rstrip(".")) from None
