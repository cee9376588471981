"""Which package may import what. Imports through strings count too."""

import ast
import importlib.util
import re
import sys
from typing import NamedTuple

import pytest

from .repository import AREAS, LAYERS, PACKAGES, ROOT, UMBRELLA, closure, project, requirements, siblings

OWNERS = {folder: area for area, (folders, _) in LAYERS.items() for folder in folders}
DISTRIBUTIONS = {"yaml": "pyyaml"}

# Their private modules are written for their siblings.
SHARED_INTERNALS = ("core", "native")

# torchwrench has these names under a lower package's path, such as nn.CTCLoss. Each resolves on first use.
UPWARD = {("nn-functional", "ctc"), ("types", "nn-functional"), ("serialization", "data"), ("data", "serialization")}


class Import(NamedTuple):
    file: str
    path: list[str]  # The module and the name taken from it. A path of ours starts with "tensorwrench".
    through_string: bool

    @property
    def owner(self):
        """The area that it reaches, or None for a library."""
        return OWNERS.get(self.path[1], UMBRELLA) if self.path[0] == UMBRELLA else None


def imports_in(text, package, file="example.py"):
    """Yield what a module of `package` imports at run time."""
    tree = ast.parse(text)
    typing_only = [n for n in ast.walk(tree) if isinstance(n, ast.If) and "TYPE_CHECKING" in ast.unparse(n.test)]
    skipped = {node for branch in typing_only for statement in branch.body for node in ast.walk(statement)}
    for node in set(ast.walk(tree)) - skipped:
        if isinstance(node, ast.Import):
            yield from (Import(file, alias.name.split("."), False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (Import(file, [*module.split("."), alias.name], False) for alias in node.names)
        elif isinstance(node, ast.Constant) and re.fullmatch(r"\.{2,}[A-Za-z_][\w.]*", str(node.value)):
            yield Import(file, importlib.util.resolve_name(node.value, package).split("."), True)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "find_spec")):
            name = ast.unparse(node.args[0])
            assert not re.match(r"f'\.\.|f?'tensorwrench", name), f"{file}: name a sibling by a relative literal"


def imports(area):
    source = PACKAGES / area / "src"
    for file in [*source.rglob("*.py"), *source.rglob("*.pyi")]:
        relative = file.relative_to(source)
        yield from imports_in(file.read_text(), ".".join(relative.parent.parts), str(relative))


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def test_each_form_of_import_is_seen():
    text = "import h5py\nfrom ...ctc._loss import a\nimport_module('..._demo.main', __package__)"
    found = {(".".join(each.path), each.owner) for each in imports_in(text, "tensorwrench.speech._models")}
    assert found == {("h5py", None), ("tensorwrench.ctc._loss.a", "ctc"), ("tensorwrench._demo.main", UMBRELLA)}
    with pytest.raises(AssertionError, match="relative literal"):
        list(imports_in("import_module(f'..{folder}._kernels')", "tensorwrench.speech"))


@pytest.mark.parametrize("area", LAYERS)
def test_metadata_and_bazel_agree(area):
    in_bazel = re.findall(r'"//packages/([\w-]+)"', (PACKAGES / area / "BUILD.bazel").read_text())
    assert sorted(siblings(area)) == sorted(in_bazel)


def test_the_umbrella_needs_all_the_others():
    assert sorted(AREAS) == sorted(path.parent.name for path in PACKAGES.glob("*/pyproject.toml"))


@pytest.mark.parametrize("area", LAYERS)
def test_imports_point_down(area):
    others = [each for each in imports(area) if each.owner not in [None, area, *siblings(area)]]
    assert [each for each in others if not (each.through_string and (area, each.owner) in UPWARD)] == []


@pytest.mark.parametrize("area", AREAS)
def test_no_private_module_or_name_of_a_sibling_is_imported(area):
    others = [each for each in imports(area) if each.owner not in (None, area)]
    # Even in a shared module, a name with an underscore is that module's own.
    private = [e for e in others if any(map(is_private, e.path[3:][-1:] if e.owner in SHARED_INTERNALS else e.path))]
    assert private == []


@pytest.mark.parametrize("area", AREAS)
def test_every_library_imported_is_declared(area):
    declared = {r.name for needed in closure(area) for r in requirements(needed)}
    extras = project(area).get("optional-dependencies", {}).values()
    declared |= {re.match(r"[\w-]+", line)[0] for lines in extras for line in lines}
    known = {name.lower().replace("-", "_") for name in declared} | sys.stdlib_module_names
    libraries = [each for each in imports(area) if each.owner is None and each.file.endswith(".py")]
    assert [each for each in libraries if DISTRIBUTIONS.get(each.path[0], each.path[0]) not in known] == []


@pytest.mark.parametrize("area", AREAS)
def test_sibling_requirements_are_ranges_that_hold_the_current_versions(area):
    ranges = {r.name: r.specifier for r in requirements(area)}
    for sibling in siblings(area):
        specifier = ranges[f"tensorwrench-{sibling}"]
        assert {clause.operator for clause in specifier} == {">=", "<"}
        assert project(sibling)["version"] in specifier
    assert "torchwrench" not in ranges


def test_the_bazel_module_has_the_umbrellas_version():
    assert re.search(r'version = "(.*)"', (ROOT / "MODULE.bazel").read_text())[1] == project(UMBRELLA)["version"]


def test_only_compatibility_paths_import_compatibility_paths():
    for each in imports(UMBRELLA):
        if each.owner and each.path[1] in ("extras", "utils") and each.file.endswith(".py"):
            assert each.file.split("/")[1] in ("extras", "utils"), each


def test_every_folder_calls_attach():
    """The disk cache and `fingerprint` tell our code from the user's by that call."""
    files = list(PACKAGES.glob("*/src/tensorwrench/[!_]*/__init__.py"))
    assert files and [file for file in files if "= attach(" not in file.read_text()] == []
