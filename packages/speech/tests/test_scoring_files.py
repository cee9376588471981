import json
from pathlib import Path

import pytest

from tensorwrench.serialization import dump_csv
from tensorwrench.speech import TimedWord, Transcript, save_transcript, score

TEXTS = {"a": 'he said "no" <twice> & left', "b": "it was late"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else "".join(f"{json.dumps(row)}\n" for row in content))
    return name


def transcript(audio, text):
    return Transcript(audio, 99, [TimedWord(word, 2 * i, 2 * i + 1, 1) for i, word in enumerate(text.split())])


def is_perfect(references, hypotheses, words=9):
    report = score(references, hypotheses, normalize="none")
    return (report.wer, report.words, report.missing, report.extra) == (0, words, [], [])


@pytest.mark.parametrize(
    "content",
    [
        "a\tcafé noir\nb\t\n".encode(),
        "b\na café noir\t".encode(),
        "utt text\nb\na café noir".encode(),
        "ID\tText\r\n\r\na \t cafe\u0301\u00a0 noir \r\nb\r\n\t\r\n".encode("utf-16"),
        "\ufeffmy talks/a.wav\tcafé noir\n\ufeffc:\\talks\\b.flac\t\n".encode(),
        "Text;Speaker;ID\ncafé noir;ann;a\n;bob;b\n".encode(),
    ],
)
def test_files_as_people_save_them(content):
    Path("hyp").write_bytes(content)
    references = {"a": "café noir", "b": "thé"}
    assert score(references, "hyp") == score(references, {"a": "café noir", "b": ""})


@pytest.mark.parametrize("name", ["ref.tsv", "ref.csv", "ref.csv.gz"])
@pytest.mark.parametrize("columns", [None, ["id", "text"], ["path", "sentence"], ["path", "text", "speaker"]])
def test_tables_from_a_writer(name, columns):
    dump_csv([[*row, "ann"][: len(columns or row)] for row in TEXTS.items()], name, fieldnames=columns)
    printed = write("heard.tsv", "".join(f"{key}.wav\t{text}\n" for key, text in TEXTS.items()))
    assert is_perfect(name, printed) and is_perfect(printed, name)


def test_corpora_need_no_recordings():
    lines = "".join(f"{key} {text}\n" for key, text in TEXTS.items())
    write("kaldi/text", lines)
    write("kaldi/wav.scp", "a flac -d x.flac |\nb y.wav\n")
    write("libri/1-2.trans.txt", lines)
    write("nemo.json", [{"audio_filepath": f"x/{key}.wav", "duration": 1, "text": t} for key, t in TEXTS.items()])
    write("bare.jsonl", [{"id": key, "text": text} for key, text in TEXTS.items()])
    spans = [{"ID": k, "duration": 1, "wav": "x.wav", "start": 0, "stop": 9, "wrd": t} for k, t in TEXTS.items()]
    dump_csv(spans, "brain.csv")
    for corpus in "kaldi", "kaldi/text", "kaldi/wav.scp", "libri", "nemo.json", "bare.jsonl", "brain.csv":
        assert is_perfect(corpus, TEXTS) and is_perfect(TEXTS, corpus), corpus


def test_a_nemo_manifest_gives_what_was_heard():
    write("out.json", [{"audio_filepath": "a.wav", "duration": 1, "text": "one two", "pred_text": "one too"}])
    assert score("out.json", "out.json").worst[0].differences == "one [-two-]{+too+}"


@pytest.mark.parametrize("extension", ["srt", "vtt", "ctm", "TextGrid", "json"])
def test_every_transcript(extension):
    for key, text in TEXTS.items():
        save_transcript(transcript(f"audio/{key}.wav", text), f"out/{key}.{extension}")
    assert is_perfect(TEXTS, "out") and is_perfect("out", TEXTS)
    save_transcript(transcript("other.wav", TEXTS["a"]), "other.srt")
    assert is_perfect(f"out/a.{extension}", "other.srt", 6)
    assert is_perfect(write("a.txt", TEXTS["a"].replace(" ", "\n", 1)), f"out/a.{extension}", 6)
    assert is_perfect(write("a.txt", f"a {TEXTS['a']}"), f"out/a.{extension}", 6)
    with pytest.raises(ValueError, match=r"must be named a\.txt"):
        score(write("text.txt", TEXTS["a"]), f"out/a.{extension}")


