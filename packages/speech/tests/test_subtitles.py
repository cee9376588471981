# ruff: noqa: RUF001
import html
import json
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


def test_cues_break_at_pauses_and_sentences():
    cues = make_cues(spoken("Well _ Mr. Smith came. “Did he?” No"))
    assert [cue.lines for cue in cues] == [["Well"], ["Mr. Smith came."], ["“Did he?”"], ["No"]]
    assert cues[0][:2] == (0, 1)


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
    words = [TimedWord(word, n / 8, (n + 1) / 8, 1) for n, word in enumerate(split_words(text))]
    transcript = Transcript("a.wav", 60, words, text)
    cues = make_cues(transcript)
    lines = [line for cue in cues for line in cue.lines]
    assert transcript.text == text.strip() and all(line in text for line in lines)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert all(cue.end - cue.start <= 7 and len(cue.lines) <= 2 for cue in cues)
    assert max(map(display_width, lines)) <= 42 and not any(line[0] in "，。" for line in lines)
    if has_sentences and "。" in sentence:
        assert [cue.lines for cue in cues] == [[sentence]] * 9


def test_subrip(tmp_path):
    save_transcript(spoken("One. Two", 3599.7), tmp_path / "a.SRT")
    expected = "1\n00:59:59,700 --> 01:00:00,000\nOne.\n\n2\n01:00:00,000 --> 01:00:01,000\nTwo\n\n"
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


def test_ctm_holds_several_recordings(tmp_path):
    save_transcript([spoken("a"), spoken("b", 2)], tmp_path / "a.ctm")
    assert (tmp_path / "a.ctm").read_text() == "my_talk 1 0.000 0.250 a 0.500\nmy_talk 1 2.000 0.250 b 0.500\n"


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
