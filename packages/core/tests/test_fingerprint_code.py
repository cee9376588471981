import functools
import importlib
import operator
import sys
import types

import numpy as np
import pytest
import torch

from tensorwrench.core import fingerprint
from tensorwrench.core._fingerprint.code import is_library

from .helpers import Config


def define(source, **variables):
    """Return the `f` that `source` defines in a script of its own."""
    namespace = {"__name__": "script", **variables}
    exec(source, namespace)
    return namespace["f"]


def closure(value):
    return lambda x: x * value


@pytest.mark.parametrize(
    ("template", "a", "b"),
    [
        ("f = lambda x: x + {}", "1", "2"),
        ("f = lambda x: x + {}", "1", "1.0"),
        ("f = lambda x: x {} 1", "+", "-"),
        ("f = lambda x: x.{}()", "sin", "cos"),
        ("f = lambda x={}: x", "1", "2"),
        ("f = lambda *, x={}: x", "1", "2"),
        ("f = lambda {}: a - b", "a, b", "b, a"),
        ("f = lambda x: [i + {} for i in x]", "1", "2"),
        ("SCALE = {}\nf = lambda x: [i * SCALE for i in x]", "1", "2"),
        ("CONFIG = dict(lr={})\nf = lambda: CONFIG['lr']", "1", "2"),
        ("def helper(): return {}\ndef f(): return helper()", "1", "2"),
        ("def f(n): return n and g(n - 1)\ndef g(n): return f(n) + {}", "1", "2"),
        ("TABLE = []\ndef f(): return TABLE[{}]\nTABLE.append(f)", "0", "-1"),
        ("from math import {} as g\nf = lambda x: g(x)", "sin", "cos"),
        ("import torch\n@torch.no_grad()\ndef f(): return {}", "1", "2"),
        ("import functools\n@functools.cache\ndef f(): return {}", "1", "2"),
        ("class A:\n  def m(self): return {}\nf = A().m", "1", "2"),
        ("def make(k):\n  class A:\n    def __call__(self): return k\n  return A()\nf = make({})", "1", "2"),
        ("class Settings: lr = {}\nf = lambda: Settings.lr", "1", "2"),
        ("class Gain:\n  def __call__(self, x): return x * {}\nf = Gain()", "1", "2"),
        ("import torch\nclass M(torch.nn.Module):\n  def forward(self): return super(), {}\nf = M()", "1", "2"),
        ("import enum\nclass Mode(enum.Enum): A = {}\nf = lambda: Mode.A", "1", "2"),
        ("import collections\nf = collections.namedtuple('P', '{}')(1, 2)", "a b", "b a"),
        ("def f(): return f.scale\nf.scale = {}", "1", "2"),
    ],
)
def test_functions_count_by_what_they_do(template, a, b):
    first, same, other = (fingerprint(define(template.format(part))) for part in (a, a, b))
    assert first == same != other


@pytest.mark.parametrize("wrap", [closure, lambda v: functools.partial(operator.mul, v), lambda v: Config(v).method])
def test_captured_values_count(wrap):
    first, same, other = (fingerprint(wrap(torch.tensor(v))) for v in (1, 1, 2))
    assert first == same != other


def test_variables_of_the_users_other_modules_count():
    def build(rate):
        settings = types.ModuleType("settings")
        settings.RATE, settings.unused = rate, object()
        return fingerprint(define("f = lambda: settings.RATE", settings=settings))

    assert build(1) == build(1) != build(2)


def test_position_comments_and_unread_globals_do_not_count():
    assert fingerprint(define("f = lambda x: x + 1")) == fingerprint(define("x = 3\n\nf = lambda x: x+1  # Note."))


def test_running_a_function_does_not_change_its_digest():
    function = closure(2)
    before = fingerprint(function)
    assert sum(map(function, range(1000))) == 999_000
    assert fingerprint(function) == before


def test_library_callables_are_told_apart():
    relu = torch.nn.functional.relu
    callables = [len, sum, np.add, np.sum, np.mean, torch.relu, torch.tanh, relu, torch.nn.ReLU, torch.nn.ReLU()]
    callables += [str.lower, str.upper, "a".join, "b".join, torch.Tensor.sum, operator.itemgetter(0)]
    callables += [torch.nn.functional.max_pool1d, torch.nn.functional.max_pool2d, fingerprint]
    callables += [torch.ops.aten.add, torch.ops.aten.mul]
    assert len(set(map(fingerprint, callables))) == len(callables)


def test_a_compiled_module_counts_by_the_module_inside():
    first, same, other = (fingerprint(torch.compile(torch.nn.Dropout(p), backend="eager")) for p in (0.1, 0.1, 0.2))
    assert first == same != other


def test_an_object_may_hold_its_own_method():
    def build(value):
        config = Config(value)
        config.b = config.method
        return fingerprint(config)

    assert build(1) == build(1) != build(2)


def test_the_order_of_functions_in_a_dict_does_not_count():
    shared = closure(1)
    assert fingerprint({"a": shared, "b": closure(shared)}) == fingerprint({"b": closure(shared), "a": shared})


def test_functions_that_call_each_other_many_times_are_read_once():
    chain = "".join(f"def g{i}(): return g{i + 1}() + g{i + 2}()\n" for i in range(40))
    assert fingerprint(define(f"{chain}f = g0", g41=1)) != fingerprint(define(f"{chain}f = g0", g41=2))


def test_an_unreadable_global_counts_by_its_class():
    source = "f = lambda: print(file=log)"
    assert fingerprint(define(source, log=sys.__stdout__)) == fingerprint(define(source, log=sys.__stderr__))


def test_an_unreadable_captured_value_is_refused():
    with pytest.raises(TypeError, match="generator"):
        fingerprint(closure(i for i in [1]))


@pytest.mark.parametrize(("file", "module"), [("placed.py", "placed"), ("nested/__init__.py", "nested")])
@pytest.mark.parametrize(("recorded", "digests"), [(True, 1), (False, 2)])
def test_a_library_in_any_folder_is_known_by_its_record(file, module, recorded, digests, tmp_path, monkeypatch):
    (tmp_path / "some-1.dist-info").mkdir()
    (tmp_path / "some-1.dist-info/RECORD").write_text(f"{file if recorded else 'other.py'},sha256=,1\n")
    monkeypatch.setitem(sys.modules, module, types.ModuleType(module))
    scope = vars(sys.modules[module])
    scope["__file__"] = str(tmp_path / file)
    seen = set()
    for value in (1, 2):
        exec(f"def f(): return {value}", scope)
        seen.add(fingerprint(scope["f"]))
    assert len(seen) == digests


def test_our_folders_are_known_without_a_list(tmp_path, monkeypatch):
    for folder, source in [
        ("added", "from ..core._lazy import attach\nattach(__name__, __file__)"),
        ("users", ""),
    ]:
        (tmp_path / folder).mkdir()
        for name, text in [("__init__.py", source), ("__init__.pyi", ""), ("part.py", "")]:
            (tmp_path / folder / name).write_text(text)
    monkeypatch.setattr("tensorwrench.__path__", [*sys.modules["tensorwrench"].__path__, str(tmp_path)])
    try:
        assert is_library(importlib.import_module("tensorwrench.added.part"))
        assert not is_library(importlib.import_module("tensorwrench.users.part"))
    finally:
        for folder in ("added", "users"):
            vars(sys.modules["tensorwrench"]).pop(folder, None)
            sys.modules.pop(f"tensorwrench.{folder}", None)
            sys.modules.pop(f"tensorwrench.{folder}.part", None)
