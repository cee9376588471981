import itertools
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st

from tensorwrench.decoding import BeamDecoder, NgramModel, Vocabulary

from .helpers import arpa_text, peaky_logits, random_ngrams

LETTERS = Vocabulary("_|ab")


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    path = tmp_path_factory.mktemp("lm") / "lm.arpa"
    path.write_text(arpa_text(random_ngrams(0, 3)))
    return BeamDecoder(LETTERS, path, beam_width=16, hotwords={"a bb": 2})


class Scoring:
    def __init__(self, score):
        self.start, self.score, self.finish = tuple, score, len


@pytest.mark.parametrize("threads", [1, 3])
def test_every_form_of_a_ragged_batch_gives_its_rows_results(decoder, device, threads):
    rows = [torch.tensor(peaky_logits(n, length, 4)).bfloat16().float() for n, length in enumerate([40, 0, 70, 1])]
    expected, lengths = [decoder(row, nbest=2)[0] for row in rows], [len(row) for row in rows]
    assert expected[1][0][::2] == ("", [])
    batch = torch.nn.utils.rnn.pad_sequence(rows, padding_value=torch.nan).to(device)
    strided, array = batch.permute(2, 0, 1).contiguous().permute(1, 2, 0), batch.cpu().numpy()
    for scores in batch.bfloat16(), batch.double().requires_grad_(), strided, array.astype(">f8"), array.copy("F"):
        assert decoder(scores, lengths, nbest=2, threads=threads) == expected
    assert decoder(batch.transpose(0, 1), torch.tensor(lengths), True, 2, threads=threads) == expected
    assert decoder(rows, nbest=2, threads=threads) == expected
    assert decoder(batch[:, :0]) == decoder([]) == []


@settings(max_examples=15)
@given(cuts=st.lists(st.integers(0, 3000), max_size=6), nbest=st.sampled_from([1, 3]))
def test_a_stream_does_not_depend_on_its_chunks_or_on_peeks(decoder, cuts, nbest):
    logits, stream = peaky_logits(0, 3000, 4), decoder.stream(nbest)
    for start, end in itertools.pairwise([0, *sorted(cuts), 3000]):
        stream.feed(logits[start:end])
        peeked = stream.peek()
    assert stream.finish() == peeked == decoder(logits, nbest=nbest)[0]
    with pytest.raises(RuntimeError, match="it is finished"):
        stream.feed(logits)


@pytest.mark.parametrize(("values", "fault"), [([0, np.nan], "NaN"), ([np.inf, 0], r"\+inf"), (-np.inf, "nothing but")])
def test_a_bad_frame_is_named_and_a_stream_survives_it(either_decoder, values, fault):
    decoder, logits = BeamDecoder(LETTERS), peaky_logits(0, 9, 4)
    bad = logits.copy()
    bad[5] = np.resize(values, 4)
    with pytest.raises(ValueError, match=f"row 1 of scores .* frame 5 holds {fault}"):
        decoder([logits, bad], threads=2)
    stream = decoder.stream()
    with pytest.raises(ValueError, match=f"chunk .* frame 5 holds {fault}"):
        stream.feed(bad)
    stream.feed(logits)
    assert [stream.finish()] == decoder(logits)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d(torch.zeros(3, 2, 5)), "vocabulary's 4 classes, but has 5"),
        (lambda d: d(torch.zeros(4)), r"must have shape \(T, C\)"),
        (lambda d: d(torch.zeros(3, 4).long()), "floating point"),
        (lambda d: d({"logits": 0}), "tensor or an array"),
        (lambda d: d(torch.zeros(3, 2, 4), [3, 4]), "lengths must be at most 3"),
        (lambda d: d(torch.zeros(3, 2, 4), [3, -1]), "lengths must be at least 0"),
        (lambda d: d(torch.zeros(3, 2, 4), [3, 3, 3, 3]), "batch_size"),
        (lambda d: d(torch.zeros(3, 2, 4), [1.0, 0.5]), "each of lengths must be an integer"),
        (lambda d: d(torch.zeros(3, 4), nbest=0), "nbest must be at least 1"),
        (lambda d: d.stream().feed(torch.zeros(1, 3, 4)), r"chunk must have shape \(T, C\), but"),
        (lambda d: BeamDecoder(["", "a"]), "must be a Vocabulary"),
        (lambda d: BeamDecoder(LETTERS, 3), "start, score and finish"),
        (lambda d: BeamDecoder(LETTERS, alpha=float("nan")), "alpha must be a finite number"),
        (lambda d: BeamDecoder(LETTERS, beam_width=0), "beam_width must be at least 1"),
        (lambda d: BeamDecoder(LETTERS, beam_width=10**9), "beam_width must be at most 100000"),
        (lambda d: BeamDecoder(LETTERS, hotwords="ab"), "list of phrases"),
        (lambda d: BeamDecoder(LETTERS, hotwords=[" "]), "one or more words"),
        (lambda d: BeamDecoder(LETTERS, hotwords=["a1"]), "hotword 'a1'.*no token has '1'"),
        (lambda d: BeamDecoder(LETTERS, hotwords={"a": 101}), "bonus of hotword 'a'"),
        (lambda d: BeamDecoder(LETTERS, Scoring(lambda *_: -1.0))(torch.zeros(3, 4)), "the next state and a log10"),
        (lambda d: BeamDecoder(LETTERS, Scoring(lambda *_: ((), np.nan)))(torch.zeros(3, 4)), "got nan"),
        (lambda d: NgramModel("lm.arpa"), "use NgramModel.load"),
    ],
)
def test_bad_arguments(decoder, call, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        call(decoder)


@pytest.mark.parametrize(("shape", "lengths"), [((1, 5, 4), None), ((2, 200, 4), None), ((7, 5, 4), [5] * 7)])
def test_a_batch_that_looks_batch_first_needs_its_layout(decoder, shape, lengths):
    with pytest.raises(ValueError, match=f"batch_first=True .* {shape[0]} rows of {shape[1]} frames"):
        decoder(np.zeros(shape), lengths)
    assert len(decoder(np.zeros(shape), lengths, batch_first=True)) == shape[0]
    assert len(decoder(np.zeros(shape), batch_first=False)) == shape[1]
    assert len(decoder(np.zeros(shape), [1] * shape[1])) == shape[1]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_probabilities_are_refused_in_any_row(decoder, dtype):
    logits = torch.randn(50, 4)
    probabilities = torch.cat([logits.softmax(1), torch.zeros(3, 4)]).to(dtype)
    with pytest.raises(ValueError, match=r"row 1 of scores .* holds probabilities"):
        decoder([logits, probabilities])
    stream = decoder.stream()
    with pytest.raises(ValueError, match=r"chunk .* holds probabilities"):
        stream.feed(probabilities)
    logits[0] = 0.25  # One such frame among logits is chance.
    stream.feed(logits)
    assert [stream.finish()] == decoder(logits)


def test_a_freed_tensor_is_an_error(decoder):
    logits = torch.randn(50, 4)
    logits.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match="freed or shrunk"):
        decoder(logits)


