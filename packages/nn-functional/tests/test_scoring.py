import pytest
import torch
from hypothesis import given, strategies as st

from tensorwrench.nn.functional.scoring import edit_distance, error_rate


def by_recursion(a, b):
    if not a or not b:
        return len(a) + len(b)
    return min(by_recursion(a[1:], b[1:]) + (a[0] != b[0]), by_recursion(a[1:], b) + 1, by_recursion(a, b[1:]) + 1)


@given(st.text("abc", max_size=5), st.text("abc", max_size=5))
def test_edit_distance_matches_its_recursive_definition(a, b):
    assert edit_distance(a, b) == by_recursion(a, b)


def test_tensors_are_compared_by_value():
    assert edit_distance(torch.tensor([1, 2, 3]), [1, 3]) == 1


TOKENS = st.lists(st.sampled_from([-1, -2, 97, "a", "ab", 1, 1.0, 2**61, (1,), [1]]), max_size=4)


@given(TOKENS, TOKENS)
def test_tokens_are_compared_by_equality_and_not_by_hash(a, b):
    assert edit_distance(a, b) == by_recursion(a, b)


def test_lists_of_tensors_and_arrays():
    assert edit_distance(list(torch.tensor([1, 2, 3])), torch.tensor([1, 3]).numpy()) == 1


def test_a_long_sequence_with_many_edits():
    assert edit_distance("ab" * 3000, "ac" * 2900) == 3100


def test_padding_is_left_out():
    references, hypotheses = torch.tensor([[1, 2, 3], [4, 0, 0]]), [[1, 0, 2], torch.tensor([4, 0])]
    assert error_rate(references, hypotheses, pad_value=0) == 1 / 4
    assert edit_distance("a_b", "ab__", pad_value="_") == 0


def test_error_rate_weighs_pairs_by_their_length():
    assert error_rate(["a", "bcd"], ["xyz", "bcd"]) == 3 / 4


@pytest.mark.parametrize(
    ("references", "hypotheses", "message"),
    [
        (["a"], [], "0 for 1"),
        ([""], ["a"], "at least one token"),
        ("ab", "ab", "single str"),
        ([torch.ones(1, 2)], ["a"], r"\(1, 2\)"),
    ],
)
def test_bad_input_is_named(references, hypotheses, message):
    with pytest.raises((TypeError, ValueError), match=message):
        error_rate(references, hypotheses)
