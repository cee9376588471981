import itertools

import pytest
import torch

from tensorwrench.ctc import BeamDecoder, Vocabulary
from tensorwrench.speech import TransducerModel, align, load_model, transcribe, transcribe_all
from tensorwrench.speech._hearing.seams import Decoded, Token
from tensorwrench.speech._models.hotword_matcher import HotwordMatcher
from tensorwrench.speech._models.transducer_search import greedy_search, hotword_search
from tensorwrench.speech._transcription.words import decoded_passages

from .tiny_models import babble, save_conformer

ARCHITECTURES = ["ParakeetForTDT", "ParakeetForRNNT", "NemotronAsrStreamingForRNNT", "Nemotron3_5AsrForRNNT"]
RAW = {"sample_rate": 16000, "vad": False}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_transducer_gives_the_text_of_transformers_alone_and_in_a_batch(tmp_path, architecture):
    processor, network = save_conformer(tmp_path, architecture)
    language = {"language": "fr-FR"} if architecture.startswith("Nemotron3") else {}
    model, clips = load_model(tmp_path, "cpu", **language), [babble(1.5 + n / 7, n) for n in range(3)]
    assert isinstance(model, TransducerModel) and model.frame_samples == 1280
    for clip, together in zip(clips, transcribe_all(clips, model, **RAW), strict=True):
        inputs = processor(clip.numpy(), sampling_rate=16000, return_tensors="pt", **language)
        labels = network.generate(**inputs, max_new_tokens=200).sequences[0]
        alone = transcribe(clip, model, **RAW)
        assert alone.text.split() == processor.decode(labels, skip_special_tokens=True).split() != []
        assert [word[:3] for word in together.words] == [word[:3] for word in alone.words]
        times = [0, *(time for word in alone.words for time in word[1:3]), alone.duration]
        assert times == sorted(times) and all(0 < word.score <= 1 for word in alone.words)


def test_what_a_transducer_cannot_use_is_refused(tmp_path):
    save_conformer(tmp_path, "ParakeetForTDT")
    model = load_model(tmp_path, "cpu", dtype="bfloat16")
    assert transcribe(babble(1), model, **RAW).words
    with pytest.raises(ValueError, match="a decoder needs a CTC model"):
        transcribe(babble(1), model, BeamDecoder(model.vocabulary), **RAW)
    with pytest.raises(ValueError, match="aligning needs a CTC model"):
        align(babble(1), "a", model, **RAW)
    with pytest.raises(ValueError, match=r"hotword 'z': .* no token has 'z'"):
        transcribe(babble(1), model, hotwords=["z"], **RAW)
    with pytest.raises(ValueError, match="no languages to choose from"):
        load_model(tmp_path, language="fr")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(ValueError, match="--lm needs a CTC model"):
        load_model(tmp_path, ctc_for="--lm")


def test_a_hotword_is_gained_by_its_bonus_and_otherwise_changes_nothing(tmp_path):
    save_conformer(tmp_path, "ParakeetForTDT")
    model, clip = load_model(tmp_path, "cpu"), babble(2)
    plain = transcribe(clip, model, **RAW)
    assert "cab" not in plain.text.replace(".", " ").split()
    assert "cab" in transcribe(clip, model, hotwords={"cab": 40}, **RAW).text.replace(".", " ").split()
    unreachable = transcribe(clip, model, hotwords={"cabbacabba": 2}, **RAW)
    assert [word[:3] for word in unreachable.words] == [word[:3] for word in plain.words]


VOCABULARY = Vocabulary(["<blank>", "▁an", "▁An", "n", "e", "▁lee", "▁lea", ".", "今", "天", "<0xC3>", "<0xA9>"])


class ScriptedHead:
    """Its frames are the labels' scores, and each step moves on a frame."""

    blank, most_tokens_in_frame = 0, 3

    def start(self, rows):
        return torch.zeros(rows, 1)

    def advance(self, states, labels):
        return states

    def score(self, frames, states):
        return frames.log_softmax(1), torch.ones(len(frames), dtype=torch.int64)


@pytest.mark.parametrize(
    ("frames", "hotwords", "expected"),
    [
        ("▁an n ▁lea/▁lee", ["ann lee"], "ann lee"),
        ("▁an/▁An n ▁lea/▁lee .", ["Ann lee"], "Ann lee."),
        ("▁an/▁An n ▁lea/▁lee", {"Ann lee": 3.9}, "ann lea"),
        ("▁an/▁An n e", ["Ann"], "anne"),
        ("▁an/▁An <blank> n <blank> ▁lee", ["Ann"], "Ann lee"),
        ("▁an/▁An ▁lee", ["Ann"], "an lee"),
        ("▁lea/▁lee .", {"lea": -3}, "lee."),
        ("天 天/今 天 天", ["今天"], "天今天天"),
        ("▁an e/<0xC3> <blank>/<0xA9>", ["ané"], "ané"),
    ],
)
def test_a_hotword_wins_as_whole_words_where_its_bonus_pays_for_it(frames, hotwords, expected):
    """In `a/b`, b lies 2 under a."""
    scores = torch.full((len(frames.split()), len(VOCABULARY)), -30.0)
    for row, frame in zip(scores, frames.split(), strict=True):
        for rank, token in enumerate(frame.split("/")):
            row[VOCABULARY.tokens.index(token)] = -2.0 * rank
    tokens = hotword_search(ScriptedHead(), scores, HotwordMatcher(VOCABULARY, hotwords))
    assert VOCABULARY.decode(token.label for token in tokens) == expected


def test_a_model_that_never_moves_on_is_moved_on():
    head = ScriptedHead()
    head.score = lambda frames, _: (frames.log_softmax(1), torch.zeros(len(frames), dtype=torch.int64))
    [tokens] = greedy_search(head, [torch.eye(4)[[1, 2]]])
    assert [token[:2] for token in tokens] == [(1, 0)] * 3 + [(2, 1)] * 3


def test_punctuation_does_not_lengthen_a_word_and_words_do_not_overlap():
    spans = [(1, 10, 12), (7, 30, 31), (5, 40, 41), (6, 40, 43)]
    passages = decoded_passages([Decoded(0, 50, [Token(*span, 0.5) for span in spans])], VOCABULARY)
    words = list(itertools.chain.from_iterable(words for _, words in passages))
    assert words == [("an.", 10, 12, 0.5), ("lee", 39, 40, 0.5), ("lea", 40, 43, 0.5)]
