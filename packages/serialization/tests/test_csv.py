import collections
import csv
import dataclasses
import io
import pathlib

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings, strategies as st

from tensorwrench.serialization import dump_csv, load_csv

from .helpers import write

ROWS = [{"id": "007", "text": "a b"}, {"id": "008", "text": "null"}]
SAVED_BY_PEOPLE = {
    "clean": "id,text\n007,a b\n008,null\n",
    "no final line end": "id,text\n007,a b\n008,null",
    "doubled line ends": "id,text\r\r\n007,a b\r\r\n008,null\r\r\n",
    "semicolons": "id;text\n007;a b\n008;null\n",
    "tabs": "id\ttext\n007\ta b\n008\tnull\n",
    "bars": "id|text\n007|a b\n008|null\n",
    "sep line": "sep=;\nid;text\n007;a b\n008;null\n",
    "blank rows": "\n,\nid,text\n\n007,a b\n,\n  \n008,null\n,,\n",
    "trailing separator": "id,text,\n007,a b,\n008,null,\n",
    "trailing separator in rows": "id,text\n007,a b,\n008,null,,\n",
    "trailing separator in header": "id,text,,\n007,a b\n008,null\n",
    "all quoted": '"id","text"\n"007","a b"\n"008","null"\n',
    "space after separator": 'id, text\n007, "a b"\n008, null\n',
    "padded header": "id ,text \n007,a b\n008,null\n",
}
BROKEN = {
    "title": ("Report\n\nid,text\n1,a\n2,b\n", r"line 3: .*title rows.*skiprows=2"),
    "padded title": ("Report,\n,\nid,text\n1,a\n", r"line 3: .*title rows.*skiprows=2"),
    "title above semicolons": ("Report\nid;text\n1;a\n", r"line 2: .*title rows.*skiprows=1"),
    "title above one column": ("Bird report\n\nlabel\nowl\nwren\n", r"line 1: looks like a title"),
    "title with a comma": ("Bird report, 2024\n\nid,label\n1,owl\n", r"line 1: looks like a title"),
    "joined files": ("id,text\n1,a\nid,text\n2,b\n", r"line 3: repeats the header"),
    "title and a quoted blank": ('Bird report\n""\nlabel\nowl\n', r"line 1: looks like a title"),
    "comment above one column": ("# by hand\nlabel\nowl\n", r"line 1: looks like a comment"),
    "two header rows": ("Details,,Values\nid,text,n\n1,a,2\n", r"line 1: column 2 .* no name"),
    "duplicate column": ("\nid,text,id\n1,a,2\n", r"line 2: duplicate column 'id'"),
    "short row": ('id,text\n1,"a\nb"\n2\n', r"line 4: has 1 cell where line 1 has 2"),
    "long row": ("id,text\n1,a\n2,b\n3,c,d\n", r"line 4: has 3 cells"),
    "open quote": ('id,text\n1,"a\n2,b\n', r"line 2: a quoted cell is not closed"),
    "two delimiters": ("name;price, EUR\ntea;1,5\n", r"line 1: the delimiter is ambiguous"),
}
awkward = st.lists(st.sampled_from([*'ab ,;|\t"\r\n#=\0\ufeffé\xa0\x1c<-', "'", "1", "sep=", "```"]), max_size=4).map(
    "".join
)


def parse(text, **options):
    return load_csv(io.BytesIO(text.encode()), **options)


@st.composite
def tables(draw):
    names = draw(st.lists(awkward, min_size=1, max_size=3, unique=True))
    rows = draw(st.lists(st.tuples(*[awkward] * len(names)), min_size=1, max_size=4))
    return [dict(zip(names, row, strict=True)) for row in rows]


@pytest.mark.parametrize("case", SAVED_BY_PEOPLE)
def test_saved_by_people(case):
    assert parse(SAVED_BY_PEOPLE[case]) == ROWS


@pytest.mark.parametrize("case", SAVED_BY_PEOPLE)
def test_saved_by_people_with_pandas(case):
    rows = parse(SAVED_BY_PEOPLE[case], backend="pandas", keep_default_na=False)
    assert rows == [{"id": 7, "text": "a b"}, {"id": 8, "text": "null"}]


@pytest.mark.parametrize("case", BROKEN)
@pytest.mark.parametrize("backend", ["csv", "pandas"])
def test_errors_name_file_line_and_cause(case, backend, tmp_path):
    text, message = BROKEN[case]
    with pytest.raises(ValueError, match=rf"a\.csv, {message}"):
        load_csv(write(tmp_path / "a.csv", text), backend=backend)


