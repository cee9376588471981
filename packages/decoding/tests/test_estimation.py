import bz2
import gzip
import itertools
import lzma
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from tensorwrench.decoding import NgramModel, estimate_ngrams
from tensorwrench.decoding._ngrams import estimation, memory

from .helpers import using_twins

FIXTURES = Path(__file__).parent / "fixtures"
LINES = (FIXTURES / "lmplz.txt").read_text("utf-8").splitlines()


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def entries(path):
    rows = [line.split("\t") for line in Path(path).read_text("utf-8").split("\n") if "\t" in line]
    return {(row[1], kind): float(number) for row in rows for kind, number in enumerate(row[::2])}


def arpa_of(lines, *options):
    estimate_ngrams(lines, "lm.arpa", *options)
    return entries("lm.arpa")


def zipf_lines(count, kinds):
    rng = random.Random(0)
    return [" ".join(f"w{int(kinds ** rng.random())}" for _ in range(rng.randint(1, 12))) for _ in range(count)]


def scores(model, lines):
    return [model.log10_probability(line) for line in lines]


@pytest.mark.parametrize(("name", "prune"), [("lmplz", ()), ("lmplz_pruned", (1, 1, 2))])
def test_equals_lmplz(either_decoder, name, prune):
    """The fixtures are from KenLM 0.3.0: `lmplz -o 3 < lmplz.txt`, and the same with `--prune 1 1 2`."""
    summary = estimate_ngrams(LINES, "lm.arpa", 3, prune)
    assert entries("lm.arpa") == pytest.approx(entries(FIXTURES / f"{name}.arpa"), abs=2e-6)
    assert Path("lm.arpa").read_text("utf-8").startswith((FIXTURES / f"{name}.arpa").read_text("utf-8")[:45])
    assert (summary.words, summary.sentences, summary.fixed_discounts) == (len(" ".join(LINES).split()), 42, ())


@settings(max_examples=40)
@given(
    st.lists(st.lists(st.sampled_from(["a", "b", "c", "<unk>"]), max_size=6).map(" ".join), max_size=12),
    st.integers(1, 4),
    st.lists(st.integers(0, 3), max_size=4).map(sorted),
    st.sampled_from([1, 1, 7]),
)
def test_any_text_gives_probabilities_that_sum_to_one(lines, order, prune, repeats):
    arguments = [*lines, "a"] * repeats, order, prune[:order]
    with using_twins():
        wanted = arpa_of(*arguments)
    assert arpa_of(*arguments) == pytest.approx(wanted, abs=2e-6)
    estimate_ngrams(arguments[0], "lm.ngrams", *arguments[1:])
    for model in map(NgramModel.load, ["lm.arpa", "lm.ngrams"]):
        for boundary, *context in itertools.product([True, False], *[["a", "b", "c"]] * (order - 1)):
            state = model.start(boundary)
            for word in context[boundary:]:
                state, _ = model.score(state, word)
            each = [10 ** model.score(state, word)[1] for word in model.unigrams() if word != "<s>"]
            assert sum(each) == pytest.approx(1, abs=1e-5) and min(each) > 1e-20


def test_a_larger_text_equals_the_twins():
    lines = [*zipf_lines(1500, 5000), " ".join(letter * 30 for letter in "abcdé")]
    with using_twins():
        wanted = arpa_of(lines, 5, (0, 0, 0, 1))
    found = arpa_of(lines, 5, (0, 0, 0, 1))
    assert list(found) == list(wanted) and max(abs(found[key] - wanted[key]) for key in wanted) < 2e-6


@pytest.mark.parametrize("prune", [(), (1,)])
def test_the_saved_form_is_the_same_model(either_decoder, prune):
    for count in range(3, 40, 3):  # In some of these tables, entries run past the end.
        for name in ("lm.arpa", "lm.ngrams"):
            estimate_ngrams(LINES[:count], name, 3, prune)
        wanted, found = map(NgramModel.load, ["lm.arpa", "lm.ngrams"])
        assert scores(found, LINES) == pytest.approx(scores(wanted, LINES), abs=1e-5)
        assert found.unigrams() == pytest.approx(wanted.unigrams(), abs=1e-6)


def test_a_table_in_parts_loses_no_entry(monkeypatch):
    monkeypatch.setattr(estimation, "_LEAST_PART_SLOTS", 4096)
    monkeypatch.setattr(estimation, "_TAIL_SLOTS", 1024)
    lines = zipf_lines(6000, 5000)
    for name in ("lm.arpa", "lm.ngrams"):
        estimate_ngrams(lines, name)
    wanted, found = (scores(NgramModel.load(name), lines) for name in ("lm.arpa", "lm.ngrams"))
    assert found == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_the_extension_chooses_the_compression(suffix, module):
    for name in ("lm.arpa", f"new/lm.arpa.{suffix}"):
        estimate_ngrams(LINES, name)
    assert module.decompress(Path(f"new/lm.arpa.{suffix}").read_bytes()) == Path("lm.arpa").read_bytes()


