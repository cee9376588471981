import os

import pytest

from .server import Server


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch, tmp_path_factory):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("TENSORWRENCH_", "TORCHWRENCH_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """Record each back-off instead of sleeping through it."""
    seconds = []
    monkeypatch.setattr("tensorwrench.hub._transfer.sleep", seconds.append)
    return seconds


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def second():
    with Server() as running:
        yield running
