"""What every format promises about paths, open files and failed writes."""

import errno
import io
import multiprocessing
import os
import resource
import signal
import stat
import tempfile
import tracemalloc

import numpy as np
import pytest
import torch

from tensorwrench.serialization import dump_to, load_from
from tensorwrench.serialization.common import _backend_for

from .helpers import SAMPLES, Pipe, write

every_format = pytest.mark.parametrize("extension", SAMPLES)
both_modes = pytest.mark.parametrize("return_content", [True, False])
pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


def dump(extension, file, **options):
    value, extra, _ = SAMPLES[extension]
    return dump_to(value, file, saving_backend=_backend_for(f"x.{extension}"), **extra, **options)


def assert_holds_sample(extension, file):
    value, _, plain = SAMPLES[extension]
    assert plain(load_from(file, saving_backend=_backend_for(f"x.{extension}"))) == plain(value)


@every_format
@both_modes
def test_home_is_expanded_and_parents_are_made(extension, return_content, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    dump(extension, f"~/new/x.{extension}", return_content=return_content)
    assert os.listdir(tmp_path / "new") == [f"x.{extension}"]
    assert_holds_sample(extension, f"~/new/x.{extension}")


@every_format
def test_returned_content_is_the_file(extension, tmp_path):
    content = dump(extension, tmp_path / "x")
    assert (content.encode() if isinstance(content, str) else content) == (tmp_path / "x").read_bytes()


@every_format
def test_streaming_returns_nothing(extension, tmp_path):
    assert dump(extension, tmp_path / "x", return_content=False) is None


@every_format
def test_streaming_needs_a_destination(extension):
    with pytest.raises(ValueError, match="return_content=False needs"):
        dump(extension, None, return_content=False)


@every_format
@both_modes
@pytest.mark.parametrize("make", [io.BytesIO, tempfile.NamedTemporaryFile])
def test_open_files_work_from_where_they_stand(extension, return_content, make):
    with make() as file:
        file.write(b"before")
        dump(extension, file, return_content=return_content, **({"format": "wav"} if extension == "wav" else {}))
        file.seek(6)
        assert_holds_sample(extension, file)
        assert not file.closed


@every_format
@both_modes
def test_pipes_work(extension, return_content):
    pipe = Pipe()
    dump(extension, pipe, return_content=return_content)
    assert_holds_sample(extension, pipe)


@pytest.mark.parametrize("extension", ["csv", "json", "jsonl", "yaml"])
def test_text_formats_take_text_streams(extension):
    file = io.StringIO()
    dump(extension, file)
    assert_holds_sample(extension, io.StringIO(file.getvalue()))


@pytest.mark.parametrize("extension", ["pkl", "pt", "npy", "safetensors", "wav"])
def test_binary_formats_refuse_text_streams(extension):
    with pytest.raises(TypeError, match="open as text"):
        dump(extension, io.StringIO())


@every_format
@both_modes
def test_overwrite_false_writes_only_new_files(extension, return_content, tmp_path):
    dump(extension, tmp_path / "new", overwrite=False, return_content=return_content)
    assert_holds_sample(extension, tmp_path / "new")
    old = write(tmp_path / "old", "old")
    with pytest.raises(FileExistsError):
        dump(extension, old, overwrite=False, return_content=return_content)
    assert old.read_text() == "old"


@every_format
def test_make_parents_false_needs_the_folder(extension, tmp_path):
    with pytest.raises(FileNotFoundError):
        dump(extension, tmp_path / "absent" / "x", make_parents=False)


@every_format
def test_a_missing_file_is_named(extension, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        load_from(tmp_path / f"absent.{extension}")


@every_format
def test_permissions_are_ordinary(extension, tmp_path):
    dump(extension, tmp_path / "x", return_content=False)
    assert stat.S_IMODE((tmp_path / "x").stat().st_mode) == stat.S_IMODE(write(tmp_path / "y", "").stat().st_mode)


def in_child(function):
    """Return the exit code of a forked process that calls `function`."""
    process = multiprocessing.get_context("fork").Process(target=function)
    process.start()
    process.join(60)
    return process.exitcode


def large_sample(extension):
    rows = [{"a": str(index)} for index in range(1000)]
    noise = torch.rand(1, 9000) - 0.5
    if extension in ("wav", "flac", "ogg"):
        return noise, {"sample_rate": 8000}
    return {"npy": noise.numpy().T[::2], "npz": {"a": noise}, "safetensors": {"a": noise}}.get(extension, rows), {}


@pytest.mark.parametrize("extension", [*SAMPLES, "flac", "ogg"])
@both_modes
@pytest.mark.parametrize("missing", [2000, 1])
def test_a_failing_write_raises_and_keeps_the_old_file(extension, return_content, missing, tmp_path):
    value, extra = large_sample(extension)
    path = tmp_path / f"x.{extension}"
    dump_to(value, path, **extra)
    limit = path.stat().st_size - missing
    write(path, "old")

    def child():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        try:
            dump_to(value, path, return_content=return_content, **extra)
        except OSError as error:
            os._exit(error.errno)

    assert in_child(child) == errno.EFBIG
    assert path.read_text() == "old"
    assert os.listdir(tmp_path) == [path.name]


@pytest.mark.parametrize("missing", [0, 1, 1 << 20])
def test_a_large_array_is_written_whole_or_not_at_all(missing, tmp_path):
    array, path = np.arange(5_000_001, dtype=np.int32), write(tmp_path / "x.npy", "old")
    content = dump_to(array, saving_backend="numpy")

    def child():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(content) - missing,) * 2)
        try:
            dump_to(array, path, return_content=False)
        except OSError as error:
            os._exit(error.errno)

    assert in_child(child) == (errno.EFBIG if missing else 0)
    assert path.read_bytes() == (b"old" if missing else content)


@every_format
@both_modes
def test_a_kill_in_mid_write_keeps_the_old_file(extension, return_content, tmp_path):
    value, extra = large_sample(extension)
    path = write(tmp_path / f"x.{extension}", "old")

    def child():  # The kernel ends the process at the write that passes the limit.
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        dump_to(value, path, return_content=return_content, **extra)

    assert in_child(child) == -signal.SIGXFSZ
    assert sorted(file.stat().st_size for file in tmp_path.iterdir()) == [3, 1000]
    assert path.read_text() == "old"


def test_sigkill_while_streaming_keeps_the_old_file(tmp_path):
    path = write(tmp_path / "x.jsonl", "old")

    def records():
        yield from range(50_000)
        os.kill(os.getpid(), signal.SIGKILL)

    assert in_child(lambda: dump_to(records(), path, return_content=False)) == -signal.SIGKILL
    assert path.read_text() == "old"


@pytest.mark.parametrize("extension", ["pt", "safetensors", "npy", "npz", "wav", "jsonl", "csv"])
def test_streaming_holds_no_copy_of_the_content(extension, tmp_path):
    tensor = torch.zeros(1, 2_000_000)
    rows = ({"text": "x" * 200} for _ in range(40_000))
    value = {"npy": tensor.numpy(), "wav": tensor, "jsonl": rows, "csv": rows}.get(extension, {"a": tensor})
    dump(extension, None)  # Imports the back end.
    tracemalloc.start()
    try:
        dump_to(value, tmp_path / f"x.{extension}", return_content=False, **SAMPLES[extension][1])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < (tmp_path / f"x.{extension}").stat().st_size / 3


def test_a_non_file_is_refused():
    with pytest.raises(TypeError, match="expected a path or a file"):
        dump_to(np.zeros(1), 3)
