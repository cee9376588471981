"""The disk cache never returns the result of other code or of other arguments, and else returns what it has."""

import argparse
import array
import collections
import dataclasses
import functools
import importlib
import os
import pathlib
import shutil
import subprocess
import sys
import threading
import types

import numpy as np
import pandas as pd
import pytest
import torch

from tensorwrench.serialization import disk_cache_call
from tensorwrench.serialization._cache_files import sources_are_unchanged

from .helpers import FIXTURES, write

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

HELPERS = """
import functools, os
def scale(): return FACTOR
def indirect(): return scale()
class Scaler:
    def scale(self): return FACTOR
    def run(self): return self.scale(), os.urandom(8)
"""
RUN = "\ndef run(): return {}, os.urandom(8)"
GIVEN = "\nrun = functools.partial(lambda x: ({}, os.urandom(8)), {})"
LOCAL = "def value():\n  {}\n  return {}" + RUN.format("value()")
RECORD = "import dataclasses\n@dataclasses.dataclass\nclass A: k: int = FACTOR"
ROUTES = {
    "another method": "import helpers\nrun = helpers.Scaler().run",
    "a base class": "import helpers\nclass A(helpers.Scaler): pass\nrun = A().run",
    "an argument's method": "import helpers" + GIVEN.format("x.scale()", "helpers.Scaler()"),
    "a class as an argument": "import helpers" + GIVEN.format("x().scale()", "helpers.Scaler"),
    "deep in an argument": "import helpers" + GIVEN.format("x[0]['a'].scale()", "[{'a': helpers.Scaler()}]"),
    "a module as an argument": "import helpers" + GIVEN.format("x.indirect()", "helpers"),
    "a property": "class A:\n  p = property(lambda _: FACTOR)" + GIVEN.format("x.p", "A()"),
    "a cached property": "class A:\n  p = functools.cached_property(lambda _: FACTOR)"
    + GIVEN.format("A.p.func(x)", "A()"),
    "a class variable": "class A: k = FACTOR" + GIVEN.format("x.k", "A()"),
    "a dataclass": "import dataclasses, typing\n@dataclasses.dataclass\nclass A: k: typing.ClassVar = FACTOR"
    + GIVEN.format("x.k", "A()"),
    "an enum": "import enum\nclass A(enum.Enum):\n  B = 1\n  def k(self): return FACTOR" + GIVEN.format("x.k()", "A.B"),
    "a list's subclass": "class A(list):\n  def k(self): return FACTOR" + GIVEN.format("x.k()", "A()"),
    "a decorated dunder": "class A:\n  @functools.cache\n  def __len__(self): return FACTOR" + RUN.format("len(A())"),
    "a metaclass": "class M(type):\n  def k(cls): return FACTOR\nclass A(metaclass=M): pass" + RUN.format("A.k()"),
    "import in the body": LOCAL.format("import helpers", "helpers.indirect()"),
    "from in the body": LOCAL.format("from helpers import indirect as g", "g()"),
    "a package in the body": LOCAL.format("import pack.deep", "pack.deep.scale()"),
    "a relative import": "import pack" + RUN.format("pack.lazy()"),
    "getattr": "import helpers" + RUN.format("getattr(helpers, 'scale')()"),
    "getattr on an alias": LOCAL.format("import helpers as h", "getattr(h, 'scale')()"),
    "getattr on a submodule": "import pack.deep" + RUN.format("getattr(pack.deep, 'scale')()"),
    "a module handed on": "import helpers\ndef use(m): return m.scale()" + RUN.format("use(helpers)"),
    "a module in a table": "import helpers\nTABLE = {'a': helpers}" + RUN.format("TABLE['a'].scale()"),
    "globals": "def g(): return FACTOR" + RUN.format("globals()['g']()"),
    "eval": "def g(): return FACTOR" + RUN.format("eval('g()')"),
    "import_module": "import importlib" + RUN.format("importlib.import_module('help' + 'ers').scale()"),
    "a search path": LOCAL.format("import sys; sys.path.append(__file__[:-7] + 'pack'); import deep", "deep.scale()"),
    "singledispatch": "g = functools.singledispatch(lambda x: 0)\ng.register(int, lambda x: FACTOR)"
    + RUN.format("g(1)"),
    "a patched library": "import colorsys\ncolorsys.patch = lambda: FACTOR" + RUN.format("colorsys.patch()"),
    "a library's patched class": "import sched\nsched.scheduler.k = lambda: FACTOR" + RUN.format("sched.scheduler.k()"),
    "an argument's patched class": "from sched import Event\nEvent.k = property(lambda _: FACTOR)"
    + GIVEN.format("x.k", "Event(*Event._fields)"),
    "a patched builtin": "import builtins\nbuiltins.patch = lambda: FACTOR" + RUN.format("patch()"),
    "import_module by an alias": "from importlib import import_module as get" + RUN.format("get('helpers').scale()"),
    "locate": "import pydoc" + RUN.format("pydoc.locate('helpers.scale')()"),
    "a function's globals": "def g(): return FACTOR\ndef h(): pass" + RUN.format("h.__globals__['g']()"),
    "subclasses": "class A: pass\nclass B(A): k = FACTOR" + RUN.format("A.__subclasses__()[0].k"),
    "a default of a given class": RECORD + GIVEN.format("x().k", "A"),
    "a default of an argument's class": RECORD + GIVEN.format("type(x)().k", "A(0)"),
    "a given enum": "import enum\nclass A(enum.Enum): B = FACTOR" + GIVEN.format("x.B.value", "A"),
    "a state dict hook": "import torch\nm = torch.nn.Identity()\n"
    "m.register_state_dict_post_hook(lambda m, state, *_: state.update(k=FACTOR))"
    + GIVEN.format("x.state_dict()['k']", "m"),
    "torch.compile": "import torch\n@torch.compile(backend='eager')\ndef g(): return FACTOR" + RUN.format("g()"),
    "a ufunc": "import numpy\ng = numpy.frompyfunc(lambda x: FACTOR, 1, 1)" + RUN.format("g(1)"),
    "a generator": "def g(): yield FACTOR\nG = g()" + RUN.format("next(G)"),
    "a thread's variable": "import threading\nV = threading.local()\nV.k = FACTOR" + RUN.format("V.k"),
    "a context variable": "from contextvars import *\nV = ContextVar('v', default=FACTOR)" + RUN.format("V.get()"),
    "a graph with many cycles": "G = [[] for _ in range(20)]\nfor node in G: node += G\nG[-1].append(FACTOR)"
    + RUN.format("G[0][-1][-1]"),
}


