from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given, strategies as st

from tensorwrench.hub._files import last_segment, name_from_header


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("attachment; filename=a.pt", "a.pt"),
        ('attachment; FILENAME="a; b.pt"; size=3', "a; b.pt"),
        ("attachment; filename=plain.pt; filename*=UTF-8''%C3%A9.pt", "é.pt"),
        ('inline; filename="é.pt"'.encode().decode("latin-1"), "é.pt"),
        ("filename=a.pt", "a.pt"),
        ("attachment; filename*=UTF-8''..%2F..%2Fa.pt", "a.pt"),
        ('attachment; filename=".bashrc"', "bashrc"),
        ('attachment; filename="C:a.pt"', "a.pt"),
        ('attachment; filename=".."', None),
        (f'attachment; filename="{"n" * 300}"', None),
        ("attachment; filename*=idna''a", None),
        ("attachment", None),
        ("", None),
    ],
)
def test_name_from_header(header, name):
    assert name_from_header(header) == name


def test_a_header_that_gives_two_names_raises_nothing():
    assert name_from_header("attachment; filename*=a; filename*0=b") in (None, "b")  # Python 3.14 can parse it.


@pytest.mark.parametrize(("path", "name"), [("/a/b.pt", "b.pt"), ("/..%2Fb", "..%2Fb"), ("/a/", None), ("/a/..", None)])
def test_last_segment(path, name):
    assert last_segment(path) == name


@given(st.text("./\\ a:\0\n%\"';*=é", max_size=12), st.booleans())
def test_any_suggestion_is_a_plain_visible_name(text, encoded):
    name = name_from_header(f"a; filename*=UTF-8''{quote(text, safe='')}" if encoded else f"a; filename={text}")
    assert name is None or (Path("root", name).parent == Path("root") and name.isprintable() and name[0] != ".")
