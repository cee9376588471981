import bz2
import gzip
import json
import lzma
import os
import pickle
import random
import re
import sys
import tracemalloc
from pathlib import Path

import pytest

from tensorwrench.decoding import BeamDecoder, NgramModel, Vocabulary
from tensorwrench.decoding._ngrams import arpa, saved

from .fuzz_ngrams import fuzz
from .helpers import arpa_text, peaky_logits, random_ngrams, sentence_log10, using_twins

FIXTURES = Path(__file__).parent / "fixtures"
TEXT = arpa_text(random_ngrams(0, 3))
SMALL = (
    "\\data\\\nngram 1=3\nngram 2=2\n\n\\1-grams:\n-99 <s> -0.5\n-1 </s>\n-0.5 1.5 0.25\n\n\\2-grams:\n-0.125 <s> 1.5\n"
)
SMALL += "-2 1.5 1.5\n\n\\end\\\n"


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        (tmp_path / "lm").unlink(missing_ok=True)  # It may be mapped.
        (tmp_path / "lm").write_bytes(content.encode() if isinstance(content, str) else content)
        return NgramModel.load(tmp_path / "lm", **options)

    return load


def image_of(lm, tmp_path):
    lm.save(tmp_path / "saved")
    return (tmp_path / "saved").read_bytes()


def sentences(ngrams):
    rng = random.Random(0)
    parts = [[word for word in ngram if word not in ("<s>", "</s>")] for ngram in ngrams] + [["other"]]
    return [[], *([word for part in rng.choices(parts, k=3) for word in part] for _ in range(100))]


def assert_scores(lm, ngrams):
    expected = [sentence_log10(ngrams, words) for words in sentences(ngrams)]
    assert [lm.log10_probability(words) for words in sentences(ngrams)] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("order", [1, 2, 4, 9])
@pytest.mark.parametrize("contexts", [True, False])
def test_scores_follow_the_definition_in_every_form(either_decoder, load, tmp_path, order, contexts):
    ngrams = random_ngrams(order, order, ("a", "-1.5", "é\u00a0b\u3000", "\\x", "eight888", "long" * 9, "\1"), contexts)
    lm = load(arpa_text(ngrams))
    assert lm.order == order
    assert lm.unigrams() == pytest.approx({ngram[0]: ngrams[ngram][0] for ngram in ngrams if len(ngram) == 1})
    for copy in lm, pickle.loads(pickle.dumps(lm)), load(image_of(lm, tmp_path)):
        assert_scores(copy, ngrams)


def test_the_twin_saves_the_same_bytes(load, tmp_path):
    with using_twins():
        twins = image_of(load(TEXT), tmp_path)
    assert image_of(load(TEXT), tmp_path) == twins == image_of(load(twins), tmp_path)


def test_agrees_with_kenlms_recorded_scores(either_decoder):
    """kenlm has no wheel, so these are the scores that its 0.3.0 gave."""
    recorded = json.loads((FIXTURES / "kenlm_scores.json").read_text())
    for name in "ngrams.arpa", "ngrams_v1.bin":
        lm = NgramModel.load(FIXTURES / name)
        assert {text: lm.log10_probability(text) for text in recorded} == pytest.approx(recorded, abs=1e-4)


@pytest.mark.by_hand  # kenlm has no wheel, and building it needs the host's compiler.
def test_kenlms_binary_files_decode_as_their_arpa_files_do(tmp_path):
    pytest.importorskip("kenlm")
    vocabulary, logits = Vocabulary("_|AB"), peaky_logits(0, 200, 4)
    decoder = pickle.loads(pickle.dumps(BeamDecoder(vocabulary, FIXTURES / "kenlm.binary")))
    [[found]], [[expected]] = decoder(logits), BeamDecoder(vocabulary, FIXTURES / "ngrams.arpa")(logits)
    assert (found.text, found.score) == (expected.text, pytest.approx(expected.score, abs=1e-2))
    with pytest.raises(ValueError, match="save from its ARPA file"):
        decoder.lm.save(tmp_path / "lm")