def test_layout_and_markers_make_no_difference(either_decoder):
    untidy = ["\n \t a  b\u00a0\x01c\0\r\n\r\n<s> b\va </s>\r", "", "<s> </s>", "a <UNK> b\n"]
    assert arpa_of(untidy) == arpa_of(["a b\u00a0\x01c", "b a", "a <unk> b"])


def test_no_ngram_spans_a_gap(either_decoder):
    summary = estimate_ngrams(["a <unk> b c"], "lm.arpa")
    assert {words for words, _ in entries("lm.arpa") if " " in words} == {"<s> a", "b c", "c </s>", "b c </s>"}
    assert str(summary).splitlines() == [
        "words: 3, sentences: 1",
        "wrote lm.arpa: 6 1-grams, 3 2-grams, 1 3-grams, 0 4-grams",
        "the text is small or repetitive, so these have fixed discounts: 1-grams, 2-grams, 3-grams",
    ]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([" ", "<s> <unk>"], "lm.arpa"), ValueError, "has no words"),
        (("text.txt", "lm.arpa"), TypeError, "list of lines.*'text.txt'"),
        (([["a"]], "lm.arpa"), TypeError, r"must be a string.*\['a'\]"),
        ((LINES, "lm.arpa", 11), ValueError, "order must be from 1 to 10, got 11"),
        ((LINES, "lm.arpa", 2, [0, 0, 1]), ValueError, "each of the 2 orders"),
        ((LINES, "lm.arpa", 2, [1, 0]), ValueError, r"must not fall.*\[1, 0\]"),
        ((LINES, "lm.arpa", 2, [-1]), ValueError, "at least 0"),
        ((LINES, "lm.arpa", 2, 1), TypeError, "a count for each order"),
        ((LINES, "lm.txt"), ValueError, "must end in .arpa"),
        ((LINES, "lm.ngrams.gz"), ValueError, "must end in .arpa"),
    ],
)
def test_bad_arguments_leave_the_old_model(arguments, error, message):
    Path("lm.arpa").write_text("old")
    with pytest.raises(error, match=message):
        estimate_ngrams(*arguments)
    assert os.listdir() == ["lm.arpa"] and Path("lm.arpa").read_text() == "old"


def test_a_bad_path_fails_before_the_text_is_read():
    Path("lm.arpa").mkdir()
    lines = iter(LINES)
    with pytest.raises(IsADirectoryError):
        estimate_ngrams(lines, "lm.arpa")
    assert next(lines) == LINES[0]


def test_too_little_memory_shows_while_reading(either_decoder, monkeypatch):
    monkeypatch.setattr(estimation, "memory_limit", lambda: 1e6)
    monkeypatch.setattr(estimation, "_CHARACTERS_AT_ONCE", 10_000)
    endless = (f"{number} a b" for number in itertools.count())
    with pytest.raises(MemoryError, match=r"first [\d,]+ words at order 4 .*the machine has 1 MB"):
        estimate_ngrams(endless, "lm.arpa")
    assert not os.listdir()


@pytest.mark.parametrize(
    ("line", "file"), [("0::/job/step", "job/memory.max"), ("4:cpu,memory:/job/step", "memory/memory.limit_in_bytes")]
)
def test_a_control_group_limits_the_memory(monkeypatch, line, file):
    for name, text in {"own": line, "job/step/memory.max": "max\n", file: "12345\n"}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.setattr(memory, "_GROUPS_OF_PROCESS", Path("own"))
    monkeypatch.setattr(memory, "_GROUPS", Path())
    assert memory.memory_limit() == 12345


@pytest.mark.parametrize("name", ["lm.arpa", "lm.ngrams"])
def test_progress_rises_to_one(name):
    fractions = []
    estimate_ngrams(LINES, name, progress=fractions.append)
    assert fractions == sorted(fractions) and (fractions[0], fractions[-1]) == (0, 1)


def test_a_kill_leaves_no_part_of_a_model():
    program = """import os; from tensorwrench.decoding import estimate_ngrams
estimate_ngrams(map(str, range(9999)), "lm.arpa", progress=lambda done: done > 0.9 and os.kill(os.getpid(), 9))"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == -signal.SIGKILL
    assert not [path for path in Path().iterdir() if path.stat().st_size or path.name == "lm.arpa"]


@pytest.mark.parametrize("lacking", ["O_TMPFILE", "link"])
def test_other_file_systems_get_the_same_file(monkeypatch, lacking):
    def refuse(*arguments, **options):
        raise PermissionError

    wanted = arpa_of(LINES)
    Path("lm.arpa").write_text("old")
    if lacking == "link":
        monkeypatch.setattr(os, "link", refuse)
    else:
        monkeypatch.delattr(os, lacking)
    assert arpa_of(LINES) == wanted and os.listdir() == ["lm.arpa"]
