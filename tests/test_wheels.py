import collections
import email
import sys
import zipfile

import pytest

from .repository import (
    AREAS,
    COMPILED,
    LAYERS,
    MACHINES,
    PYTHONS,
    ROOT,
    UMBRELLA,
    WITH_KERNELS,
    distribution,
    interpreter_command,
    project,
    run,
    unpack,
    wheels,
)


def content(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("area", AREAS)
def test_names_and_tags(area):
    stem = f"{distribution(area).replace('-', '_')}-{project(area)['version']}"
    compiled = [f"cp{v}-cp{v}-manylinux_2_28_{machine}" for v in PYTHONS for machine in MACHINES if area in COMPILED]
    tags = [*sorted(compiled), "py3-none-any"]
    assert [wheel.name for wheel in wheels(area)] == [f"{stem}-{tag}.whl" for tag in tags]


@pytest.mark.parametrize("area", AREAS)
def test_metadata_and_licence(area):
    files = {name.split(".dist-info/")[-1]: data for name, data in content(wheels(area)[0]).items()}
    metadata = email.message_from_bytes(files["METADATA"])
    assert (metadata["License-Expression"], metadata["Requires-Python"]) == ("MIT", ">=3.11")
    assert metadata["Summary"] and ">>>" in metadata.get_payload()
    assert files["licenses/LICENSE"] == (ROOT / "LICENSE").read_bytes()


@pytest.mark.parametrize("area", LAYERS)
def test_a_wheel_holds_only_its_own_typed_folders(area):
    names = [name for name in content(wheels(area)[0]) if ".dist-info/" not in name]
    folders = LAYERS[area][0]
    assert {tuple(name.split("/")[:2]) for name in names} == {("tensorwrench", folder) for folder in folders}
    assert {f"tensorwrench/{folder}/py.typed" for folder in folders} <= set(names)


def test_each_file_has_one_owner():
    owners = collections.Counter(name for wheel in wheels(python="311") for name in content(wheel))
    assert max(owners.values()) == 1
    assert {"tensorwrench/__init__.py", "tensorwrench/py.typed"} <= content(wheels(UMBRELLA)[0]).keys()


@pytest.mark.parametrize("area", COMPILED)
def test_auditwheel_accepts_the_tag(area):
    for wheel in wheels(area)[:-1]:
        report = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).split())
        tag = report.split('platform tag: "')[1].split('"')[0]
        assert tag.startswith("manylinux_2_") and int(tag.split("_")[2]) <= 28, report


@pytest.mark.parametrize("area", COMPILED)
def test_the_compiled_module_holds_cuda_code_only_for_kernels_and_no_build_path(area):
    (module,) = [data for name, data in content(*wheels(area, "311")).items() if name.endswith(".so")]
    assert (b".nv_fatbin" in module) == (area in WITH_KERNELS)
    assert b"execroot" not in module and b"sandbox/" not in module


@pytest.mark.parametrize("area", COMPILED)
def test_a_wheel_carries_the_notices_of_what_it_links(area):
    linked = {"LICENSE.gcc-runtime", "LICENSE.pybind11", "LICENSE.xsimd"}
    cuda = {"LICENSE.cuda-runtime"} if area in WITH_KERNELS else set()
    expected = {"x86_64": linked | cuda, "aarch64": linked, "any": set()}
    for wheel in wheels(area):
        found = {name.split("/")[-1] for name in content(wheel) if ".dist-info/licenses/" in name}
        assert found == {"LICENSE"} | expected[wheel.stem.split("-")[-1].removeprefix("manylinux_2_28_")]


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("version", PYTHONS)
def test_the_compiled_modules_load_on_their_python_without_torchs_libraries(version, machine, tmp_path):
    (tmp_path / "torch.py").write_text("def __getattr__(name): return name")  # A module only looks up its dtypes.
    for area in COMPILED:
        folder = unpack(tmp_path, wheels(area, version, machine)) / "tensorwrench" / LAYERS[area][0][0]
        offered = "_C.backends()" if area in WITH_KERNELS else "dir(_C)"
        command = [*interpreter_command(version, machine), "-c", f"import _C; print(*{offered})"]
        names = run(*command, env={"PYTHONPATH": f"{folder}:{tmp_path}"}).split()
        if area in WITH_KERNELS:
            assert names[-2:] == {"x86_64": ["portable", "cuda"], "aarch64": ["neon"]}[machine]
        else:
            assert any(not name.startswith("_") for name in names)
