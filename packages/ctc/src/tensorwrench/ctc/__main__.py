"""`python -m tensorwrench.ctc selftest`."""

from ..core._native.selftest.command import main

if __name__ == "__main__":
    raise SystemExit(main(__package__))
