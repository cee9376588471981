"""Named results, as in `torch.return_types`."""

from typing import NamedTuple

from torch import Tensor


class top_p(NamedTuple):
    """What the function `top_p` returns."""

    values: Tensor
    indices: Tensor
