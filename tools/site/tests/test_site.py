import json
import shutil
from pathlib import Path

import pytest

pytest.importorskip("mkdocs")

from mkdocs.exceptions import Abort

from tools.site.build import build, navigation

REPOSITORY = Path(__file__).parents[3]


def test_the_manual_builds_and_its_search_finds_pages_names_and_commands(tmp_path):
    build(REPOSITORY, tmp_path)
    entries = json.loads((tmp_path / "search/search_index.json").read_text())["docs"]
    texts = {entry["location"]: entry["text"] for entry in entries}
    assert "zero_infinity" in texts["docs/reference/ctc.html#tensorwrench.ctc.ctc_loss"]
    assert "--skip-bad" in texts["docs/reference/commands.html#pack"]
    assert "docs/how-to/install.html" in texts
    assert sum(location.endswith(".BeamDecoder") for location in texts) == 1


@pytest.fixture
def small(tmp_path):
    (tmp_path / "repository/docs").mkdir(parents=True)
    (tmp_path / "repository/README.md").write_text("# Home\n")
    (tmp_path / "repository/docs/README.md").write_text("# Index\n\n## Part\n\n- [Page](page.md) is one.\n")
    return tmp_path / "repository"


@pytest.mark.parametrize("link", ["missing.md", "../README.md#missing", "#missing", "missing.png", "../tools/missing"])
def test_a_broken_link_fails(link, small, tmp_path, caplog):
    (small / "docs/page.md").write_text(f"# Page\n\n[good](../README.md#home), [bad]({link})\n")
    with pytest.raises(Abort, match="1 warnings"):
        build(small, tmp_path / "site")
    assert link in caplog.text


def test_only_an_earlier_site_is_replaced(small, tmp_path):
    (small / "docs/page.md").write_text("# Page\n")
    build(small, tmp_path / "site")
    build(small, tmp_path / "site")
    shutil.copytree(small, tmp_path / "notes")
    with pytest.raises(FileExistsError, match="holds other files"):
        build(small, tmp_path / "notes")
    assert (tmp_path / "notes/README.md").exists()


def test_the_menu_follows_the_index():
    index = "# Index\n## A\n- [One](1.md), [not](x.md)\n### B\n- [`Two`](2.md)\n## C\n- [Log](../LOG.md)\n"
    assert navigation(index)[2:] == [
        {"A": [{"One": "docs/1.md"}, {"B": [{"Two": "docs/2.md"}]}]},
        {"C": [{"Log": "LOG.md"}]},
    ]