def test_kenlms_binary_files_name_the_library(monkeypatch):
    monkeypatch.setitem(sys.modules, "kenlm", None)
    with pytest.raises(ImportError, match=r"KenLM binary file.*pip install kenlm"):
        NgramModel.load(FIXTURES / "kenlm.binary")


FORMS = {
    "free text": lambda text: "The mark is \\data\\, and\nngram 1=5\n" + text + "\\3-grams: and more",
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "no blank lines": lambda text: text.replace("\n\n", "\n").strip(),
    "spaces": lambda text: text.replace("\t", "   ").replace("\n", " \n ").replace("=", "=   "),
    "capital unk": lambda text: text.replace("<unk>", "<UNK>"),
    "exponents": lambda text: re.sub(r"(\d)\t", r"\1E+00\t", text).replace("\t0.", "\t+0."),
    "empty order": lambda text: text.replace("\n\n\\1-", "\nngram 4=0\n\\1-").replace("\\end", "\\4-grams:\n\\end"),
    "absent order": lambda text: text.replace("\n\n\\1-", "\nngram 4=0\n\\1-"),
    "gzip": lambda text: gzip.compress(text[:99].encode()) + gzip.compress(text[99:].encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_file(either_decoder, load, form):
    assert_scores(load(FORMS[form](TEXT)), random_ngrams(0, 3))


def test_an_absent_unk_has_kenlms_score(either_decoder, load):
    assert load(SMALL).log10_probability("1.5 other") == -0.125 + 0.25 - 100 - 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-2 1.5 1.5\n\n\\end\\\n", "", "line 11: the file ends after 1 of 2 2-grams"),
        (" 1.5\n\n\\end\\\n", "", "line 12: expected a probability, the words of a 2-gram"),
        ("1=3", "1=4", "line 10: the header counts 4 1-grams, but 3 come before"),
        ("2=2", "2=1", "line 12: the header counts 1 2-grams, but here is one more"),
        ("1=3", "1=0", "line 5: the header counts no 1-grams"),
        ("2=2", "3=2", "line 3: expected 'ngram 2=COUNT'"),
        ("2=2", "2=-2", "line 3: expected 'ngram 2=COUNT'"),
        ("-1 <", "nan <", "line 7: expected a log10 probability.*'nan'"),
        ("-1 <", "0.5 <", "line 7: expected a log10 probability, at most 0"),
        ("-0.125", "-0,125", "line 11: .*written like -1.5, got '-0,125'"),
        ("0.25", "inf", "line 8: expected a finite back-off"),
        ("0.25", "0.25 1", "line 8: expected a probability, the words of a 1-gram"),
        ("-2 1.5", "-2 b", "line 12: the word 'b' is not among the 1-grams"),
        ("\\2-", "\\3-", r"line 10: expected \\2-grams:"),
        ("\\end\\", "\\3-grams:", r"line 14: expected \\end\\"),
        ("\\data\\", "", "no ARPA file"),
    ],
)
def test_faults_are_named_with_their_line(either_decoder, load, old, new, message):
    with pytest.raises(ValueError, match=message):
        load(SMALL.replace(old, new))


