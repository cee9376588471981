"""Choose the cells that `joint_loss` evaluates, under a bound on what the others could change.

docs/internals/transducer-kernels.md gives the argument. An error here is an L1 norm in the gradient of a row's logits.
"""

import itertools
import math

import torch
from torch import Tensor

from ._fields import BLANK_GRADIENT, FACTOR_FIELDS, LABEL_GRADIENT, OCCUPANCY
from ._joint_network import Gradients, JointNetwork

# The most that skipping may change a gradient, relative to its norm.
_ACCURACY = {torch.float32: 1e-6, torch.float64: 1e-14}
# The forward pass cannot know the gradients' norms, and leaves them this much of their allowed error.
_FORWARD_SHARE = 1e-4
_ROUNDS = 16  # A row that is not settled by then is evaluated whole.
_FIRST_PASS = 1e-3  # The part of a row's gradient that is left out until the norms are known.


def solve(network: JointNetwork, error_limit: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
    """Return the losses, the factors and which cells are exact, once the others carry too few paths to matter."""
    cells, gain = network.bound(), _error_for_each_occupancy(network)
    for turn in itertools.count():
        losses, factors = network.solve(cells)
        allowed = _FORWARD_SHARE * _ACCURACY[losses.dtype] * losses.clamp(0, 1).nan_to_num(0)
        budget = (allowed if error_limit is None else allowed.minimum(error_limit)) / gain
        occupancy = factors[..., OCCUPANCY].masked_fill(cells.is_exact, 0)
        is_settled = occupancy.sum((1, 2)) <= budget
        if is_settled.all():
            break
        # Exact cells lose probability, so the others' occupancy rises: hence the margin.
        chosen = _heaviest(occupancy, budget / 16) if turn < _ROUNDS else ~cells.is_exact
        network.evaluate(chosen & ~is_settled[:, None, None], cells)
    return losses, factors, cells.is_exact


def differentiate(
    network: JointNetwork, factors: Tensor, is_exact: Tensor, upstream: Tensor, of_inputs: bool, of_weight: bool
) -> Gradients:
    """Return the gradients, for the results of `solve` and an upstream gradient of each row."""
    while True:
        gradients = network.zero_gradients(of_inputs, of_weight)
        allowed = _add_heavy_cells(network, factors, is_exact, upstream, gradients)
        error = factors[..., OCCUPANCY].masked_fill(is_exact, 0).sum((1, 2)) * _error_for_each_occupancy(network)
        if (error <= allowed).all():
            return gradients
        _losses, factors, is_exact = solve(network, allowed / 4)  # The gradients nearly cancel.


def _add_heavy_cells(
    network: JointNetwork, factors: Tensor, is_exact: Tensor, upstream: Tensor, gradients: Gradients
) -> Tensor:
    """Add exact cells to `gradients` until the rest are within each row's allowed error, and return that."""
    # The tokens' gradients sum to zero, and only the blank's and the label's can be negative.
    sizes = 2 * (factors[..., BLANK_GRADIENT].abs() + factors[..., LABEL_GRADIENT].abs())
    sizes += factors[..., FACTOR_FIELDS:].abs().sum(3)
    sizes.masked_fill_(~is_exact | (upstream == 0)[:, None, None], 0)
    budget = _FIRST_PASS * sizes.sum((1, 2))
    while True:
        chosen = _heaviest(sizes, budget)
        network.add_gradients(chosen, factors, upstream, gradients)
        allowed = _allowed_error(network, gradients, upstream) / 2  # The other half is for the inexact cells.
        if (sizes.masked_fill_(chosen, 0).sum((1, 2)) <= allowed).all():
            return allowed
        budget = 0.9 * allowed


def _error_for_each_occupancy(network: JointNetwork) -> Tensor:
    """Twice the largest L1 norm of one path's gradient, which is 2 for each softmax in each of its cells."""
    transcripts = network.transcripts
    return (8 if network.durations else 4) * (transcripts.logit_lengths + transcripts.target_lengths + 1)


def _allowed_error(network: JointNetwork, gradients: Gradients, upstream: Tensor) -> Tensor:
    """Return the error for each row that keeps every gradient accurate, and the row's own part of the inputs' too."""

    def norms(tensor: Tensor) -> Tensor:
        return torch.linalg.vector_norm(tensor, dim=-1, dtype=network.sum_dtype)

    def largest_norm(rows: Tensor, lengths: Tensor) -> Tensor:
        return norms(rows).where(torch.arange(rows.shape[1], device=rows.device) < lengths[:, None], 0).amax(1)

    # Each gradient's norm, and the most that a row's error of 1 can move it. All rows add to the layer's gradients.
    pairs = [(norms(gradients.bias), torch.full_like(upstream, network.rows))]
    if gradients.weight.numel():
        hidden_norm = largest_norm(network.encoded, network.transcripts.logit_lengths)
        hidden_norm += largest_norm(network.predicted, network.transcripts.target_lengths + 1)
        pairs.append((norms(gradients.weight.flatten()), network.rows * hidden_norm))
    if gradients.encoded.numel():
        weight_norm = norms(network.weight).amax()
        pairs += [(norms(gradient.flatten(1)), weight_norm) for gradient in (gradients.encoded, gradients.predicted)]
    # A norm that is not finite allows no error.
    limits = [
        (norm / gain / upstream.abs()).nan_to_num(0, 0).where((gain != 0) & (upstream != 0), math.inf)
        for norm, gain in pairs
    ]
    return _ACCURACY[network.sum_dtype] * torch.stack(limits).amin(0)


def _heaviest(weights: Tensor, budget: Tensor) -> Tensor:
    """Choose the fewest cells of each row that leave at most its `budget` of weight. A NaN is always chosen."""
    whole = 2**30  # The sums are of integers, since a GPU's running sum of floats does not repeat.
    shares = (weights / budget[:, None, None]).nan_to_num(2).clamp(max=2).where(weights != 0, 0)
    ascending, order = (shares * whole).ceil().long().flatten(1).sort(stable=True)
    is_over = ascending.cumsum(1) > whole
    return torch.empty_like(is_over).scatter_(1, order, is_over).view(weights.shape)
