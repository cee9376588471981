"""One call of each tensor function, for the checks that hold for all of them."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from tensorwrench.nn import functional

CLASSES, TIME = 4, 6


@dataclass(frozen=True)
class Batch:
    """Inputs that share a batch size."""

    x: torch.Tensor  # (B, 4, 6), floating
    lengths: torch.Tensor  # (B,), from 1 to 6
    mask: torch.Tensor  # (B, 6)
    ratios: torch.Tensor  # (B,)
    labels: torch.Tensor  # (B, 6), below 4
    perms: torch.Tensor  # (B, 6)
    sets: torch.Tensor  # (B, 6, 3), at most one class active

    def map(self, function):
        return Batch(**{name: function(value) for name, value in vars(self).items()})


def make_batch(size=3, dtype=torch.float32):
    generator = torch.Generator().manual_seed(size)
    lengths = torch.randint(1, TIME + 1, (size,), generator=generator)
    labels = torch.randint(CLASSES, (size, TIME), generator=generator)
    steps = torch.randperm(size * CLASSES * TIME, generator=generator).view(size, CLASSES, TIME)
    return Batch(
        x=((steps - 16) / 32).to(dtype),  # Distinct, and exact in half precision.
        lengths=lengths,
        mask=torch.arange(TIME) < lengths[:, None],
        ratios=(lengths / TIME).to(dtype),
        labels=labels,
        perms=torch.rand(size, TIME, generator=generator).argsort(-1),
        sets=(labels[..., None] == torch.arange(3)).to(dtype),
    )


@dataclass(frozen=True)
class Case:
    call: Callable  # Takes a functional namespace and a Batch.
    peer: bool = True  # torchwrench gets this call right.
    static: bool = True  # The shape of the result does not depend on values.

    def __call__(self, batch):
        torch.manual_seed(0)
        return self.call(functional, batch)


POWERSET = {"num_classes": 3, "max_set_size": 2}
NAMES = ["a", "b", "c", "d"]

CASES = {
    "lengths_to_non_pad_mask": Case(lambda f, b: f.lengths_to_non_pad_mask(b.lengths, 7, True, dtype="float32")),
    "lengths_to_pad_mask": Case(lambda f, b: f.lengths_to_pad_mask(b.lengths, 7)),
    "lengths_to_pad_mask, longest": Case(lambda f, b: f.lengths_to_pad_mask(b.lengths, None, False), static=False),
    "lengths_to_ratios": Case(lambda f, b: f.lengths_to_ratios(b.lengths, 7)),
    "lengths_to_ratios, longest": Case(lambda f, b: f.lengths_to_ratios(b.lengths).float()),
    "ratios_to_lengths": Case(lambda f, b: f.ratios_to_lengths(b.ratios, TIME, torch.int32)),
    "ratios_to_non_pad_mask": Case(lambda f, b: f.ratios_to_non_pad_mask(b.ratios, TIME)),
    "ratios_to_pad_mask": Case(lambda f, b: f.ratios_to_pad_mask(b.ratios, TIME)),
    "non_pad_mask_to_lengths": Case(lambda f, b: f.non_pad_mask_to_lengths(b.mask)),
    "pad_mask_to_lengths": Case(lambda f, b: f.pad_mask_to_lengths(b.mask, dim=0)),
    "non_pad_mask_to_ratios": Case(lambda f, b: f.non_pad_mask_to_ratios(b.mask)),
    "pad_mask_to_ratios": Case(lambda f, b: f.pad_mask_to_ratios(b.mask)),
    "tensor_to_lengths": Case(lambda f, b: f.tensor_to_lengths(b.labels, end_value=2)),
    "tensor_to_non_pad_mask": Case(lambda f, b: f.tensor_to_non_pad_mask(b.labels, end_value=2, include_end=True)),
    "tensor_to_pad_mask": Case(lambda f, b: f.tensor_to_pad_mask(b.labels, pad_value=0)),
    "tensor_to_tensors_list": Case(lambda f, b: f.tensor_to_tensors_list(b.x[:, 0], lengths=b.lengths), static=False),
    "tensors_list_to_lengths": Case(lambda f, b: f.tensors_list_to_lengths([b.x, b.mask], 1)),
    "masked_mean": Case(lambda f, b: f.masked_mean(b.x, b.mask[:, None], dim=-1)),
    "masked_sum": Case(lambda f, b: f.masked_sum(b.x, b.mask[:, None], dim=(1, 2))),
    "generate_square_subsequent_mask": Case(lambda f, b: f.generate_square_subsequent_mask(4, 1, device=b.x.device)),
    "pad_dim": Case(lambda f, b: f.pad_dim(b.x, 7, dim=1, align="center", pad_value=-1)),
    "pad_dim, tensor value": Case(lambda f, b: f.pad_dim(b.labels, 8, pad_value=b.lengths.sum())),
    "pad_dim, reflect": Case(lambda f, b: f.pad_dim(b.x, 9, dim=1, mode="reflect"), peer=False),
    "pad_dim, random": Case(lambda f, b: f.pad_dim(b.x, 9, align="random")),
    "pad_dims": Case(lambda f, b: f.pad_dims(b.x, [5, 9], aligns=["right", "left"])),
    "pad_and_stack_rec": Case(lambda f, b: f.pad_and_stack_rec([b.x, b.x[:, 1:, :2]], -1, align="center")),
    "pad_and_stack_rec, lists": Case(lambda f, b: f.pad_and_stack_rec([[1, 2], [3]], -1, device=b.x.device)),
    "collate_tensors": Case(lambda f, b: tuple(f.padding.collate_tensors([b.x, b.x[..., :2]]))),
    "cat_padded_batch": Case(
        lambda f, b: f.cat_padded_batch(b.x * b.mask[:, None], b.lengths, b.x * b.mask[:, None], b.lengths),
        static=False,
    ),
    "crop_dim": Case(lambda f, b: f.crop_dim(b.x, 1, dim=1, align="center")),
    "crop_dim, random": Case(lambda f, b: f.crop_dim(b.x, 2, align="random"), peer=False),
    "crop_dims": Case(lambda f, b: f.crop_dims(b.x, [3, 2], aligns="right")),
    "pad_and_crop_dim": Case(lambda f, b: f.pad_and_crop_dim(b.x, 5, align="right")),
    "softmax_multidim": Case(lambda f, b: f.softmax_multidim(b.x, dims=(1, 2))),
    "log_softmax_multidim": Case(lambda f, b: f.log_softmax_multidim(b.x, dims=(0, -1)), peer=False),
    "get_inverse_perm": Case(lambda f, b: f.get_inverse_perm(b.perms)),
    "get_perm_indices": Case(lambda f, b: f.get_perm_indices(b.perms, b.perms.flip(-1))),
    "randperm_diff": Case(lambda f, b: f.randperm_diff(5, device=b.x.device), peer=False),
    "insert_at_indices": Case(lambda f, b: f.insert_at_indices(b.lengths, [0], 9)),
    "remove_at_indices": Case(lambda f, b: f.remove_at_indices(b.x.sum((0, 1)), [1]), static=False),
    "index_to_onehot": Case(lambda f, b: f.index_to_onehot(b.labels, CLASSES)),
    "index_to_onehot, padded": Case(lambda f, b: f.index_to_onehot(b.labels - 1, 3, padding_idx=-1, dtype="float32")),
    "index_to_name": Case(lambda f, b: f.index_to_name(b.labels, NAMES), static=False),
    "onehot_to_index": Case(lambda f, b: f.onehot_to_index(b.sets, padding_idx=-1)),
    "probs_to_index": Case(lambda f, b: f.probs_to_index(b.x, dim=1)),
    "probs_to_name": Case(lambda f, b: f.probs_to_name(b.x, NAMES, dim=1), static=False),
    "probs_to_onehot": Case(lambda f, b: f.probs_to_onehot(b.x)),
    "multi_indices_to_multihot": Case(lambda f, b: f.multi_indices_to_multihot(b.labels - 1, 3, padding_idx=-1)),
    "multi_indices_to_multihot, lists": Case(
        lambda f, b: f.multi_indices_to_multihot([[0, 2], []], 3, device=b.x.device)
    ),
    "multihot_to_multi_indices": Case(lambda f, b: f.multihot_to_multi_indices(b.x > 0.5, dim=1), static=False),
    "multihot_to_multinames": Case(lambda f, b: f.multihot_to_multinames(b.sets, NAMES), static=False),
    "probs_to_multihot": Case(lambda f, b: f.probs_to_multihot(b.x, b.x.new_ones(CLASSES).cumsum(0) / 4, dim=1)),
    "probs_to_multi_indices": Case(lambda f, b: f.probs_to_multi_indices(b.x, 0.5, padding_idx=-1), static=False),
    "multilabel_to_powerset": Case(lambda f, b: f.multilabel_to_powerset(b.sets, **POWERSET)),
    "powerset_to_multilabel": Case(lambda f, b: f.powerset_to_multilabel(b.x.mT, num_classes=2, max_set_size=2)),
    "powerset_to_multilabel, soft": Case(
        lambda f, b: f.powerset_to_multilabel(b.x.mT.log_softmax(-1), True, num_classes=2, max_set_size=2)
    ),
    "activity_to_segments": Case(lambda f, b: f.activity_to_segments(b.x > 0.5), static=False),
    "activity_to_segments_list": Case(lambda f, b: f.activity_to_segments_list(b.x > 0.5), peer=False, static=False),
    "segments_list_to_activity": Case(
        lambda f, b: f.segments_list_to_activity(torch.stack([b.labels, b.labels + b.perms], -1), 7)
    ),
    "segments_to_activity": Case(lambda f, b: f.segments_to_activity(torch.stack([b.lengths - 1, b.lengths]), 7)),
    "as_tensor": Case(lambda f, b: f.as_tensor([b.x, b.x], "float64")),
    "flatten": Case(lambda f, b: f.flatten(b.x, 1)),
    "squeeze": Case(lambda f, b: f.squeeze_copy(b.x[:, :1, :1], (1, -1)), peer=False),
    "unsqueeze": Case(lambda f, b: f.unsqueeze(b.x, (1, -1))),
    "move_to": Case(lambda f, b: f.move_to({"x": [b.x, (b.mask,)]}, dtype=torch.float64)),
    "repeat_interleave_nd": Case(lambda f, b: f.repeat_interleave_nd(b.x, 2, 1)),
    "resample_nearest_freqs": Case(lambda f, b: f.resample_nearest_freqs(b.x, 3, 2, round_fn=torch.round)),
    "resample_nearest_rates": Case(lambda f, b: f.resample_nearest_rates(b.x, 0.3)),
    "resample_nearest_steps": Case(lambda f, b: f.resample_nearest_steps(b.x, 0.75, dims=1)),
    "shuffled": Case(lambda f, b: f.shuffled(b.x).sort().values),
    "transform_drop": Case(lambda f, b: f.transform_drop(lambda x: x + 1, b.x, 1.7)),
    "top_k": Case(lambda f, b: tuple(f.top_k(b.x, 2, 1))),
    "top_p": Case(lambda f, b: f.top_p(b.x.abs(), 0.9, return_indices=False), peer=False, static=False),
    "view_as_real": Case(lambda f, b: f.view_as_real(f.view_as_complex(b.x[..., :2].float()))),
    "average_power": Case(lambda f, b: f.average_power(b.x, (1, 2))),
    "mse": Case(lambda f, b: f.mse(b.x, b.x.flip(1), dim=1), peer=False),
    "rmse": Case(lambda f, b: f.rmse(b.x, b.x.flip(1), dim=-1), peer=False),
    "prod": Case(lambda f, b: f.prod(b.labels, dim=1, start=2)),
    "find": Case(lambda f, b: f.find(0, b.perms)),
    "ranks": Case(lambda f, b: f.ranks(b.x, 1, True)),
    "all_eq": Case(lambda f, b: f.all_eq(b.x > 0, -1), peer=False),
    "zeros": Case(lambda f, b: f.zeros(b.x.shape, dtype="long", device=b.x.device)),
    "full": Case(lambda f, b: f.full((2,), 3, dtype=b.x.dtype, device=b.x.device)),
    "arange": Case(lambda f, b: f.arange(1, 7, 2, device=b.x.device)),
}
STATIC = [name for name, case in CASES.items() if case.static]


def assert_same(actual, expected, **options):
    """Compare nested results, which may hold names."""
    if isinstance(expected, (list, tuple)):
        assert len(actual) == len(expected)
        for a, b in zip(actual, expected, strict=True):
            assert_same(a, b, **options)
    elif isinstance(expected, str):
        assert actual == expected
    else:
        torch.testing.assert_close(actual, expected, **options)
