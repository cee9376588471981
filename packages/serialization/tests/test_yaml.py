import argparse
import collections
import fractions
import functools
import http
import io
import pathlib

import numpy as np
import pytest
import torch
import yaml
from hypothesis import given, settings, strategies as st

from tensorwrench.serialization import dump_yaml, load_yaml, loads_yaml
from tensorwrench.serialization.yaml import IgnoreTagLoader, SplitTagLoader

from .helpers import write

every_loader = pytest.mark.parametrize("loader", [yaml.SafeLoader, yaml.FullLoader, IgnoreTagLoader, SplitTagLoader])
text = st.text("1e-.+_ :#\n\x85\u2028\xa0\ufeff`yé😀=<", max_size=5)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | text,
    lambda inner: st.lists(inner, max_size=3) | st.tuples(inner, inner) | st.dictionaries(text, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=200)
@given(values)
def test_round_trip(value):
    assert repr(loads_yaml(dump_yaml(value))) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        pathlib.Path("a/b"),
        pathlib.PureWindowsPath("C:/a"),
        argparse.Namespace(betas=(0.9, 0.99)),
        collections.OrderedDict(b=1, a=2),
        torch.Size([2, 3]),
        torch.device("cuda", 1),
        frozenset([1]),
        {(1, 2): {3}},
        1 + 2j,
        b"\0",
        "1e3",
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("error")
def test_config_values_round_trip(value):
    assert repr(loads_yaml(dump_yaml({"a": value}))["a"]) == repr(value)


def test_arrays_are_written_as_lists():
    assert dump_yaml([torch.ones(1), np.float64(0.5), np.arange(1)], default_flow_style=True) == "[[1.0], 0.5, [0]]\n"


def test_torchs_version_is_written_as_text():
    assert loads_yaml(dump_yaml([torch.__version__])) == [str(torch.__version__)]


def test_resolve():
    pytest.importorskip("omegaconf")
    assert dump_yaml({"a": "${b}", "b": 1}, resolve=True) == "a: 1\nb: 1\n"


def test_to_builtins_writes_no_tags():
    assert yaml.safe_load(dump_yaml({"a": (pathlib.Path("x"),)}, to_builtins=True)) == {"a": ["x"]}


@pytest.mark.parametrize("value", [http.HTTPStatus.OK, range(3), len, collections.Counter("a")], ids=range(4))
def test_what_would_not_be_read_is_not_written(value, tmp_path):
    with pytest.raises(ValueError, match=r"could not read data back.*to_builtins=True"):
        dump_yaml({"a": value}, tmp_path / "a.yaml")
    assert not list(tmp_path.iterdir())


def test_a_dumper_of_the_callers_writes_any_object():
    text = dump_yaml(fractions.Fraction(1, 3), Dumper=yaml.Dumper)
    assert loads_yaml(text, Loader=yaml.UnsafeLoader) == fractions.Fraction(1, 3)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("1e-3", 0.001),
        ("1E5", 1e5),
        ("-2.5e3", -2500.0),
        ("-.5", -0.5),
        ("'1e-3'", "1e-3"),
        ("1e", "1e"),
        ("yes", True),
        ("no", False),
    ],
)
@every_loader
def test_scalars(written, expected, loader):
    assert repr(loads_yaml(f"a: {written}", Loader=loader)["a"]) == repr(expected)


def test_pyyaml_itself_is_unchanged():
    loads_yaml(dump_yaml("a"))
    assert (yaml.safe_load("1e-3"), yaml.dump(["1e-3"])) == ("1e-3", "- 1e-3\n")


@every_loader
@pytest.mark.parametrize("keys", [("lr", "lr"), ("lr", "'lr'"), ("1", "0x1"), ("yes", "on")])
def test_duplicate_keys(keys, loader, tmp_path):
    path = write(tmp_path / "a.yaml", f"a:\n  {keys[0]}: 1\n  {keys[1]}: 2\n")
    with pytest.raises(yaml.YAMLError, match=r'(?s)duplicate key .* line 2.*a\.yaml", line 3'):
        load_yaml(path, Loader=loader)


