import collections
import itertools
import random
import string

import pytest
import torch
from hypothesis import given, strategies as st

from tensorwrench.ctc import Vocabulary, align_text, forced_align, token_spans
from tensorwrench.decoding.lattice import Lattice

LETTERS = Vocabulary(["<pad>", "<unk>", "|", "'", *string.ascii_uppercase])


def say(text, vocabulary=LETTERS):
    """Scores with a blank after each label and a pause after each word, and each word's frames."""
    classes, spans = [vocabulary.blank] * 8, []
    for word in text.split():
        start = len(classes)
        for label in vocabulary.encode(word):
            classes += [label, vocabulary.blank]
        spans.append((start, len(classes) - 1))
        classes += [vocabulary.gap] * (vocabulary.kind == "characters") + [vocabulary.blank] * 2
    return 12 * torch.eye(len(vocabulary))[classes] + torch.rand(len(classes), len(vocabulary)), spans


def babble(count, seed=0):
    chance = random.Random(seed)
    return ["".join(chance.choices(string.ascii_uppercase, k=chance.randint(2, 7))) for _ in range(count)]


def frames_of(words):
    return [(word.start, word.end) for word in words]


def test_words_come_back_as_written():
    scores, spans = say("IT'S A NAIVE CAFE SHE SAID STRASSE FIN")
    text = "“It’s a\u00a0naïve cafe\u0301,”\r\n she (said): 'Straße' ﬁn…"  # noqa: RUF001
    words = align_text(scores, text, LETTERS)
    assert [word.text for word in words] == text.split() and frames_of(words) == spans
    assert min(word.score for word in words) > 0.99


def test_a_word_that_cannot_be_spelt_takes_the_speech_between_its_neighbours():
    scores, spans = say("IN NINETEEN EIGHTY FOUR WELL KNOWN AND TWENTY FIRST")
    words = align_text(scores.numpy(), "In 1984, well-known & 21st", LETTERS)
    joined = [(spans[first][0], spans[last][1]) for first, last in [(0, 0), (1, 3), (4, 5), (6, 6), (7, 8)]]
    assert frames_of(words) == joined and min(word.score for word in words) > 0.99


def test_punctuation_alone_takes_a_frame_of_the_pause():
    scores, (one, two) = say("ONE TWO")
    words = align_text(scores, "- one — two !", LETTERS)
    assert frames_of(words) == [(one[0] - 1, one[0]), one, (one[1], one[1] + 1), two, (two[1], two[1] + 1)]


@pytest.mark.parametrize(
    "vocabulary",
    [
        Vocabulary(["▁the", "▁c", "at", "▁s", "▁", "t", "e", "n", "▁t", "<blank>"], blank=-1),
        Vocabulary(["[PAD]", "the", "c", "##at", "s", "t", "##en"]),
    ],
    ids=["sentencepiece", "wordpiece"],
)
def test_pieces(vocabulary):
    scores, spans = say("cat the ten cat sat the", vocabulary)
    assert frames_of(align_text(scores, "The 10 Cat sat.", vocabulary, partial=True)) == spans[1:5]


def test_a_partial_text_stays_where_it_is_spoken():
    spoken = babble(60)
    scores, spans = say(" ".join(spoken))
    for lines in ([(20, 25)], [(0, 3), (30, 32), (32, 36), (57, 60)]):
        text = "\n\n".join(" ".join(spoken[start:end]) for start, end in lines)
        expected = [span for start, end in lines for span in spans[start:end]]
        assert frames_of(align_text(scores, text, LETTERS, partial=True)) == expected


def test_digits_at_the_edge_of_a_line_take_the_nearest_word():
    scores, spans = say("OTHER TALK TWELVE MEN AT TEN MORE TALK")
    assert frames_of(align_text(scores, "12 men at 10.", LETTERS, partial=True)) == spans[2:6]


