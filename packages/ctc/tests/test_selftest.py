"""The selftest passes on right kernels, and fails on each kind of broken one."""

import dataclasses
import itertools
import json
import sys

import pytest
import torch

from tensorwrench.ctc import _selftest, backend
from tensorwrench.ctc._kernels import kernels
from tensorwrench.native._selftest import command
from tensorwrench.native._selftest.checking import check
from tensorwrench.native._selftest.entries import Timing
from tools.cuda_emulator.backends import unsettled


def test_the_small_cases_pass_on_the_gpu_kernels(gpu_kernels):
    for case in itertools.chain.from_iterable(entry.cases() for entry in _selftest.ENTRIES):
        if not case.large:
            assert not check(case, kernels, gpu_kernels, [backend(gpu_kernels)])[0].problems, case.name


@pytest.fixture
def selftest(monkeypatch, capsys, tmp_path):
    """Run the wheel's command on a few cases. Return its status, what it printed, and its JSON."""
    loss = _selftest.ENTRIES[0]
    few = dataclasses.replace(
        loss, cases=lambda: list(loss.cases())[:3], timings=lambda _: [Timing("idle", list, list)]
    )
    monkeypatch.setattr(_selftest, "ENTRIES", [few])

    def run(device="cpu"):
        file = tmp_path / "report.json"
        monkeypatch.setattr(sys, "argv", ["ctc", "selftest", "--device", device, "--json", str(file)])
        status = command.main("tensorwrench.ctc")
        return status, "".join(capsys.readouterr()), json.loads(file.read_text()) if file.exists() else None

    return run


def test_it_passes_on_every_instruction_set(selftest):
    status, text, report = selftest()
    assert (status, text.split()[-1], report["passed"], report["version"]) == (0, "PASSED", True, 1)
    (operator,) = report["operators"]
    assert [each["backend"] for each in operator["checks"]] == [name for name in kernels.codes if name != "cuda"]
    assert operator["times"][0]["speed_up"] > 0 and 0 < operator["checks"][0]["cases"][0]["error"] < 1e-5


def past_the_end(gradient, _):
    gradient.as_strided((gradient.numel() + 1,), (1,))[-1] = 0


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda gradient, _: gradient[0, 0, 0].add_(1e-3), "over the limit"),
        (lambda gradient, _: gradient[-1, -1, -1].fill_(torch.nan), "its error is inf"),
        (past_the_end, "it wrote outside a buffer"),
        (lambda _, scores: scores.data[0, 0, 0].add_(1), "it changed an input"),
        (lambda gradient, _: gradient.view(7, -1), "it raised RuntimeError"),
    ],
)
def test_it_fails_on_a_broken_kernel(selftest, monkeypatch, damage, message):
    kernel = kernels.module.expand_gradient

    def broken(target, names, values, traced):
        gradient = kernel(target, names, values, traced)
        damage(gradient, values[names.index("log_probs")])
        return gradient

    monkeypatch.setattr(kernels.module, "expand_gradient", broken)
    status, text, report = selftest()
    assert (status, text.split()[-1], report["passed"]) == (1, "FAILED", False)
    assert message in text


@pytest.mark.parametrize("asked", [False, True])
def test_the_fallback_passes_only_if_it_was_asked_for(selftest, monkeypatch, asked):
    monkeypatch.setenv("TENSORWRENCH_BACKEND", "pytorch" if asked else "")
    with unsettled(kernels, module=None, _import_problem="it is missing"):
        status, text, _ = selftest()
    assert "pytorch: 3 of 3 cases right" in text
    assert (status, "nobody asked for it, because it is missing" in text) == (0 if asked else 1, not asked)


def test_it_fails_on_a_missing_device(selftest):
    status, text, _ = selftest("cuda:99")
    assert status == 1 and "--device cuda:99 cannot be used here" in text
