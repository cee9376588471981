import json

import pytest

from tools.vendor import VendorError, vendor

from .repository import ROOT, closure, project, python, wheels


def test_the_copy_holds_siblings_versions_and_licence(tmp_path):
    vendor("hub", tmp_path, wheels())
    assert {p.name for p in tmp_path.iterdir() if p.is_dir()} == {"core", "hub", "serialization"}
    record = json.loads((tmp_path / "VENDORED.json").read_text())
    assert record["packages"] == {area: project(area)["version"] for area in closure("hub")}
    assert (tmp_path / "LICENSE.tensorwrench").read_text() == (ROOT / "LICENSE").read_text()


def test_vendored_kernels_run_beside_installed_ones(tmp_path):
    vendor("ctc", tmp_path / "app/libs", wheels())
    vendor("cuda-lightconv", tmp_path / "app/libs", wheels())
    assert (tmp_path / "app/libs/LICENSE.xsimd").exists()
    code = """
import torch, app.libs.ctc, app.libs.lightconv, tensorwrench.ctc, tensorwrench.lightconv
results = []
for root in (app.libs, tensorwrench):
    assert "pytorch" not in (root.ctc.backend("cpu"), root.lightconv.backend("cpu"))
    def loss(x):
        y = root.lightconv.lightconv(x, torch.ones(2, 3), 1, layout="TBC")
        return root.ctc.ctc_loss(y, torch.tensor([[1, 2]]), torch.tensor([5]), torch.tensor([2]), from_logits=True)
    x = torch.linspace(0, 1, 20).view(5, 1, 4).requires_grad_()
    for function in (loss, torch.compile(loss, fullgraph=True, backend="aot_eager")):
        results.append(torch.autograd.grad(function(x), x)[0])
for result in results:
    torch.testing.assert_close(result, results[0])
print(len(results))
"""
    assert python(code, [tmp_path]) == "4\n"


def test_the_whole_toolkit_imports_under_another_name_alone(tmp_path):
    vendor("tensorwrench", tmp_path / "kit", wheels())
    code = """
import importlib, pkgutil, sys, kit
sys.modules["tensorwrench"] = None
for module in pkgutil.walk_packages(kit.__path__, "kit."):
    if not module.name.endswith("__main__"):
        loaded = importlib.import_module(module.name)
        [getattr(loaded, name) for name in getattr(loaded, "__all__", [])]
print(kit.nn.CTCLoss.__module__.split(".")[0], kit.lengths_to_non_pad_mask(kit.tensor([1, 2])).sum().item())
"""
    assert python(code, [tmp_path]) == "kit 3\n"


@pytest.mark.parametrize("own", ["core/mine.py", "core.py", "LICENSE.tensorwrench"])
def test_files_of_the_user_are_not_overwritten_or_shadowed(own, tmp_path):
    (tmp_path / own).parent.mkdir(exist_ok=True)
    (tmp_path / own).write_text("mine")
    with pytest.raises(VendorError, match=own.split("/")[0]):
        vendor("core", tmp_path, wheels())
    assert [p.read_text() for p in tmp_path.rglob("*") if p.is_file()] == ["mine"]


def test_local_edits_stop_a_refresh_unless_forced(tmp_path):
    vendor("core", tmp_path, wheels())
    original = (tmp_path / "core/paths.py").read_text()
    (tmp_path / "core/paths.py").write_text("edited")
    with pytest.raises(VendorError, match=r"core/paths\.py"):
        vendor("core", tmp_path, wheels())
    vendor("core", tmp_path, wheels(), force=True)
    assert (tmp_path / "core/paths.py").read_text() == original


def test_a_format_1_record_is_refreshed_and_its_stale_files_go(tmp_path):
    (tmp_path / "VENDORED.json").write_bytes((ROOT / "tests/fixtures/VENDORED-1.json").read_bytes())
    (tmp_path / "core").mkdir()
    (tmp_path / "core/stale.py").touch()
    assert list(vendor("ctc", tmp_path, wheels())["packages"]) == ["core", "ctc", "decoding", "native", "types"]
    assert not (tmp_path / "core/stale.py").exists()


def test_an_unknown_area_lists_the_known_ones(tmp_path):
    with pytest.raises(VendorError, match=r"'lightconv'.*cuda-lightconv"):
        vendor("lightconv", tmp_path, wheels())


def test_the_build_file_gives_each_area_all_its_files_and_siblings(tmp_path):
    vendor("core", tmp_path, wheels(), bazel=True)
    record = vendor("ctc", tmp_path, wheels())  # A refresh keeps the file.
    targets = {}
    rules = {"load": lambda *_: None, "package": dict, "py_library": lambda name, **rest: targets.update({name: rest})}
    exec((tmp_path / "BUILD.bazel").read_text(), rules)
    assert sorted(targets) == closure("ctc") and targets["ctc"]["deps"] == [":core", ":decoding", ":native"]
    listed = [name for target in targets.values() for name in target["srcs"] + target["data"]]
    assert sorted(listed) == [name for name in record["files"] if "/" in name]
