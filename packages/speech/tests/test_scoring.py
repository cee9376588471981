import pytest
from hypothesis import given, strategies as st

from tensorwrench.speech import score

WORDS = st.sampled_from(["a", "b", "A", "ab", "é,"])


@given(
    st.lists(st.tuples(st.lists(WORDS, min_size=1, max_size=8), st.lists(WORDS, max_size=8)), min_size=1, max_size=4)
)
def test_equals_jiwer(pairs):
    jiwer = pytest.importorskip("jiwer")
    wanted, given = ([" ".join(words) for words in side] for side in zip(*pairs, strict=True))
    report, theirs = score(dict(enumerate(wanted)), dict(enumerate(given))), jiwer.process_words(wanted, given)
    assert (report.wer, report.cer) == (theirs.wer, jiwer.cer(wanted, given))
    for count in ("substitutions", "deletions", "insertions"):
        assert getattr(report, count) == getattr(theirs, count)


def test_the_report():
    report = score({"a": "x y", "b": "p q r s", "c": "z", "d": "k"}, {"e": "", "b": "p t r", "a": "w x y", "c": "z"})
    assert str(report).splitlines() == [
        "word error rate: 42.86% of 7 words in 3 utterances",
        "character error rate: 45.45%",
        "substitutions: 1, deletions: 1, insertions: 1",
        "unmatched and not scored, 1 with no hypothesis: d",
        "unmatched and not scored, 1 with no reference: e",
        "",
        "worst utterances, with [-missed-] and {+added+} words:",
        "b (2 errors in 4 words): p [-q-]{+t+} r [-s-]",
        "a (1 errors in 2 words): {+w+} x y",
    ]


@pytest.mark.parametrize(
    "content",
    [
        "a\tcafé noir\nb\t\n".encode(),
        "b\na café noir\t".encode(),
        "ID\tText\r\n\r\na \t cafe\u0301\u00a0 noir \r\nb\r\n\t\r\n".encode("utf-16"),
        "\ufeffmy talks/a.wav\tcafé noir\n\ufeffc:\\talks\\b.flac\t\n".encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "hyp").write_bytes(content)
    references = {"a": "café noir", "b": "thé"}
    assert score(references, tmp_path / "hyp") == score(references, {"a": "café noir", "b": ""})


def test_two_paths_with_one_name_match_nothing():
    report = score({"a": "x", "b": "y"}, {"1/a.wav": "x", "2/a.wav": "x", "b": "y"})
    assert (report.missing, report.extra) == (["a"], ["1/a.wav", "2/a.wav"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a x\n\na y\n", "line 3: the id 'a' is already"),
        ("a\tx\n\ty\n", "line 2: has no id"),
        ("a\tspeaker\tx\n", "more than two columns"),
        ("a,x\n", r"no id is on both sides.*'a,x'"),
        ("a\n", "at least one token"),
    ],
)
def test_bad_files_are_named(tmp_path, content, message):
    (tmp_path / "ref").write_text(content)
    with pytest.raises(ValueError, match=message):
        score(tmp_path / "ref", {"a": "x"})
