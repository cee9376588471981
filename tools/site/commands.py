"""Write the reference of the commands from their own argument parsers."""

import argparse
import html
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

PLACEHOLDER = "<!-- The site puts each command's help here. -->"


def reference(repository: Path) -> str:
    """Run this module on the packages' source. Help needs no compiled module, so the site needs no compiler."""
    path = [*sorted(repository.glob("packages/*/src")), *sys.path]
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(os.path.abspath(str(each)) for each in path),
        "COLUMNS": "80",
    }
    return subprocess.check_output([sys.executable, "-m", __name__], env=environment, encoding="utf-8")


def describe(parser: argparse.ArgumentParser) -> Iterator[str]:
    """Yield a section of Markdown for each subcommand."""
    for group in parser._actions:
        if not isinstance(group, argparse._SubParsersAction):
            continue
        for summary in group._choices_actions:
            command = group.choices[summary.dest]
            yield f"## {command.prog.partition(' ')[2]}\n"
            text = command.description or f"{summary.help}."
            yield html.escape(text[0].upper() + text[1:], quote=False) + "\n"
            yield f"```text\n{command.format_usage()}```\n"
            if rows := list(_argument_rows(command)):
                yield "\n".join(["| Argument | Meaning |", "|---|---|", *rows, ""])
            yield html.escape(command.epilog or "", quote=False) + "\n"
            yield from describe(command)


def _argument_rows(command: argparse.ArgumentParser) -> Iterator[str]:
    formatter = command._get_formatter()
    for action in command._actions:
        if action.dest != "help" and action.help != argparse.SUPPRESS:
            meaning = html.escape(formatter._expand_help(action), quote=False) if action.help else ""
            yield f"| `{formatter._format_action_invocation(action)}` | {meaning.replace('|', '&#124;')} |"


if __name__ == "__main__":
    from tensorwrench._cli import _parser

    print(*describe(_parser()), sep="\n")
