import argparse
import collections
import concurrent.futures
import dataclasses
import datetime
import io
import ipaddress
import pathlib
import pickle
import tarfile
import zipfile

import numpy as np
import pytest
import torch

from tensorwrench.serialization import dump_torch, load_torch

from .helpers import Touches, write

both_layouts = pytest.mark.parametrize("zipped", [True, False])


@dataclasses.dataclass
class Config:
    size: int


def save(value, zipped=True, protocol=2):
    return io.BytesIO(dump_torch(value, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped))


@both_layouts
@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_an_ordinary_old_checkpoint_loads(zipped, protocol):
    checkpoint = {
        "args": argparse.Namespace(root=pathlib.Path("data"), sizes=range(3), dtype=torch.float16),
        "best": np.float64(0.25),
        "rng": np.random.RandomState(0).get_state(),
        "history": collections.defaultdict(list, loss=collections.deque([1.0], 5)),
        "saved": datetime.datetime(2024, 1, 2, tzinfo=datetime.UTC),
        "version": torch.__version__,
        "misc": [b"", b"\xff", bytearray(b"a"), {1}, frozenset([2]), 1j, 2**70, collections.Counter("a"), np.float32],
        "sparse": torch.eye(2).to_sparse(),
        "model": torch.nn.BatchNorm1d(2).state_dict(),
        "weight": torch.nn.Parameter(torch.ones(2, dtype=torch.bfloat16)),
        "kinds": [torch.FloatTensor, torch.per_tensor_affine, torch.device("cpu"), torch.Size([1])],
    }
    loaded = load_torch(save(checkpoint, zipped, protocol))
    assert repr(loaded) == repr(checkpoint)
    assert loaded["model"]._metadata == checkpoint["model"]._metadata


def test_training_resumes_from_a_checkpoint():
    model = torch.nn.Linear(2, 2)
    optimizer = torch.optim.AdamW(model.parameters())
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [2])
    model(torch.ones(2)).sum().backward()
    optimizer.step()
    states = [part.state_dict() for part in (model, optimizer, scheduler)]
    assert repr(load_torch(save(states))) == repr(states)


def test_torch_reads_what_is_written():
    assert torch.load(save({"a": torch.ones(1)}))["a"].item() == 1


def test_tied_tensors_stay_tied():
    weight = torch.ones(2, 3)
    first, second = load_torch(save([weight, weight.T]))
    assert first.data_ptr() == second.data_ptr()


@both_layouts
@pytest.mark.parametrize("weights_only", [None, True])
def test_code_does_not_run(zipped, weights_only, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    with pytest.raises(pickle.UnpicklingError, match=r"io\.open"):
        load_torch(save(Touches(tmp_path / "ran"), zipped), weights_only=weights_only)
    assert not (tmp_path / "ran").exists()


def test_the_error_names_the_file_the_class_and_the_ways_to_allow_it(tmp_path):
    dump_torch(Config(1), tmp_path / "a.pt")
    with pytest.raises(pickle.UnpicklingError, match=r"a\.pt: .*\.Config.*add_safe_globals.*weights_only=False"):
        load_torch(tmp_path / "a.pt")


def test_a_class_can_be_allowed():
    with torch.serialization.safe_globals([Config]):
        assert load_torch(save(Config(1))) == Config(1)


def test_weights_only_false_loads_anything():
    assert load_torch(save(Config(1)), weights_only=False) == Config(1)


def test_a_pickle_module_needs_consent():
    with pytest.raises(ValueError, match="needs weights_only=False"):
        load_torch(save(1), pickle_module=pickle)


def test_torchs_forced_safe_mode_is_obeyed(monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_WEIGHTS_ONLY_LOAD", "1")
    assert load_torch(save(torch.ones(1))).item() == 1


def test_torchs_allow_list_is_unchanged_even_during_a_load():
    before, during = set(torch.serialization.get_safe_globals()), []

    def observe(storage, location):
        during.append(set(torch.serialization.get_safe_globals()))
        return storage

    load_torch(save(argparse.Namespace(weight=torch.ones(1))), observe)
    assert during == [before] == [set(torch.serialization.get_safe_globals())]


def test_threads_load_while_torchs_own_loader_keeps_refusing():
    content = dump_torch([argparse.Namespace(step=np.int64(step), weight=torch.ones(1)) for step in range(20)])

    def work(_):
        with pytest.raises(pickle.UnpicklingError):
            torch.load(io.BytesIO(content))
        return [item.step for item in load_torch(io.BytesIO(content))]

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(40))) == [list(range(20))] * 40


