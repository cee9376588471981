"""A PyTorch toolkit for variable-length sequences."""

from pkgutil import extend_path

# In runfiles and editable installs, each distribution's folders lie under a different root.
__path__ = extend_path(__path__, __name__)

from .core._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__, fallback="torch")
