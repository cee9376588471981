"""Build the manual as a site with search. A broken link, or a page that the index leaves out, is an error."""

import argparse
import logging
from pathlib import Path

from mkdocs.exceptions import Abort

from .build import build


def main() -> None:
    parser = argparse.ArgumentParser(prog="site", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder, or one with an earlier site")
    folder = parser.parse_args().folder.expanduser().absolute()
    logging.basicConfig(format="%(message)s")
    try:
        build(Path(__file__).parents[2], folder)
    except (Abort, OSError) as error:
        parser.exit(1, f"site: {error}\n")
    print(f"Wrote the site. To read it, run: python3 -m http.server --bind 127.0.0.1 --directory {folder}")


if __name__ == "__main__":
    main()
