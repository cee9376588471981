"""A module for each function, and containers that track their configuration, beside torch's own modules."""

from ...core._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__, fallback="torch.nn.modules", upward={"CTCLoss": "...ctc"})
