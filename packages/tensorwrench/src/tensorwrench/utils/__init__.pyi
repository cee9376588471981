from . import (
    data as data,
    disk_cache as disk_cache,
    pkg_hooks as pkg_hooks,
    return_types as return_types,
    rng as rng,
)
