import io

import pytest
import torch
from torch import nn

from tensorwrench import optim


def scheduled(n_steps=4):
    optimizer = optim.SGD([nn.Parameter(torch.ones(1))], lr=2.0)
    return optimizer, optim.CosDecayScheduler(optimizer, n_steps)


def rates(optimizer, scheduler, count):
    return [(optim.get_lr(optimizer), optimizer.step(), scheduler.step())[0] for _ in range(count)]


def test_cosine_decay_stays_at_its_last_rate():
    root = 0.5**0.5
    assert rates(*scheduled(), 6) == pytest.approx([2, 1 + root, 1, 1 - root, 1 - root, 1 - root])


def test_schedule_resumes_from_a_checkpoint():
    first, second, file = scheduled(), scheduled(100), io.BytesIO()
    rates(*first, 1)
    torch.save([part.state_dict() for part in first], file)
    for part, state in zip(second, torch.load(io.BytesIO(file.getvalue())), strict=True):
        part.load_state_dict(state)
    assert rates(*second, 3) == rates(*first, 3)


def test_negative_number_of_steps():
    with pytest.raises(ValueError, match="n_steps"):
        optim.CosDecayRule(-1)


def test_groups_hold_each_trainable_parameter_once():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2), nn.Linear(2, 2), nn.Linear(2, 2).requires_grad_(False))
    model[1].weight = model[0].weight
    model.scale = nn.Parameter(torch.tensor(1.0))
    groups = optim.create_params_groups_bias(model, 0.1, skip_list="1.weight")
    assert groups[0]["params"] == [model[2].weight] and len(groups[1]["params"]) == 5
    assert optim.get_lrs(optim.AdamW(groups), "weight_decay") == [0.1, 0.0]


def test_skip_list_that_matches_nothing_is_an_error():
    with pytest.raises(ValueError, match="wieght"):
        optim.create_params_groups_bias(nn.Linear(1, 1).named_parameters(), 0.1, skip_list=["wieght"])


def test_parameters_without_names():
    with pytest.raises(TypeError, match="named_parameters"):
        optim.create_params_groups_bias(nn.Linear(2, 2).parameters(), 0.1)
