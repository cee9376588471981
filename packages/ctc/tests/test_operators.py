"""Compilers, exporters, function transforms and tensor subclasses."""

import io
from pathlib import Path

import pytest
import torch
import torch.export.passes
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

from tensorwrench.ctc import CTCLoss, _operators, ctc_loss, forced_align
from tensorwrench.native import _memory as memory

from .helpers import ours, random_case

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*:DeprecationWarning")


@pytest.fixture
def case(device):
    return random_case(10, 3, 6, 4).to(device)


@pytest.mark.parametrize("concatenated", [False, True])
def test_the_operator_gives_the_eager_bits(anywhere, concatenated):
    case = random_case(10, 3, 6, 4)
    case = case.concatenated() if concatenated else case._replace(targets=case.targets.repeat(1, 4))

    def operator(*arguments, **_):
        return _operators.loss_forward.overload(*arguments, 0, 0, False, True, True)[0]

    assert_close(ours(case, anywhere, function=operator), ours(case, anywhere, from_logits=True), rtol=0, atol=0)


@pytest.mark.parametrize("reduction", [0, 1])
def test_opcheck_forward(case, reduction):
    scores = case.scores.transpose(0, 1).contiguous().transpose(0, 1).requires_grad_()
    torch.library.opcheck(_operators.loss_forward.overload, (scores, *case[1:], 0, reduction, False, True, True))


def test_opcheck_backward(case):
    loss, saved = _operators.loss_forward.overload(*case, 0, 0, False, True, True)
    torch.library.opcheck(_operators.loss_backward.overload, (torch.ones_like(loss), saved, *case, 0, 0, True))


def test_opcheck_backward_of_an_eager_call(case):
    loss, saved = _operators.loss_forward.overload(*case, 0, 0, False, True, True)
    torch.library.opcheck(_operators.expand_gradient.overload, (torch.ones_like(loss), saved, case.scores, True, 15))


def test_opcheck_alignment(case):
    torch.library.opcheck(_operators.best_path.overload, (*case, 0))


@pytest.mark.parametrize("form", ["padded", "concatenated", "lists"])
def test_compiles_to_one_graph(case, device, form):
    def function(scores, targets, input_lengths, target_lengths, **options):
        lengths = ([10, 9, 8], (4, 0, 2)) if form == "lists" else (input_lengths, target_lengths)
        return ctc_loss(scores, targets, *lengths, **options)

    torch.compiler.reset()
    case = case.concatenated() if form == "concatenated" else case
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    assert_close(*(ours(case, device, function=f, from_logits=True) for f in (compiled, function)), rtol=0, atol=0)


@pytest.mark.skipif(torch.__version__ < "2.7", reason="torch 2.6 compiles again when the lesser of two sizes changes")
def test_one_compilation_serves_other_shapes(device):
    torch.compiler.reset()
    compiled = torch.compile(ctc_loss, fullgraph=True, dynamic=True, backend="aot_eager")
    for index, shape in enumerate([(10, 3, 6, 4), (17, 5, 3, 7), (12, 4, 30, 2)]):
        case = random_case(*shape)
        with torch.compiler.set_stance("fail_on_recompile" if index else "default"):
            assert_close(ours(case, device, function=compiled), ours(case, device), rtol=0, atol=0)


def test_alignment_compiles(case):
    assert_close(torch.compile(forced_align, fullgraph=True, backend="aot_eager")(*case), forced_align(*case))


def test_compiled_calls_still_check_values():
    with pytest.raises(RuntimeError, match="row 0 has 3"):
        torch.compile(CTCLoss(), fullgraph=True, backend="aot_eager")(
            torch.zeros(2, 1, 3), torch.tensor([[3]]), [2], [1]
        )


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_module_can_be_trained(case, device, strict):
    module = CTCLoss(reduction="none", from_logits=True)
    exported = torch.export.export(module, tuple(case), strict=strict).module()
    assert_close(ours(case, device, function=lambda *args, **_: exported(*args)), ours(case, device, from_logits=True))


def test_an_export_serves_other_shapes(case, device):
    free = torch.export.Dim.AUTO
    shapes = ({0: free, 1: free}, {0: free, 1: free}, {0: free}, {0: free})
    exported = torch.export.export(CTCLoss(), tuple(case), dynamic_shapes=shapes).module()
    other = random_case(14, 5, 6, 7).to(device)
    assert exported(*other) == ctc_loss(*other)


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this torch has no TorchScript")
def test_a_scripted_module_can_be_saved_and_trained(case, device):
    file = io.BytesIO()
    torch.jit.save(torch.jit.script(CTCLoss(reduction="none", from_logits=True)), file)
    scripted = torch.jit.load(io.BytesIO(file.getvalue()))
    assert_close(ours(case, device, function=lambda *args, **_: scripted(*args)), ours(case, device, from_logits=True))


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this torch has no TorchScript")
def test_a_trace_serves_other_inputs(case, device):
    other = random_case(14, 2, 5, 3).to(device)
    assert torch.jit.trace(CTCLoss(), tuple(case))(*other) == ctc_loss(*other)