@settings(max_examples=200)
@given(tables(), st.sampled_from(["a.csv", "a.tsv"]), st.sampled_from(["csv", "pandas"]), st.booleans())
def test_text_round_trips_exactly(rows, name, backend, header):
    file = io.BytesIO()
    file.name = name
    dump_csv(rows, file, backend=backend, header=header)
    file.seek(0)
    expected = rows if header else [{str(index): cell for index, cell in enumerate(row.values())} for row in rows]
    assert load_csv(file, header=header) == expected


@given(tables())
def test_the_standard_reader_agrees(rows):
    text = dump_csv(rows, escape_formulas=False).removeprefix("\ufeff")
    assert list(csv.reader(io.StringIO(text, newline=""))) == [list(rows[0]), *(list(row.values()) for row in rows)]


@pytest.mark.parametrize("cells", [["dog", "cat"], ["a;b", "c"], ["x y", "z"]])
def test_one_column(cells):
    assert parse("\n".join(["label", *cells]), orient="dict") == {"label": cells}


@pytest.mark.parametrize("backend", ["csv", "pandas"])
def test_a_row_equal_to_the_header_round_trips(backend):
    rows = [{"a": "a", "b": "b"}] * 2
    assert parse(dump_csv(rows, backend=backend)) == rows


def test_a_blank_line_inside_a_cell_is_no_sign_of_a_title():
    columns = {"Text": ["a\n\nb", "c"]}
    assert parse(dump_csv(columns), orient="dict") == columns


def test_semicolons_with_decimal_commas():
    assert parse("a;b\n1,5;2,5\n") == [{"a": "1,5", "b": "2,5"}]


def test_an_unnamed_index_column_is_kept():
    assert parse(",a\n0,x\n") == [{"": "0", "a": "x"}]


def test_skiprows():
    assert parse("Report\n\nid;text\n007;a b\n008;null\n", skiprows=2) == ROWS


@pytest.mark.parametrize("backend", ["csv", "pandas"])
def test_no_header(backend):
    assert parse("a,b,\nc,d,\n", header=False, backend=backend) == [{"0": "a", "1": "b"}, {"0": "c", "1": "d"}]


def test_no_header_keeps_a_last_column_that_starts_empty():
    assert parse("a,b,\nc,d,e\n", header=False, orient="dict")["2"] == ["", "e"]


def test_comments_are_skipped_outside_cells_only():
    assert parse('# it\'s "x\na,b\n#,\n1,"x\n# y"\n', comment_start="#") == [{"a": "1", "b": "x\n# y"}]


def test_line_numbers_count_comments():
    with pytest.raises(ValueError, match="line 4"):
        parse("#\na,b\n#\n1\n", comment_start="#")


def test_strip_content():
    assert parse('a , b\n 1 , " x,y "\n', strip_content=True) == [{"a": "1", "b": "x,y"}]


def test_quotes_as_ordinary_characters():
    assert parse('a\tb\n1\t"Go" he said\n', quoting=csv.QUOTE_NONE) == [{"a": "1", "b": '"Go" he said'}]


def test_a_sep_line_must_agree_with_the_argument():
    with pytest.raises(ValueError, match="sep=';'"):
        parse("sep=;\na;b\n", delimiter=",")


def test_long_cells_leave_the_global_limit_alone():
    limit = csv.field_size_limit()
    rows = [{"a": "x" * (limit + 1)}]
    assert parse(dump_csv(rows)) == rows
    assert csv.field_size_limit() == limit


def test_dataframe_cells_stay_text_without_the_pandas_back_end():
    assert parse("a\n007\n", orient="dataframe")["a"].tolist() == ["007"]


def test_auto_orient_follows_the_back_end():
    assert parse("a\n1\n", orient="auto") == [{"a": "1"}]
    assert parse("a\n1\n", orient="auto", backend="pandas").equals(pd.DataFrame({"a": [1]}))


def test_pandas_layout_options_pass_through():
    assert parse("1 2\n3 4\n", backend="pandas", sep=r"\s+", names=["a", "b"], header=False, orient="dict") == {
        "a": [1, 3],
        "b": [2, 4],
    }


def test_pandas_names_do_not_swallow_the_first_row():
    assert parse("1,2\n3,4\n", backend="pandas", names=["a", "b"], orient="dict") == {"a": [1, 3], "b": [2, 4]}


