"""Named results, as in `torch.return_types`."""

from typing import Any, NamedTuple

from torch import Tensor


class top_p(NamedTuple):
    """What the function `top_p` returns."""

    values: Tensor
    indices: Tensor


def _from_fields_or_sequence(cls: type[top_p], values: Any, indices: Any = None) -> top_p:
    """Take the two fields, or one sequence of both, as torch's return types do."""
    if indices is None:
        values, indices = values
    return tuple.__new__(cls, (values, indices))


top_p.__new__ = _from_fields_or_sequence  # type: ignore[assignment]  # A NamedTuple's body cannot define it.
