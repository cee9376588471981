# ruff: noqa: RUF001
import html
import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from tensorwrench.decoding.words import display_width, split_words
from tensorwrench.speech import TimedWord, Transcript, save_transcript
from tensorwrench.speech._subtitles.cues import make_cues

MARKUP = r"""<b> bold </b> --> "quoted" &amp; {\an8} a\Nb <i x > 日本"""


def spoken(text, start=0.0):
    """A word every 0.3 s. A lone _ is a second's pause."""
    words = []
    for word in text.split():
        words += [TimedWord(word, start, start + 0.25, 0.5)] * (word != "_")
        start += 1 if word == "_" else 0.3
    return Transcript("talks/my talk.wav", start + 1, words)


@pytest.mark.parametrize(
    "expected",
    [
        "Mr. Smith came home early. | “Did he really say so?” _ _ | No.",
        "He wanted to stay for the whole night, _ | but _ the last train was leaving.",
        "She had been waiting at the gate / since the morning | because nobody had told her / that the house was sold.",
        "I could not help watching your face / with some anxiety, | when Mr. Thornton made his confession.",
        "Yes. No. Why?",
    ],
)
def test_cues_and_lines_break_between_sentences_clauses_and_phrases(expected):
    cues = make_cues(spoken(expected.replace("|", "").replace("/", "")))
    assert " | ".join(" / ".join(cue.lines) for cue in cues).split() == expected.replace("_", "").split()


def test_a_cue_stays_until_it_is_read_at_17_characters_a_second():
    words = [TimedWord("a" * 33 + ".", 1, 1.5, 1), TimedWord("b" * 33 + ".", 9, 9.5, 1)]
    assert [cue[:2] for cue in make_cues(Transcript("a.wav", 10.8, words))] == [(1, 3), (pytest.approx(8.8), 10.8)]


def test_a_long_sentence_breaks_at_its_comma():
    cues = make_cues(spoken("word " * 11 + "comma, " + "word " * 9))
    assert len(cues) == 2 and cues[0].lines[-1].endswith("comma,")


@given(st.lists(st.sampled_from(["a", "some", "lengthening", "end.", "so,", "_"]), max_size=90))
def test_cues_keep_every_word_and_can_be_read(words):
    transcript = spoken(" ".join(words))
    cues = make_cues(transcript)
    assert " ".join(line for cue in cues for line in cue.lines) == transcript.text
    assert all(len(cue.lines) <= 2 and max(map(len, cue.lines)) <= 42 and cue.end - cue.start <= 7 for cue in cues)
    times = [*(time for cue in cues for time in cue[:2]), transcript.duration]
    assert times == sorted(times)


@pytest.mark.parametrize(
    "sentence", ["今天早上我们坐火车去了海边，天气很好。", "วันนี้เราไปเที่ยวทะเลกัน อากาศดีมาก ", "用iPhone看 TV。"]
)
@pytest.mark.parametrize("has_sentences", [False, True])
def test_scripts_without_spaces_give_cues_that_can_be_read(sentence, has_sentences):
    text = (sentence if has_sentences else sentence.replace("。", "")) * 9
    words = [TimedWord(word, n / 4, (n + 1) / 4, 1) for n, word in enumerate(split_words(text))]
    transcript = Transcript("a.wav", 90, words, text)
    cues = make_cues(transcript)
    lines = [line for cue in cues for line in cue.lines]
    assert transcript.text == text.strip() and all(line in text for line in lines)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert all(cue.end - cue.start <= 7 and len(cue.lines) <= 2 for cue in cues)
    assert max(map(display_width, lines)) <= 42 and not any(line[0] in "，。" for line in lines)
    if has_sentences and "。" in sentence:
        assert [cue.lines for cue in cues] == [[sentence]] * 9


def test_subrip(tmp_path):
    save_transcript(spoken("One. _ _ Two", 3599.0), tmp_path / "a.SRT")
    expected = "1\n00:59:59,000 --> 01:00:00,000\nOne.\n\n2\n01:00:01,300 --> 01:00:02,300\nTwo\n\n"
    assert (tmp_path / "a.SRT").read_text() == expected


