import copy
import enum
import io
from pathlib import Path

import numpy as np
import pytest
import torch

from tensorwrench import nn

from .checkpointed import build

FIXTURE = Path(__file__).with_name("fixtures") / "torchwrench_0.9.2.pt"


def test_torchwrench_checkpoint_loads_strictly():
    model, saved = build(nn), torch.load(FIXTURE)
    model.load_state_dict(saved)
    assert torch.equal(model.heads["a"][0].weight, saved["heads.a.0.weight"])


def test_our_checkpoint_has_the_same_keys_and_configs():
    ours, saved = build(nn).state_dict(), torch.load(FIXTURE)
    assert list(ours) == list(saved)
    assert all(ours[key] == saved[key] for key in saved if key.endswith("_extra_state"))


def test_torchwrench_loads_our_checkpoint():
    pytest.importorskip("torchwrench")
    ours, theirs, x = build(nn), build(pytest.importorskip("torchwrench.nn")), torch.randn(3, 2, 2)
    theirs.load_state_dict(ours.state_dict())
    torch.testing.assert_close(ours(x), theirs(x))


def test_strict_load_lists_what_differs():
    with pytest.raises(ValueError, match="width: 4 in the checkpoint, 5 in the module"):
        build(nn, width=5).load_state_dict(torch.load(FIXTURE))


def test_config_is_ignored_by_default():
    model = build(nn, width=5, strict_load=False)
    model.load_state_dict(torch.load(FIXTURE))
    assert model.config["width"] == 5


def test_config_follows_assignment_and_deletion():
    module = nn.EModule()
    module.a = module.b = module.c = 1
    module.child = torch.nn.Linear(1, 2)
    module.a, module.b, module.child = 2, torch.ones(1), torch.nn.ReLU()
    del module.c
    assert module.eval().config == {"a": 2, "child.inplace": False}


def test_hparams_stand_for_a_child():
    module, child = nn.EModule(), torch.nn.Dropout()
    child._hparams = {"lr": 0.1, "table": torch.ones(1)}
    module.child = child
    assert module.config == {"child.lr": 0.1}


def test_cycles_are_left_out_of_the_config():
    module, child, loop = nn.EModule(), torch.nn.Dropout(0.1), []
    loop += [loop, loop]
    child.itself = child
    module.loop, module.child = loop, child
    assert module.config["child.p"] == 0.1 and "loop" not in module.config


def test_state_is_a_snapshot_that_loads_with_weights_only():
    module, file = nn.EModule(strict_load=True), io.BytesIO()
    module.values = [np.float64(1), float("nan"), frozenset("a"), enum.IntEnum("Mode", "A").A]
    state = module.state_dict()
    torch.save(state, file)
    module.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    module.values.clear()
    assert len(state["_extra_state"]["config"]["values"]) == 4


def test_copy_has_its_own_config():
    module = nn.EModule()
    module.a = 1
    twin = copy.deepcopy(module)
    twin.a = 2
    assert (module.config, twin.config) == ({"a": 1}, {"a": 2})


def test_config_in_repr():
    module = nn.EModule(config_to_extra_repr=True)
    module.a, module.b = 1, ["x"]
    assert repr(module) == "EModule(a=1, b=['x'])"


@pytest.mark.parametrize("cls", [nn.EModule, nn.ESequential, nn.EModuleList, nn.EModuleDict])
@pytest.mark.parametrize(("mode", "device"), [("proxy", torch.device("meta")), ("first_param", None), ("none", None)])
def test_device_without_parameters(cls, mode, device):
    module = cls(device_detect_mode=mode).to("meta")
    assert module.get_device() == device
    assert list(module.state_dict()) == ["_extra_state"]


def test_devices_in_order():
    module = nn.ESequential(torch.nn.Linear(1, 1, device="meta"), torch.nn.Linear(1, 1))
    assert module.get_device().type == "meta"
    assert module.get_devices(output_type=tuple) == (torch.device("meta"), torch.device("cpu"))


def test_unknown_device_mode():
    with pytest.raises(ValueError, match="device_detect_mode"):
        nn.EModule(device_detect_mode="auto")


def test_checksum_follows_the_weights():
    model = nn.ESequential(torch.nn.Linear(2, 2))
    before = model.checksum()
    assert copy.deepcopy(model).checksum() == before
    model[0].reset_parameters()
    assert model.checksum() != before and model.count_parameters() == 6


def test_model_compiles():
    model, x = build(nn), torch.randn(3, 2, 2)
    model.front[1].generator = None  # torch.compile traces only the global generator.
    torch.testing.assert_close(torch.compile(model, fullgraph=True, backend="aot_eager")(x), model(x))
