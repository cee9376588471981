from . import download as download, paths as paths, registry as registry
from ._checks import IntegrityError as IntegrityError
from ._http import DownloadError as DownloadError
from ._torch_names import *  # noqa: F403
from .download import download_file as download_file, hash_file as hash_file
from .paths import get_cache_dir as get_cache_dir, get_tmp_dir as get_tmp_dir
from .registry import RegistryEntry as RegistryEntry, RegistryHub as RegistryHub
