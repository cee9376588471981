"""A registry of checkpoints, with verified and resumable downloads."""

from ..core._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__, fallback="torch.hub")
