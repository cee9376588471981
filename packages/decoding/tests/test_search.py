import math

import numpy as np
import pytest
import torch

from tensorwrench.decoding import BeamDecoder, NgramModel, Vocabulary

from .helpers import arpa_text, every_text, peaky_logits, random_ngrams, sentence_log10, using_twins

LETTERS = Vocabulary(["<pad>", "|", "a", "b"])
VOCABULARIES = [
    LETTERS,
    Vocabulary(["a", " ", "<unk>", "b", ""], -1),
    Vocabulary(["▁a", "b", "<blk>", "▁", "ab"], 2),
    Vocabulary(["[PAD]", "a", "##b", "ba"]),
]
NGRAMS = random_ngrams(0, 3)
HOTWORDS = {"a b": 2.0, "b": -1.0, "abb": 3.0, "a a": 0.5, "a b a": 1.0}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "lm.arpa").write_text(arpa_text(NGRAMS))
    return tmp_path / "lm.arpa"


class WholeHistory:
    """A model with only the three methods, whose states have no hash."""

    def start(self):
        return []

    def score(self, state, word):
        return [*state, word], -0.3 * len(word) - 0.5 * state.count(word)

    def finish(self, state):
        return -0.25 * len(state)


def bonuses(words, hotwords):
    phrases = [" ".join(words[start:end]) for start in range(len(words)) for end in range(start + 1, len(words) + 1)]
    return sum(hotwords.get(phrase, 0) for phrase in phrases)


def text_score(words, hotwords, boundary=True):
    """With alpha=0.7, beta=0.4, unknown_penalty=1 and letter_penalty=0.25."""
    wanted = {word for phrase, bonus in hotwords.items() if bonus > 0 for word in phrase.split()}
    penalty = sum(1 + 0.25 * len(word) for word in words if (word,) not in NGRAMS and word not in wanted)
    log10 = sentence_log10(NGRAMS, words, boundary) - penalty
    return 0.7 * math.log(10) * log10 + 0.4 * len(words) + bonuses(words, hotwords)


def decoder_for(vocabulary, lm, **options):
    return BeamDecoder(vocabulary, lm, 0.7, 0.4, unknown_penalty=1, letter_penalty=0.25, **options)


def assert_equals_exhaustive(decoder, logits, score):
    expected = every_text(logits, decoder.vocabulary, score)
    assert {found.text: found.score for found in decoder(logits, nbest=10**6)[0]} == pytest.approx(
        dict(expected), abs=1e-4
    )
    [[best]] = decoder(logits)
    assert (best.text, best.score) == (expected[0][0], pytest.approx(expected[0][1], abs=1e-4))


def spelt(text, vocabulary=LETTERS, confidence=8):
    """Logits that give each label of `text`, and then a blank."""
    path = [label for label in vocabulary.encode(text) for label in (label, vocabulary.blank)]
    return confidence * np.eye(len(vocabulary), dtype=np.float32)[path]


@pytest.mark.parametrize("vocabulary", VOCABULARIES, ids=lambda vocabulary: vocabulary.kind)
@pytest.mark.parametrize("seed", range(2))
def test_a_beam_with_room_for_every_prefix_is_exhaustive(either_decoder, path, vocabulary, seed):
    logits = np.random.default_rng(seed).normal(0, 1 + 4 * seed, (5, len(vocabulary))).astype(np.float32)
    logits[1, seed] = -np.inf
    hotwords = {phrase: bonus for phrase, bonus in HOTWORDS.items() if seed and vocabulary.can_spell(phrase)}
    assert_equals_exhaustive(BeamDecoder(vocabulary, beam_width=700, margin=1), logits, lambda words: 0)
    decoder = decoder_for(vocabulary, path, beam_width=10**5, hotwords=hotwords, score_boundary=not seed)
    assert_equals_exhaustive(decoder, logits, lambda words: text_score(words, hotwords, not seed))


