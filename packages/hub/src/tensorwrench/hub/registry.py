"""Named checkpoints, downloaded once and checked on every use."""

import copy
import dataclasses
import itertools
import logging
import os
from collections.abc import Callable, Hashable, Iterator, Mapping, MutableMapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, cast

from .. import serialization
from ..core.paths import PathLike, as_path, get_cache_dir
from ._cache import CachedFile
from ._checks import hash_file
from ._entries import RegistryEntry, checked_entry, digest_of, read_registry, write_registry
from ._http import BACKOFF, RETRIES, TIMEOUT, Headers, Options, is_offline, local_path
from .paths import get_torch_cache_dir

if TYPE_CHECKING:
    from ..core.make import DeviceLike

__all__ = ["RegistryEntry", "RegistryHub"]

_DEFAULT_ROOT = "~/.cache/torch/hub/checkpoints"

_Name = TypeVar("_Name", bound=Hashable)
_log = logging.getLogger(__name__)


class RegistryHub(Generic[_Name]):
    """Checkpoints by name, kept in one folder.

    Args:
        infos: each name's `RegistryEntry`.
        register_root: the folder for the files. None means `checkpoints` in `get_cache_dir()`.
        offline: never fetch anything. `TENSORWRENCH_OFFLINE=1` does the same.
        timeout, retries, backoff: as for the function `download_file`.
        headers: extra request headers, such as a token. If the entries lie on several origins, they must be keyed by
            origin, as in `{"https://example.org": {"Authorization": "Bearer ..."}}`.

    >>> import torch
    >>> torch.save({"w": torch.ones(2)}, "model.pt")
    >>> hub = RegistryHub({}, ".")
    >>> _ = hub.register("best", "model.pt")
    >>> hub.save("registry.json")
    >>> RegistryHub.from_file("registry.json").load_state_dict("best")
    {'w': tensor([1., 1.])}
    """

    def __init__(
        self,
        infos: Mapping[_Name, RegistryEntry],
        register_root: PathLike | None = _DEFAULT_ROOT,
        *,
        offline: bool = False,
        timeout: float = TIMEOUT,
        retries: int = RETRIES,
        backoff: float = BACKOFF,
        headers: Headers | None = None,
    ) -> None:
        if not isinstance(infos, Mapping):
            raise TypeError(f"infos must map names to entries, got {infos!r:.80}; RegistryHub.from_file reads a file")
        self._infos = {name: checked_entry(name, entry) for name, entry in infos.items()}
        self._root = (get_cache_dir() / "checkpoints" if register_root is None else as_path(register_root)).resolve()
        self._may_write_root = True
        self._offline = offline
        self._given_options = Options(timeout, retries, backoff, headers)
        self._options()  # Refuses headers that have no one origin.

    @classmethod
    def from_file(cls, path: PathLike, **overrides: Any) -> Self:
        """Read a registry that `save` or torchwrench wrote. Keywords, such as `register_root`, go to the constructor.

        If the file's folder was moved or copied with the checkpoints inside it, the registry uses the new place.
        A root that the file names is only read, unless it lies in the file's folder or a standard cache: what is
        missing from it is downloaded to the cache instead. Pass `register_root` to write there.
        """
        hub = cls(**{**read_registry(as_path(path)), **overrides})
        if "register_root" not in overrides:
            folders = itertools.chain([as_path(path).resolve().parent], _checkpoint_caches())
            hub._may_write_root = any(hub._root.is_relative_to(folder.resolve()) for folder in folders)
        return hub

    def save(self, path: PathLike) -> None:
        """Write the entries and the root as JSON, which torchwrench can read too. `headers` are not written."""
        write_registry(as_path(path), self._infos, self._root)

    @property
    def infos(self) -> dict[_Name, RegistryEntry]:
        """Each name's entry."""
        return self._infos

    @property
    def names(self) -> list[_Name]:
        """The registered names, in order."""
        return list(self._infos)

    @property
    def paths(self) -> list[Path]:
        """Each name's path, whether or not the file is there."""
        return [self.get_path(name) for name in self._infos]

    @property
    def register_root(self) -> Path:
        """The folder for the files, as an absolute path."""
        return self._root

    def __repr__(self) -> str:
        return f"{type(self).__name__}(names={self.names}, register_root={str(self._root)!r})"

    def get_path(self, name: _Name) -> Path:
        """Return the path of `name`, whether or not the file is there.

        It is `register_root / fname`, unless entries for different files share that: then each has a subfolder.
        If `from_file` left the root read-only, a file that is not in it has its path in the cache.
        """
        return self._file(name).path

    def register(
        self, name: _Name, path: PathLike, *, fname: str | None = None, state_dict_key: str | None = None
    ) -> RegistryEntry:
        """Add or replace `name` with a local file and its SHA-256, and return the entry. `save` makes it last.

        A file inside `register_root` stays where it is, and the registry never replaces or deletes it. Any other file
        is copied in, under `fname` or else its own name.

        Raises:
            FileExistsError: if that would take the place of another file.
        """
        given = as_path(path)
        if not given.is_file():
            raise FileNotFoundError(f"path must be an existing file, got {str(given)!r}")
        source = given.parent.resolve() / given.name
        if fname is None:
            fname = source.relative_to(self._root).as_posix() if source.is_relative_to(self._root) else source.name
        fields = {"url": source.as_uri(), "fname": fname, "hash_type": "sha256"}
        fields["hash_value"] = hash_file(source, "sha256")
        entry = checked_entry(name, fields if state_dict_key is None else {**fields, "state_dict_key": state_dict_key})
        file = CachedFile(entry["url"], self._root, self._root / fname, digest_of(name, entry), self._may_write_root)
        self._check_vacant(name, file, self._users(fname))
        if not file.is_own_source:
            file.obtain(Options())
        self._infos[name] = entry
        return entry

    def download_file(
        self, name: _Name, force: bool = False, check_hash: bool = True, verbose: int = 0
    ) -> tuple[Path, bool]:
        """Make sure that a good copy of `name` is on disk. Return its path, and whether this call downloaded it.

        Args:
            force: download even if the copy is good. If that fails, the copy stays.
            check_hash: check the copy on disk, and a new download, against the entry's hash.
            verbose: from 1, show a progress bar on standard error.

        Raises:
            DownloadError: if the file could not be fetched.
            IntegrityError: if the download is bad, or the copy is bad and cannot be fetched again.
            FileNotFoundError: if the file is missing, when offline or when it has no other source.
        """
        offline = is_offline(self._offline)
        file = self._protected(name)
        return file.obtain(self._options(), force=force, check=check_hash, offline=offline, verbose=verbose)[:2]

    def load_state_dict(
        self,
        name_or_path: _Name | PathLike,
        *,
        device: "DeviceLike" = None,
        offline: bool = False,
        load_fn: Callable[..., Any] | str | None = None,
        load_kwds: Mapping[str, Any] | None = None,
        verbose: int = 0,
    ) -> dict[str, Any]:
        """Check a checkpoint, download it if it is missing or damaged, and load it. By default no code in it runs.

        Args:
            name_or_path: a name or an existing file, but not a string that is both. The path of a registered file
                stands for its name.
            device: where the tensors go. A function given as `load_fn` receives it as `map_location`.
            offline: raise instead of fetching.
            load_fn: a function of the path, or the name of a serialization back end. None reads `.safetensors`
                files as such, and any other with `load_torch`.
            load_kwds: keywords for `load_fn`, such as `{"weights_only": False}` for a file that you trust.
            verbose: from 1, show a progress bar on standard error.
        """
        load = _loader(load_fn, load_kwds, device)
        name = cast(_Name, name_or_path)
        if isinstance(name_or_path, str | os.PathLike) and os.path.isfile(path := as_path(name_or_path)):
            owners = [owner for owner in self._infos if self.get_path(owner).resolve() == path.resolve()]
            if name in self._infos and name not in owners:
                raise ValueError(
                    f"{name!r} is both an entry and the file {path.absolute()}: for the file, pass its absolute path; "
                    f"for the entry, pass download_file({name!r})[0]"
                )
            if not owners:
                return load(path)
            name = name if name in owners else owners[0]
        elif name not in self._infos:
            raise ValueError(f"name_or_path must be an existing file or one of {self.names}, got {name_or_path!r}")
        file = self._protected(name)
        content = file.load(load, self._options(), offline=is_offline(offline or self._offline), verbose=verbose)
        return _select(content, self._infos[name].get("state_dict_key"), file.path)

    def is_valid_hash(self, name: _Name) -> bool:
        """Tell whether the file on disk has the entry's hash. With no hash, tell if it is there and looks whole."""
        file = self._file(name)
        if file.digest is None:
            _log.warning("The entry %r has no hash_value to check", name)
        elif not file.path.is_file():
            raise FileNotFoundError(f"there is no file at {file.path} to check; download_file({name!r}) fetches it")
        return file.problem() is None

    def remove_file(self, name: _Name) -> None:
        """Delete the download of `name`, finished or not. The entry stays. A file with no other source is refused."""
        self._protected(name).remove()

    def _options(self) -> Options:
        return self._given_options.for_urls(entry["url"] for entry in self._infos.values())  # `infos` can change.

    def _as_written(self, name: _Name) -> CachedFile:
        if name not in self._infos:
            raise ValueError(f"name must be one of {self.names}, got {name!r}")
        entry = checked_entry(name, self._infos[name])  # The caller may have changed it through `infos`.
        path = self._root / entry["fname"]
        return CachedFile(entry["url"], self._root, path, digest_of(name, entry), self._may_write_root)

    def _users(self, fname: str) -> dict[_Name, CachedFile]:
        """Return the entries that have this `fname`."""
        wanted = os.path.normpath(fname)
        names = [name for name, entry in self._infos.items() if os.path.normpath(entry["fname"]) == wanted]
        return {name: self._as_written(name) for name in names}

    def _file(self, name: _Name) -> CachedFile:
        file = self._as_written(name)
        users = self._users(self._infos[name]["fname"]).values()
        if any(user.is_own_source for user in users):
            return file
        if not all(map(file.is_same_file, users)):
            file = file.in_own_subfolder()
        if file.writable or file.path.exists():
            return file
        cache = get_cache_dir() / "checkpoints"
        return dataclasses.replace(file, root=cache, path=cache / file.path.relative_to(self._root), writable=True)

    def _protected(self, name: _Name) -> CachedFile:
        """Return the file of `name`, in a form that cannot replace or delete the only copy of another entry."""
        file = self._file(name)
        for user, other in {} if file.is_own_source else self._users(self._infos[name]["fname"]).items():
            if other.is_own_source:
                if other.digest != file.digest:
                    raise ValueError(f"entry {name!r} needs another fname: {file.path} is the only copy of {user!r}")
                return other
        return file

    def _check_vacant(self, name: _Name, file: CachedFile, users: Mapping[_Name, CachedFile]) -> None:
        """Raise unless `file` can have its path without harm to another entry or to a stranger's file."""
        source = cast(Path, local_path(file.url))
        for user, other in users.items():
            # Registering a local file anew, after training has rewritten it, only outdates its other names.
            same_content = other.digest and not other.digest.mismatch(source)
            if user != name and not (other.is_own_source and file.is_own_source) and not same_content:
                raise FileExistsError(f"{file.path} belongs to the entry {user!r}; pass another fname")
        replaceable = name in users and not users[name].is_own_source
        if file.path.exists() and not (file.is_own_source or replaceable) and file.problem():
            raise FileExistsError(f"{file.path} exists, with other content than {source}; pass another fname")


