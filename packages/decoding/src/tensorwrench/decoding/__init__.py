"""Vocabularies, n-gram language models and beam search for CTC models. It needs numpy, and not torch."""

from ..core._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
