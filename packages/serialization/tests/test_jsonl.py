import io
import json

import pytest
from hypothesis import given, strategies as st

from tensorwrench.serialization import dump_jsonl, load_jsonl

from .helpers import write


@given(st.lists(st.text("a\n\r\u2028\x85\ufeff ") | st.lists(st.integers(), max_size=2), max_size=3))
def test_round_trip(records):
    assert load_jsonl(io.StringIO(dump_jsonl(records))) == records


def test_blank_lines_and_inner_marks_are_skipped():
    assert load_jsonl(io.StringIO('\n{"a": 1}\n \t\n\ufeff{"a": 2}\n\n')) == [{"a": 1}, {"a": 2}]


@pytest.mark.parametrize(
    ("last", "cause"),
    [('{"a": 1, "a": 2}', "Duplicate key 'a'"), ('{"a": ', "cut short"), ("{} {}", "Text after"), ("[" * 300, "limit")],
)
def test_errors_give_the_file_and_line(last, cause, tmp_path):
    with pytest.raises(json.JSONDecodeError, match=rf"a\.jsonl: .*{cause}.*: line 3 "):
        load_jsonl(write(tmp_path / "a.jsonl", f'{{"a": 1}}\r\n\r\n{last}\r\n'))


def test_a_mapping_is_not_a_list_of_records():
    with pytest.raises(TypeError, match="got a dict"):
        dump_jsonl({"a": 1})


def test_indent_is_refused():
    with pytest.raises(ValueError, match="indent must be None"):
        dump_jsonl([{}], indent=2)


def test_a_separator_with_a_line_end_is_refused():
    with pytest.raises(ValueError, match="separators must keep each record on one line"):
        dump_jsonl([[1, 2]], separators=(",\n", ":"))
