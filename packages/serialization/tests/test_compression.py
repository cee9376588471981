import bz2
import gzip
import io
import lzma
import random

import pytest

from tensorwrench.serialization import _compression, dump_to, dump_torch, load_from, load_jsonl

from .helpers import SAMPLES, write

LIBRARIES = {"gz": gzip, "bz2": bz2, "XZ": lzma}
every_compression = pytest.mark.parametrize("suffix", LIBRARIES)


@every_compression
@pytest.mark.parametrize("return_content", [True, False])
@pytest.mark.parametrize("extension", [extension for extension in SAMPLES if extension != "wav"])
def test_the_file_is_the_plain_one_compressed(extension, return_content, suffix, tmp_path):
    value, _, plain = SAMPLES[extension]
    path, uncompressed = tmp_path / f"a.{extension}.{suffix}", tmp_path / f"a.{extension}"
    assert (dump_to(value, path, return_content=return_content) is not None) == return_content
    write(uncompressed, LIBRARIES[suffix].decompress(path.read_bytes()))
    assert plain(load_from(path)) == plain(load_from(uncompressed)) == plain(value)


@every_compression
def test_joined_streams_load_under_any_name(suffix):
    content = b"".join(map(LIBRARIES[suffix].compress, [b"1\n", b"", b"2\n"]))
    assert load_jsonl(io.BytesIO(content)) == [1, 2]


def test_the_inner_extension_chooses_the_delimiter(tmp_path):
    assert dump_to([{"a": 1, "b": 2}], tmp_path / "a.tsv.gz") == "a\tb\r\n1\t2\r\n"


@pytest.mark.parametrize(("opener", "mode"), [(open, "wb"), (gzip.open, "wb"), (gzip.open, "wt")])
def test_an_open_file_is_compressed_once(opener, mode, tmp_path):
    with opener(tmp_path / "a.jsonl.gz", mode) as file:
        dump_to([1], file)
    assert gzip.decompress((tmp_path / "a.jsonl.gz").read_bytes()) == b"1\n"


@pytest.mark.parametrize("suffix", ["gz", "zip", "zst"])
@pytest.mark.parametrize("content", [dump_torch([1]), b"1\n"], ids=["torch", "plain"])
def test_what_an_earlier_release_wrote_under_such_a_name_opens(content, suffix, tmp_path):
    assert load_from(write(tmp_path / f"a.jsonl.{suffix}", content)) == [1]


@every_compression
def test_a_cut_file_is_named(suffix, tmp_path):
    with pytest.raises(ValueError, match=r"a\.jsonl.*cut short"):
        load_from(write(tmp_path / f"a.jsonl.{suffix}", LIBRARIES[suffix].compress(b"1\n" * 99)[:-5]))


@every_compression
@pytest.mark.parametrize("place", [0, 14, -6])
def test_damage_to_a_later_stream_loses_no_rows_unnoticed(suffix, place):
    first, second = (bytearray(LIBRARIES[suffix].compress(b"%d\n" % n * 99)) for n in (1, 2))
    second[place] ^= 0x55
    with pytest.raises(ValueError, match=r"damaged|cut short"):
        load_jsonl(io.BytesIO(first + second))


@every_compression
def test_streams_of_many_chunks_with_padding_between(suffix):
    rows = [random.Random(n).randbytes(90_000).hex() for n in range(3)]
    content = b"".join(LIBRARIES[suffix].compress(b'"%b"\n' % row.encode()) + bytes(70_000) for row in rows)
    assert load_jsonl(io.BytesIO(content)) == rows


def test_the_old_lzma_format_loads(tmp_path):
    assert load_from(write(tmp_path / "a.csv.lzma", lzma.compress(b"a\n1\n", lzma.FORMAT_ALONE))) == [{"a": "1"}]


@pytest.mark.parametrize("name", ["model.zip", "model.pth.tar", "model.pt.zip"])
def test_a_checkpoint_may_be_named_like_an_archive(name, tmp_path):
    assert dump_to([1], tmp_path / name) == dump_torch([1])


@every_compression
def test_the_expansion_is_limited(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(_compression, "ALWAYS_ALLOWED_BYTES", 100_000)
    path, library = tmp_path / f"a.json.{suffix}", LIBRARIES[suffix]
    dump_to("a" * 99_998, path)
    assert len(load_from(path)) == 99_998
    with pytest.warns(UserWarning, match="expands over 100 times"):
        dump_to("a" * 99_999, path)
    with pytest.raises(ValueError, match=rf"limit of 100,000 bytes.*{library.__name__}\.open"):
        load_from(path)
    with library.open(path) as file:
        assert len(load_from(file, saving_backend="json")) == 99_999


@pytest.mark.parametrize("name", ["a.jsonl.zst", "a.CSV.zip", "a.json.7z", "a.wav.gz", "a.h5.gz"])
def test_what_cannot_be_compressed_is_refused(name, tmp_path):
    with pytest.raises(ValueError, match=rf"{name}: .*cannot be"):
        dump_to([1], tmp_path / name)
    assert list(tmp_path.iterdir()) == []
