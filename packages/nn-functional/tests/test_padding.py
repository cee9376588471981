import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from torch import nan, tensor
from torch.testing import assert_close

from tensorwrench.nn import functional as F
from tensorwrench.nn.functional.padding import collate_tensors

rows = st.lists(st.integers(-(2**62), 2**62), max_size=4)
aligns = st.sampled_from(["left", "right", "center"])


@given(st.lists(rows, min_size=1, max_size=4).filter(any))
def test_lists_match_a_loop(lists):
    width = max(map(len, lists))
    assert_close(F.pad_and_stack_rec(lists, -1), tensor([row + [-1] * (width - len(row)) for row in lists]))


@given(st.lists(st.lists(rows, min_size=1, max_size=3), min_size=1, max_size=3), aligns)
def test_lists_arrays_and_tensors_agree(lists, align):
    expected = F.pad_and_stack_rec(lists, 7, align=align, dtype=torch.int64)
    for convert in (tensor, np.array, iter):
        mixed = [[convert(row) for row in item] for item in lists]
        assert_close(F.pad_and_stack_rec(mixed, 7, align=align, dtype=torch.int64), expected)


@pytest.mark.parametrize("empty", [[], (), torch.tensor([])])
def test_empty_item_does_not_change_the_dtype(empty):
    assert_close(F.pad_and_stack_rec([[16777217], empty], -1), tensor([[16777217], [-1]]))


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([[True], [False, True]], torch.bool),
        ([[True], [2, 3]], torch.int64),
        ([[1], [2, 2.5]], torch.float32),
        ([[1], [2, 1j]], torch.complex64),
        ([torch.ones(1).half(), torch.ones(2).half()], torch.half),
        ([torch.ones(1).int(), np.ones(2)], torch.float64),
    ],
)
def test_dtype_is_promoted_over_all_values(data, dtype):
    padded = F.pad_and_stack_rec(data)
    assert (padded.dtype, padded[1, 1].item()) == (dtype, data[1][1])


def test_float64_does_not_pass_through_float32():
    assert F.pad_and_stack_rec([[0.1], []], 0.2, dtype="float64").tolist() == [[0.1], [0.2]]


@pytest.mark.parametrize(
    ("data", "shape"),
    [([], (0,)), ([[], []], (2, 0)), ([[[1, 2]], []], (2, 1, 2)), ([[[]], [torch.ones(1, 2)]], (2, 1, 1, 2)), (3, ())],
)
def test_empty_lists_stand_for_any_rank(data, shape):
    assert F.pad_and_stack_rec(data).shape == shape


@pytest.mark.parametrize("align", ["left", "center", "right"])
def test_gradients_flow_and_change_no_value(align):
    items = [torch.randn(2, 1, dtype=torch.float64), torch.randn(1, 4, dtype=torch.float64)]
    expected = F.pad_and_stack_rec(items, 3, align=align)
    assert_close(F.pad_and_stack_rec([x.requires_grad_() for x in items], 3, align=align), expected)
    assert torch.autograd.gradcheck(lambda *xs: F.pad_and_stack_rec(xs, align=align), items)


@pytest.mark.parametrize("convert", [list, tensor])
def test_random_alignment_follows_the_seed(convert):
    data = [convert([1]), convert([1, 1, 1])]
    draws = [F.pad_and_stack_rec(data, align="random", generator=seed % 20)[0].argmax().item() for seed in range(40)]
    assert draws[:20] == draws[20:] and set(draws) == {0, 1, 2}


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ([[1, 2], 3], ValueError, "same number of dimensions"),
        ([1, []], ValueError, "same number of dimensions"),
        ([torch.ones(2), torch.ones(2, 2)], ValueError, "same number of dimensions"),
        ([["1"], []], TypeError, "must hold numbers"),
        ([[None], []], TypeError, "must hold numbers"),
        ([[True], []], ValueError, "pad_value=-1 does not fit"),
    ],
)
def test_bad_sequences(data, error, message):
    with pytest.raises(error, match=message):
        F.pad_and_stack_rec(data, -1)


def test_collate_along_a_middle_dim():
    padded, lengths = collate_tensors(iter([torch.ones(2, 1, 3), torch.ones(2, 4, 3)]), -1, dim=1)
    assert (padded.shape, lengths.tolist(), padded[0, 0, :, 0].tolist()) == ((2, 2, 4, 3), [1, 4], [1, -1, -1, -1])


def test_collate_refuses_padding_that_lengths_would_not_describe():
    with pytest.raises(ValueError, match="differ only along dim=-1"):
        collate_tensors([torch.ones(1, 2), torch.ones(3, 1)])


@pytest.mark.parametrize(("batch_dim", "seq_dim"), [(0, -1), (0, 1), (1, 0), (-1, 1)])
@pytest.mark.parametrize("features", [2, 4096], ids=["gathered", "copied"])
@pytest.mark.parametrize("pad", [-1.0, nan])
def test_cat_padded_batch_matches_a_loop(batch_dim, seq_dim, features, pad, device):
    def batch(items):
        return F.pad_and_stack_rec(items, pad, device=device).movedim((0, 1), (batch_dim, seq_dim))

    heads, tails = tensor([4, 0, 2]), tensor([1, 3, 0])
    first, second = ([torch.randn(size, features) for size in sizes] for sizes in (heads, tails))
    joined, lengths = F.cat_padded_batch(batch(first), heads, batch(second), tails, seq_dim, batch_dim)
    assert_close(joined, batch([torch.cat(pair) for pair in zip(first, second, strict=True)]), equal_nan=True)
    assert lengths.tolist() == [5, 3, 2]


@pytest.mark.parametrize(("pad_value", "used"), [(None, -1), (9, 9)])
def test_cat_padded_batch_has_one_pad_value(pad_value, used):
    x1, x2, lengths = tensor([[1, -1], [1, 2]]), tensor([[3, 0], [3, 4]]), tensor([1, 2])
    assert F.cat_padded_batch(x1, lengths, x2, lengths, pad_value=pad_value)[0][0].tolist() == [1, 3, used, used]


def test_cat_padded_batch_sends_no_gradient_to_padding():
    x, lengths = torch.ones(2, 2, requires_grad=True), tensor([1, 2])
    F.cat_padded_batch(x, lengths, x, lengths)[0].sum().backward()
    assert x.grad.tolist() == [[2, 0], [2, 2]]


@pytest.mark.parametrize("lengths", [[1, 3], [-1, 1], [1], [1.0, 1.0]])
def test_cat_padded_batch_checks_lengths(lengths):
    with pytest.raises(ValueError, match="x2_lens must"):
        F.cat_padded_batch(torch.ones(2, 2), tensor([1, 1]), torch.ones(2, 2), tensor(lengths))


def test_under_vmap():
    assert torch.vmap(lambda x: F.pad_and_stack_rec([x, x[:1]]))(torch.ones(1, 2)).tolist() == [[[1, 1], [1, 0]]]


@pytest.mark.parametrize("scale", [1, 100], ids=["small", "large"])
def test_tensors_ragged_in_every_dim_match_numpy(scale, device):
    items = [torch.randn(rows * scale, columns * scale) for rows, columns in [(2, 3), (3, 1), (0, 2), (3, 3)]]
    expected = [np.pad(x.numpy(), [(0, 3 * scale - size) for size in x.shape], constant_values=-1) for x in items]
    assert_close(F.pad_and_stack_rec(items, -1, device=device).cpu(), tensor(np.stack(expected)))
