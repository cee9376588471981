"""Prepare the packages' source for mkdocstrings, which reads it without importing it."""

import ast
import re
import shutil
import textwrap
from pathlib import Path
from typing import Any

import griffe

_EXAMPLE = re.compile(r"(?m)^(?:Example:\n)?( *>>> .*(?:\n.+)*)")


def gather_sources(repository: Path, folder: Path) -> None:
    """Merge the distributions into one package, whose `__init__.py` files import what their stubs list."""
    for source in repository.glob("packages/*/src"):
        for file in source.rglob("*.py"):
            copy = folder / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            stub = file.with_suffix(".pyi")
            if stub.exists():
                exports = re.sub(r"(?m)^from \S+ import \*.*", "", stub.read_text())  # Those names are torch's.
                copy.write_text(f"{ast.get_docstring(ast.parse(file.read_text())) or ''!r}\n{exports}")
            else:
                shutil.copyfile(file, copy)


def settings(sources: Path) -> dict[str, Any]:
    options = {
        "allow_inspection": False,
        "docstring_options": {"warnings": False},
        "docstring_section_style": "list",
        "extensions": [f"{__name__}:PublicNames"],
        "filters": ["!^_", "^__call__$"],
        "group_by_category": False,
        "merge_init_into_class": True,
        "separate_signature": True,
        "show_bases": False,
        "show_if_no_docstring": True,
        "show_root_toc_entry": False,
        "show_signature_annotations": True,
        "show_source": False,
    }
    return {"handlers": {"python": {"paths": [str(sources)], "options": options}}}


class PublicNames(griffe.Extension):
    """List each public name on the page of the package that defines it, and mark the examples as code."""

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            obj.docstring.value = _EXAMPLE.sub(
                lambda example: f"```pycon\n{textwrap.dedent(example[1])}\n```", obj.docstring.value
            )

    def on_attribute_instance(self, *, attr: griffe.Attribute, **_: Any) -> None:
        if not attr.docstring and isinstance(attr.value, griffe.ExprName) and "module-attribute" in attr.labels:
            attr.docstring = griffe.Docstring(f"Another name for `{attr.value}`.", parent=attr)

    def on_class_members(self, *, cls: griffe.Class, **_: Any) -> None:
        for name, member in list(cls.members.items()):
            if not member.is_alias and not member.docstring and _repeats_its_class(member):
                del cls.members[name]

    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        self._choose_exports(pkg, pkg)

    def _choose_exports(self, module: griffe.Module, root: griffe.Module) -> None:
        module.exports = [
            name for name, member in module.members.items() if name[0] != "_" and _belongs_on_page(member, module, root)
        ]
        for member in module.members.values():
            if isinstance(member, griffe.Module) and member.is_init_module:
                self._choose_exports(member, root)


def _repeats_its_class(member: Any) -> bool:
    """Whether the class's own description and arguments already say what this member is."""
    is_set_in_init = member.labels == {"instance-attribute"} and member.value is not None
    return is_set_in_init or member.name in ("extra_repr", "forward")


def _belongs_on_page(member: griffe.Object | griffe.Alias, module: griffe.Module, root: griffe.Module) -> bool:
    try:
        target = member.final_target if isinstance(member, griffe.Alias) else member
    except (griffe.AliasResolutionError, griffe.CyclicAliasError):
        return False  # It is another library's.
    home = root.members[target.path.split(".")[1]]
    has_own_page = home.name not in module.path.split(".") and home.name not in ("extras", "utils")
    return not target.is_module and not has_own_page