def test_it_runs_without_torch(tmp_path):
    (tmp_path / "lm.arpa").write_text(arpa_text(random_ngrams(0, 3)))
    program = """
import sys
sys.modules["torch"] = None
import numpy as np
from tensorwrench.decoding import BeamDecoder, NgramModel, Vocabulary
NgramModel.load("lm.arpa").save("lm.ngrams")
rows = BeamDecoder(Vocabulary("_|ab"), "lm.ngrams")(30 * np.eye(4)[[[2, 3], [3, 0]]], np.array([2, 1]), True)
print([row[0].text for row in rows])
"""
    output = subprocess.check_output([sys.executable, "-Werror", "-c", program], cwd=tmp_path, text=True)
    assert output == "['ab', 'b']\n"


def test_pickles(decoder):
    logits = peaky_logits(0, 100, 4)
    assert pickle.loads(pickle.dumps(decoder))(logits, nbest=3) == decoder(logits, nbest=3)


def test_a_models_error_comes_through_and_closes_a_stream():
    stream = BeamDecoder(LETTERS, Scoring(lambda *_: 1 / 0)).stream()
    with pytest.raises(ZeroDivisionError):
        stream.feed(torch.zeros(3, 4))
    with pytest.raises(RuntimeError, match="an earlier feed was interrupted"):
        stream.finish()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "language_model").mkdir()
    (tmp_path / "language_model/3gram.arpa").write_text(arpa_text(random_ngrams(0, 3)))
    attributes = {"alpha": 0.6, "beta": 0.5, "unk_score_offset": -20.0, "score_boundary": False}
    (tmp_path / "language_model/attrs.json").write_text(json.dumps(attributes), "utf-8-sig")
    return tmp_path


@pytest.mark.parametrize("labels", [[" ", "a", "b", "⁇", "", "<s>"], ["▁a", "▁", "b", "▁⁇▁", "", "</s>"]])
def test_from_pretrained(folder, labels):
    (folder / "alphabet.json").write_text(json.dumps({"labels": labels, "is_bpe": "▁" in labels}))
    lm, logits = folder / "language_model/3gram.arpa", peaky_logits(0, 60, 6)
    expected = BeamDecoder(Vocabulary(labels, 4), lm, 0.6, 2, letter_penalty=1.5, score_boundary=False)(logits)
    assert BeamDecoder.from_pretrained(str(folder), beta=2)(logits) == expected
    assert set(expected[0][0].text) == set("ab ")


def test_from_pretrained_without_a_language_model(tmp_path):
    (tmp_path / "alphabet.json").write_text('{"labels": ["", " ", "a", "b"]}')
    assert BeamDecoder.from_pretrained(tmp_path)(20 * np.eye(4)[[2, 0, 3]])[0][0].text == "ab"


def test_from_pretrained_names_what_is_wrong(folder):
    with pytest.raises(FileNotFoundError, match=r"alphabet\.json does not exist"):
        BeamDecoder.from_pretrained(folder)
    for content, message in [("{", "is not JSON"), ("[]", "JSON object"), ('{"labels": ["a"]}', "for the blank")]:
        (folder / "alphabet.json").write_text(content)
        with pytest.raises(ValueError, match=message):
            BeamDecoder.from_pretrained(folder)
    (folder / "alphabet.json").write_text('{"labels": ["", "a"]}')
    (folder / "language_model/other.bin").touch()
    with pytest.raises(ValueError, match=r"one file.*other\.bin"):
        BeamDecoder.from_pretrained(folder)
