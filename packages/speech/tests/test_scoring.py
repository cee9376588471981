import itertools
import random

import numpy as np
import pytest
from hypothesis import given, strategies as st

from tensorwrench.speech import score

WORDS = st.lists(st.sampled_from(["a", "b", "A", "ab", "é,"]), max_size=8)


def one(reference, hypothesis, **options):
    return score({"a": reference}, {"a": hypothesis}, **options)


@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=4))
def test_equals_jiwer(pairs):
    jiwer = pytest.importorskip("jiwer")
    wanted, given = ([" ".join(words) for words in side] for side in zip(*pairs, strict=True))
    plain = [[text.lower().replace(",", "") for text in side] for side in (wanted, given)]
    for normalize, texts in ("none", (wanted, given)), ("basic", plain):
        report = score(dict(enumerate(wanted)), dict(enumerate(given)), normalize=normalize)
        theirs = jiwer.process_words(*texts)
        assert (report.wer, report.cer, report.strict_rate) == (theirs.wer, jiwer.cer(*texts), jiwer.wer(wanted, given))
        for count in ("substitutions", "deletions", "insertions"):
            assert getattr(report, count) == getattr(theirs, count)


def test_the_report():
    references = {"a": "THE CAT SAT DOWN", "b": "IT WAS LATE", "c": "YES"}
    report = score(references, {"e": "", "b": "It was a late.", "a": "The cap sat."})
    assert str(report).splitlines() == [
        "word error rate: 50.00% of 8 words in 3 utterances (95% interval 33.33% to 100.00%)",
        "letter case and punctuation are ignored; the strict rate is 112.50%",
        "character error rate: 36.67%",
        "substitutions: 1, deletions: 2, insertions: 1",
        "1 with no hypothesis, counted as deleted: c",
        "1 with no reference, not scored: e",
        "",
        "worst utterances, with [-missed-] and {+added+} words:",
        "a (2 errors in 4 words): the [-cat-]{+cap+} sat [-down-]",
        "b (1 error in 3 words): it was {+a+} late",
    ]


@pytest.mark.parametrize(
    ("reference", "hypothesis", "words"),
    [
        ("IT'S WELL KNOWN", "“It\u2019s well-known!” — ♪", 3),
        ("STRASSE ΟΔΟΣ", "Straße οδος", 2),
        ("cafe\u0301 hyphen", "'CAFÉ' hy\u00adphen ❤\ufe0f", 2),
        ("IŞIK İÇİN Internet", "\u0131ş\u0131k için internet", 3),
        ("नमस्ते दुनिया", "नमस्ते, दुनिया।", 2),
        ("3.5 $2 10%", "3.5, $2... 10%.", 3),
        ("ｶﾞ\uff21", "ガa", 2),
    ],
)
def test_basic_ignores_case_and_punctuation(reference, hypothesis, words):
    report = one(reference, hypothesis)
    assert (report.wer, report.cer, report.words) == (0, 0, words) and report.strict_rate > 0


@pytest.mark.parametrize(
    "pair", ["we're were", "3.5 35", "$2 2", "côte cote", "काम कम", "ป่า ป้า", "s\u0131r sir", "sir s\u0131r"]
)
def test_basic_keeps_what_makes_another_word(pair):
    assert one(*pair.split()).wer == 1


@pytest.mark.parametrize(
    ("text", "whispers"),  # From openai-whisper's EnglishTextNormalizer.
    [
        ("Mr. Li won't pay twenty-one dollars [laughs]", "mister li will not pay $21"),
        ("Um, the colour's kinda the cause, I dunno", "the color is kinda the cause i dunno"),
        ("sorta three point five per cent", "sorta 3.5%"),
    ],
)
def test_english_is_whispers(text, whispers):
    assert one(text, "", normalize="english").worst[0].differences == f"[-{whispers}-]"


