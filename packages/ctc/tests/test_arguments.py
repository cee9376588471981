"""The forms that torch accepts, and the errors that it raises."""

import numpy as np
import pytest
import torch

from tensorwrench.ctc import ctc_loss, forced_align

from .helpers import ours, random_case

LENGTH_FORMS = {
    "list": lambda x: x.tolist(),
    "tuple": lambda x: tuple(x.tolist()),
    "tensor_elements": list,
    "numpy": lambda x: x.cpu().flip(0).numpy()[::-1],
    "numpy_elements": lambda x: list(x.cpu().numpy()),
    "column": lambda x: x[:, None],
    "strided": lambda x: torch.stack([x, x], 1)[:, 1],
    "host": lambda x: x.cpu(),
    "int32": lambda x: x.int(),
    "int16": lambda x: x.short(),
    "uint8": lambda x: x.byte(),
}
TARGET_FORMS = {
    "int32": lambda x: x.int(),
    "int16": lambda x: x.short(),
    "uint8": lambda x: x.byte(),
    "float32": lambda x: x.float(),
    "bool": lambda x: x.bool(),
    "host": lambda x: x.cpu(),
    "strided": lambda x: torch.stack([x, x], -1)[..., 1],
    "transposed": lambda x: x.t().contiguous().t(),
}


@pytest.mark.parametrize("argument", ["input_lengths", "target_lengths"])
@pytest.mark.parametrize("form", LENGTH_FORMS)
def test_forms_of_lengths(anywhere, form, argument):
    case = random_case(12, 3, 5, 4).to(anywhere)
    changed = case._replace(**{argument: LENGTH_FORMS[form](getattr(case, argument))})
    assert torch.equal(ctc_loss(*changed), ctc_loss(*case))


@pytest.mark.parametrize("concatenated", [False, True])
@pytest.mark.parametrize("form", TARGET_FORMS)
def test_forms_of_targets(anywhere, form, concatenated):
    case = random_case(12, 3, 3, 4)
    case = case._replace(targets=case.targets - 1).to(anywhere)
    changed = case.concatenated() if concatenated else case
    changed = changed._replace(targets=TARGET_FORMS[form](changed.targets))
    assert torch.equal(ctc_loss(*changed, blank=2), ctc_loss(*case, blank=2))


def test_one_row_takes_bare_integers():
    scores, targets = torch.randn(6, 3), torch.tensor([1, 2])
    assert ctc_loss(scores, targets, 6, 2, np.int64(0)) == ctc_loss(scores, targets, [6], [2])


def test_the_old_name_of_mean():
    case = random_case(6, 2, 3, 2)
    with pytest.warns(UserWarning, match="elementwise_mean"):
        assert ctc_loss(*case, reduction="elementwise_mean") == ctc_loss(*case)


