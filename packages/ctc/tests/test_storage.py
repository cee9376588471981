"""Tensors whose memory is not what their shape and dtype promise. None may end the process."""

import pytest
import torch
from torch.testing import assert_close

from tensorwrench.ctc import _operators, ctc_loss, forced_align, greedy_decode

from .helpers import Case, ours, random_case


def shrunk(tensor, size=0):
    tensor = tensor.clone()
    tensor.untyped_storage().resize_(size)
    return tensor


def operator(*case):
    return _operators.loss_forward.overload(*case, 0, 0, False, True, True)[0]


@pytest.mark.parametrize("function", [ctc_loss, forced_align, operator])
@pytest.mark.parametrize("size", [0, 8])
@pytest.mark.parametrize("field", Case._fields)
def test_freed_storage(anywhere, field, size, function):
    case = random_case(20, 3, 6, 2).to(anywhere)
    with pytest.raises(RuntimeError, match=f"{field.replace('scores', 'log_probs')}, of shape .* holds {size}:"):
        function(*case._replace(**{field: shrunk(getattr(case, field), size)}))


@pytest.mark.parametrize("dtype", [torch.int16, torch.float32])
def test_freed_storage_that_would_be_converted(anywhere, dtype):
    case = random_case(20, 3, 6, 2).to(anywhere)
    with pytest.raises(RuntimeError, match="targets, of shape"):
        ctc_loss(*case._replace(targets=shrunk(case.targets.to(dtype))))
    with pytest.raises(RuntimeError, match="input_lengths, of shape"):
        ctc_loss(*case._replace(input_lengths=shrunk(case.input_lengths.short())))


def test_decoding_freed_storage():
    with pytest.raises(RuntimeError, match="log_probs, of shape"):
        greedy_decode(shrunk(torch.zeros(20, 3, 6)))


@pytest.mark.parametrize("function", [ctc_loss, operator])
def test_storage_freed_before_backward(anywhere, function):
    scores, *rest = random_case(20, 3, 6, 2).to(anywhere)
    loss = function(scores.requires_grad_(), *rest).sum()
    scores.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match="log_probs, of shape"):
        loss.backward()


@pytest.mark.parametrize("function", [ctc_loss, operator])
@pytest.mark.parametrize("replace", [torch.Tensor.bfloat16, lambda x: x[..., :2].clone()], ids=["dtype", "shape"])
def test_data_replaced_before_backward(anywhere, replace, function):
    scores, *rest = random_case(20, 3, 6, 2).to(anywhere)
    loss = function(scores.requires_grad_(), *rest).sum()
    scores.data = replace(scores.data)
    with pytest.raises(RuntimeError, match=r"was torch.float32 of shape \(20, 3, 6\), and is now"):
        loss.backward()


def test_a_hook_that_changes_the_dtype(anywhere):
    scores, *rest = random_case(20, 3, 6, 2).to(anywhere)
    with torch.autograd.graph.saved_tensors_hooks(lambda t: t.bfloat16() if t.is_floating_point() else t, lambda t: t):
        loss = ctc_loss(scores.requires_grad_(), *rest)
    with pytest.raises(RuntimeError, match=r"is now torch\.bfloat16"):
        loss.backward()


@pytest.mark.parametrize("field", ["scores", "targets", "target_lengths"])
def test_zeros_without_memory(anywhere, field):
    case = random_case(6, 3, 4, 2).to(anywhere)
    like = getattr(case, field)
    zeros = torch._efficientzerotensor((len(like) + 1, *like.shape[1:]), dtype=like.dtype, device=anywhere)[1:]
    results = [ours(case._replace(**{field: x}), anywhere, blank=3) for x in (zeros, torch.zeros_like(like))]
    assert_close(*results)


@pytest.mark.parametrize(
    ("index", "change", "message"),
    [
        (0, lambda upstream: upstream[:2], r"upstream must have shape \(3,\)"),
        (0, torch.Tensor.half, "upstream must be float32"),
        (1, lambda saved: saved[:-1], "saved must have shape"),
        (1, torch.Tensor.char, "saved must be uint8"),
        (2, torch.Tensor.long, "log_probs must be float16 or"),
        (2, lambda scores: scores.repeat(2, 1, 1), "saved must have shape"),
    ],
)
def test_the_backward_operator_checks_its_tensors(native, index, change, message):
    case = random_case(20, 3, 6, 2).to(native)
    arguments = [*_operators.loss_forward.overload(*case, 0, 0, False, True, True), *case]
    arguments[index] = change(arguments[index])
    with pytest.raises(ValueError, match=message):
        _operators.loss_backward.overload(*arguments, 0, 0, True)
