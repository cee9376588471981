"""The search on scripts without spaces, byte pieces, and hotwords and language models that are spelt otherwise."""

# ruff: noqa: RUF001
import math
import string

import numpy as np
import pytest

from tensorwrench.decoding import BeamDecoder, Vocabulary

from .helpers import arpa_text, every_text, peaky_logits, random_ngrams, sentence_log10, using_twins

BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
CHINESE = [
    Vocabulary(["<pad>", "|", "今", "天", "a"]),
    Vocabulary(["<pad>", "▁今", "今天", "天", "a"]),
    Vocabulary(["<pad>", "今", "天", "a"], kind="wordpiece"),
]


def write_model(path, ngrams):
    (path / "lm.arpa").write_text(arpa_text(ngrams), "utf-8")
    return path / "lm.arpa"


def unigrams(path, words):
    return write_model(path, {(word,): (-1, 0) for word in ["<s>", "</s>", *words]} | {("<unk>",): (-5, 0)})


def doubtful(vocabulary, heard, meant):
    """Logits in which `heard` is a little likelier than `meant`."""
    paths = ([x for label in vocabulary.encode(text) for x in (label, vocabulary.blank)] for text in (heard, meant))
    first, second = (np.eye(len(vocabulary))[path] for path in paths)
    return np.maximum(14 * first, 13.5 * second)


def longest_matches(text, lexicon):
    words = []
    for run in text:
        while run:
            ends = [end for end in range(1, len(run) + 1) if run[end - 1 : end + 1] != "aa"]
            size = max((end for end in ends if run[:end] in lexicon), default=ends[0])
            words, run = [*words, run[:size]], run[size:]
    return words


