import decimal
import functools
import json

import pytest
import torch
from hypothesis import given, settings, strategies as st

from tensorwrench.serialization import dump_json, dump_to, dumps_json, load_json, loads_json, save_json

from .helpers import write

text = st.text('a"\\[]{}:,é\n', max_size=5)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3),
    max_leaves=8,
)


@given(values)
def test_agrees_with_the_standard_library(value):
    assert dumps_json(value) == json.dumps(value, indent=4, ensure_ascii=False)
    assert loads_json(json.dumps(value)) == value


@settings(max_examples=150)
@given(st.lists(st.tuples(text, values), max_size=3))
def test_duplicates_are_found_exactly(pairs):
    content = "[{" + ",".join(f"{json.dumps(key)} :{json.dumps(value)}" for key, value in pairs) + "}]"
    expected = [dict(pairs)] if len(dict(pairs)) == len(pairs) else "refused"
    assert loads_json(content, on_error="default", default="refused") == expected


def test_a_duplicate_is_located(tmp_path):
    with pytest.raises(json.JSONDecodeError, match=r"a\.json: Duplicate key 'a': line 3"):
        load_json(write(tmp_path / "a.json", '{"a": {"a": 1},\n"b": 2,\n"\\u0061": 3}'))


def test_duplicates_are_refused_with_a_custom_decoder():
    with pytest.raises(json.JSONDecodeError, match="Duplicate"):
        loads_json('{"a": 1, "a": 2}', cls=type("Decoder", (json.JSONDecoder,), {}))


def test_a_pairs_hook_receives_duplicates():
    assert loads_json('{"a": 1, "a": 2}', object_pairs_hook=list) == [("a", 1), ("a", 2)]


def test_hooks_are_used():
    assert loads_json('{"a": 0.1}', object_hook=lambda x: x["a"], parse_float=decimal.Decimal) == decimal.Decimal("0.1")


def test_nesting_up_to_the_limit():
    assert str(loads_json("[" * 200 + "]" * 200)) == "[" * 200 + "]" * 200


@pytest.mark.parametrize("content", ["[" * 201 + "]" * 201, "[" * 1_000_000, '{"a":' * 5000], ids=range(3))
def test_nesting_past_the_limit(content):
    with pytest.raises(json.JSONDecodeError, match="limit of 200"):
        loads_json(content)


def test_brackets_in_text_are_not_nesting():
    assert loads_json(json.dumps(['\\"' + "[" * 500])) == ['\\"' + "[" * 500]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[1,\n]", "trailing comma"),
        ("// a\n1", "comments"),
        ("{'a': 1}", "double quotes"),
        ("{}\n{}", "load_jsonl"),
        ("", "empty"),
        ("[1", "too soon"),
    ],
)
def test_syntax_errors_name_the_cause(content, cause):
    with pytest.raises(json.JSONDecodeError, match=cause):
        loads_json(content)


def test_streaming_writes_the_same_text(tmp_path):
    value = {"a": list(range(3000))}
    save_json(value, tmp_path / "a.json")
    assert (tmp_path / "a.json").read_text() == dumps_json(value)


def test_tensors_need_to_builtins():
    with pytest.raises(TypeError, match="to_builtins=True"):
        dump_json(torch.ones(1))
    assert dump_json(torch.ones(1), to_builtins=True, indent=None) == "[1.0]"


def test_an_undecodable_file_name_round_trips(tmp_path):
    dump_json(["a\udce9"], tmp_path / "a.json")
    assert load_json(tmp_path / "a.json") == ["a\udce9"]


def test_on_error_is_checked():
    with pytest.raises(ValueError, match="on_error must be one of 'raise', 'default', got 'ignore'"):
        loads_json("1", on_error="ignore")


def nested(depth):
    return functools.reduce(lambda inner, level: {"a": inner} if level % 2 else (inner,), range(depth), 0)


@pytest.mark.parametrize("extension", ["json", "jsonl"])
@pytest.mark.parametrize("return_content", [True, False])
@pytest.mark.parametrize(
    "value",
    [{1: 0, "1": 0}, [{"a": {True: 0, "true": 0}}], {None: 0, "null": 0}, {1.5: 0, "1.5": 0}, nested(201), Ellipsis],
    ids=range(6),
)
def test_what_would_not_load_is_not_written(value, return_content, extension, tmp_path):
    path = write(tmp_path / f"a.{extension}", "1")
    with pytest.raises(ValueError, match=r"would both be|limit: 200"):
        dump_to([value], path, return_content=return_content, default=lambda _: {2: 0, "2": 0})
    assert path.read_text() == "1"


def test_what_just_loads_is_written():
    assert loads_json(dump_json({1: 0, "2": 0, None: 0})) == {"1": 0, "2": 0, "null": 0}
    assert loads_json(dump_json(nested(200))) == json.loads(json.dumps(nested(200)))


def test_a_list_that_holds_itself_twice_is_refused():
    loop = []
    loop += [loop, loop]
    for backend in ("json", "jsonl"):
        with pytest.raises(ValueError, match="refers to itself"):
            dump_to([loop], saving_backend=backend)