def token(*args, **kwargs):
    return os.urandom(8)


@pytest.fixture
def call(tmp_path):
    return functools.partial(disk_cache_call, cache_dpath=tmp_path / "cache")


@pytest.mark.parametrize("route", ROUTES)
def test_an_edit_counts_by_whatever_route(route, call, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(threading, "active_count", lambda: 1)  # Other tests may leave threads behind.
    monkeypatch.setattr("builtins.patch", None, raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "pack").mkdir()
    files = {
        "main.py": f"import functools, os\n{ROUTES[route]}",
        "helpers.py": HELPERS,
        "pack/__init__.py": "def lazy():\n  from .deep import scale\n  return scale()",
        "pack/deep.py": HELPERS,
    }

    def run_anew(factor):
        for name, source in files.items():
            write(tmp_path / name, source.replace("FACTOR", str(factor)))
        importlib.invalidate_caches()
        monkeypatch.setattr(sys, "path", [*sys.path])
        try:
            return call(importlib.import_module("main").run)
        finally:
            monkeypatch.setattr(sys, "path", [place for place in sys.path if not place.endswith("pack")])
            for module in ("main", "helpers", "pack", "pack.deep", "deep", "colorsys", "sched"):
                sys.modules.pop(module, None)

    first, again, edited = map(run_anew, (2, 2, 3))
    assert (first, first[0], edited[0]) == (again, 2, 3)


class Bare:
    pass


class Slim:
    def __init__(self, k):
        self.k = k

    def __getstate__(self):
        return {}


def changed(value, **attributes):
    for name, attribute in attributes.items():
        setattr(value, name, attribute)
    return value


def read_only(values):
    values.flags.writeable = False
    return values


PAIRS = {
    "order": lambda: ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
    "two unsorted orders": lambda: ([dict.fromkeys("bca")], [dict.fromkeys("cab")]),
    "which dict is unsorted": lambda: [[dict.fromkeys(keys) for keys in pair] for pair in (["ab", "ba"], ["ba", "ab"])],
    "order in a Counter": lambda: (collections.Counter("ab"), collections.Counter("ba")),
    "order in a Namespace": lambda: (argparse.Namespace(a=1, b=2), argparse.Namespace(b=2, a=1)),
    "order in an attribute": lambda: [types.SimpleNamespace(x=dict.fromkeys(keys)) for keys in ("ab", "ba")],
    "order in a set": lambda: (set([0, 8]), set([8, 0])),  # noqa: C405
    "requires_grad": lambda: (torch.ones(2), torch.ones(2, requires_grad=True)),
    "frozen": lambda: (torch.nn.LayerNorm(2), torch.nn.LayerNorm(2).requires_grad_(False)),
    "grad": lambda: [changed(torch.ones(1), grad=torch.tensor([k])) for k in (1.0, 2.0)],
    "strides": lambda: (torch.ones(2, 3), torch.ones(3, 2).T),
    "a tensor's attribute": lambda: [changed(torch.ones(1), rate=rate) for rate in (8, 16)],
    "Fortran order": lambda: (np.ones((2, 3)), np.ones((2, 3), order="F")),
    "byte order": lambda: (np.ones(2, "<i4"), np.ones(2, ">i4")),
    "read-only": lambda: (np.ones(2), read_only(np.ones(2))),
    "fill value": lambda: [np.ma.array([1], mask=[1], fill_value=k) for k in (0, 1)],
    "one list twice": lambda: ([[0]] * 2, [[0], [0]]),
    "kind of path": lambda: (pathlib.Path("a"), pathlib.PureWindowsPath("a")),
    "a frame's attrs": lambda: [changed(pd.DataFrame({"a": [1]}), attrs={"rate": k}) for k in (8, 16)],
    "state that pickle skips": lambda: (Slim(1), Slim(2)),
    "order of attributes": lambda: (changed(Bare(), a=1, b=2), changed(Bare(), b=2, a=1)),
    "the maps of a chain": lambda: (collections.ChainMap({"a": 1}, {}), collections.ChainMap({}, {"a": 1})),
    "a container's attribute": lambda: [changed(collections.UserList(), rate=rate) for rate in (8, 16)],
    "typecode": lambda: (array.array("b", [1]), array.array("i", [1])),
    "a lazy conjugate": lambda: (torch.tensor([1 + 1j]).conj(), torch.tensor([1 - 1j])),
    "a leaf": lambda: (torch.ones(1, requires_grad=True), torch.ones(1, requires_grad=True) * 1),
    "unused levels": lambda: (pd.MultiIndex.from_arrays([[1, 2]])[:1], pd.MultiIndex.from_arrays([[1]])),
}


@pytest.mark.parametrize("case", PAIRS)
def test_arguments_that_a_function_can_tell_apart(case, call):
    first, again = ([call(token, value) for value in PAIRS[case]()] for _ in range(2))
    assert first == again
    assert first[0] != first[1]


def test_the_order_of_keywords_counts_only_where_it_shows(call):
    def named(b, a):
        return token()

    assert call(token, a=1, b=2) != call(token, b=2, a=1)
    assert call(named, a=1, b=2) == call(named, b=2, a=1)


def test_autocast_counts(call):
    square = functools.partial(call, torch.mm, torch.ones(1, 1), torch.ones(1, 1))
    assert square().dtype == torch.float32
    with torch.autocast("cpu"):
        assert square().dtype == torch.bfloat16


def define(source, **variables):
    exec(source, variables)
    return variables


def test_what_an_arguments_method_does_to_its_globals_does_not_count(call):
    scope = define("CALLS = []\nclass A:\n  def f(self): return self.g()\n  def g(self): CALLS.append(1)")
    assert [call(scope["A"]().f) for _ in range(3)] == [None] * 3
    assert scope["CALLS"] == [1]


def disturb(call, function, change, during=lambda: None):
    """Call `function` in a thread, and `change` something while it waits in `pause`."""
    thread = threading.Thread(target=lambda: call(function))
    thread.started, thread.finish = threading.Event(), threading.Event()
    with pytest.warns(RuntimeWarning, match="changed during the call"):
        thread.start()
        thread.started.wait(60)
        change()
        meanwhile = during()
        thread.finish.set()
        thread.join()
    return meanwhile


def pause():
    if hasattr(thread := threading.current_thread(), "finish"):
        thread.started.set()
        thread.finish.wait(60)


@pytest.mark.parametrize("body", ["v = READ; pause(); return v", "pause(); return READ"], ids=["before", "after"])
@pytest.mark.parametrize(("read", "assign"), [("GAIN", "GAIN"), ("TABLE.get('k')", "TABLE['k']"), ("C.k", "C.k")])
def test_a_variable_set_beside_a_running_call_counts(call, body, read, assign):
    source = f"GAIN, TABLE, CALLS = 1, dict(k=1), []\ndef f(): CALLS.append(1); {body.replace('READ', read)}"
    scope = define(source, pause=pause, C=types.SimpleNamespace(k=1))
    assert disturb(call, scope["f"], lambda: exec(f"{assign} = 100", scope), lambda: call(scope["f"])) == 100
    assert call(scope["f"]) == 100
    exec(f"{assign} = 1", scope)
    assert call(scope["f"]) == 1


@pytest.mark.parametrize(
    "write",
    [
        "global N; N += 1",
        "L.append(x)",
        "D[x] = 1",
        "D['n'] += 1",
        "C.n += 1",
        "C.items.append(x)",
        "next(COUNT)",
        "R.random()",
    ],
)
def test_a_functions_own_writes_do_not_count_beside_other_threads(call, write, monkeypatch):
    monkeypatch.setattr(threading, "active_count", lambda: 2)
    source = (
        f"import itertools\nN, L, D, COUNT = 0, [], dict(n=0), itertools.count()\ndef f(x): {write}; return token()"
    )
    f = define(source, token=token, R=np.random.default_rng(0), C=types.SimpleNamespace(n=0, items=[]))["f"]
    assert [call(f, "a"), call(f, "b")] == [call(f, "a"), call(f, "b")]


def test_an_entry_of_an_earlier_key_is_not_used(call, tmp_path):
    (tmp_path / "cache/list").mkdir(parents=True)
    key = "4481067f6d43ae177743fc9dd5ec0736d6e6c10e7deb4c10dae0818bbb67f630"  # 0.1's for either order.
    shutil.copy(FIXTURES / "cache_v1.pickle", tmp_path / f"cache/list/list_{key}.pickle")
    assert call(list, {"a": 2, "b": 1}) == ["a", "b"]


def test_a_graph_of_sets_is_read_in_time(call):
    nodes = [Bare() for _ in range(9)]
    for node in nodes:
        node.neighbours = set(nodes)
    first = call(token, nodes)
    assert call(token, nodes) == first
    nodes[-1].weight = 2
    assert call(token, nodes) != first


def test_the_arguments_are_read_once(call):
    Counted.reads = 0
    call(token, Counted(), cache_force=True)
    assert Counted.reads == 1


class Counted:
    def __reduce__(self):
        Counted.reads += 1
        return int, ()


def test_another_process_finds_the_entry(tmp_path):
    script = """
import dataclasses, enum, pathlib, sys, os, pandas, torch
from tensorwrench.serialization import disk_cache_call
@dataclasses.dataclass(frozen=True)
class Item:
    name: str
    mode: object = enum.Flag("Mode", "A B")(3)
class Net(torch.nn.LSTM):
    def forward(self, x): return super().forward(x), {"a", "b"}
def f(*args): return os.urandom(8), torch.nn.Linear, Item
torch.manual_seed(0)
values = set(map(Item, "abcdef")), Net(2, 2), pandas.DataFrame({"b": [1], "a": ["x"]}), pathlib.Path(sys.argv[0])
print(disk_cache_call(f, values, cache_dpath=sys.argv[1])[0])
"""
    command = [sys.executable, write(tmp_path / "script.py", script), tmp_path / "cache"]
    runs = (subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12")
    assert len(set(runs)) == 1


@dataclasses.dataclass
class Reader:
    path: pathlib.Path

    def __call__(self):
        return self.path.read_text(), token()


WITH_A_PATH = {
    "argument": lambda path: (lambda x: Reader(x)(), path),
    "nested": lambda path: (lambda x: x["a"][0](), {"a": [Reader(path)]}),
    "in a set": lambda path: (lambda x: Reader(*x)(), {path}),
    "default": lambda path: (lambda x=path: Reader(x)(),),
    "method": lambda path: (Reader(path).__call__,),
    "callable": lambda path: (Reader(path),),
}


@pytest.mark.parametrize("case", WITH_A_PATH)
def test_a_path_counts_with_its_file(case, call, tmp_path):
    for text in "abc":  # The size stays the same, and so does the time that `cp -p` restores.
        os.utime(write(tmp_path / "labels", text), (0, 0))
        first, again = (call(*WITH_A_PATH[case](tmp_path / "labels")) for _ in range(2))
        assert (first, first[0]) == (again, text)


def test_a_folder_counts_with_its_entries(call, tmp_path):
    assert call(token, tmp_path) == call(token, tmp_path)
    call(os.listdir, tmp_path)
    write(tmp_path / "new", "")
    assert "new" in call(os.listdir, tmp_path)


def test_a_file_that_the_call_makes_is_made_again(call, tmp_path):
    for _ in range(2):
        call(write, tmp_path / "out", "a").unlink()


@pytest.mark.parametrize("loaded", [False, True], ids=["imported by the call", "imported before"])
def test_a_source_edited_during_a_call_is_not_recorded_as_new(loaded, call, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    source = write(tmp_path / "edited.py", "K = 1")
    body = "k = import_module('edited').K; write(Path(FILE), 'K = 2'); return k"
    f = define(
        f"from importlib import import_module\ndef f(): {body}", write=write, Path=pathlib.Path, FILE=str(source)
    )["f"]
    try:
        if loaded:
            importlib.import_module("edited")
        assert [call(f), call(f)] == [1, 1]
        del sys.modules["edited"]
        assert call(f) == 2
    finally:
        sys.modules.pop("edited", None)


def test_a_source_edited_after_its_import_is_not_recorded_as_new(call, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.syspath_prepend(tmp_path)
    write(tmp_path / "edited.py", "K = 1")
    f = define("from importlib import import_module\ndef f(): return import_module('edited').K, token()", token=token)[
        "f"
    ]
    try:
        module = importlib.import_module("edited")
        os.utime(module.__spec__.cached, (0, 0))
        write(tmp_path / "edited.py", "K = 22")
        assert call(f)[0] == 1
        importlib.reload(module)
        first = call(f)
        assert (first[0], first) == (22, call(f))
    finally:
        del sys.modules["edited"]


def test_the_stored_list_of_sources_is_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(FIXTURES / "cache_sources_v1.json", ".entry.sources.json")
    for content in ("abc", "edited"):
        write(tmp_path / "helpers.py", content)
        assert sources_are_unchanged(tmp_path / "entry") == (content == "abc")
