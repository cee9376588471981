"""torchwrench's path to the disk cache."""

from ..serialization.disk_cache import disk_cache_call as disk_cache_call, disk_cache_decorator as disk_cache_decorator
from .pkg_hooks import register_hooks as register_hooks
