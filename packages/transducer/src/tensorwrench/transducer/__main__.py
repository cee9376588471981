"""`python -m tensorwrench.transducer selftest`."""

from ..native._selftest.command import main

if __name__ == "__main__":
    raise SystemExit(main(__package__))
