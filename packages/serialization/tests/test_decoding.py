import codecs
import gzip
import io

import pytest

from tensorwrench.serialization import dump_torch, load_csv, load_json, load_jsonl, load_yaml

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


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_unmarked_utf16_in_another_script(encoding):
    assert load_csv(io.BytesIO("дичь\nжилищ\n".encode(encoding))) == [{"дичь": "жилищ"}]


@every_reader
def test_windows_1252_is_read_with_a_warning(load, text, expected):
    with pytest.warns(UnicodeWarning, match="Windows-1252"):
        assert load(io.BytesIO(text.encode("cp1252"))) == expected


@every_reader
def test_a_mark_in_a_text_stream_is_dropped(load, text, expected):
    assert load(io.StringIO(f"\ufeff{text}")) == expected


@pytest.mark.parametrize(
    "content",
    [
        "a\nжилищ\n".encode("cp1251"),
        "a\n日本語の文\n".encode("euc-jp"),
        "é\n".encode() + b"\xe9\n",
        codecs.BOM_UTF8 + b"a\n\xe9\n",
    ],
)
def test_other_encodings_are_not_guessed(content, tmp_path):
    with pytest.raises(ValueError, match=r"a\.csv, line 2: byte .* encoding="):
        load_csv(write(tmp_path / "a.csv", content))


def test_a_stated_encoding_is_used():
    assert load_csv(io.BytesIO("a\nжилищ\n".encode("cp1251")), encoding="cp1251") == [{"a": "жилищ"}]


@pytest.mark.parametrize("load", [load_csv, load_json, load_jsonl, load_yaml])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (dump_torch({}), "torch archive"),
        (gzip.compress(b"a\n", mtime=0), "gzip"),
        (b"<!DOCTYPE html>\n<html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"```json\n1\n```\n", "Markdown"),
    ],
    ids=["torch", "gzip", "html", "lfs", "fence"],
)
def test_another_kind_of_file_is_named(load, content, cause, tmp_path):
    with pytest.raises(ValueError, match=f"wrong.*{cause}"):
        load(write(tmp_path / "wrong", content))
