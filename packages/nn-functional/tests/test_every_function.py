"""What holds for every function in `cases.CASES`."""

import subprocess
import sys

import pytest
import torch
from torch.utils._pytree import tree_leaves

from tensorwrench.nn import functional as F

from .cases import CASES, STATIC, assert_same, make_batch

every = pytest.mark.parametrize("name", CASES)
static = pytest.mark.parametrize("name", STATIC)


@pytest.fixture
def compiled():
    torch.compiler.reset()
    return lambda function, **options: torch.compile(function, fullgraph=True, backend="aot_eager", **options)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.peer])
def test_agrees_with_torchwrench(name):
    pytest.importorskip("torchwrench")
    peer = pytest.importorskip("torchwrench.nn.functional")
    ours = CASES[name](make_batch())
    torch.manual_seed(0)
    assert_same(ours, CASES[name].call(peer, make_batch()))


@every
def test_leaves_inputs_unchanged(name):
    batch = make_batch()
    CASES[name](batch)
    assert_same(vars(batch), vars(make_batch()), rtol=0, atol=0)


@every
def test_ignores_strides(name, device):
    def scattered(x):
        reverse = list(range(x.ndim))[::-1]
        return torch.stack([x.permute(reverse)] * 2, -1).to(device)[..., 1].permute(reverse)

    assert_same(CASES[name](make_batch().map(scattered)), CASES[name](make_batch()), check_device=False)


@every
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64], ids=str)
def test_other_precisions_only_round_the_result(name, dtype, device):
    actual = CASES[name](make_batch(dtype=dtype).map(lambda x: x.to(device)))
    eps = 2 * max(torch.finfo(dtype).eps, torch.finfo(torch.float32).eps)
    assert_same(actual, CASES[name](make_batch()), check_dtype=False, check_device=False, rtol=eps, atol=eps)


@every
def test_empty_batch_keeps_rank_and_dtype(name, device):
    empty = CASES[name](make_batch(0).map(lambda x: x.to(device)))
    if isinstance(empty, list):
        assert empty == []
    else:
        full = CASES[name](make_batch())
        assert [(x.ndim, x.dtype) for x in tree_leaves(empty)] == [(x.ndim, x.dtype) for x in tree_leaves(full)]


@static
def test_needs_no_values_on_the_meta_device(name):
    actual = tree_leaves(CASES[name](make_batch().map(lambda x: x.to("meta"))))
    expected = tree_leaves(CASES[name](make_batch()))
    assert [(x.shape, x.dtype, x.is_meta) for x in actual] == [(x.shape, x.dtype, True) for x in expected]


@pytest.mark.parametrize("name", [*STATIC, "cat_padded_batch", "activity_to_segments", "lengths_to_pad_mask, longest"])
def test_compiles_to_one_graph(name, compiled):
    if not CASES[name].static and torch.__version__ < "2.10":
        pytest.skip("older compilers take no shapes that depend on values")
    expected = CASES[name](make_batch())
    function = compiled(lambda batch: CASES[name].call(F, batch))
    torch.manual_seed(0)
    assert_same(function(make_batch()), expected)


@static
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_never_waits_for_the_gpu(name):
    batch = make_batch().map(torch.Tensor.cuda)
    torch.cuda.set_sync_debug_mode("error")
    try:
        result = CASES[name](batch)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_same(result, CASES[name](make_batch()), check_device=False)


@pytest.mark.parametrize(
    "name", ["masked_mean", "pad_and_stack_rec", "multi_indices_to_multihot", "resample_nearest_rates", "pad_dim"]
)
def test_compiles_with_dynamic_shapes(name, compiled):
    function = compiled(lambda batch: CASES[name].call(F, batch), dynamic=True)
    for size in (3, 5):
        assert_same(function(make_batch(size)), CASES[name](make_batch(size)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: F.index_to_onehot(x, 3, padding_idx=-1), "below num_classes"),
        (lambda x: F.get_inverse_perm(x), "exactly once"),
        (lambda x: F.find(7, x), "missing"),
        (lambda x: F.lengths_to_ratios(x * 2**23), "need max_len"),
    ],
)
def test_compiled_code_still_checks_values(call, message, compiled):
    with pytest.raises(RuntimeError, match=message):
        compiled(call)(torch.tensor([0, 3]))


def test_value_checks_work_under_vmap():
    logits = torch.randn(3, 4)
    assert torch.equal(torch.vmap(F.probs_to_index)(logits), logits.argmax(-1))
    with pytest.raises(ValueError, match="NaN"):
        torch.vmap(F.probs_to_index)(logits * torch.nan)


def test_nothing_imports_an_optional_library():
    code = """
import sys, torch
from tensorwrench import nn, optim
for package in (nn, nn.functional, optim):
    [getattr(package, name) for name in package.__all__]
nn.functional.pad_and_stack_rec([[1], []]), nn.functional.deep_equal(object(), torch.ones(1))
print(sorted({"pandas", "h5py", "yaml", "torchwrench", "torch._dynamo"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this torch has no TorchScript")
@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:`torch.jit.trace` is deprecated")
@pytest.mark.parametrize("longest", [False, True])
def test_a_trace_records_no_shortcut_and_no_size(longest):
    def pool(x, lengths):
        mask = F.lengths_to_non_pad_mask(lengths, None if longest else x.shape[1])
        return F.masked_mean(x, mask[..., None], dim=1)

    traced = torch.jit.trace(pool, (torch.ones(2, 500, 80), torch.tensor([3, 500])))
    x = F.pad_and_stack_rec([torch.ones(2, 80), torch.ones(7, 80)], torch.nan)
    assert_same(traced(x, torch.tensor([2, 7])), torch.ones(2, 80))
