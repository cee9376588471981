import inspect
import pickle
import warnings

import torch

from tensorwrench.core import _deprecation
from tensorwrench.core._deprecation import deprecated_alias


def new(x, *, y=1):
    return x + y


old = deprecated_alias(new, "old")


def test_only_the_first_call_warns_and_blames_the_caller(monkeypatch):
    monkeypatch.setattr(_deprecation, "_warned", set())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert [old(1), old(1, y=2)] == [2, 3]
    assert [(w.category, str(w.message), w.filename) for w in caught] == [
        (DeprecationWarning, "old is deprecated: use new", __file__)
    ]


def test_the_signature_is_kept():
    assert inspect.signature(old) == inspect.signature(new)


def test_an_alias_can_be_sent_to_workers():
    assert pickle.loads(pickle.dumps(old)) is old


def test_an_alias_compiles(monkeypatch):
    monkeypatch.setattr(_deprecation, "_warned", set())
    assert torch.compile(lambda x: old(x), fullgraph=True, backend="eager")(torch.tensor(1)) == 2
