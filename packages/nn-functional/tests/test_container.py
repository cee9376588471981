import operator
import pickle
from collections import OrderedDict

import torch

from tensorwrench import nn

Partial = nn.EModulePartial


def test_pipes_nest_and_run_in_order():
    pipeline = nn.Abs() | Partial(torch.add, 1) | Partial(torch.mul, 2)
    assert (len(pipeline), pipeline(torch.tensor(-1))) == (2, 4)
    assert len(Partial(abs).chain(nn.Abs(), nn.Abs())) == 3


def test_tuples_and_dicts_are_spread_from_the_first_stage_on():
    class Call(torch.nn.Module):
        def forward(self, a, b):
            return {"a": a - b, "b": b}

    model = nn.ESequential(Call(), Call(), unpack_tuple=True, unpack_dict=True)
    assert model((5, 1)) == {"a": 3, "b": 1}
    assert model[:1]((5, 1)) == {"a": 4, "b": 1}


def test_nothing_is_spread_by_default():
    assert nn.ESequential(Partial(len))((5, 1)) == 2


def test_named_stages():
    stages = OrderedDict(first=nn.Abs(), second=nn.Exp())
    model = nn.ESequential(stages)
    assert (model.todict(), model.tolist()) == (stages, list(stages.values()))


def test_list_and_dict_call_every_child():
    children = {"sum": Partial(operator.add, 1), "product": Partial(operator.mul, 3)}
    assert nn.EModuleDict(children)(2) == {"sum": 3, "product": 6}
    assert nn.EModuleList(children.values())(2) == [3, 6]


def test_partial_pickles_and_prints():
    module = pickle.loads(pickle.dumps(Partial(torch.add, 1, alpha=2)))
    assert (module(torch.tensor(0)), repr(module)) == (2, "EModulePartial(add, 1, alpha=2)")
