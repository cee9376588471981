"""Gather the pages in the repository's own layout, so that one link works both in the checkout and on the site."""

import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import mkdocs.commands.build
import mkdocs.config

from . import commands, docstrings

PAGES = ["*.md", "docs/**/*.md", "docs/**/*.png", "tools/*/README.md"]
INDEX = "docs/README.md"
_MARKER = ".tensorwrench-site"


def navigation(index: str) -> list[Any]:
    """Make the site's menu from the index: each heading is a section, and each item that opens with a link a page."""
    menu: list[Any] = [{"Home": "README.md"}, {"Contents": INDEX}]
    sections = [menu]
    for level, heading, title, page in re.findall(r"(?m)^(?:#(#+) (.+)|- \[(.+?)\]\((.+?)\))", index):
        if heading:
            sections[len(level) :] = [[]]
            sections[-2].append({heading: sections[-1]})
        else:
            sections[-1].append({title.replace("`", ""): page[3:] if page.startswith("../") else f"docs/{page}"})
    return menu


def build(repository: Path, folder: Path) -> None:
    """Write the site to `folder`. MkDocs logs each problem, and then raises Abort."""
    if folder.exists() and any(folder.iterdir()) and not (folder / _MARKER).exists():
        raise FileExistsError(f"{folder} holds other files, which the site would replace; name a new folder")
    with tempfile.TemporaryDirectory() as temporary:
        pages, sources = Path(temporary, "pages"), Path(temporary, "sources")
        for file in (file for pattern in PAGES for file in repository.glob(pattern)):
            copy = pages / file.relative_to(repository)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
            if file.suffix == ".md" and commands.PLACEHOLDER in (text := file.read_text()):
                copy.write_text(text.replace(commands.PLACEHOLDER, commands.reference(repository)))
        shutil.copyfile(Path(__file__).with_name("style.css"), pages / "style.css")
        docstrings.gather_sources(repository, sources)
        config = mkdocs.config.load_config(
            str(Path(__file__).with_name("mkdocs.yml")),
            docs_dir=str(pages),
            site_dir=str(folder),
            nav=navigation((repository / INDEX).read_text()),
            plugins=["search", {"mkdocstrings": docstrings.settings(sources)}],
        )
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _MARKER).touch()  # MkDocs empties the folder, but for its hidden files.
        mkdocs.commands.build.build(config)
