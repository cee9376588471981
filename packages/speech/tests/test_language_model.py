import gzip
import lzma
import string
from pathlib import Path

import pytest

from tensorwrench.decoding import Vocabulary, estimate_ngrams
from tensorwrench.speech import estimate_lm
from tensorwrench.speech._corpus.names import TRANSCRIPT_SUFFIXES
from tensorwrench.speech._language_model import progress
from tensorwrench.speech._scoring.transcript_files import READERS

from .tones import MODEL

CAPITALS = Vocabulary(["<blank>", "|", "'", *string.ascii_uppercase])
TEXT = "the café shut\nwe went home\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def is_the_model_of(sentences):
    estimate_ngrams([sentences], "wanted.arpa")
    return Path("lm.arpa").read_bytes() == Path("wanted.arpa").read_bytes()


@pytest.mark.parametrize(
    ("texts", "files"),
    [
        ("a.txt", {"a.txt": "\ufeffthe café shut\r\n\r\n\ufeffwe went home"}),
        ("text", {"text": TEXT.encode("utf-16")}),
        (["a.xz", "b.gz"], {"a.xz": lzma.compress("the café shut".encode()), "b.gz": gzip.compress(b"we went home")}),
        ("a.csv", {"a.csv": 'path,text\na.wav,"the café\nshut"\nb.wav,we went home\nc.wav,\n'}),
        ("a.jsonl", {"a.jsonl": '{"audio":"a.wav","text":"the café shut"}\n{"audio":"b.wav","text":"we went home"}'}),
        ("data", {"data/wav.scp": "a a.wav\nb b.wav\n", "data/text": "a the café shut\nb we went home\n"}),
        ("data/text", {"data/utt2spk": "a a\nb b\n", "data/text": "a the café shut\nb we went home\n"}),
        ("1.trans.txt", {"1.trans.txt": "1-1 the café shut\n1-2 we went home\n"}),
    ],
)
def test_texts_and_corpora_give_their_sentences(texts, files):
    write(files)
    estimate_lm(texts, "lm.arpa")
    assert is_the_model_of(TEXT)


def test_every_transcript_is_taken_for_one():
    assert set(TRANSCRIPT_SUFFIXES) == set(READERS)


@pytest.mark.parametrize(
    ("prose", "vocabulary", "sentences"),
    [
        ("“It\u2019s Mr. Li—no!” A café.", CAPITALS, "IT'S MR LI NO\nA CAFE"),
        ("A TITLE\nIt was\r\nwrapped. And\nagain\n\nso", CAPITALS, "A TITLE\nIT WAS WRAPPED\nAND AGAIN\nSO"),
        ("lights on\nlights off\nCall Ann\nCall Bo", CAPITALS, "LIGHTS ON\nLIGHTS OFF\nCALL ANN\nCALL BO"),
        ("<s> we <unk> paid 20 pounds </s>", CAPITALS, "WE <unk> PAID <unk> POUNDS"),
        ("今天好。天好\uff01", Vocabulary(["<blank>", *"今天好"]), "今 天 好\n天 好"),
        ("ДА, Нет. Да", Vocabulary(["▁д", "▁", *"данет", "<blank>"]), "да нет\nда"),  # noqa: RUF001
        ("A bad cab.", MODEL, "A BAD CAB"),
    ],
)
def test_prose_is_split_and_spelt(prose, vocabulary, sentences):
    write({"a.txt": prose})
    estimate_lm("a.txt", "lm.arpa", model=vocabulary)
    assert is_the_model_of(sentences)


def test_what_cannot_be_spelt_is_counted():
    write({"a.txt": "We paid $5 in 1990 and in 1990 he left."})
    summary = estimate_lm("a.txt", "lm.arpa", model=CAPITALS)
    assert (summary.words, summary.unspelt) == (7, 3)
    assert str(summary).endswith("cannot spell them: 3 (30.00%), such as 1990 $5")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "has no words"),
        ("...", {"model": CAPITALS}, "has no words"),
        ("да нет ok", {"model": CAPITALS}, "model's script.*2 words, such as да нет"),
        (b"ok\ncaf\xe9", {}, "a.txt, line 2: byte 0xe9.*--encoding"),
        (gzip.compress(TEXT.encode())[:-4], {}, "a.txt: the compressed file is cut short"),
        (TEXT, {"language": "fra"}, "given by name"),
        (TEXT, {"model": "./absent", "order": 99}, "order must be"),
    ],
)
def test_bad_text_writes_nothing(content, options, message):
    write({"a.txt": content})
    with pytest.raises(ValueError, match=message):
        estimate_lm("a.txt", "lm.arpa", **options)
    assert not Path("lm.arpa").exists()


def test_a_text_is_not_overwritten():
    write({"a.gz": gzip.compress(b"a")})
    with pytest.raises(ValueError, match="is one of the texts"):
        estimate_lm("a.gz", "./a.gz")


def test_long_work_shows_progress(monkeypatch, capsys):
    write({"a.txt": TEXT.encode("cp1252")})
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    estimate_lm("a.txt", "lm.arpa", encoding="cp1252", verbose=True)
    shown = capsys.readouterr().err
    assert is_the_model_of(TEXT) and "reading: 100%" in shown and "estimating: 100%" in shown