def test_fx_records_one_call(case):
    graph = torch.fx.symbolic_trace(CTCLoss(from_logits=True))
    assert graph(*case) == ctc_loss(*case, from_logits=True)


def test_meta_tensors():
    scores = torch.empty(10, 3, 6, device="meta", dtype=torch.bfloat16, requires_grad=True)
    loss = ctc_loss(scores, torch.empty(3, 4, device="meta", dtype=torch.int64), [10] * 3, [4] * 3, reduction="none")
    loss.sum().backward()
    assert (loss.shape, loss.dtype, scores.grad.shape) == ((3,), torch.float32, scores.shape)


def test_fake_tensors():
    with FakeTensorMode():
        assert ctc_loss(torch.empty(10, 3, 6), torch.empty(3, 4).long(), [10] * 3, [4] * 3).shape == ()


def test_a_dispatch_mode_sees_both_operators(case, device):
    seen = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **(kwargs or {}))

    with Recorder():
        ours(case, device)
    assert {_operators.loss_forward.overload, _operators.loss_backward.overload} <= set(seen)


def test_a_subclass_is_kept(case):
    class Tagged(torch.Tensor):
        pass

    loss = ctc_loss(case.scores.as_subclass(Tagged), *case[1:])
    assert type(loss) is Tagged and loss == ctc_loss(*case)


def test_autocast_gives_a_float32_loss(case, device):
    with torch.autocast(device.type, torch.bfloat16):
        loss = ctc_loss(case.scores.bfloat16(), *case[1:], from_logits=True)
    assert_close(loss, ctc_loss(case.scores.bfloat16().float(), *case[1:], from_logits=True))


def test_func_grad_with_list_lengths(case, device):
    lengths = case.input_lengths.tolist(), case.target_lengths.tolist()
    gradient = torch.func.grad(lambda x: ctc_loss(x, case.targets, *lengths))(case.scores)
    assert_close(gradient.cpu(), ours(case, device, reduction="mean")[1])


def test_func_grad_can_be_compiled(case, device):
    torch.compiler.reset()
    compiled = torch.compile(torch.func.grad(ctc_loss), backend="aot_eager")
    assert_close(compiled(*case).cpu(), ours(case, device, reduction="mean")[1])


def test_vmap_gives_per_sample_gradients(case, device):
    gradients = torch.vmap(torch.func.grad(lambda *row: ctc_loss(*row, reduction="sum")), (1, 0, 0, 0), 1)(
        case.scores, case.targets[:, None], *case[2:]
    )
    assert_close(gradients.cpu(), ours(case, device)[1])


def test_autograd_through_vmap(case, device):
    def function(scores, *rest, **_):
        return torch.vmap(lambda x: ctc_loss(x, *rest, reduction="none"))(scores.expand(2, -1, -1, -1)).mean(0)

    assert_close(ours(case, device, function=function), ours(case, device))


def test_jacrev(case, device):
    jacobian = torch.func.jacrev(lambda x: ctc_loss(x, *case[1:], reduction="none"))(case.scores)
    assert_close(jacobian.sum(0).cpu(), ours(case, device)[1])


def test_functionalize(case):
    assert torch.func.functionalize(ctc_loss)(*case) == ctc_loss(*case)


def test_a_vectorised_jacobian(case, device):
    jacobian = torch.autograd.functional.jacobian(
        lambda x: ctc_loss(x, *case[1:], reduction="none"), case.scores, vectorize=True
    )
    assert_close(jacobian.sum(0).cpu(), ours(case, device)[1])


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing(case, device, use_reentrant):
    scores = case.scores.clone().requires_grad_()
    checkpoint(ctc_loss, scores, *case[1:], use_reentrant=use_reentrant).backward()
    assert_close(scores.grad.cpu(), ours(case, device, reduction="mean")[1])


def test_a_second_derivative_raises(case, device):
    scores = case.scores.clone().requires_grad_()
    (gradient,) = torch.autograd.grad(ctc_loss(scores, *case[1:]), scores, create_graph=True)
    assert_close(gradient.cpu(), ours(case, device, reduction="mean")[1])
    with pytest.raises(RuntimeError, match=r"second derivative.*_ctc_loss_backward"):
        (gradient.square().sum() + scores.sum()).backward()


def test_a_second_derivative_raises_under_func(case):
    first = torch.func.grad(lambda x: ctc_loss(x, *case[1:]))
    with pytest.raises(RuntimeError, match="second derivative"):
        torch.func.grad(lambda x: first(x).square().sum())(case.scores)


def test_forward_mode_raises(case):
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward AD"):
        ctc_loss(forward_ad.make_dual(case.scores, case.scores), *case[1:])


