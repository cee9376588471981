import ast
import re
import sys

import pytest

from .repository import AREAS, LAYERS, PACKAGES, UMBRELLA, closure, project, requirements, siblings

OWNERS = {folder: area for area, (folders, _) in LAYERS.items() for folder in folders}
DISTRIBUTIONS = {"yaml": "pyyaml"}


def imports(area):
    """Yield (file, whether relative, first name below the namespace or of the library) for run-time imports."""
    source = PACKAGES / area / "src"
    for file in source.rglob("*.py"):
        tree = ast.parse(file.read_text())
        typing_only = [n for n in ast.walk(tree) if isinstance(n, ast.If) and "TYPE_CHECKING" in ast.unparse(n.test)]
        skipped = {node for branch in typing_only for statement in branch.body for node in ast.walk(statement)}
        package = file.relative_to(source).parent.parts
        for node in set(ast.walk(tree)) - skipped:
            if isinstance(node, ast.Import):
                yield from ((file, False, alias.name.split(".")[0]) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield file, False, node.module.split(".")[0]
            elif isinstance(node, ast.ImportFrom):
                base = [*package[: len(package) - node.level + 1], *(node.module.split(".") if node.module else [])]
                yield from ((file, True, [*base, alias.name][1]) for alias in node.names)


@pytest.mark.parametrize("area", LAYERS)
def test_metadata_and_bazel_agree(area):
    in_bazel = re.findall(r'"//packages/([\w-]+)"', (PACKAGES / area / "BUILD.bazel").read_text())
    assert sorted(siblings(area)) == sorted(in_bazel)


def test_the_umbrella_needs_all_the_others():
    assert sorted(AREAS) == sorted(path.parent.name for path in PACKAGES.glob("*/pyproject.toml"))


@pytest.mark.parametrize("area", LAYERS)
def test_imports_point_down(area):
    used = {(OWNERS.get(name, UMBRELLA), file.name) for file, relative, name in imports(area) if relative}
    assert {(owner, file) for owner, file in used if owner not in [area, *LAYERS[area][1]]} == set()


@pytest.mark.parametrize("area", AREAS)
def test_every_library_imported_is_declared(area):
    declared = {r.name.lower().replace("-", "_") for needed in closure(area) for r in requirements(needed)}
    extras = project(area).get("optional-dependencies", {}).values()
    declared |= {re.match(r"[\w-]+", line)[0] for lines in extras for line in lines}
    used = {(DISTRIBUTIONS.get(name, name), file.name) for file, relative, name in imports(area) if not relative}
    assert {(name, file) for name, file in used if name not in declared | sys.stdlib_module_names} == set()


@pytest.mark.parametrize("area", AREAS)
def test_sibling_requirements_are_ranges_that_hold_the_current_versions(area):
    ranges = {r.name: r.specifier for r in requirements(area)}
    for sibling in siblings(area):
        specifier = ranges[f"tensorwrench-{sibling}"]
        assert {clause.operator for clause in specifier} == {">=", "<"}
        assert project(sibling)["version"] in specifier
    assert ("torch" in ranges or siblings(area)) and "torchwrench" not in ranges


def test_only_compatibility_paths_import_compatibility_paths():
    for file, relative, name in imports(UMBRELLA):
        if relative and name in ("extras", "utils"):
            assert {"extras", "utils"} & set(file.parts), file