def _checkpoint_caches() -> Iterator[Path]:
    """Yield the standard roots. The rest of those caches holds code and pickles, so a registry file stays out of it."""
    yield get_cache_dir() / "checkpoints"
    yield as_path(_DEFAULT_ROOT)
    yield Path(get_torch_cache_dir(), "checkpoints")  # Last, since it imports torch.


def _loader(
    load_fn: Callable[..., Any] | str | None, load_kwds: Mapping[str, Any] | None, device: "DeviceLike"
) -> Callable[[Path], Any]:
    """Return the function that loads a path. Bad arguments are refused here, before any download."""
    from ..core.make import as_device  # Imports torch, which only loading needs.
    from ..serialization.load_fn import LOAD_FNS

    if not (load_fn is None or callable(load_fn) or (isinstance(load_fn, str) and load_fn in LOAD_FNS)):
        raise ValueError(f"load_fn must be a function, None or one of {', '.join(LOAD_FNS)}, got {load_fn!r}")
    target, keywords = as_device(device), dict(load_kwds or {})
    if target is not None and "map_location" in keywords:
        raise ValueError(f"pass device or load_kwds['map_location'], not both; got device={device!r}")

    def load(path: Path) -> Any:
        chosen = load_fn or ("safetensors" if path.suffix.lower() == ".safetensors" else "torch")
        if chosen == "torch":
            chosen = serialization.load_torch
        if callable(chosen):
            return chosen(path, **keywords, **({} if target is None else {"map_location": target}))
        content = LOAD_FNS[chosen](path, **keywords)
        return content if target is None else _moved(content, target)

    return load


def _select(content: Any, key: str | None, path: Path) -> Any:
    """Return the item of `content` that an entry's `state_dict_key` names."""
    if key is None:
        return content
    if not isinstance(content, Mapping) or key not in content:
        held = f"the keys {list(content)[:20]}" if isinstance(content, Mapping) else f"a {type(content).__name__}"
        raise KeyError(f"state_dict_key {key!r} is not in {path}, which holds {held}")
    return content[key]


def _moved(content: Any, device: Any) -> Any:
    import torch

    if isinstance(content, torch.Tensor):
        return content.to(device)
    if isinstance(content, MutableMapping):
        result = copy.copy(content)  # Keeps the class, and the `_metadata` of a state dict.
        result.update({key: _moved(value, device) for key, value in content.items()})
        return result
    if type(content) in (list, tuple):
        return type(content)(_moved(item, device) for item in content)
    return content