@pytest.mark.parametrize("vocabulary", CHINESE, ids=lambda vocabulary: vocabulary.kind)
@pytest.mark.parametrize("lexicon", [("今", "天", "a"), ("今", "天今", "今天今", "a今")], ids=["characters", "words"])
def test_unspaced_text_is_scored_as_its_longest_known_words(either_decoder, tmp_path, vocabulary, lexicon):
    ngrams = random_ngrams(0, 3, lexicon)

    def score(text):
        words = longest_matches(text, lexicon)
        log10 = sentence_log10(ngrams, words) - sum(0.75 * len(word) for word in words if word not in lexicon)
        return 0.3 * math.log(10) * log10 + 1.5 * len(words) + 2 * "".join(text).count("天今")

    logits = np.random.default_rng(0).normal(0, 2, (5, len(vocabulary)))
    decoder = BeamDecoder(vocabulary, write_model(tmp_path, ngrams), beam_width=2000, hotwords={"天今": 2})
    found = {each.text: each.score for each in decoder(logits, nbest=10**5)[0]}
    assert found == pytest.approx(dict(every_text(logits, vocabulary, score)), abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_python_prunes_unspaced_text_as_the_compiled_search_does(tmp_path, seed):
    vocabulary = Vocabulary(["<pad>", "|", "今", "a", ",", "<0xE5>", "<0xA4>", "<0xA9>"])
    lm = write_model(tmp_path, random_ngrams(0, 3, ("今", "天", "今今a", "a"))) if seed % 2 else None
    logits = peaky_logits(seed, 100, len(vocabulary))
    [[compiled]] = BeamDecoder(vocabulary, lm, beam_width=8, hotwords=["今天", "a今"])(logits)
    with using_twins():
        [[python]] = BeamDecoder(vocabulary, lm, beam_width=8, hotwords=["今天", "a今"])(logits)
    assert (python.text, python.score) == (compiled.text, pytest.approx(compiled.score, abs=1e-3))
    assert "".join(word.text for word in compiled.words) == compiled.text.replace(" ", "")


def test_a_model_in_python_gets_each_character_as_a_word(either_decoder):
    class Recording:
        start, finish = staticmethod(tuple), staticmethod(lambda state: seen.append(state) or 0)
        score = staticmethod(lambda state, word: ((*state, word), 0))

    seen, vocabulary = [], Vocabulary(["", "今", *BYTES])
    BeamDecoder(vocabulary, Recording(), beta=0, beam_width=1)(9 * doubtful(vocabulary, "今ab天", "今ab天"))
    assert seen == [("今", "ab", "天")]


def test_each_character_has_its_frames(either_decoder):
    vocabulary = Vocabulary(["", "▁", "今", "。", "你好", *BYTES])
    [[best]] = BeamDecoder(vocabulary)(doubtful(vocabulary, "今天。你好 £5", "今天。你好 £5"))
    assert best.text == "今天。你好 £5"
    assert [word[:3] for word in best.words] == [("今", 2, 3), ("天。", 4, 11), ("你好", 12, 13), ("£5", 16, 21)]


@pytest.mark.parametrize(
    ("letters", "hotword", "heard", "meant"),
    [
        ("我找李里华开", "李华", "我找里华开", "我找李华开"),
        ("我找李里华开", "李华", "我找里 华开", "我找李 华开"),
        ("ไปเชียงใหม่ซ", "เชียงใหม่", "ไปเซียงใหม่ไป", "ไปเชียงใหม่ไป"),
        ("我用abp", "AP", "我用ab我", "我用ap我"),
        (string.ascii_uppercase + "'", "O’Brien", "O'BRIAN", "O'BRIEN"),
        (string.ascii_letters + "'’", "O’Brien", "O'Brian", "O'Brien"),
        (string.ascii_uppercase, "Jean-Luc", "JEAN LUK", "JEAN LUC"),
        (string.ascii_lowercase + "-", "Jean-Luc", "jean-luk", "jean-luc"),
        (string.ascii_lowercase + "-", "Jean-Luc", "jean luk", "jean luc"),
        (string.ascii_lowercase, "Café", "kafe", "cafe"),
        (string.ascii_lowercase + "ı", "İzmir", "ismir", "izmir"),
        (string.ascii_lowercase + "ı", "Isparta", "ısbarta", "ısparta"),
        (string.ascii_letters + ",", "THORNTON", "Thorntan, go", "Thornton, go"),
    ],
)
def test_hotwords_as_people_write_them(either_decoder, letters, hotword, heard, meant):
    vocabulary = Vocabulary(["", "|", *dict.fromkeys(letters)])
    logits = doubtful(vocabulary, heard, meant)
    assert BeamDecoder(vocabulary)(logits)[0][0].text == heard
    assert BeamDecoder(vocabulary, hotwords=[hotword])(logits)[0][0].text == meant


@pytest.mark.parametrize(
    ("letters", "words", "heard", "meant"),
    [
        (string.ascii_uppercase + "'", ["the", "a", "café", "it’s"], "IT'Z KAFE", "IT'S CAFE"),
        (string.ascii_letters + ",.", ["the", "cat"], "The kat, the kat.", "The cat, the cat."),
        ("我找李里华。", ["我", "找", "李华"], "我找里华。", "我找李华。"),
    ],
)
def test_a_language_models_words_are_spelt_as_the_vocabulary_spells(tmp_path, letters, words, heard, meant):
    vocabulary = Vocabulary(["", "|", *letters])
    assert BeamDecoder(vocabulary, unigrams(tmp_path, words))(doubtful(vocabulary, heard, meant))[0][0].text == meant


@pytest.mark.parametrize(
    ("tokens", "words", "message"),
    [
        ("_|xy", ["да", "нет", "x"], "lacks the letters"),
        ("_ab", ["ab"], "no token .* parts words"),
        (["", "▁a", "b"], ["▁a", "b"], "word pieces such as '▁a'"),
        (["", "a", "##b"], ["a", "##b"], "word pieces such as '##b'"),
        (["", "|", *string.ascii_lowercase], ["|", *string.ascii_lowercase], "one of letters"),
        (["", "|", *string.ascii_lowercase], ["|", "今", *string.ascii_lowercase], "one of letters"),
        (["", "▁A", "B"], ["ĠA", "B"], "word pieces such as 'ĠA'"),
        (["", "▁a", "b"], ["a</w>", "b"], "word pieces such as 'a</w>'"),
        (["", "a", "##a"], [*("a" * n for n in range(1, 600)), *("##" + "a" * n for n in range(1, 100))], "pieces"),
        (["", "▁", *string.ascii_lowercase, *string.digits], list(map(str, range(38))), "class numbers"),
    ],
)
def test_a_language_model_that_cannot_help_is_refused(tmp_path, tokens, words, message):
    with pytest.raises(ValueError, match=message):
        BeamDecoder(Vocabulary(tokens), unigrams(tmp_path, words))