def test_pandas_options_need_its_back_end():
    with pytest.raises(TypeError, match=r"dtype.*backend='pandas'"):
        parse("a\n1\n", dtype=int)


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        ([], {}, ""),
        ([], {"fieldnames": ["a"]}, "a\r\n"),
        ([{"a": 1, "b": None}, {"a": 2}], {}, "a,b\r\n1,\r\n2,\r\n"),
        ([{"a": 1, "b": 2}, {"b": 4, "a": 3}], {}, "a,b\r\n1,2\r\n3,4\r\n"),
        ({"a": torch.tensor([1, 2]), "b": np.array([0.5, 1])}, {}, "a,b\r\n1,0.5\r\n2,1.0\r\n"),
        ([[1, 2], [3, 4]], {}, "1,2\r\n3,4\r\n"),
        ([[1, 2]], {"fieldnames": "ab"}, "a,b\r\n1,2\r\n"),
        ([dataclasses.make_dataclass("Row", "ab")(1, 2)], {}, "a,b\r\n1,2\r\n"),
        (["ab", "cd"], {}, "ab\r\ncd\r\n"),
        ([collections.namedtuple("Row", "a b")(1, 2)], {}, "a,b\r\n1,2\r\n"),
        ([{"a": torch.tensor(0.123456789, dtype=torch.float64)}], {}, "a\r\n0.123456789\r\n"),
        ([{"a": pathlib.Path("x"), "b": (1,)}], {"to_builtins": True}, "a,b\r\nx,[1]\r\n"),
        (pd.DataFrame({"a": [1.5]}), {}, "a\n1.5\n"),
        (pd.DataFrame({"a": [1.5]}), {"backend": "csv"}, "a\r\n1.5\r\n"),
        (pd.DataFrame({"a": [1.5]}), {"index": True, "sep": ";", "float_format": "%.2f"}, ";a\n0;1.50\n"),
        (pd.DataFrame({"a": [1.5]}), {"header": ["b"]}, "b\n1.5\n"),
        ([{"a": 1, "b": 2}], {"dialect": "excel-tab"}, "a\tb\r\n1\t2\r\n"),
        ([{"a": "x\ny"}], {"replace_newline_by": "\\n"}, "a\r\nx\\ny\r\n"),
    ],
)
def test_written_text(data, options, expected):
    assert dump_csv(data, **options) == expected


def test_aligned_content_reads_back_stripped():
    text = dump_csv(ROWS, align_content=True)
    assert len(set(map(len, text.splitlines()))) == 1
    assert parse(text, strip_content=True) == ROWS


def test_tsv_gets_tabs(tmp_path):
    assert dump_csv([{"a": 1, "b": 2}], tmp_path / "a.TSV") == "a\tb\r\n1\t2\r\n"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([{"a": 1}, {"a": 1, "b": 2}], r"row 1 has the keys \['b'\]"),
        ({"a": [1], "b": [1, 2]}, "one length"),
        ({"a": "text"}, "column 'a' must be a sequence"),
        ([[1], [1, 2]], "row 1 has 2 cells"),
        ([{1: 0, "1": 0}], "must differ"),
        ("text", "got str"),
    ],
)
def test_data_that_is_no_table(data, message):
    with pytest.raises((TypeError, ValueError), match=message):
        dump_csv(data)


FORMULAS = [
    *("=A1", "=1+1", "+A1", "-$B$2", "@SUM(A1)", "-1+1", "-1,5*2", "-(1)", "+1-555-0100", "\t=1", " =1", "\uff1dA1"),
    *("-2+3+cmd|' /C calc'!A0", '+HYPERLINK ("a")', "-Sheet1!A1", '+A1&"x"', "'=A1", "''-1+1"),
]
HARMLESS = [
    *("-1.5", "+3", "-1e-05", "-1,5", "-5%", "-inf", "+33 6 12 34", "-", "--", "a=b", "'tis", "'- yes", "a -1+1"),
    *("@ann good morning", "- yes", "- Well-known, isn't it?!", "@bob1 see http://a.b/c?d=1", "- (laughs) 2 or 3"),
]


