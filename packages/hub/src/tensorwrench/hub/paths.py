"""The folders for cached and temporary files."""

from ..core.paths import get_cache_dir, get_tmp_dir

__all__ = ["get_cache_dir", "get_tmp_dir", "get_torch_cache_dir"]


def get_torch_cache_dir() -> str:
    """Return the folder in which `torch.hub` keeps its downloads."""
    import torch.hub  # Downloading a file should not cost the import of torch.

    return torch.hub.get_dir()
