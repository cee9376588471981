"""Build and read an optimiser's parameter groups."""

import logging
from collections.abc import Iterable
from typing import Any

from torch import nn
from torch.optim import Optimizer

_log = logging.getLogger(__name__)


def get_lr(optim: Optimizer, idx: int = 0, key: str = "lr") -> float:
    """Return the learning rate, or another setting, of the group `idx`."""
    return optim.param_groups[idx][key]


def get_lrs(optim: Optimizer, key: str = "lr") -> list[float]:
    """Return the learning rate, or another setting, of each group."""
    return [group[key] for group in optim.param_groups]


def create_params_groups_bias(
    model_or_params: nn.Module | Iterable[tuple[str, nn.Parameter]],
    weight_decay: float,
    *,
    skip_list: Iterable[str] | None = (),
    verbose: int = 2,
) -> list[dict[str, Any]]:
    """Return two groups of the trainable parameters: one with `weight_decay`, and one with none.

    Scalars, vectors, parameters called `bias` and those whose full name is in `skip_list` get none.
    With `verbose` at 2 or more, their names are logged at the debug level.

    >>> groups = create_params_groups_bias(nn.Linear(3, 2), 0.01)
    >>> [(group["weight_decay"], group["params"][0].shape) for group in groups]
    [(0.01, torch.Size([2, 3])), (0.0, torch.Size([2]))]
    """
    if not weight_decay >= 0:
        raise ValueError(f"weight_decay must be at least 0, got {weight_decay}")
    is_model = isinstance(model_or_params, nn.Module)
    named = list(model_or_params.named_parameters(remove_duplicate=False) if is_model else model_or_params)  # type: ignore[union-attr,arg-type]
    if not all(isinstance(pair, (tuple, list)) for pair in named):
        raise TypeError("model_or_params must be a module or (name, parameter) pairs, as from named_parameters()")
    skipped = {skip_list} if isinstance(skip_list, str) else set(skip_list or ())
    if unknown := skipped.difference(name for name, _ in named):
        raise ValueError(f"skip_list needs full names from named_parameters(), but no parameter has {sorted(unknown)}")
    exempt = {p: name for name, p in named if p.ndim < 2 or name.rpartition(".")[2] == "bias" or name in skipped}
    if verbose >= 2:
        _log.debug("No weight decay for %s", list(exempt.values()))
    trainable = dict.fromkeys(p for _, p in named if p.requires_grad)
    return [
        {"params": [p for p in trainable if p not in exempt], "weight_decay": weight_decay},
        {"params": [p for p in trainable if p in exempt], "weight_decay": 0.0},
    ]