@pytest.mark.parametrize("vocabulary", VOCABULARIES[::2], ids=lambda vocabulary: vocabulary.kind)
def test_any_object_with_three_methods_is_a_model(either_decoder, vocabulary):
    def score(words):
        repeats = sum(words[:i].count(word) for i, word in enumerate(words))
        return math.log(10) * (-0.3 * len("".join(words)) - 0.5 * repeats - 0.25 * len(words))

    logits = np.random.default_rng(0).normal(0, 2, (5, len(vocabulary)))
    assert_equals_exhaustive(BeamDecoder(vocabulary, WholeHistory(), 1, 0, 10**4), logits, score)


def test_a_long_rows_score_is_that_of_its_labels(path):
    logits = peaky_logits(0, 3000, 4, noise=1)
    [[best]] = decoder_for(LETTERS, path, hotwords=HOTWORDS, margin=25, beam_width=300)(logits)
    labels = torch.tensor([best.labels])
    log_probs = torch.tensor(logits).double().log_softmax(1)[:, None]
    loss = torch.nn.functional.ctc_loss(log_probs, labels, [3000], [labels.numel()], 0, "sum")
    words = best.text.split()
    assert best.text == LETTERS.decode(best.labels)
    assert best.score == pytest.approx(
        text_score(words, {"abb": 1e-30}) + bonuses(words, HOTWORDS) - loss.item(), abs=0.5
    )


