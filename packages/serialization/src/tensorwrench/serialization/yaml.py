"""YAML files, through PyYAML."""

import functools
from typing import IO, Any, Literal, TypeAlias

import yaml
from yaml import SafeLoader as SafeLoader
from yaml.parser import ParserError
from yaml.scanner import ScannerError

from .. import core
from ..core._checks import check_choice
from ..core._optional import is_instance, require
from ._files import File, name_of, write_text
from ._yaml.dumping import make_dumper
from ._yaml.loading import load_document
from .text import _as_text, load_text

YamlLoaders: TypeAlias = type[Any] | functools.partial[Any]  # PyYAML's loader classes share no base.


def _untagged(loader: SafeLoader, node: Any) -> Any:
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node)
    return loader.construct_sequence(node) if isinstance(node, yaml.SequenceNode) else loader.construct_scalar(node)


class IgnoreTagLoader(SafeLoader):
    """Drops every tag that is not YAML's own. A tagged scalar stays text.

    >>> loads_yaml("model: !new:Linear {size: 3}", Loader=IgnoreTagLoader)
    {'model': {'size': 3}}
    """


class SplitTagLoader(SafeLoader):
    """Turns a value with a tag that is not YAML's own into a dict of the tag and the value.

    >>> loads_yaml("model: !Linear {size: 3}", Loader=SplitTagLoader)
    {'model': {'_target_': 'Linear', '_args_': {'size': 3}}}
    """

    def __init__(self, stream: str | bytes | IO[Any], *, tag_key: str = "_target_", args_key: str = "_args_") -> None:
        super().__init__(stream)
        self.tag_key = tag_key
        self.args_key = args_key

    def _split(self, tag: str, node: yaml.Node) -> dict[str, Any]:
        return {self.tag_key: tag.removeprefix("!" if tag[0] == "!" else "tag:"), self.args_key: _untagged(self, node)}


IgnoreTagLoader.add_multi_constructor("", lambda loader, tag, node: _untagged(loader, node))
SplitTagLoader.add_multi_constructor("", SplitTagLoader._split)


def dump_yaml(
    data: object,
    fpath: File | None = None,
    *,
    overwrite: bool = True,
    to_builtins: bool = False,
    make_parents: bool = True,
    resolve: bool = False,
    encoding: str | None = "utf-8",
    sort_keys: bool = False,
    indent: int | None = None,
    width: int | None = 1000,
    allow_unicode: bool = True,
    return_content: bool = True,
    **yaml_dump_kwds: Any,
) -> Any:
    """Encode `data` as YAML, write it atomically to `fpath` if given, and return the text.

    Tuples and paths get tags that `load_yaml` reads back; tensors and arrays become lists. `to_builtins` writes plain
    YAML for other programs. `resolve` expands `${...}` with omegaconf. Other keywords are those of `yaml.dump`.
    What `load_yaml` could not read, such as an object of your class, raises `ValueError` unless you pass a `Dumper`.

    >>> loads_yaml(dump_yaml({"betas": (0.9, 0.99), "name": "1e3"}))
    {'betas': (0.9, 0.99), 'name': '1e3'}
    """
    is_config = is_instance(data, "omegaconf", "Container")
    if to_builtins and not is_config:
        data = core.as_builtin(data)
    if resolve or is_config:
        configs = require("omegaconf", "dump_yaml with resolve=True").OmegaConf
        data = configs.to_container(data if is_config else configs.create(data), resolve=resolve)
    options = {"sort_keys": sort_keys, "indent": indent, "width": width, "allow_unicode": allow_unicode}
    text = yaml.dump(data, **{"Dumper": make_dumper(), **options, **yaml_dump_kwds})
    return write_text(
        [text],
        fpath,
        overwrite=overwrite,
        make_parents=make_parents,
        return_content=return_content,
        encoding=encoding or "utf-8",
    )


def load_yaml(
    file: File,
    *,
    Loader: YamlLoaders = SafeLoader,
    on_error: Literal["raise", "ignore"] = "raise",
    encoding: str | None = None,
) -> Any:
    """Read a YAML file as data. `1e-3` is a float, and `encoding` is needed unless the file is Unicode.

    With `on_error="ignore"`, bad syntax gives None.

    Raises:
        yaml.YAMLError: with the file and line, for bad syntax, a duplicate key, an unknown tag, more than 200 levels of
            nesting, or aliases that expand the document both 100 times and past a million values.
    """
    return _load(load_text(file, encoding=encoding), name_of(file), Loader, on_error)


def loads_yaml(
    content: str | bytes | IO[Any], *, Loader: YamlLoaders = SafeLoader, on_error: Literal["raise", "ignore"] = "raise"
) -> Any:
    """Parse `content` as `load_yaml` does a file."""
    if isinstance(content, str | bytes):
        return _load(_as_text(content, "<content>"), "<content>", Loader, on_error)
    return load_yaml(content, Loader=Loader, on_error=on_error)


def _load(text: str, name: str, loader: Any, on_error: str) -> Any:
    check_choice("on_error", on_error, ("raise", "ignore"))
    keywords = {}
    if isinstance(loader, functools.partial) and not loader.args:
        loader, keywords = loader.func, loader.keywords
    if not isinstance(loader, type):
        raise TypeError(f"Loader must be a PyYAML loader class, got {loader!r}")
    try:
        return load_document(text, name, loader, keywords)
    except (ScannerError, ParserError):
        if on_error == "ignore":
            return None
        raise


dumps_yaml = save_yaml = dump_yaml
read_yaml = load_yaml