@pytest.mark.filterwarnings("ignore")
@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this torch has no TorchScript")
def test_torchscript_is_refused(tmp_path):
    torch.jit.trace(torch.nn.Identity(), torch.ones(1)).save(str(tmp_path / "a.pt"))
    with pytest.raises(pickle.UnpicklingError, match="TorchScript"):
        load_torch(tmp_path / "a.pt")


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("options", [{}, {"encoding": "latin1"}])
def test_an_archive_that_torch_would_take_for_torchscript_is_refused(protocol, options):
    file = save(1, protocol=protocol)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(archive.namelist()[0].replace("data.pkl", "constants.pkl"), "")
    file.seek(0)
    with pytest.raises(pickle.UnpicklingError, match="TorchScript"):
        load_torch(file, **options)


def test_a_tar_archive_is_not_unpacked(tmp_path):
    with tarfile.open(tmp_path / "a.pt", "w") as archive:
        archive.add(write(tmp_path / "storages", "x"), "storages")
    with pytest.raises(pickle.UnpicklingError, match="tar archive"):
        load_torch(tmp_path / "a.pt")


@both_layouts
@pytest.mark.parametrize("options", [{"map_location": "meta"}, {"map_location": "meta", "mmap": True}])
def test_meta_gives_shapes_without_values(zipped, options, tmp_path):
    value = argparse.Namespace(weight=torch.ones(2, 3, dtype=torch.half))
    weight = load_torch(write(tmp_path / "a.pt", save(value, zipped).read()), **options).weight
    assert (weight.device.type, weight.shape, weight.dtype) == ("meta", (2, 3), torch.half)


def test_mmap_maps_the_file(tmp_path):
    dump_torch(argparse.Namespace(weight=torch.arange(3)), tmp_path / "mapped.pt")
    weight = load_torch(tmp_path / "mapped.pt", mmap=True).weight
    assert weight.tolist() == [0, 1, 2]
    assert "mapped.pt" in pathlib.Path("/proc/self/maps").read_text()


@both_layouts
@pytest.mark.parametrize("kept", [0.05, 0.3, 0.6, 0.99])
def test_a_cut_file_is_named(zipped, kept, tmp_path):
    content = save({"a": torch.ones(2000)}, zipped).read()
    with pytest.raises(ValueError, match=r"a\.pt: the checkpoint is cut short"):
        load_torch(write(tmp_path / "a.pt", content[: int(len(content) * kept)]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "empty"), ("<html>", "web page"), ('{"a": 1}', "does not start"), ("cat,dog\n1,2\n", "does not start")],
)
def test_another_kind_of_file_is_named(content, cause, tmp_path):
    with pytest.raises(ValueError, match=rf"a\.pt: cannot be read as a torch checkpoint: .*{cause}"):
        load_torch(write(tmp_path / "a.pt", content))


class Marked(torch.Tensor):
    pass


@both_layouts
@pytest.mark.parametrize("protocol", [2, 4])
def test_a_refusal_names_every_class_and_allowing_those_is_enough(zipped, protocol):
    value = [Config(np.int64(1)), torch.ones(1).as_subclass(Marked), ipaddress.IPv4Address(1), argparse.Namespace()]
    with pytest.raises(pickle.UnpicklingError) as caught:
        load_torch(save(value, zipped, protocol))
    classes = [ipaddress.IPv4Address, Config, Marked]
    assert f"add_safe_globals([{', '.join(sorted(f'{c.__module__}.{c.__name__}' for c in classes))}])" in str(
        caught.value
    )
    with torch.serialization.safe_globals(classes):
        assert repr(load_torch(save(value, zipped, protocol))) == repr(value)


def test_torchs_own_loader_takes_what_it_can(monkeypatch):
    monkeypatch.delattr("tensorwrench.serialization._unpickling.unpickler.Unpickler")
    with torch.serialization.safe_globals([Config]):
        assert load_torch(save({"w": torch.ones(1), "c": Config(1)})) == {"w": 1, "c": Config(1)}
