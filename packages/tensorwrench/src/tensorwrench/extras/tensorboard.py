"""Read the scalars and texts of TensorBoard event files."""

import errno
import glob
import logging
import struct
from collections.abc import Iterable, Iterator
from typing import Any, NotRequired, TypedDict

from ..core._optional import require
from ..core.paths import PathLike, as_path

_logger = logging.getLogger(__name__)
_FEATURE = "Reading event files"
_RECORD_OVERHEAD = 16  # A length and two checksums.


class TensorboardEvent(TypedDict):
    """One logged value. `dtype` is `"float"` or `"str"`."""

    wall_time: float
    step: int
    tag: str
    dtype: str
    value: Any
    string_val: NotRequired[list[bytes]]
    float_val: NotRequired[list[float]]


def load_tfevents(
    fpath: PathLike, *, cast_float_and_str: bool = True, ignore_underscore_tags: bool = True, verbose: int = 0
) -> list[TensorboardEvent]:
    """Return the scalars and texts of an event file, in order. Images, histograms and the like are left out.

    With `cast_float_and_str=False`, `value` is a list of floats or of bytes, and text tags keep `/text_summary`.
    A file that is still being written gives the events so far.
    """
    to_array = require("tensorboard.util.tensor_util", _FEATURE).make_ndarray
    events: list[TensorboardEvent] = []
    for record, summary in _summaries(fpath):
        if ignore_underscore_tags and summary.tag.startswith("_"):
            continue
        if summary.HasField("simple_value"):
            values, is_text = [summary.simple_value], False
        elif summary.HasField("tensor") and summary.metadata.plugin_data.plugin_name in ("scalars", "text", ""):
            array = to_array(summary.tensor)
            is_text = array.dtype.kind in "OS"
            if array.size != 1 and summary.metadata.plugin_data.plugin_name != "text":
                continue
            values = (array if is_text else array.astype(float)).ravel().tolist()
        else:
            continue
        event = TensorboardEvent(
            wall_time=record.wall_time,
            step=record.step,
            tag=summary.tag,
            dtype="str" if is_text else "float",
            value=values,
        )
        if not cast_float_and_str:
            event.update({"string_val": values if is_text else [], "float_val": [] if is_text else values})
        elif is_text:
            event["tag"] = summary.tag.removesuffix("/text_summary")
            event["value"] = b"\n".join(values).decode(errors="replace")
        else:
            event["value"] = values[0]
        events.append(event)
    if verbose > 0:
        _logger.info("read %d events from %s", len(events), fpath)
    return events


def load_tfevents_files(
    paths_or_patterns: PathLike | Iterable[PathLike],
    *,
    cast_float_and_str: bool = True,
    ignore_underscore_tags: bool = True,
    verbose: int = 0,
) -> dict[str, list[TensorboardEvent]]:
    """Return the events of each file, by path. A folder stands for the event files in it, and `**` recurses."""
    given = (
        paths_or_patterns
        if isinstance(paths_or_patterns, Iterable) and not isinstance(paths_or_patterns, str)
        else [paths_or_patterns]
    )
    return {
        path: load_tfevents(
            path, cast_float_and_str=cast_float_and_str, ignore_underscore_tags=ignore_underscore_tags, verbose=verbose
        )
        for pattern in given
        for path in _matches(pattern)
    }


def get_tfevents_duration(fpath: PathLike, verbose: int = 0) -> float:
    """Return the seconds between the first and the last logged value of an event file, or 0 if it has none."""
    times = [record.wall_time for record, summary in _summaries(fpath) if not summary.tag.startswith("_")]
    if verbose > 0:
        _logger.info("read %d events from %s", len(times), fpath)
    return max(times, default=0.0) - min(times, default=0.0)


def _matches(pattern: PathLike) -> list[str]:
    path = as_path(pattern)
    found = [path] if path.exists() else [as_path(name) for name in glob.glob(str(path), recursive=True)]
    if not found:
        raise FileNotFoundError(errno.ENOENT, "No file matches", str(pattern))
    files = {file for match in found for file in (match.rglob("*tfevents*") if match.is_dir() else [match])}
    return sorted(str(file) for file in files if file.is_file())


def _summaries(fpath: PathLike) -> Iterator[tuple[Any, Any]]:
    """Yield each logged value with its event, and report the damage at which TensorBoard stops silently."""
    loaders = require("tensorboard.backend.event_processing.event_file_loader", _FEATURE)
    parse = require("tensorboard.compat.proto.event_pb2", _FEATURE).Event.FromString
    path = as_path(fpath)
    size, position = path.stat().st_size, 0
    for raw in loaders.RawEventFileLoader(str(path)).Load():
        position += len(raw) + _RECORD_OVERHEAD
        record = parse(raw)
        yield from ((record, summary) for summary in record.summary.value)
    with path.open("rb") as file:
        file.seek(position)
        header = file.read(12)
    if len(header) == 12 and position < size:
        checksum = require("tensorboard.summary.writer.record_writer", _FEATURE).masked_crc32c
        length, stored = struct.unpack("<QI", header)
        if checksum(header[:8]) != stored or position + length + _RECORD_OVERHEAD <= size:
            raise ValueError(f"{fpath}: is not an event file, or is damaged from byte {position} on")
