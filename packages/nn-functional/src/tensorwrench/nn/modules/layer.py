"""Sinusoidal positional encoding."""

import torch
from torch import Tensor, nn

from ...core.make import DeviceLike, DTypeLike, as_device, as_dtype
from ..functional._checks import as_count
from ._settings import Leaf


class PositionalEncoding(Leaf):
    """Add `init_pos_emb` to embeddings of shape `(time, ..., emb_size)`, then apply dropout. Time comes first.

    >>> PositionalEncoding(2, dropout_p=0.0)(torch.zeros(2, 2))
    tensor([[0.0000, 1.0000],
            [0.8415, 0.5403]])
    """

    pos_embedding: Tensor

    def __init__(self, emb_size: int, dropout_p: float, maxlen: int = 5000, device: DeviceLike = None) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout_p)
        self.register_buffer("pos_embedding", init_pos_emb(emb_size, maxlen, device))

    def forward(self, token_emb: Tensor) -> Tensor:
        maxlen, _, emb_size = self.pos_embedding.shape
        if token_emb.ndim < 2 or token_emb.shape[0] > maxlen or token_emb.shape[-1] != emb_size:
            raise ValueError(
                f"token_emb must have the shape (time, ..., {emb_size}) with time at most maxlen={maxlen}, "
                f"got {list(token_emb.shape)}"
            )
        steps = token_emb.shape[0]
        encoded = token_emb + self.pos_embedding[:steps].view([steps] + [1] * (token_emb.ndim - 2) + [emb_size])
        return self.dropout(encoded.to(token_emb.dtype) if token_emb.is_floating_point() else encoded)


def init_pos_emb(emb_size: int, maxlen: int = 5000, device: DeviceLike = None, dtype: DTypeLike = None) -> Tensor:
    """Return a table of shape `(maxlen, 1, emb_size)`, computed in float64.

    Columns `2i` and `2i + 1` are the sine and cosine of `position / 10000 ** (2i / emb_size)`.
    """
    emb_size, maxlen = as_count(emb_size, "emb_size", 1), as_count(maxlen, "maxlen")
    exponents = torch.arange(0, emb_size, 2, dtype=torch.float64, device="cpu") / emb_size
    angles = torch.arange(maxlen, dtype=torch.float64, device="cpu")[:, None] * 10000.0**-exponents
    table = torch.empty((maxlen, 1, emb_size), device=as_device(device), dtype=as_dtype(dtype))
    table[:, 0, 0::2] = angles.sin().to(table.dtype)
    table[:, 0, 1::2] = angles[:, : emb_size // 2].cos().to(table.dtype)
    return table
