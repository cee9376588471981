"""RNN-T and TDT losses on native CPU and CUDA kernels."""

from ..core._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