def test_repeats_that_disagree_and_words_in_another_encoding_are_refused(either_decoder, load):
    with pytest.raises(ValueError, match="line 12: an n-gram is listed again"):
        load(SMALL.replace("-2 1.5", "-2 <s>"))
    assert load(SMALL.replace("-2 1.5", "-0.125 <s>")).score(load(SMALL).start(), "1.5")[1] == -0.125
    with pytest.raises(ValueError, match=r"caf\\xe9' are not UTF-8: .*encoding='cp1252'"):
        load(SMALL.replace("1.5", "café").encode("latin-1"))
    with pytest.raises(ValueError, match=r"is not cp1252 text .*0x81.* --encoding"):
        load(SMALL.replace("1.5", "Á"), encoding="cp1252")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("word", "saved_as", "encoding"),
    [
        ("cœur", "cp1252", "cp1252"),
        ("表", "shift_jis", "shift_jis"),  # Its second byte is a backslash.
        ("今天", "gb18030", "gb18030"),
        ("ไป", "utf-16", None),
        ("é", "utf-32-be", None),
        ("é", "utf-8-sig", "utf-8"),
    ],
)
def test_a_file_in_any_encoding_gives_the_same_model(load, tmp_path, monkeypatch, pack, word, saved_as, encoding):
    monkeypatch.setattr(arpa, "_CHUNK", 17)
    text = arpa_text(random_ngrams(0, 3, ("a", word))).replace("\n", "\r\n")
    assert image_of(load(pack(text.encode(saved_as)), encoding=encoding), tmp_path) == image_of(load(text), tmp_path)


def test_a_probability_that_rounding_left_above_one_is_one(either_decoder, load):
    lm = load(SMALL.replace("-0.125", "2.1e-08"))
    assert lm.score(lm.start(), "1.5")[1] == 0


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("count", [10**7, 10**25])
def test_a_header_that_promises_too_much_allocates_nothing(load, pack, count):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="bytes cannot hold"):
            load(pack(SMALL.replace("2=2", f"2={count}").encode()))
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def test_every_cut_and_every_changed_byte_is_an_error(load, tmp_path):
    image = image_of(load(TEXT), tmp_path)
    for content in SMALL.strip().encode(), gzip.compress(SMALL.encode()), image:
        for size in range(0, len(content), len(content) // 100 + 1):
            with pytest.raises(ValueError, match="lm"):
                load(content[:size])
    for at in [*range(12, 70), *range(70, len(image), 211), len(image) - 1]:
        with pytest.raises(ValueError, match="damaged"):
            load(image[:at] + bytes([image[at] ^ 0x80]) + image[at + 1 :])
    with pytest.raises(ValueError, match=r"version 2.*upgrade"):
        load(image[:8] + b"\2" + image[9:])


@pytest.mark.parametrize("block", [1, 2, 3, 4])
def test_damage_past_the_first_blocks_is_found_when_it_is_read(either_decoder, load, tmp_path, monkeypatch, block):
    monkeypatch.setattr(saved, "CHECKED_AT_OPENING", 1)
    image = bytearray(image_of(load(TEXT), tmp_path))
    image[block * saved.BLOCK + 9] ^= 1
    with pytest.raises(ValueError, match="is damaged"):
        BeamDecoder(Vocabulary("_|ab"), load(image))(peaky_logits(0, 200, 4))
    with pytest.raises(ValueError, match="is damaged"):
        load(image).save(tmp_path / "copy")


def test_a_mapped_model_pickles_as_its_path_and_outlives_its_file(load, tmp_path):
    load(TEXT).save(tmp_path / "saved")
    lm = NgramModel.load(tmp_path / "saved")
    pickled = pickle.dumps(lm)
    assert len(pickled) < 500
    assert_scores(pickle.loads(pickled), random_ngrams(0, 3))
    load(SMALL).save(tmp_path / "saved")
    assert_scores(lm, random_ngrams(0, 3))
    with pytest.raises(ValueError, match="holds another model"):
        pickle.loads(pickled)


def test_a_pipe_is_refused():
    reader, writer = os.pipe()
    with open(reader), open(writer, "w"), pytest.raises(ValueError, match="not a pipe"):
        NgramModel.load(f"/dev/fd/{reader}")


def test_a_short_run_of_the_fuzzer():
    outcomes = fuzz(rounds=400, seed=0)
    assert min(outcomes[form, verdict] for form in ("arpa", "saved") for verdict in ("read", "refused")) > 5
