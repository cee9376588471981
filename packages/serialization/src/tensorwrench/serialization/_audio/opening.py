"""Choose a file's decoder by its content: libsndfile where that is exact, and FFmpeg for the rest."""

import contextlib
import functools
import io
import os
from collections.abc import Iterator
from typing import IO, Any

from ...core._optional import require
from ...core.paths import as_path
from .._files import File, is_path, name_of, open_binary
from .._magic import HEAD_SIZE, unreadable
from .container import Track
from .decoder import END, Decoder, no_such_track
from .ffmpeg import FFmpegDecoder
from .formats import import_soundfile
from .ogg import find_links
from .sndfile import SndfileDecoder, sequential_class


class Source:
    """A file that can be decoded any number of times. A stream or a pipe is read into memory."""

    def __init__(self, file: File) -> None:
        self.name = name_of(file)
        self._path = as_path(file) if is_path(file) and os.path.isfile(as_path(file)) else None
        if self._path is None:
            with open_binary(file) as stream:  # The decoders seek from 0, wherever the caller's stream stands.
                self._content = stream.read()

    def open(self) -> IO[bytes]:
        return io.BytesIO(self._content) if self._path is None else self._path.open("rb")

    def head(self) -> bytes:
        with self.open() as stream:
            return stream.read(HEAD_SIZE)

    def open_with_libsndfile(self) -> Any:
        """libsndfile gets no name, since it would take any bytes in a file called *.vox or *.gsm for samples."""
        if self._path is not None and os.name == "posix":
            return sequential_class()(os.open(self._path, os.O_RDONLY))  # It closes the descriptor, also on failure.
        with self.open() as stream:
            return sequential_class()(io.BytesIO(stream.read()))


@contextlib.contextmanager
def open_decoder(source: Source, track: int | None) -> Iterator[Decoder]:
    """Yield a decoder of `track`, or of the default one. A failure to decode becomes a one-line ValueError."""
    soundfile, name = import_soundfile(), source.name
    with contextlib.ExitStack() as stack:
        try:
            sound = stack.enter_context(source.open_with_libsndfile())
        except soundfile.LibsndfileError:
            sound = None
        links = None
        if source.head().startswith(b"OggS") if sound is None else sound.format == "OGG":
            with source.open() as stream:
                links = find_links(name, stream)
        decoder: Decoder | None = None
        if sound is not None:
            decoder = SndfileDecoder(name, sound, source.open, functools.partial(_layout_of, source))
        if decoder is None or not _is_exact(sound, source, links):
            mp3_frames = sound.frames if sound is not None and sound.format == "MP3" else None
            decoder = stack.enter_context(_open_with_ffmpeg(source, track, links, mp3_frames))
        elif track:
            raise no_such_track(name, track, 1)
        try:
            yield decoder
        except soundfile.LibsndfileError as error:
            raise unreadable(name, "audio", source.head(), error.error_string.rstrip(".")) from None


def _is_exact(sound: Any, source: Source, links: list[range] | None) -> bool:
    """Tell whether libsndfile gives what a player plays."""
    if sound.subtype.startswith("MPEG") or sound.frames >= END:  # It guesses an MP3's length, and needs a FLAC's.
        return False
    if links is None:
        return True
    # Of an Ogg file it reads one stream of one link, leaves surround sound in Vorbis' order, and closes up gaps.
    if len(links) > 1 or sound.channels > 2:
        return False
    with _open_track(source, None, None) as track:
        return len(track.container.streams.audio) == 1 and not track.has_gaps()


def _layout_of(source: Source) -> str | None:
    try:
        with _open_track(source, None, None) as track:
            return track.stream.codec_context.layout.name
    except ValueError:  # The formats that only libsndfile knows name no loudspeakers.
        return None


def _import_av(source: Source) -> Any:
    return require("av", f"Reading {source.name}, for which libsndfile is not enough,")


@contextlib.contextmanager
def _open_track(source: Source, number: int | None, span: range | None) -> Iterator[Track]:
    """Yield a track of the file, or of that span of its bytes."""
    if not (head := source.head()):
        raise unreadable(source.name, "audio", head, "")
    av = _import_av(source)
    try:
        with source.open() as stream:
            span = span or range(stream.seek(0, io.SEEK_END))
            with contextlib.closing(Track(av, source.name, stream, span, number)) as track:
                if not track.has_sound():
                    raise unreadable(source.name, "audio", head, "it has no sound that can be decoded")
                yield track
    except av.FFmpegError as error:
        reason = f"it is damaged, or in an unknown format ({error.strerror})"
        raise unreadable(source.name, "audio", head, reason) from None


@contextlib.contextmanager
def _open_with_ffmpeg(
    source: Source, number: int | None, links: list[range] | None, mp3_frames: int | None
) -> Iterator[Decoder]:
    """FFmpeg cannot follow a chain whose format changes, so each link is opened by itself."""
    with _open_track(source, number, links[0] if links else None) as first:
        later = [functools.partial(_open_track, source, number, span) for span in (links or [])[1:]]
        yield FFmpegDecoder(_import_av(source), source.name, first, later, mp3_frames)
