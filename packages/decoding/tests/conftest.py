import pytest

from tensorwrench.decoding import _C  # noqa: F401  Without it, the "compiled" cases would test the twins.


@pytest.fixture(params=["compiled", "twin"])
def either_decoder(request, monkeypatch):
    """Runs a test on the compiled classes, and on their twins in Python."""
    monkeypatch.setenv("TENSORWRENCH_BACKEND", "pytorch" if request.param == "twin" else "")
    return request.param