def test_a_partial_text_may_fill_every_frame():
    scores = 9 * torch.eye(len(LETTERS))[LETTERS.encode("AB C")]
    assert frames_of(align_text(scores, "ab\nc", LETTERS, partial=True)) == [(0, 2), (3, 4)]


@pytest.mark.parametrize("extra", ["zebra", "1984"])
def test_a_word_that_is_not_spoken_has_low_confidence(extra):
    words = align_text(say("THE QUICK FOX JUMPS HIGH")[0], f"the quick fox {extra} jumps high", LETTERS)
    assert words[3].score < 0.05 and min(words[0].score, words[-1].score) > 0.99


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("at", [0, 300, 600])
def test_a_passage_that_is_left_out_moves_no_other_word(at, partial):
    spoken = babble(600)
    scores, spans = say(" ".join(spoken))
    words = align_text(scores, " ".join(spoken[:at] + babble(150, 1) + spoken[at:]), LETTERS, partial)
    assert frames_of(words[:at] + words[at + 150 :]) == spans
    assert {word.score for word in words[at : at + 150]} == {0}


@pytest.mark.parametrize("repeats", [1, 40])
def test_a_long_text_is_searched_in_a_band_without_changing_the_path(repeats, monkeypatch):
    text = " ".join(babble(1200 // repeats) * repeats)
    scores = say(" ".join(babble(1200 // repeats)))[0]
    scores = (scores + 2.7 * torch.randn_like(scores)).repeat(repeats, 1)
    labels = torch.tensor(LETTERS.encode(text))
    (spans,) = token_spans(*forced_align(scores, labels, len(scores), len(labels)))
    groups = [list(run) for is_gap, run in itertools.groupby(spans, lambda s: s.token == LETTERS.gap) if not is_gap]
    asked, best_path = [], Lattice.best_path
    monkeypatch.setattr(Lattice, "best_path", lambda *a: asked.append(a[3]) or best_path(*a))
    assert frames_of(align_text(scores, text, LETTERS)) == [(run[0].start, run[-1].end) for run in groups]
    assert max(band.end_node - band.first_node for band in asked[0]) < len(labels) / 3


@given(text=st.text(max_size=20), partial=st.booleans())
def test_any_text_gives_its_words_in_order(text, partial):
    text = f"{text}{'abc ' * 7}"
    words = align_text(torch.randn(400, len(LETTERS)), text, LETTERS, partial)
    assert [word.text for word in words] == text.split()
    edges = [0, *itertools.chain.from_iterable(frames_of(words)), 400]
    assert edges == sorted(edges) and all(0 <= word.score <= 1 for word in words)


PIECES = Vocabulary(
    [
        "<blank>",
        "▁",
        "▁the",
        "▁The",
        "▁fence",
        "▁f",
        "ence",
        "'s",
        ",",
        ".",
        "▁今",
        "今天",
        *string.ascii_letters,
        *"今天好",
    ]
    + [f"<0x{byte:02X}>" for byte in range(256)]
)


@pytest.mark.parametrize(
    ("text", "heard"),
    [
        ("THE FENCE", [["▁The"], ["▁fence"]]),
        ("the fence", [["▁", "t", "h", "e"], ["▁f", "ence"]]),
        ("The, fence’s well-to", [["▁the"], ["▁", "F", "ence", "'s"], ["▁", *"well", "▁", *"to"]]),  # noqa: RUF001
        ("the 42 £5", [["▁the"], ["▁f", *"orty", "▁", *"two"], ["▁", "<0xC2>", "<0xA3>", "<0x35>"]]),
        ("é É", [["▁", "<0xC3>", "<0x89>"], ["▁", "<0xC3>", "<0xA9>"]]),
        ("今天好。我the", [["今天"], ["好"], ["<0xE6>", "<0x88>", "<0x91>"], ["▁the"]]),
        ("今天 好", [["▁今"], ["天"], ["好"]]),
    ],
)
@pytest.mark.parametrize("backend", ["", "pytorch"])
def test_a_word_may_be_spelt_in_any_pieces_and_case(text, heard, backend, monkeypatch):
    monkeypatch.setenv("TENSORWRENCH_BACKEND", backend)
    tokens, spans = [], []
    for word in heard:
        spans.append((len(tokens) + 2 * (word[0] == "▁"), len(tokens) + 2 * len(word) - 1))
        tokens += [*itertools.chain.from_iterable((piece, "<blank>") for piece in word), ",", "<blank>"]
    words = align_text(
        20 * torch.eye(len(PIECES))[list(map(PIECES.tokens.index, tokens))], text, PIECES, characters=True
    )
    assert frames_of(words) == spans and min(word.score for word in words) > 0.99
    assert "".join(word.text for word in words) == text.replace(" ", "")


OWN_TEXTS = [
    "The students' 'n' qu'il (x) and/or 3.5% — so",
    "He said: “it’s the dogs’ bone” — ¿Qué?",  # noqa: RUF001
    "Straße İzmir'de Iğdır Οδός ΐ ǅ ﬁn cafe\u0301",  # noqa: RUF001
    "店。「東京」コーヒー、ちょっと می\u200cخواهم ❤\ufe0f ok",  # noqa: RUF001
]


@pytest.mark.parametrize("text", OWN_TEXTS)
@pytest.mark.parametrize("kind", ["characters", "bytes", "opening bytes"])
@pytest.mark.parametrize("has_unknown", [False, True])
def test_a_models_own_transcript_scores_high_with_no_frame_to_spare(text, kind, has_unknown):
    tokens = sorted(set(text))
    vocabulary = Vocabulary(["<blank>", "<unk>", *tokens])
    if kind != "characters":
        single = [bytes([byte]).decode(errors="surrogateescape") for byte in range(33, 256)]
        pieces = [("", False), ("", False), ("", True), *itertools.product(single, {False, kind == "opening bytes"})]
        vocabulary = Vocabulary([f"<{label}>" for label in range(len(pieces))], 0, pieces=pieces)
    labels = vocabulary.encode(text)
    if has_unknown:
        labels.insert(2, 1)
    frames = [x for label, run in itertools.groupby(labels) for x in [label, *[0, label] * (len(list(run)) - 1)]]
    words = align_text(30 * torch.eye(len(vocabulary))[frames], text, vocabulary, characters=True)
    assert [word for word in words if word.score < 0.99 and any(map(str.isalnum, word.text))] == []


def test_punctuation_in_a_word_may_be_a_space_even_if_the_vocabulary_has_it():
    vocabulary = Vocabulary(["<pad>", "|", *"/.'", *string.ascii_uppercase])
    scores, spans = say("AND OR U S L HOMME", vocabulary)
    words = align_text(scores, "and/or U.S. l'homme", vocabulary)
    assert frames_of(words) == [(spans[at][0], spans[at + 1][1]) for at in (0, 2, 4)]
    assert min(word.score for word in words) > 0.99


@pytest.mark.parametrize("kind", ["characters", "wordpiece"])
@pytest.mark.parametrize("partial", [False, True])
def test_each_character_of_an_unspaced_text_has_its_frame(kind, partial):
    vocabulary = Vocabulary(["<blank>", "|", *(chr(0x4E00 + n) for n in range(50))], kind=kind)
    labels = random.Random(0).choices(range(2, 52), k=600)
    spoken = "".join(vocabulary.tokens[label] for label in labels)
    scores = 20 * torch.eye(52)[[x for label in labels for x in (label, 0)]]
    text = f"{spoken[:100]}。{spoken[:-40:-1]}\n{spoken[100:]}"
    words = align_text(scores, text, vocabulary, partial, characters=True)
    assert [word.start for word in words if word.score > 0.9] == list(range(0, 1200, 2))
    first, second = align_text(scores, text, vocabulary, partial)
    assert [first.text, second.text] == text.split() and frames_of([first, second]) == [(0, 199), (200, 1199)]


@pytest.mark.parametrize("partial", [False, True])
def test_other_speech_in_place_of_a_passage_moves_no_word(partial):
    start, end, unread, other = (" ".join(babble(40, seed)) for seed in range(4))
    scores, spans = say(f"{start} {other} {end}")
    words = align_text(scores, f"{start}\n{unread}\n{end}", LETTERS, partial)
    assert frames_of(words[:40] + words[80:]) == spans[:40] + spans[80:]
    assert {word.score for word in words[40:80]} == {0}


@pytest.mark.parametrize(
    ("sung", "written"),
    [("CaCbCdC", "CaCbCd"), ("CCaCCbd", "CaCbd"), ("aCbCd", "CaCbCdC"), ("CaCCbd", "CCaCbd"), ("CabCd", "CaCbd")],
)
@pytest.mark.parametrize(("chorus", "verse"), [(150, 30), (40, 10)])
def test_a_chorus_that_is_sung_more_or_less_often_moves_no_verse(sung, written, chorus, verse):
    parts = {name: " ".join(babble(chorus if name == "C" else verse, ord(name))) for name in "Cabd"}
    scores, spans = say(" ".join(parts[name] for name in sung))
    words = align_text(scores, "\n".join(parts[name] for name in written), LETTERS, partial=True)

    def verses(names, items):
        owners = [name for name in names for _ in parts[name].split()]
        return [item for name, item in zip(owners, items, strict=True) if name != "C"]

    assert verses(written, frames_of(words)) == verses(sung, spans)


def song(seed):
    """Written and sung lines, with a chorus that comes any number of times, unread passages and other speech."""
    chance = random.Random(seed)

    def line(least, most):
        while len("".join(words := babble(chance.randint(least, most), chance.random()))) < 10:
            pass
        return " ".join(words)

    chorus, verses = line(6, 60), [line(3, chance.choice([3, 11])) for _ in range(chance.randint(1, 4))]
    written, sung, expected = [chorus], [chorus], {chorus: 1}
    for verse in [*verses, None]:
        counts = chance.randint(0, 2), chance.randint(0, 2)
        expected[chorus] += min(counts)
        for lines, count in zip((written, sung), counts, strict=True):
            lines += [chorus] * count + [line(6, 40)] * (chance.random() < 0.3) + [verse] * bool(verse)
    return written, sung, expected | dict.fromkeys(verses, 1)


@pytest.mark.parametrize("seed", range(40))
def test_choruses_and_unread_passages_move_no_line_that_is_sung(seed):
    written, sung, expected = song(seed)
    scores, spans = say(" ".join(sung))
    spans, words = iter(spans), iter(align_text(scores, "\n".join(written), LETTERS, partial=seed % 2 == 0))
    takes = [(line, [next(spans) for _ in line.split()]) for line in sung]
    placed = collections.Counter()
    for line in written:
        found = [next(words) for _ in line.split()]
        if any(word.score for word in found):
            assert (line, frames_of(found)) in takes
            placed[line] += 1
    assert placed == expected


@pytest.mark.parametrize("shared", range(1, 9))
def test_an_unread_passage_may_end_like_the_line_before_it(shared):
    start, end, unread = (" ".join(babble(100, seed)) for seed in range(3))
    ending = "STRANGER"[:shared]
    scores, spans = say(f"{start} BY{ending} {end}")
    words = align_text(scores, f"{start} BY{ending}\n{unread} OF{ending}\n{end}", LETTERS)
    assert frames_of(words[:101] + words[202:]) == spans


@pytest.mark.parametrize("partial", [False, True])
def test_an_unsung_line_is_not_taken_from_a_chorus(partial):
    chorus = " ".join([*babble(10), "WE LOVE YOU", *babble(10, 1)])
    words = align_text(say(f"{chorus} " * 3)[0], f"{chorus}\n{chorus}\nWe love you\n{chorus}", LETTERS, partial)
    assert min(word.score for word in words[:46] + words[49:]) > 0.99


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize(("read", "unread", "pause"), [(4, 30, 0), (4, 30, 2000), (60, 3000, 0)])
@pytest.mark.parametrize("share_before", [0, 0.5, 1])
def test_a_text_that_is_mostly_unread_need_not_fit(read, unread, pause, share_before, partial):
    spoken, rest, at = babble(read, 1), babble(unread, 2), int(unread * share_before)
    scores, spans = say(" ".join(spoken))
    scores = torch.cat([scores, scores[-1].expand(pause, -1)])
    words = align_text(scores, "\n".join(map(" ".join, [rest[:at], spoken, rest[at:]])), LETTERS, partial)
    assert frames_of(words[at : at + read]) == spans
    assert max(word.score for word in words[:at] + words[at + read :]) <= (1e-4 if pause else 0)


def test_a_misheard_passage_of_a_short_text_keeps_its_place():
    scores, spans = say("WHAT DO I HERE SEEK AMONG THE HILLS AND ALL THE RIVERS")
    scores[spans[5][0] :, 1] = 15  # <unk> drowns the last seven words.
    assert frames_of(align_text(scores, "What do I here seek among the hills and all the rivers", LETTERS)) == spans


@pytest.mark.parametrize("count", [30, 3000])
def test_a_text_that_neither_fits_nor_is_heard_is_refused(count):
    with pytest.raises(ValueError, match="too long for the audio, and no part of it is clearly heard"):
        align_text(say(" ".join(babble(10)))[0], " ".join(babble(count, 1)), LETTERS)


@pytest.mark.parametrize("partial", [False, True])
def test_a_long_text_of_which_nothing_is_heard_clearly(partial, monkeypatch):
    text = " ".join(babble(900))
    scores, spans = say(text)
    scores[:, 1] = 12.5 + torch.rand(len(scores))  # <unk> is the likeliest class of every frame.
    asked, best_path = [], Lattice.best_path
    monkeypatch.setattr(Lattice, "best_path", lambda *a: asked.append(a[3]) or best_path(*a))
    assert frames_of(align_text(scores, text, LETTERS, partial)) == spans
    assert len(asked[0]) > 10


def test_a_line_with_a_misheard_start_keeps_it_beside_a_passage_that_is_left_out():
    start, end, unread = (" ".join(babble(20, seed)) for seed in range(3))
    scores, spans = say(f"{start} THE BEST QQQQQQQQ {end}")
    words = align_text(scores, f"{start}\n{unread}\nThe best gargoyle {end}", LETTERS)
    assert frames_of(words[40:42]) == spans[20:22] and {word.score for word in words[20:40]} == {0}


def test_a_misheard_word_in_a_long_text_keeps_its_place():
    spoken = babble(40)
    scores, spans = say(" ".join([*spoken[:20], "QQQQQQQQQQQQ", *spoken[20:]]))
    words = align_text(scores, " ".join([*spoken[:20], "Featherstone", *spoken[20:]]), LETTERS)
    assert frames_of(words[:20] + words[21:]) == spans[:20] + spans[21:]
    assert words[20].end - words[20].start >= 12 and words[20].score < 0.01


def test_another_script_is_refused():
    with pytest.raises(ValueError, match="lacks most of its letters, such as 'д'"):
        align_text(say("DA NET")[0], "да нет", LETTERS)


@pytest.mark.parametrize(
    ("scores", "text", "message"),
    [
        (torch.zeros(6, 30), "too bad", "2 words need at least 8 frames, but scores has 6"),
        (torch.zeros(0, 30), "a", "too long for the audio"),
        (torch.zeros(6, 29), "a", "30 classes"),
        (torch.zeros(6, 1, 30), "a", r"shape \(T, C\)"),
        (torch.full((6, 30), torch.nan), "a", "frame 0 holds NaN"),
        (torch.zeros(6, 30), ["a"], "text must be a string"),
    ],
)
@pytest.mark.parametrize("partial", [False, True])
def test_bad_input_is_named(scores, text, message, partial):
    with pytest.raises((TypeError, ValueError), match=message):
        align_text(scores, text, LETTERS, partial)
