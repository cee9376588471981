from pathlib import Path

import pytest
import torch

from tools.cuda_emulator.backends import load_emulated

VALUES = torch.arange(128.0)


def context(module):
    return module.backends()["cuda"], 1, 0, 0


def run(name):
    module = load_emulated(Path(__file__).parent)
    out, where = torch.zeros(128), context(module)
    module.run_sample(name, module.data_ptr(VALUES), module.data_ptr(out), where)
    return out


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("reverse", VALUES.view(2, 64).flip(1).flatten()),
        ("staged_copy", VALUES),
        ("warp_sum", VALUES.view(4, 32).sum(1).repeat_interleave(32)),
    ],
)
def test_right_kernels_run(name, expected):
    assert torch.equal(run(name), expected)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("no_barrier", "race in shared memory"),
        ("blocks_collide", "race in global memory"),
        ("past_the_end", r"out-of-bounds read of 4 bytes, in thread 63 of block \(1, 0, 0\)"),
        ("past_shared", "out-of-bounds write"),
        ("misaligned", "misaligned access"),
        ("overflow", "integer overflow"),
        ("diverged", "deadlock"),
    ],
)
def test_wrong_kernels_are_caught(name, message):
    with pytest.raises(RuntimeError, match=message):
        run(name)


def test_a_copy_that_is_not_waited_for_reads_as_nan():
    assert run("no_wait").isnan().all()


def test_tensor_core_instructions_give_the_matrix_product():
    module = load_emulated(Path(__file__).parent)
    a, b, c = torch.randn(16, 16).half(), torch.randn(16, 8).half(), torch.empty(16, 8)
    where = context(module)
    module.matrix_product(*map(module.data_ptr, (a, b, c)), where)
    torch.testing.assert_close(c, a.float() @ b.float())