@pytest.mark.parametrize("backend", ["csv", "pandas"])
@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("cell", FORMULAS + HARMLESS)
def test_only_formulas_are_escaped_and_all_read_back(backend, delimiter, cell):
    for rows in [{"n": "-1", cell: "a"}], [{"n": "-1", "text": cell}], [{"text": cell, "n": "-1"}]:
        for escapes in True, False:
            text = dump_csv(rows, backend=backend, delimiter=delimiter, escape_formulas=escapes)
            cells = [each for row in csv.reader(io.StringIO(text), delimiter=delimiter) for each in row]
            assert (f"'{cell}" if escapes and cell in FORMULAS else cell) in cells
            assert parse(text, escape_formulas=escapes) == rows


@pytest.mark.parametrize("options", [{}, {"nrows": 2}, {"sep": ","}, {"on_bad_lines": "skip"}], ids=str)
def test_pandas_gets_formulas_without_their_apostrophe(options):
    rows = [{"=h": "=A1,\nB", "n": -1}, {"=h": "'=A1", "n": 2}]
    assert parse(dump_csv(rows), backend="pandas", **options) == rows


def test_formulas_are_escaped_in_any_type_of_cell_and_when_aligned():
    assert dump_csv([["a"], [pathlib.Path("=A1")], [np.str_("=A1")]]) == "a\r\n'=A1\r\n'=A1\r\n"
    rows = [{"=a": "=A1", "text": "'=1"}, {"=a": "a long cell", "text": "-1"}]
    assert parse(dump_csv(rows, align_content=True), strip_content=True) == rows


@pytest.mark.parametrize("delimiter", [";", "\t", "|", ", "])
@pytest.mark.parametrize(
    ("options", "tail"),
    [
        ({"nrows": 2}, "3,c\nA note\n"),
        ({"engine": "python"}, ""),
        ({"comment": "#"}, "# A note\n"),
        ({"skipfooter": 1, "engine": "python"}, "A note\n"),
        ({"on_bad_lines": "skip"}, "3,c,d\n"),
        ({"skip_blank_lines": True}, "\n"),
        ({"names": ["n", "text"], "skiprows": 1}, ""),
    ],
    ids=str,
)
def test_pandas_options_keep_the_delimiter_and_the_check_of_quotes(delimiter, options, tail):
    table = parse(f"n,text\n1,a\n2,b\n{tail}".replace(",", delimiter), backend="pandas", orient="dict", **options)
    assert (table["n"], [cell.strip() for cell in table["text"]]) == ([1, 2], ["a", "b"])
    with pytest.raises(ValueError, match="line 2: a stray quote"):
        parse(f'n,text\n1,"a\n2,b"\n{tail}'.replace(",", delimiter[0]), backend="pandas", **options)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("last", ["", "\t2"])
@pytest.mark.parametrize("backend", ["csv", "pandas"])
def test_stray_quotes_do_not_join_rows(end, last, backend):
    texts = ['"We sail, at dawn.', "The soup is cold.", 'We never return."']
    table = end.join([f"path\tsentence{last}", *(f"{n}.mp3\t{text}{last}" for n, text in enumerate(texts))])
    with pytest.raises(ValueError, match=r"line 2: a stray quote seems to join 3 rows.*QUOTE_NONE"):
        parse(table, backend=backend)
    for delimiter in [",", ";", "|", "; "]:
        with pytest.raises(ValueError, match="line 2: a stray quote"):
            parse(table.replace("\t", delimiter), backend=backend)
    assert [row["sentence"] for row in parse(table, quoting=csv.QUOTE_NONE)] == texts
    assert len(parse(table, quoting=csv.QUOTE_MINIMAL)) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("backend", ["csv", "pandas"])
@pytest.mark.parametrize(
    ("delimiter", "text"),
    [(d, f"a{end}b{d}c") for d in "\t,;" for end in ("\n", "\r\n")] + [(",", "Dear Ann,\nyes, I do")],
)
def test_a_cell_that_looks_like_rows_round_trips(backend, delimiter, text):
    rows = [{"id": "1", "text": text}]
    assert parse(dump_csv(rows, delimiter=delimiter, backend=backend)) == rows


def test_bad_rows_can_be_left_out():
    text, errors = 'a,b\n1\n2,"open\n3,x\n\n4,"y\ny"\n5,x,y\n6,z\n', {}
    table = load_csv(io.StringIO(text), orient="dict", on_bad_row=errors.__setitem__)
    assert table == {"a": ["3", "4", "6"], "b": ["x", "y\ny", "z"]}
    assert {index: str(error).split(":")[0] for index, error in errors.items()} == {
        0: "<StringIO>, line 2",
        1: "<StringIO>, line 3",
        4: "<StringIO>, line 8",
    }
