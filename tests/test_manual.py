"""The manual's examples that are not doctests."""

import re
import shlex
from pathlib import Path

import pytest

from tensorwrench._cli import _parser

REPOSITORY = Path(__file__).parents[1]
PAGES = [REPOSITORY / "README.md", *REPOSITORY.glob("docs/**/*.md"), *REPOSITORY.glob("packages/*/README.md")]


def commands(page):
    """Yield the arguments of each `tensorwrench` command in a shell block, but for synopses with [options]."""
    for block in re.findall(r"(?ms)^```(?:sh|console)\n(.*?)^```", page.read_text()):
        for arguments in re.findall(r"(?m)^(?:\$ |torchrun .* -m )?tensorwrench (.*)", block.replace("\\\n", " ")):
            if " [-" not in arguments and "--help" not in arguments:
                yield shlex.split(re.split(r" [>|] ", arguments)[0], comments=True)


@pytest.mark.parametrize("page", [page for page in sorted(PAGES) if any(commands(page))], ids=lambda page: page.stem)
def test_the_commands_have_the_arguments_that_a_page_shows(page):
    for arguments in commands(page):
        assert callable(_parser().parse_args(arguments).run), arguments