def test_ffmpeg_shows_markup_in_subrip_as_text(tmp_path):
    av = pytest.importorskip("av")
    save_transcript(spoken(MARKUP), tmp_path / "a.srt")
    with av.open(str(tmp_path / "a.srt")) as file:
        shown = [each.dialogue.decode() for packet in file.demux() if packet.size for each in packet.decode()]
    assert " ".join(shown).replace("\u2060", "").replace("｛", "{").split() == MARKUP.split()
    assert (tmp_path / "a.srt").read_text("utf-8").count("-->") == len(shown)


def test_webvtt_keeps_markup_as_text(tmp_path):
    webvtt = pytest.importorskip("webvtt")
    save_transcript(spoken(MARKUP, 1.5), tmp_path / "a.vtt")
    captions = webvtt.read(str(tmp_path / "a.vtt"))
    assert html.unescape(" ".join(caption.text for caption in captions)).split() == MARKUP.split()
    assert captions[0].start == "00:00:01.500"


def test_praat_reads_every_word(tmp_path):
    textgrid = pytest.importorskip("praatio.textgrid")
    transcript = spoken(MARKUP, 1)
    transcript.words.insert(0, TimedWord("unspoken", 1, 1, 0))
    save_transcript(transcript, tmp_path / "a.TextGrid")
    entries = textgrid.openTextgrid(str(tmp_path / "a.TextGrid"), False).getTier("words").entries
    assert " ".join(entry.label for entry in entries) == transcript.text
    assert [entry.start for entry in entries] == pytest.approx([word.start for word in transcript.words[1:]])


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["talks/my talk.wav", "b.c.wav"], ["my_talk", "b.c"]),
        (["data/bob/1.wav", "data/ann/1.wav"], ["bob/1", "ann/1"]),
        (["a.wav", "a.flac"], ["a.wav", "a.flac"]),
        (["a b.wav", "a_b.wav", "a%20b.wav"], ["a%20b", "a_b", "a%2520b"]),
        ([";;a\n.wav", "caf\udce9.wav"], ["_;a%0a", "caf%e9"]),
    ],
)
def test_ctm_keeps_recordings_apart_and_sorts_them(tmp_path, paths, names):
    save_transcript([replace(spoken(f"w{n}"), audio=path) for n, path in enumerate(paths)], tmp_path / "a.ctm")
    expected = sorted(f"{name} 1 0.000 0.250 w{n} 0.500" for n, name in enumerate(names))
    assert (tmp_path / "a.ctm").read_text().splitlines() == expected


def test_an_id_is_whole_in_each_format(tmp_path):
    transcripts = [replace(spoken("a"), id=name, offset=2.5) for name in ("x/1.5", "y\\t\t\udce9")]
    for suffix in ("ctm", "json", "tsv"):
        save_transcript(transcripts, tmp_path / f"a.{suffix}")
    assert (tmp_path / "a.ctm").read_text().split()[::6] == ["x/1.5", "y\\t%09%e9"]
    assert (tmp_path / "a.tsv").read_text() == "x/1.5\ta\ny\\\\t\\t\\xe9\ta\n"
    stored = json.loads((tmp_path / "a.json").read_bytes())
    assert [(each["id"], each["offset"]) for each in stored] == [(each.id, 2.5) for each in transcripts]
    with pytest.raises(ValueError, match="two are"):
        save_transcript(transcripts[:1] * 2, tmp_path / "a.ctm")


def test_json_keeps_its_first_version(tmp_path):
    expected = json.loads((Path(__file__).parent / "fixtures/transcript-1.json").read_bytes())
    transcript = Transcript("a.wav", 2.0, [TimedWord("Héllo", 0.5, 1.0, 0.25)])
    for given_, wanted in ((transcript, expected), ([transcript], [expected])):
        save_transcript(given_, tmp_path / "a.json")
        assert json.loads((tmp_path / "a.json").read_bytes()) == wanted


@pytest.mark.parametrize(("name", "message"), [("a.doc", "must be .srt"), ("a.vtt", "holds one recording, not 2")])
def test_a_format_that_cannot_serve(tmp_path, name, message):
    with pytest.raises(ValueError, match=message):
        save_transcript([spoken("a"), spoken("b")], tmp_path / name)
    assert not list(tmp_path.iterdir())