REJECTED = [
    ({"input_lengths": [7, 6]}, RuntimeError, "input_lengths must be at most 6.*row 0 has 7"),
    ({"input_lengths": [6, -1]}, RuntimeError, "input_lengths must be at least 0.*row 1 has -1"),
    ({"target_lengths": [2, -1]}, RuntimeError, "target_lengths must be at least 0"),
    ({"target_lengths": [3, 2]}, RuntimeError, "target_lengths must be at most 2.*dimension 1.*row 0 has 3"),
    ({"target_lengths": [2**62, 2**62], "targets": torch.ones(4).long()}, RuntimeError, "sum of target_lengths"),
    ({"input_lengths": [6, 2**64]}, TypeError, "input_lengths must be a tensor or a sequence of integers"),
    ({"input_lengths": [6]}, RuntimeError, "input_lengths.*batch_size"),
    ({"target_lengths": []}, RuntimeError, "target_lengths.*batch_size"),
    ({"input_lengths": torch.tensor([6.0, 6])}, RuntimeError, "input_lengths must be integral"),
    ({"target_lengths": torch.tensor([True, True])}, RuntimeError, "target_lengths must be integral"),
    ({"target_lengths": [1.5, 1]}, RuntimeError, "target_lengths must be integral"),
    ({"input_lengths": None}, TypeError, "input_lengths must be a tensor or a sequence"),
    ({"targets": torch.ones(3).long()}, RuntimeError, "targets must have size 4.*dimension 0"),
    ({"targets": torch.ones(5).long()}, RuntimeError, "targets must have size 4.*dimension 0"),
    ({"targets": torch.ones(3, 2).long()}, RuntimeError, "targets must have size 2.*dimension 0"),
    ({"targets": torch.ones(2, 2, 1).long()}, RuntimeError, "1 to 2 dimensions"),
    ({"targets": [[1, 2], [1, 2]]}, TypeError, "invalid combination of arguments: targets must be a tensor"),
    ({"targets": torch.tensor([[1, 2], [1, 3]])}, RuntimeError, r"\[0, 3\), but row 1 has 3 at position 1"),
    ({"targets": torch.tensor([1, 2, -1, 1])}, RuntimeError, "row 1 has -1 at position 0"),
    ({"targets": torch.tensor([1, 2**32 + 1, 1, 1])}, RuntimeError, "row 0 has 4294967297"),
    ({"targets": torch.tensor([[1, 1.5], [1, 2]])}, RuntimeError, "row 0 has 1.5"),
    ({"targets": torch.tensor([[1, torch.nan], [1, 2]])}, RuntimeError, "row 0 has nan"),
    ({"log_probs": torch.zeros(6)}, RuntimeError, "3-dimensional"),
    ({"log_probs": torch.zeros(6, 2, 3, 1)}, RuntimeError, "3-dimensional"),
    ({"log_probs": torch.zeros(0, 0, 4)}, RuntimeError, "log_probs tensor must not be empty"),
    ({"log_probs": torch.zeros(6, 2, 3).long()}, NotImplementedError, "not implemented for torch.int64"),
    ({"log_probs": np.zeros((6, 2, 3))}, TypeError, "log_probs must be a tensor"),
    ({"log_probs": torch.zeros(6, 2, 3).to_sparse()}, RuntimeError, "log_probs must be a dense tensor"),
    ({"targets": torch.ones(2, 2).long().to_sparse()}, RuntimeError, "targets must be a dense tensor"),
    (
        {"input_lengths": torch.tensor([6, 6], device="meta")},
        RuntimeError,
        "with values, but they are on cpu, meta and",
    ),
    ({"blank": -1}, RuntimeError, "blank must be in label range"),
    ({"blank": 3}, RuntimeError, "blank must be in label range"),
    ({"blank": 0.0}, TypeError, "blank must be an integer"),
]


@pytest.mark.parametrize("function", [ctc_loss, forced_align])
@pytest.mark.parametrize(("changes", "error", "message"), REJECTED, ids=[row[2] for row in REJECTED])
def test_bad_arguments(function, changes, error, message):
    good = {"log_probs": torch.zeros(6, 2, 3), "targets": torch.tensor([[1, 2], [1, 2]])}
    with pytest.raises(error, match=message):
        function(**{**good, "input_lengths": [6, 6], "target_lengths": [2, 2], **changes})


def test_an_unknown_reduction():
    with pytest.raises(ValueError, match="'max' is not a valid value for reduction"):
        ctc_loss(*random_case(6, 2, 3, 2), reduction="max")


def test_host_arguments_are_checked_on_every_backend(anywhere):
    with pytest.raises(RuntimeError, match="row 0 has 3"):
        ctc_loss(torch.zeros(2, 1, 3, device=anywhere), torch.tensor([[3]]), [2], [1])


@pytest.mark.parametrize("function", [ctc_loss, forced_align])
def test_arguments_are_left_unchanged(anywhere, function):
    case = random_case(12, 2, 5, 4)._replace(target_lengths=torch.tensor([4, 2]))
    case.targets[1, 2:] = -100
    before = [tensor.clone() for tensor in case]
    function(case.scores.to(anywhere), *case[1:])
    assert all(torch.equal(*pair) for pair in zip(case, before, strict=True))


def test_targets_and_lengths_may_change_before_the_backward_pass(native):
    def function(scores, *indices, **options):
        with torch.inference_mode():
            indices = [tensor.clone() for tensor in indices]
        loss = ctc_loss(scores, *indices, **options)
        with torch.inference_mode():
            for tensor in indices:
                tensor.zero_()
        return loss

    case = random_case(12, 2, 5, 4)
    assert torch.equal(ours(case, native, function=function)[1], ours(case, native)[1])


def test_a_size_beyond_the_kernels_counters():
    with pytest.raises(RuntimeError, match="each size of log_probs must be at most"):
        ctc_loss(torch.zeros(1, 1, 2).expand(2**31, 1, 2), torch.tensor([[1]]), [2], [1])
