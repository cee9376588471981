"""Functions on padded batches, labels and segments, beside everything in `torch.nn.functional`."""

from ...core._lazy import attach

__getattr__, __dir__, __all__ = attach(
    __name__, __file__, fallback="torch.nn.functional", upward={"ctc_loss": "...ctc"}
)
