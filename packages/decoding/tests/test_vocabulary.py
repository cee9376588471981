import pickle

import pytest
import torch
from hypothesis import given, strategies as st

from tensorwrench.decoding import Vocabulary

KINDS = [
    (["<pad>", "<s>", "|", "a", "b"], 0, "characters", 2),
    (["a", "b", " ", "|", "_"], -1, "characters", 2),
    (["<unk>", "▁", "▁ab", "a", "b", "ba", "<blk>"], "<blk>", "sentencepiece", 1),
    (["[PAD]", "a", "b", "ab", "##a", "##b", "##ba"], 0, "wordpiece", None),
]


@pytest.mark.parametrize(("tokens", "blank", "kind", "gap"), KINDS)
@given(words=st.lists(st.text("ab", min_size=1, max_size=5), max_size=4))
def test_decoding_undoes_encoding(tokens, blank, kind, gap, words):
    vocabulary = pickle.loads(pickle.dumps(Vocabulary(tokens, blank)))
    assert (vocabulary.kind, vocabulary.gap, len(vocabulary)) == (kind, gap, len(tokens))
    labels = vocabulary.encode(" \n".join(words))
    assert vocabulary.blank not in labels
    assert vocabulary.decode(labels) == " ".join(words)


def test_takes_the_fewest_pieces_where_the_longest_first_fails():
    assert Vocabulary(["", "▁a", "▁ab", "bc", "▁", "c"]).encode("abc c") in ([2, 5, 4, 5], [1, 3, 4, 5])
    assert Vocabulary(["", "▁a", "▁ab", "bc"]).encode("abc") == [1, 3]


def test_repeats_stay_and_special_tokens_are_not_text():
    vocabulary = Vocabulary({"O": 3, "<pad>": 0, "|": 1, "<unk>": 2, "[": 4})
    assert vocabulary.decode(torch.tensor([1, 3, 3, 2, 0, 1, 1, 4, 1])) == "OO ["


@pytest.mark.parametrize(
    ("tokens", "text", "message"),
    [
        (["", "|", "A"], "A A1", "'A1': no token has '1'$"),
        (["", "|", "A"], "a", "though one has 'A'"),
        (["", "A"], "A A", "no token parts words"),
        (["", "▁ab"], "ba", "no run of its tokens"),
    ],
)
def test_text_that_cannot_be_spelt(tokens, text, message):
    assert not Vocabulary(tokens).can_spell(text)
    with pytest.raises(ValueError, match=message):
        Vocabulary(tokens).encode(text)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Vocabulary([]), "at least the blank"),
        (lambda: Vocabulary({"a", "b"}), "order of their classes"),
        (lambda: Vocabulary({"a": 0, "b": 2}), "none is 1"),
        (lambda: Vocabulary(["a", 1]), "token 1 is 1"),
        (lambda: Vocabulary("_a", 2), "one of the 2 classes, got 2"),
        (lambda: Vocabulary("_a", "<pad>"), "one of the tokens"),
        (lambda: Vocabulary("_a", kind="bpe"), "kind must be one of"),
        (lambda: Vocabulary(["", "▁a▁b"]), "within one word"),
        (lambda: Vocabulary("_a").decode([-100]), r"in \[0, 2\), got -100"),
        (lambda: Vocabulary("_a").decode([[1]]), "must be an integer"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_warns_of_a_blank_left_at_a_letter():
    with pytest.warns(UserWarning, match="pass blank=2"):
        Vocabulary(["a", "|", "[PAD]"])