@pytest.mark.parametrize("seed", range(16))
def test_the_twin_prunes_as_the_compiled_search_does(path, seed):
    vocabulary, nbest = VOCABULARIES[seed % 4], [1, 1, 3][seed % 3]
    hotwords = {phrase: bonus for phrase, bonus in HOTWORDS.items() if seed % 5 < 2 and vocabulary.can_spell(phrase)}
    logits = peaky_logits(seed, 150, len(vocabulary))

    def decode():
        lm = [path, None, path, WholeHistory()][seed // 4]
        return decoder_for(vocabulary, lm, beam_width=[2, 8, 30][seed // 2 % 3], hotwords=hotwords)(logits, nbest=nbest)

    [compiled] = decode()
    with using_twins():
        [twin] = decode()
    assert [found.labels for found in twin] == [found.labels for found in compiled]
    assert [found.score for found in twin] == pytest.approx([found.score for found in compiled], abs=1e-3)
    assert twin[0].words == [(*word[:3], pytest.approx(word.score, abs=1e-5)) for word in compiled[0].words]


def test_a_model_called_through_python_gives_what_it_gives_natively(path):
    class Subclass(NgramModel):
        pass

    logits, lm = peaky_logits(1, 4000, 4), NgramModel.load(path)
    assert decoder_for(LETTERS, Subclass(lm._tables))(logits) == decoder_for(LETTERS, lm)(logits)


def test_words_have_their_frames_and_mean_probability(either_decoder):
    path, confidence = [0, 2, 2, 0, 3, 0, 1, 1, 0, 3, 0], [0.99, 0.9, 0.8, 0.99, 0.7, 0.99, 0.9, 0.9, 0.99, 0.6, 0.99]
    probabilities = np.array(
        [[p if c == label else (1 - p) / 3 for c in range(4)] for label, p in zip(path, confidence, strict=True)]
    )
    [[best]] = BeamDecoder(LETTERS)(np.log(probabilities) + 3)
    assert best.words == [("ab", 1, 5, pytest.approx(0.8)), ("b", 9, 10, pytest.approx(0.6))]


@pytest.mark.parametrize("confidence", [5, 25])
def test_lists_are_full_sorted_and_led_by_the_best(either_decoder, path, confidence):
    decoder, logits = BeamDecoder(LETTERS, path), spelt("ab bab a aa", confidence=confidence)
    [row] = decoder(logits, nbest=5)
    assert len({found.text for found in row}) == len(row) == 5
    assert [found.score for found in row] == sorted((found.score for found in row), reverse=True)
    assert row[0].text == decoder(logits)[0][0].text == "ab bab a aa"


def test_unknown_words_are_spelt_and_do_not_run_together(either_decoder, path):
    text = "abba bbb a baab"
    assert BeamDecoder(LETTERS, path)(spelt(text))[0][0].text == text


@pytest.mark.parametrize("unknown", ["", "-99 <unk>\n"])
def test_unknown_words_and_hotwords_work_where_the_model_rules_out_unk(either_decoder, tmp_path, unknown):
    count = 3 + bool(unknown)
    (tmp_path / "lm").write_text(f"\\data\\\nngram 1={count}\n\\1-grams:\n{unknown}-99 <s>\n-1 </s>\n-2 ab\n\\end\\")
    assert BeamDecoder(LETTERS, tmp_path / "lm")(spelt("ab bba"))[0][0].text == "ab bba"
    doubtful = spelt("ab")
    doubtful[2, 2] = 6
    assert BeamDecoder(LETTERS, tmp_path / "lm", hotwords=["aa"])(doubtful)[0][0].text == "aa"


def test_look_ahead_lets_a_beam_of_one_follow_the_model(either_decoder, tmp_path):
    (tmp_path / "lm").write_text("\\data\\\nngram 1=3\n\\1-grams:\n-1 </s>\n-1 bb\n-5 ab\n\\end\\")
    logits = np.concatenate([spelt("a")[1:]] * 2 + [spelt("ab")])
    logits[2, 3] = 7
    assert BeamDecoder(LETTERS, tmp_path / "lm", beam_width=1)(logits)[0][0].text == "bb"


def test_a_phrase_wins_in_a_narrow_beam_and_only_as_whole_words(either_decoder):
    logits = spelt("aab aba")
    logits[10, 2] = 6
    assert BeamDecoder(LETTERS, beam_width=1, hotwords={"AAB  aaa": 5})(logits)[0][0].text == "aab aaa"
    assert BeamDecoder(LETTERS, hotwords={"ab aaa": 5, "aab aa": 5})(logits)[0][0].text == "aab aba"
    assert BeamDecoder(LETTERS, hotwords={"aba": -1e9})(logits)[0][0].text == "aab aaa"


def test_a_hotword_that_is_only_begun_does_not_push_out_the_speech(either_decoder):
    logits = spelt("aaaba", confidence=12)
    assert BeamDecoder(LETTERS, hotwords={"aaaaabbbbbbb": 100})(logits)[0][0].text == "aaaba"


@pytest.mark.parametrize("tokens", ["_|AB", "_|AbaB"])
def test_the_models_letter_case_does_not_matter(either_decoder, path, tokens):
    logits = peaky_logits(2, 40, 4)
    padded = np.pad(logits, ((0, 0), (0, len(tokens) - 4)), constant_values=-np.inf)
    [[expected]], [[found]] = BeamDecoder(LETTERS, path)(logits), BeamDecoder(Vocabulary(tokens), path)(padded)
    assert (found.text, found.score) == (
        Vocabulary(tokens).decode(expected.labels),
        pytest.approx(expected.score, abs=1e-3),
    )


@pytest.mark.parametrize("noise", [0.0, 0.5])
def test_flat_scores_over_many_classes_try_only_the_likeliest_extensions(noise):
    class Counting:
        start, finish = staticmethod(tuple), staticmethod(lambda state: 0)
        score = staticmethod(lambda state, word: (asked.append(word) or word, 0))

    # Each of these pieces ends its word, so that the model sees every extension.
    vocabulary = Vocabulary(["", *(chr(0x4E00 + n) for n in range(3000))])
    logits, asked = np.random.default_rng(0).normal(0, noise, (3, len(vocabulary))), []
    [[best]] = BeamDecoder(vocabulary, Counting(), beta=0)(logits)
    assert len(asked) < 3 * 100 * len(vocabulary) / 20
    if noise:
        assert best.labels == logits.argmax(1).tolist()
        with using_twins():
            assert BeamDecoder(vocabulary, beam_width=5)(logits)[0][0].labels == best.labels


def test_extreme_scores_and_weights_keep_a_result(either_decoder, path):
    logits = np.where(spelt("abba b") > 0, 3e38, -3e38)
    [[best]] = BeamDecoder(LETTERS, path, alpha=100, beta=-100, hotwords={"b": 100, "abba b": 100})(logits)
    assert best.text == "abba b"
    assert math.isfinite(best.score)
