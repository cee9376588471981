import dataclasses
import re

import pytest
import torch

from tensorwrench.serialization import dump_audio
from tensorwrench.speech import (
    align,
    align_lines,
    load_utterance,
    read_corpus,
    read_spoken_text,
    retime_subtitles,
    save_lines,
    transcribe,
)

from .tones import MODEL, speak

SPOKEN = ["BAD EGG HEAD FACE", "A CAGED BEE FED DEAF DAD", "EACH BEACH FADED", "HE HAD A BADGE", "CHAFED EDGE ACHED"]


@pytest.fixture
def talk(tmp_path):
    """A line starts every 4 s, from 2 s on."""
    parts = [torch.nn.functional.pad(each := speak(line, 8000)[0], (0, 32000 - len(each))) for line in SPOKEN]
    dump_audio(torch.cat([torch.zeros(16000), *parts])[None], tmp_path / "talk.wav", 8000, return_content=False)
    return tmp_path / "talk.wav"


def test_a_manifest_holds_each_lines_own_sound(talk, tmp_path):
    text = "\n\n".join(f" {line.capitalize()}." for line in SPOKEN)
    save_lines(align_lines(talk, text, MODEL), talk, tmp_path / "corpus/lines.jsonl")
    utterances = read_corpus(tmp_path / "corpus/lines.jsonl")
    assert [(each.id, each.text) for each in utterances] == [
        (f"talk-{2 * n + 1:04}", f"{line.capitalize()}.") for n, line in enumerate(SPOKEN)
    ]
    assert [transcribe(load_utterance(each), MODEL).text for each in utterances] == SPOKEN
    assert [each.start for each in utterances] == pytest.approx([1.7, 5.7, 9.7, 13.7, 17.7])


@pytest.mark.parametrize(
    "wrong",
    [
        "a caged hag fed deaf dad",
        "a caged bee fed",
        "fed deaf dad",
        "a caged fed deaf dad",
        "a caged bee had fed deaf dad",
        "a caged bee fed deaf dad\ngag gag gag gag gag gag gag",
        "a caged bee fed deaf dad\n* * *",
    ],
)
def test_a_line_whose_words_differ_is_the_only_one_that_does_not_match(talk, wrong):
    lines = align_lines(talk, "\n".join([SPOKEN[0], wrong, *SPOKEN[2:]]), MODEL)
    assert [line.text for line in lines if not line.matches] == wrong.splitlines()[-1:]
    assert lines[1].heard == SPOKEN[1]


def test_a_model_of_letters_may_mishear_one(talk):
    text = "\n".join(SPOKEN).replace("CAGED", "CAGE")
    unsure = dataclasses.replace(MODEL, forward=lambda samples: MODEL.forward(samples) / 4)
    line = align_lines(talk, text, unsure)[1]
    assert line.matches and line.cost > 11
    assert not align_lines(talk, text, unsure, max_cost=11)[1].matches


def test_a_sentence_that_the_text_lacks_spoils_no_line(talk):
    lines = align_lines(talk, "\n".join(SPOKEN[:2] + SPOKEN[3:]), MODEL)
    assert [(line.heard, line.matches) for line in lines] == [(line, True) for line in SPOKEN[:2] + SPOKEN[3:]]


@pytest.mark.parametrize("partial", [False, True])
def test_a_text_that_is_not_spoken_is_refused(talk, partial):
    with pytest.raises(ValueError, match=r"next to nothing of the text is spoken in .*talk\.wav"):
        align(
            talk, "Gag hag, gaga gab.\nHah, egghead, a chaff cab.\nBabe, beg, hedge a decade.", MODEL, partial=partial
        )


SUBRIP = """7
00:00:50,000 --> 00:00:51,000 X1:10 X2:20
{\\an8}<i>Bad egg,</i>
<font color="red">head face.</font>

8
00:00:54,000 --> 00:00:55,000
- DAD: A caged bee
- (sighs) fed deaf dad.

9
00:00:56,900 --> 00:00:57,900
[door & bell]

10
00:00:58,000 --> 00:00:59,000
♪ Each beach faded ♪

"""

WEBVTT = """WEBVTT - a title

STYLE
::cue { color: red }

first
00:00.000 --> 00:01.000 align:start line:0
<v Ann>Bad egg, <00:00.500><b>head</b> face.

NOTE not spoken at all

00:01.000 --> 00:02.000
A caged bee&nbsp;fed
deaf dad &lt;
"""


def without_times(text):
    return re.sub(r"[\d:]+[.,]\d{3}", "", text)


def starts(path):
    return re.findall(r"00:00:([\d,.]+) -->", path.read_text("utf-8"))


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_subrip_keeps_all_but_its_times(talk, tmp_path, encoding, newline):
    (tmp_path / "old.srt").write_text(SUBRIP, encoding, newline=newline)
    assert retime_subtitles(talk, tmp_path / "old.srt", new := tmp_path / "new.srt", MODEL) == []
    assert without_times(new.read_text("utf-8")) == without_times(SUBRIP)
    assert starts(new) == ["02,000", "06,000", "08,900", "10,000"]


def test_webvtt_keeps_its_notes_settings_and_identifiers(talk, tmp_path):
    (old := tmp_path / "old.vtt").write_text(WEBVTT)
    assert read_spoken_text(old) == "Bad egg, head face.\nA caged bee fed deaf dad <"
    retime_subtitles(talk, old, new := tmp_path / "new.vtt", MODEL, partial=True)
    assert without_times(new.read_text()) == without_times(WEBVTT) and starts(new) == ["02.000", "06.000"]
    assert "<00:00:02.980>" in new.read_text()


def test_the_other_format_keeps_the_tags_that_both_have(talk, tmp_path):
    for old, new, text in (("a.srt", "b.vtt", SUBRIP), ("a.vtt", "b.srt", WEBVTT)):
        (tmp_path / old).write_text(text, "utf-8")
        retime_subtitles(talk, tmp_path / old, tmp_path / new, MODEL, partial=True)
    webvtt, subrip = ((tmp_path / name).read_text("utf-8") for name in ("b.vtt", "b.srt"))
    assert webvtt.startswith("WEBVTT\n\n1\n00:00:02.000") and "\n<i>Bad egg,</i>\nhead face.\n" in webvtt
    assert "[door &amp; bell]" in webvtt and "\nBad egg, <b>head</b> face.\n" in subrip and "dad <\n" in subrip


def test_a_cue_that_is_not_spoken_is_kept_and_named(talk, tmp_path):
    texts = [*SPOKEN[:2], "gag gag gag gag gag gag gag", *SPOKEN[2:]]
    (old := tmp_path / "old.srt").write_text("".join(f"0:0:0,0 --> 0:0:0,0\n{text}\n\n" for text in texts))
    assert retime_subtitles(talk, old, new := tmp_path / "new.srt", MODEL) == [3]
    assert starts(new) == sorted(set(starts(new))) and len(starts(new)) == 6


@pytest.mark.parametrize(
    ("text", "message"),
    [("Only words.", "has no subtitle"), (SUBRIP.replace("4,000 -->", "4,000 ->"), "line 7: a cue's")],
)
def test_a_damaged_subtitle_file_is_refused(tmp_path, text, message):
    (tmp_path / "a.srt").write_text(text, "utf-8")
    with pytest.raises(ValueError, match=message):
        read_spoken_text(tmp_path / "a.srt")
