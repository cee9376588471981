"""How the native layer chooses a backend: by the environment, and by a known answer on a GPU."""

import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from tensorwrench.ctc import backend, ctc_loss
from tensorwrench.ctc._kernels import kernels
from tensorwrench.native import _kernels as native_kernels
from tools.cuda_emulator.backends import cpu_backends, load_emulated, unsettled

from .helpers import assert_near, ours, peer, random_case

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("name", [*cpu_backends(kernels), "pytorch"])
def test_the_variable_forces_a_backend_without_a_warning(name, monkeypatch):
    monkeypatch.setenv("TENSORWRENCH_BACKEND", name)
    case = random_case(12, 2, 5, 4)
    with unsettled(kernels):
        assert_near(ours(case, "cpu", from_logits=True), peer(case), 1e-5)
        assert backend("cpu") == name
        assert (kernels.target(case.scores.device).module is None) == (name == "pytorch")


@pytest.mark.parametrize("name", ["fast", "AVX2", "neon" if "avx2" in kernels.codes else "avx2", "cuda"])
def test_an_impossible_name_is_an_error(name, monkeypatch):
    monkeypatch.setenv("TENSORWRENCH_BACKEND", name)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    message = f"TENSORWRENCH_BACKEND.* must be one of .*'portable', 'pytorch', got '{name}'"
    with unsettled(kernels), pytest.raises(ValueError, match=message):
        ctc_loss(*random_case(12, 2, 5, 4))


def test_a_module_of_another_release_is_an_error():
    with unsettled(kernels, module=SimpleNamespace()), pytest.raises(ImportError, match="from the same release"):
        ctc_loss(*random_case(12, 2, 5, 4))


@pytest.fixture
def first_call(monkeypatch):
    """The emulator as a GPU that has not been used yet. It yields the module, and the kernels that have run."""
    module, calls = load_emulated(Path(__file__).parent), []
    module.configure()
    forward = module.loss_forward
    monkeypatch.setattr(module, "loss_forward", lambda *args: calls.append(1) or forward(*args), raising=False)
    monkeypatch.setattr(torch.Tensor, "data_ptr", lambda tensor: module.data_ptr(tensor), raising=False)
    with unsettled(kernels, module=module, _probe=lambda _: ("cuda", "")):
        yield module, calls


def test_the_known_answer_is_checked_once_and_draws_no_random_number(first_call):
    case, state = random_case(12, 2, 5, 4), torch.get_rng_state()
    with torch.inference_mode():
        ctc_loss(*case), ctc_loss(*case)
    assert (len(first_call[1]), backend("cpu")) == (3, "cuda")
    assert torch.equal(torch.get_rng_state(), state)


def test_the_known_answer_waits_for_the_end_of_a_capture(first_call, monkeypatch):
    case = random_case(12, 2, 5, 4)
    for capturing, calls in [(True, 1), (True, 2), (False, 4), (False, 5)]:
        monkeypatch.setattr(native_kernels, "_is_capturing", lambda _, capturing=capturing: capturing)
        ctc_loss(*case)
        assert len(first_call[1]) == calls


def crash(*_):
    raise RuntimeError("no kernel image")


@pytest.mark.parametrize(
    ("broken", "message"), [(lambda *_: torch.zeros(2, 1, 3), "a wrong answer"), (crash, "no kernel image")]
)
def test_a_broken_kernel_warns_once_and_gives_way_to_the_fallback(first_call, monkeypatch, broken, message):
    monkeypatch.setattr(first_call[0], "expand_gradient", broken, raising=False)
    case = random_case(12, 2, 5, 4)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            assert_near(ours(case, "cpu", from_logits=True), peer(case), 1e-5)
    assert [message in str(warning.message) for warning in caught] == [True]
    assert backend("cpu") == "pytorch"


def test_a_gpu_passes_whatever_its_debug_mode(gpu):
    torch.cuda.set_sync_debug_mode("error")
    try:
        with unsettled(kernels):
            assert backend(gpu) == "cuda"
        assert torch.cuda.get_sync_debug_mode() == 2
    finally:
        torch.cuda.set_sync_debug_mode("default")
