"""The joint network on chosen cells, a block at a time: their summaries, bounds on them, and their gradients.

A cell is named by its index in the flattened (N, T, U + 1).
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from . import _stages
from ._arguments import loss_dtype
from ._fields import FACTOR_FIELDS, SUMMARY_FIELDS
from ._transcripts import Transcripts


class Cells(NamedTuple):
    """What is known of each cell (N, T, U + 1). One that is not exact overstates its tokens' probabilities."""

    summaries: Tensor
    duration_logits: Tensor
    is_exact: Tensor


class Gradients(NamedTuple):
    """Sums in the loss's dtype. One that is not wanted is empty."""

    encoded: Tensor
    predicted: Tensor
    weight: Tensor
    bias: Tensor


class JointNetwork:
    """`linear(activation(encoded[:, :, None] + predicted[:, None]), weight, bias)`, with the batch's transcripts.

    The sum and the activation are in the dtype of `encoded`, and the products in that of `weight`.
    """

    def __init__(
        self,
        encoded: Tensor,
        predicted: Tensor,
        weight: Tensor,
        bias: Tensor,
        targets: Tensor,
        logit_lengths: Tensor,
        target_lengths: Tensor,
        blank: int,
        activation: str,
        durations: Sequence[int],
        sigma: float,
    ) -> None:
        self.encoded, self.predicted = encoded.contiguous(), predicted.contiguous()
        self.weight, self.bias = weight, bias
        self.activation, self.durations, self.sigma = activation, durations, sigma
        self.rows, self.frames, self.columns = len(encoded), encoded.shape[1], predicted.shape[1]
        self.classes = len(weight) - len(durations)
        self.blank = blank % self.classes
        self.device, self.sum_dtype = encoded.device, loss_dtype(weight)
        # Enough cells for the products to run at full speed.
        self.block_size = 1024 if self.device.type == "cpu" else 8192
        self.on_host = Transcripts(targets, logit_lengths, target_lengths).to(torch.device("cpu"))
        self.on_host.check(self.frames, self.columns, self.classes, self.blank)
        self.transcripts = self.on_host.to(self.device)
        self._next_labels = self.transcripts.next_labels(self.columns, -1).flatten()

    def solve(self, cells: Cells) -> tuple[Tensor, Tensor]:
        duration_logits = cells.duration_logits if self.durations else None
        return _stages.solve(cells.summaries, duration_logits, self.transcripts, self.durations, self.sigma)

    def bound(self) -> Cells:
        """Summarise each cell from only the blank and its row's labels, which understates the softmax's denominator.

        A row that uses most of the classes would gain little from that, and is evaluated exactly.
        """
        is_valid = self.transcripts.valid_cells(self.frames, self.columns)
        summaries = self.weight.new_zeros((*is_valid.shape, SUMMARY_FIELDS), dtype=self.sum_dtype)
        cells = Cells(summaries, summaries.new_zeros(*is_valid.shape, len(self.durations)), ~is_valid)
        token_weight = self.weight[: self.classes].to(self.sum_dtype)
        unbounded = torch.zeros_like(is_valid)
        for row, (target, frames, labels) in enumerate(zip(*(part.tolist() for part in self.on_host), strict=True)):
            positions = {token: i for i, token in enumerate(dict.fromkeys([self.blank, *target[:labels]]))}
            if 2 * len(positions) > self.classes:
                unbounded[row] = is_valid[row]
                continue
            weight, bias = self._reduced_layer(torch.tensor(list(positions), device=self.device), token_weight)
            step = max(self.block_size // (labels + 1), 1)
            renamed = [[positions[token] for token in target[:labels]]], [step], [labels]
            transcript = Transcripts(*(torch.tensor(part, dtype=torch.int64, device=self.device) for part in renamed))
            for start in range(0, frames, step):
                region = (row, slice(start, min(start + step, frames)), slice(labels + 1))
                hidden = self._activate(self.encoded[region[:2]][:, None] + self.predicted[row, : labels + 1])
                logits = torch.nn.functional.linear(hidden.to(weight.dtype), weight, bias)
                token_logits, cells.duration_logits[region] = logits.tensor_split([len(positions) + 1], 2)
                cells.summaries[region] = _stages.summarise(token_logits[None], transcript, 0)[0]
        self.evaluate(unbounded, cells)
        return cells

    def _reduced_layer(self, tokens: Tensor, token_weight: Tensor) -> tuple[Tensor, Tensor]:
        """Return the layer's outputs for `tokens`, one that stands for all other tokens, and the durations'.

        By Jensen's inequality, the others' exponentials sum to at least their count times that of their mean logit.
        """
        others = self.classes - len(tokens)
        weight, bias = self.weight[tokens], self.bias[tokens]
        mean_weight = token_weight.new_full((self.classes,), 1 / others).index_fill_(0, tokens, 0) @ token_weight
        mean_bias = self.bias[: self.classes].index_fill(0, tokens, 0).sum(dtype=self.sum_dtype) / others
        return (
            torch.cat([weight, mean_weight[None].to(weight), self.weight[self.classes :]]),
            torch.cat([bias, (mean_bias + math.log(others))[None].to(bias), self.bias[self.classes :]]),
        )

    def evaluate(self, chosen: Tensor, cells: Cells) -> None:
        """Make the `chosen` cells exact."""
        for block in self._blocks(chosen):
            labels = self._next_labels[block.columns]
            each_as_a_row = Transcripts(labels[:, None], torch.ones_like(labels), (labels >= 0).long())
            summaries = _stages.summarise(block.logits[:, None, None, : self.classes], each_as_a_row, self.blank)
            cells.summaries.flatten(0, 2)[block.cells] = summaries[:, 0, 0]
            cells.duration_logits.flatten(0, 2)[block.cells] = block.logits[:, self.classes :].to(self.sum_dtype)
        cells.is_exact.logical_or_(chosen)

    def zero_gradients(self, of_inputs: bool, of_weight: bool) -> Gradients:
        wanted = [(self.encoded, of_inputs), (self.predicted, of_inputs), (self.weight, of_weight), (self.bias, True)]
        return Gradients(*(x.new_zeros(x.shape if is_wanted else 0, dtype=self.sum_dtype) for x, is_wanted in wanted))

    def add_gradients(self, chosen: Tensor, factors: Tensor, upstream: Tensor, gradients: Gradients) -> None:
        """Add the share of the `chosen` cells, which must be exact, to `gradients`."""
        for block in self._blocks(chosen):
            slopes, own_factors = block.logits, factors.flatten(0, 2)[block.cells]
            own_upstream = upstream[block.frames // self.frames]
            tokens = slopes[:, None, None, : self.classes]
            _stages.expand(tokens, own_factors[:, None, None], own_upstream, self.blank, in_place=True)
            slopes[:, self.classes :] = own_factors[:, FACTOR_FIELDS:] * own_upstream[:, None]
            gradients.bias.add_(slopes.sum(0))
            if gradients.weight.numel() and slopes.dtype == self.sum_dtype:
                gradients.weight.addmm_(slopes.T, block.hidden.to(slopes.dtype))
            elif gradients.weight.numel():
                gradients.weight.add_(slopes.T @ block.hidden.to(slopes.dtype))
            if gradients.encoded.numel():
                by_sum = self._through_activation((slopes @ self.weight).to(self.sum_dtype), block.hidden)
                _add_rows(gradients.encoded.flatten(0, 1), block.frames, by_sum)
                _add_rows(gradients.predicted.flatten(0, 1), block.columns, by_sum)

    def _blocks(self, chosen: Tensor) -> Iterator["_Block"]:
        """Yield the `chosen` cells in blocks of nearly equal size. Each one's logits replace those of the last."""
        indices = chosen.flatten().nonzero()[:, 0]
        if len(indices) == 0:
            return
        parts = indices.tensor_split(math.ceil(len(indices) / self.block_size))
        buffer = self.weight.new_empty(len(parts[0]), len(self.weight))
        for part in parts:
            frames = part // self.columns
            columns = frames // self.frames * self.columns + part % self.columns
            total = self.encoded.flatten(0, 1).index_select(0, frames)
            hidden = self._activate(total.add_(self.predicted.flatten(0, 1).index_select(0, columns)))
            logits = torch.addmm(self.bias, hidden.to(buffer.dtype), self.weight.T, out=buffer[: len(part)])
            yield _Block(part, frames, columns, hidden, logits)

    def _activate(self, total: Tensor) -> Tensor:
        return total.relu_() if self.activation == "relu" else total.tanh_()

    def _through_activation(self, gradient: Tensor, hidden: Tensor) -> Tensor:
        hidden = hidden.to(gradient.dtype)
        if self.activation == "relu":
            return torch.ops.aten.threshold_backward(gradient, hidden, 0)
        return torch.ops.aten.tanh_backward(gradient, hidden)


class _Block(NamedTuple):
    cells: Tensor
    frames: Tensor  # Indices in the flattened (N, T).
    columns: Tensor  # Indices in the flattened (N, U + 1).
    hidden: Tensor
    logits: Tensor


def _add_rows(total: Tensor, indices: Tensor, rows: Tensor) -> None:
    """Each of these two calls adds in a fixed order on its own kind of device, and atomically on the other."""
    if total.is_cuda:
        total.index_put_((indices,), rows, accumulate=True)
    else:
        total.index_add_(0, indices, rows)