def test_merged_keys_may_be_overridden():
    assert loads_yaml("a: &a {x: 1, y: 2}\nb: {<<: *a, x: 3}")["b"] == {"x": 3, "y": 2}


@every_loader
def test_nesting_up_to_the_limit(loader):
    assert str(loads_yaml("[" * 200 + "1" + "]" * 200, Loader=loader)) == "[" * 200 + "1" + "]" * 200


@every_loader
@pytest.mark.parametrize(
    "content",
    [
        "[" * 201 + "]" * 201,
        "- " * 100_000,
        "a0: &a0 []\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(300)),
    ],
    ids=["flow", "block", "aliases"],
)
def test_nesting_past_the_limit(content, loader):
    with pytest.raises(yaml.YAMLError, match="limit of 200"):
        loads_yaml(content, Loader=loader)


@pytest.mark.parametrize("template", ["[{0}, {0}, {0}]", "{{<<: [{0}, {0}, {0}]}}"])
def test_alias_expansion_is_limited(template):
    content = "a0: &a0 {x: 1}\n" + "".join(f"a{i + 1}: &a{i + 1} {template.format(f'*a{i}')}\n" for i in range(40))
    with pytest.raises(yaml.YAMLError, match="limit of 1,000,000 values"):
        loads_yaml(content)


def test_a_looping_alias_is_refused():
    with pytest.raises(yaml.YAMLError, match="contains it"):
        loads_yaml("&a [*a]")


def test_python_tags_run_nothing(tmp_path):
    with pytest.raises(yaml.YAMLError, match=r"os.mkdir.*IgnoreTagLoader"):
        loads_yaml(f"!!python/object/apply:os.mkdir ['{tmp_path}/ran']")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a:\n\tb: 1\n", "line 2 is indented with a tab"),
        ("a:\xa01\nb: 2\n", "line 1 holds a no-break"),
        ("a:\n\xa0\xa0b: 1\n", "(?s)no-break.*line 2"),
        ("a: 1\nb: 2024-13-45\n", "(?s)timestamp.*line 2"),
        ("a: 1\nb: é\0\n", "line 2: character 0x00"),
    ],
)
def test_errors_name_line_and_cause(content, message):
    with pytest.raises(yaml.YAMLError, match=message):
        loads_yaml(content)


def test_on_error_ignores_only_syntax():
    assert load_yaml(io.StringIO("a: ["), on_error="ignore") is None
    with pytest.raises(yaml.YAMLError, match="duplicate"):
        loads_yaml("{a: 1, a: 2}", on_error="ignore")


def test_tags_registered_on_the_safe_loader_are_used(monkeypatch):
    monkeypatch.setitem(yaml.SafeLoader.yaml_constructors, "!up", lambda loader, node: node.value.upper())
    assert loads_yaml("!up a") == "A"


@pytest.mark.parametrize("name", ["IgnoreTagLoader", "SplitTagLoader"])
def test_tag_loaders_agree_with_torchwrench(name):
    peer = pytest.importorskip("torchwrench.serialization.yaml")
    content = "a: !foo {b: !y [1]}\nc: !x 3\nd: !!python/tuple [1]\ne: !x"
    assert loads_yaml(content, Loader=globals()[name]) == peer.loads_yaml(content, Loader=getattr(peer, name))


def test_split_keys_can_be_chosen():
    loader = functools.partial(SplitTagLoader, tag_key="tag", args_key="args")
    assert loads_yaml("!x [1e3]", Loader=loader) == {"tag": "x", "args": [1000.0]}


def test_what_would_not_load_is_not_written():
    loop = []
    loop.append(loop)
    for value, cause in [(loop, "contains it"), ({torch.tensor(1): 0, 1: 0}, "duplicate key 1")]:
        with pytest.raises(ValueError, match=cause):
            dump_yaml(value)
