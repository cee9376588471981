"""The convolution's part of the selftest. packages/ctc tests the command."""

import itertools

from tensorwrench.lightconv import _selftest, backend
from tensorwrench.lightconv._kernels import kernels
from tensorwrench.native._selftest.checking import check


def test_the_small_cases_pass(anywhere):
    for case in itertools.chain.from_iterable(entry.cases() for entry in _selftest.ENTRIES):
        if not case.large:
            assert not check(case, kernels, anywhere, [backend(anywhere)])[0].problems, case.name


def test_the_known_answer_is_right(cuda_kernels):
    assert kernels._check_known_answer(cuda_kernels) == ""