@pytest.mark.parametrize("name", ["all.ctm", "all.json"])
def test_several_recordings_in_one_file(name):
    save_transcript([transcript(f"my {key}.wav", text) for key, text in TEXTS.items()], name)
    rows = [{"id": number, "audio": f"clips/my {key}.flac", "text": TEXTS[key]} for number, key in enumerate(TEXTS)]
    assert is_perfect(write("corpus.jsonl", rows), name)


def test_recordings_are_told_apart_by_their_folders():
    write("corpus.csv", "path,text,speaker\nann/1.wav,yes,ann\nbob/1.wav,no,bob\n/old/2.wav,so,bob\n")
    assert is_perfect("corpus.csv", {"../x/bob/1.wav": "no", "ann/1.flac": "yes", "new/2.wav": "so"}, 3)
    report = score({"a": "x", "b": "y"}, {"1/a.wav": "x", "2/a.wav": "x", "b": "y"})
    assert (report.missing, report.extra) == (["a"], ["1/a.wav", "2/a.wav"])
    assert score({"u.1": "x", "b": "y"}, {"u.2": "x", "b": "y"}).missing == ["u.1"]


def test_segments_are_joined_for_a_whole_recording():
    write("corpus.csv", "id,path,start,end,text\nu2,talk.wav,5,9,three four\nu1,talk.wav,0,4,one two\nu3,b.wav,0,1,x\n")
    whole, cut = {"talk.wav": "one two three four", "b.wav": "x"}, {"u1": "one two", "u2": "three", "u3": "x"}
    assert is_perfect("corpus.csv", whole, 5) and is_perfect(whole, "corpus.csv", 5)
    assert score("corpus.csv", cut).utterances == 3
    report = score("corpus.csv", cut, whole)
    assert (report.utterances, report.wer, report.comparison.difference) == (2, 0.2, -0.2)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("ref", "a x\n\na y\n", "line 3: the id 'a' is already"),
        ("ref", "a\tx\n\ty\n", "row 2: has no id"),
        ("ref", "a\tspeaker\tx\n", "more than two columns"),
        ("ref", "a\tx\t\nb\ty\tbob\n", "more than two columns"),
        ("ref", "a\tx\nb\ty\tbob\n", "ref, line 2: has 3 cells"),
        ("ref.csv", "Results,\nid,text\na,x\n", "row 2: is a header"),
        ("ref", "a,x\n", r"no id is on both sides.*'a,x'"),
        ("ref.jsonl", '{"id": "a", "text": 1}', "must be text in quotes, got 1"),
        ("ref.jsonl", '{"audio": "a.wav"}', "has no transcripts"),
        ("a.ctm", "a 1 0.5 yes", "line 1: needs"),
        ("a.srt", "some prose", "no subtitle"),
        ("a.TextGrid", '"IntervalTier" "ann" "IntervalTier" "bob"', r"\['ann', 'bob'\]"),
    ],
)
def test_bad_files_are_named(name, content, message):
    with pytest.raises(ValueError, match=message):
        score(write(name, content), {"a": "x"})


def test_webvtts_notes_and_identifiers_are_not_words():
    cues = ["00:01.000 --> 00:02.000\nhello <i>there</i>", "NOTE check this", "second\n00:03.000 --> 00:04.000\nfriend"]
    Path("a.vtt").write_text("\n\n".join(["WEBVTT", *cues]))
    report = score({"a": "hello there friend"}, "a.vtt")
    assert (report.words, report.wer) == (3, 0)