def test_forward_mode_raises_under_func(case):
    with pytest.raises(NotImplementedError, match="forward AD"):
        torch.func.jvp(lambda x: ctc_loss(x, *case[1:]), (case.scores,), (case.scores,))


def test_vmap_over_an_eager_backward_pass(case, device):
    scores = case.scores.clone().requires_grad_()
    loss = ctc_loss(scores, *case[1:], reduction="none")
    rows = torch.vmap(lambda v: torch.autograd.grad(loss, scores, v)[0])(torch.eye(3, device=device))
    assert_close(rows.sum(0).cpu(), ours(case, device)[1])


def test_saved_tensors_may_come_back_as_views(anywhere):
    case, device = random_case(10, 3, 6, 4), anywhere

    def unpack(tensor):
        return torch.stack([tensor, tensor], -1)[..., 1]

    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: tensor.detach(), unpack):
        result = ours(case, device, from_logits=True)
    assert_close(result, ours(case, device, from_logits=True))


def test_a_default_device_does_not_move_the_lengths(case):
    lengths = case.input_lengths.tolist(), case.target_lengths.tolist()
    with torch.device("meta"):
        loss, alignment = ctc_loss(*case[:2], *lengths), forced_align(*case[:2], *lengths)
    assert_close((loss, alignment), (ctc_loss(*case), forced_align(*case)))


@pytest.mark.skipif(torch.__version__ < "2.13", reason="torch 2.13 wrote the fixture")
def test_a_program_exported_with_version_0_1_still_trains(case, device):
    program = torch.export.load(Path(__file__).parent / "fixtures/exported_0.1.pt2")
    exported = torch.export.passes.move_to_device_pass(program, device).module()
    result = ours(case, device, function=lambda *args, **_: exported(*args)[0])
    assert_close(result, ours(case, device, from_logits=True))
    assert torch.equal(exported(*case)[1], forced_align(*case).labels)


def test_a_function_mode_sees_the_operator(case):
    seen = []

    class Recorder(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **(kwargs or {}))

    with Recorder():
        ctc_loss(*case)
    assert _operators.loss_forward.overload in seen


def test_a_default_device_keeps_the_direct_route(case):
    with torch.device("cpu"):
        loss = ctc_loss(case.scores.requires_grad_(), *case[1:])
    assert loss.grad_fn.name() == ctc_loss(*case).grad_fn.name()


def test_without_torchs_private_names_calls_take_the_operator(case, device, monkeypatch):
    expected = ours(case, device)
    monkeypatch.setattr(memory, "INCOMPLETE", True)
    monkeypatch.setattr(_operators.loss_forward, "_attach", {})
    assert_close(ours(case, device), expected, rtol=0, atol=0)


def test_the_saved_size_is_the_one_that_compilers_have_cached(case):
    """Inductor's disk cache asserts the size that version 0.1 gave. Another size needs an operator of another name."""
    assert _operators.loss_forward.overload(*case, 0, 0, False, True, True)[1].shape == (1348,)


@pytest.mark.parametrize("on_host", [(), ("lengths",), ("targets",), ("targets", "lengths")])
def test_a_call_with_host_tensors_is_kept_out_of_cuda_graphs(on_host):
    """A captured graph would repeat the first batch's lengths. Fake tensors show the traced operators with no GPU."""
    with FakeTensorMode(shape_env=ShapeEnv()):
        places = {name: "cpu" if name in on_host else "cuda:0" for name in ("targets", "lengths")}
        scores, lengths = torch.empty(50, 4, 9, device="cuda:0"), torch.empty(4, dtype=int, device=places["lengths"])
        inputs = scores, torch.empty(4, 7, dtype=int, device=places["targets"]), lengths, lengths
    graph = make_fx(lambda *batch: (ctc_loss(*batch), forced_align(*batch)), tracing_mode="fake")(*inputs).graph
    operators = [node.target for node in graph.nodes if str(node.target).startswith("tensorwrench")]
    expected = [_operators.loss_forward, _operators.best_path]
    assert operators == [operator.host_overload if on_host else operator.overload for operator in expected]
    if hasattr(torch.Tag, "cudagraph_unsafe"):
        assert [torch.Tag.cudagraph_unsafe in operator.tags for operator in operators] == [bool(on_host)] * 2


def test_the_operator_for_host_tensors_trains_alike(case):
    def function(*batch, **_):
        return _operators.loss_forward.host_overload(*batch, 0, 0, False, True, True)[0]

    assert_close(ours(case, case.scores.device, function=function), ours(case, case.scores.device, from_logits=True))


def test_reduce_overhead_reads_each_batchs_lengths(gpu):
    compiled = torch.compile(ctc_loss, mode="reduce-overhead")
    for _ in range(5):
        case = random_case(40, 4, 6, 8)
        scores = case.scores.to(gpu)
        assert_close(compiled(scores, *case[1:]).clone(), ctc_loss(scores, *case[1:]))
