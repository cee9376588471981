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


@pytest.mark.parametrize(
    ("tokens", "blank"),
    [
        (["a", "|", "[UNK]", "[PAD]"], 3),
        (["<unk>", "a", "<blk>"], 2),
        (["<pad>", "a", "<blank>"], 2),
        (["a", " ", ""], 2),
        (["<eps>", "a"], 0),
        (["-", "|", "a"], 0),
        (["<unk>", "a", "<|blank|>"], 2),
        (["<unk>", "a", "__blank__"], 2),
    ],
)
def test_an_evident_blank_is_found(tokens, blank):
    assert Vocabulary(tokens).blank == blank


@pytest.mark.parametrize(
    "tokens", ["ab_", "|ab", " ab", "'ab", "今天", "\u0e31ก", ["<space>", "a"], ["<s>", "<pad>", "a"]]
)
def test_a_blank_that_is_not_evident_must_be_given(tokens):
    with pytest.raises(ValueError, match="blank must be given"):
        Vocabulary(tokens)
    assert Vocabulary(tokens, 0).blank == 0


def test_a_letter_is_the_blank_beside_an_evident_one_only_by_name():
    with pytest.raises(ValueError, match="pass blank=2"):
        Vocabulary(["a", "|", "[PAD]"], 0)
    assert pickle.loads(pickle.dumps(Vocabulary(["a", "|", "[PAD]"], "a"))).blank == 0


def test_a_token_named_space_parts_words():
    assert Vocabulary(["<blank>", "<unk>", "<space>", "a"]).decode([3, 2, 3, 1, 3]) == "a aa"


def test_byte_pieces_spell_what_no_other_token_does():
    vocabulary = Vocabulary(["<pad>", "<0x61>", "<0xC2>", "<0xA3>", "<0x20>", "▁", "a"])
    assert vocabulary.encode("a£") == [5, 6, 2, 3]
    assert vocabulary.decode([1, 4, 2, 3, 2]) == "a £\ufffd"


def test_given_pieces_replace_the_tokens_marks():
    pieces = [("", False), ("a", True), ("[b]", False)]
    vocabulary = pickle.loads(pickle.dumps(Vocabulary(["<pad>", "ĠA", "[b]"], pieces=pieces)))
    assert vocabulary.decode([1, 2, 1]) == "a[b] a"
    with pytest.raises(ValueError, match="each of the 2 tokens, but has 3"):
        Vocabulary("_a", pieces=pieces)
