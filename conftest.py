"""Settings and fixtures for every test, under Bazel and under plain pytest."""

import os

import pytest
import torch
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def pytest_itemcollected(item):
    """Mark the tests that tools/gpu_check selects."""
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    reasons = [mark.kwargs.get("reason", "") for mark in item.iter_markers("skipif")]
    on_gpu = [name for name, value in parameters.items() if isinstance(value, str) and value == "cuda"]
    if on_gpu or any("GPU" in reason for reason in reasons):
        item.add_marker("gpu")
    if {"anywhere", "native", "gpu_kernels", "cuda_kernels"}.intersection(on_gpu):
        item.add_marker("small")


def _fail_for_a_missing_library(report):
    """Under Bazel every library is locked, so a test that skips for one would never run anywhere."""
    if report.skipped and "TEST_TMPDIR" in os.environ and "could not import" in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"{report.longrepr[2]}: add its lock to the target's test_deps"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_for_a_missing_library((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_for_a_missing_library((yield))


@pytest.fixture(autouse=True)
def _isolated(request, tmp_path_factory, monkeypatch):
    """Seed torch, and give each documentation example an empty working folder and home."""
    torch.manual_seed(0)
    if isinstance(request.node, pytest.DoctestItem):
        folder = tmp_path_factory.mktemp("example")
        monkeypatch.chdir(folder)
        monkeypatch.setenv("HOME", str(folder))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    return torch.device(request.param)
