import bz2
import gzip
import io
import lzma

import pytest
from hypothesis import given, strategies as st

from tensorwrench.serialization import (
    dump_json,
    dump_torch,
    iter_text,
    load_csv,
    load_json,
    load_jsonl,
    load_text,
    load_yaml,
)

from .helpers import write

DOCUMENTS = [
    (load_csv, "name,n\ncafé,1\n", [{"name": "café", "n": "1"}]),
    (load_json, '{\n"name": "café"\n}\n', {"name": "café"}),
    (load_jsonl, '{"name": "café"}\n[1]\n', [{"name": "café"}, [1]]),
    (load_yaml, "name: café\nn: 1\n", {"name": "café", "n": 1}),
]
every_reader = pytest.mark.parametrize(("load", "text", "expected"), DOCUMENTS, ids=["csv", "json", "jsonl", "yaml"])


@every_reader
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_unicode_is_detected(load, text, expected, encoding, mark, line_end):
    assert load(io.BytesIO((mark + text.replace("\n", line_end)).encode(encoding))) == expected


@every_reader
@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman", "cp850", "gbk"])
def test_other_text_needs_its_encoding(load, text, expected, encoding):
    with pytest.raises(ValueError, match=r"line \d: byte 0x.. is not Unicode.*encoding="):
        load(io.BytesIO(text.encode(encoding)))
    assert load(io.BytesIO(text.encode(encoding)), encoding=encoding) == expected


@every_reader
def test_a_mark_in_a_text_stream_is_dropped(load, text, expected):
    assert load(io.StringIO(f"\ufeff{text}")) == expected


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=20))
def test_utf8_is_never_taken_for_anything_else(text):
    assert load_json(io.BytesIO(dump_json(text).encode())) == text


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_one_damaged_byte_is_an_error(mark):
    with pytest.raises(ValueError, match="line 3: byte 0xc3"):
        load_text(io.BytesIO(mark + "a\né\n".encode() + b"\xc3\n"))


@pytest.mark.parametrize(("encoding", "message"), [(None, "is not Unicode"), ("utf-8", "line 2: byte 0x81")])
def test_bytes_that_fit_no_encoding_are_an_error(encoding, message, tmp_path):
    with pytest.raises(ValueError, match=rf"a\.csv.*{message}.*encoding="):
        load_csv(write(tmp_path / "a.csv", b"a\n\x81\n"), encoding=encoding)


def test_a_stated_encoding_is_used():
    assert load_csv(io.BytesIO("a\nжилищ\n".encode("cp1251")), encoding="cp1251") == [{"a": "жилищ"}]


@pytest.mark.parametrize("load", [load_csv, load_json, load_jsonl, load_yaml])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (dump_torch({}), "torch archive"),
        (b"\x28\xb5\x2f\xfd\x00", "Zstandard"),
        (b"<!DOCTYPE html>\n<html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"```json\n1\n```\n", "Markdown"),
    ],
    ids=["torch", "zstd", "html", "lfs", "fence"],
)
def test_another_kind_of_file_is_named(load, content, cause, tmp_path):
    with pytest.raises(ValueError, match=f"wrong.*{cause}"):
        load(write(tmp_path / "wrong", content))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("module", [None, gzip, bz2, lzma])
def test_iter_text_gives_the_text_in_whole_lines(encoding, module):
    text = "é" * 600_000 + "\r\n" + "今天\r" * 200_000 + "end"
    data = text.encode(encoding)
    if module:
        data = module.compress(data[:1]) + module.compress(data[1:], **({"preset": 0} if module is lzma else {}))
    *whole, last = iter_text(io.BytesIO(data))
    assert "".join([*whole, last]) == text and len(whole) > 1 and all(piece[-1] in "\r\n" for piece in whole)


def test_iter_text_names_what_is_not_text():
    with pytest.raises(ValueError, match="line 600001: byte 0xc3"):
        list(iter_text(io.BytesIO(b"a\n" * 600_000 + b"\xc3")))
    with pytest.raises(ValueError, match="is a zip archive"):
        next(iter_text(io.BytesIO(b"PK\x03\x04")))