def test_without_spaces_characters_lead():
    report = one("今天 天气 很 好。", "今天天汽很好")
    assert (report.unit, report.rate, report.characters) == ("character", 1 / 6, 6)
    assert str(report).startswith("character error rate: 16.67% of 6 characters")
    assert report.worst[0].differences == "今天天 [-气-]{+汽+} 很好"
    assert one("สวัสดี ครับ ok", "สวัสดีครับOK").cer == 0
    assert one("we said 你 好 to them", "we said 你好 tothem").cer == 1 / 18


def test_missing_hypotheses_and_empty_references_count():
    assert score({"a": "one two", "b": "3 4 5 6 7 8"}, {"a": "one two"}).wer == 0.75
    assert score({"a": "one two"}, {}).deletions == 2
    report = score({"hum": "", "rain": ""}, {"hum": "OH", "rain": ""})
    assert (report.insertions, report.wer, report.words) == (1, 1, 0)


def with_errors(counts, length=10):
    return {key: "x " * count + "w " * (length - count) for key, count in enumerate(counts)}


def test_the_interval_is_the_plain_bootstraps():
    errors = np.random.default_rng(0).poisson(2, 200).clip(max=10)
    report = score(with_errors([0] * 200), with_errors(errors))
    rates = np.random.default_rng(1).choice(errors, (20000, 200)).mean(1) / 10
    assert report.interval == pytest.approx(np.quantile(rates, [0.025, 0.975]), abs=0.0015)
    assert score(with_errors([0] * 200), with_errors(errors[::-1])).interval == report.interval
    assert one("a b", "a c").interval is None


@pytest.mark.parametrize(
    "second", [[0, 0, 1, 0, 2, 1, 0, 0, 1], [3, 1, 4, 1, 2, 5, 2, 3, 2], [2, 3, 4, 2, 3, 4, 2, 3, 3]]
)
def test_the_p_value_is_the_exact_tests(second):
    first = [2, 3, 4, 2, 3, 4, 2, 3, 4]
    comparison = score(with_errors([0] * 9), with_errors(first), with_errors(second)).comparison
    differences = np.subtract(second, first)
    flipped = np.array(list(itertools.product([-1, 1], repeat=9))) @ differences
    exact = np.mean(abs(flipped) >= abs(differences.sum()))
    assert comparison.p_value == pytest.approx(exact, abs=0.01) and comparison.is_significant == (exact < 0.05)
    assert comparison.difference == pytest.approx(differences.sum() / 90)
    assert comparison.interval[0] <= comparison.difference <= comparison.interval[1]
    assert str(comparison).endswith("is more than chance" if exact < 0.05 else "could be chance")


def test_a_long_recording_shows_its_errors_and_has_an_interval():
    words = [f"w{number}" for number in range(1000)]
    report = one(" ".join(words), " ".join(["x", *words[1:500], *words[540:800], "y", *words[800:]]))
    assert str(report.worst[0]).splitlines() == [
        "a (42 errors in 1000 words):",
        "  [-w0-]{+x+} w1 w2 w3 w4",
        "  w496 w497 w498 w499 [-w500 w501 w502 w503 (32 more) w536 w537 w538 w539-] w540 w541 w542 w543",
        "  w796 w797 w798 w799 {+y+} w800 w801 w802 w803",
    ]
    assert report.interval[0] < 0.005 and report.interval[1] > 0.1
    chance = random.Random(0)
    worse, better = ({"a": " ".join(w if chance.random() > rate else "x" for w in words)} for rate in (0.2, 0.1))
    assert score({"a": " ".join(words)}, worse, better).comparison.is_significant


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match=r"normalize.*'lower'"):
        one("a", "a", normalize="lower")
    with pytest.raises(TypeError, match="other must map ids to strings"):
        score({"a": "x"}, {"a": "x"}, {"a": None})
    with pytest.raises(ValueError, match="the references are empty"):
        score({}, {"a": "x"})
