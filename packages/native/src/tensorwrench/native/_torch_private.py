"""Every private name of torch that the operators use.

A later torch may drop any of them. Each then has a stand-in on public names, or `INCOMPLETE` sends all calls through
`torch.library`, which is slower but needs none.
"""

import operator
import types
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

_missing: list[str] = []


def _find(path: str, stand_in: Any) -> Any:
    try:
        return operator.attrgetter(path)(torch)
    except AttributeError:
        return stand_in


def _need(path: str) -> Any:
    """A name with no public equal. If it is missing, every question to it is answered with False."""
    found = _find(path, None)
    if found is None:
        _missing.append(path)
        return lambda *_: False
    return found


transforms_active = _need("_C._are_functorch_transforms_active")
dispatch_modes = _need("_C._len_torch_dispatch_stack")
function_modes = _need("_C._is_torch_function_mode_enabled")
has_storage = _need("_C._has_storage")
is_batched_gradient = _need("_C._functorch.is_legacy_batchedtensor")
_transforms = _need("_C._functorch.get_interpreter_stack")
_need("autograd.forward_ad._current_level")
forward_ad: Any = types.SimpleNamespace(_current_level=-1) if _missing else torch.autograd.forward_ad
INCOMPLETE = bool(_missing)

is_tracing = _find("_C._get_tracing_state", torch.jit.is_tracing)
current_stream = _find("_C._cuda_getCurrentRawStream", lambda index: torch.cuda.current_stream(index).cuda_stream)
keep_gpu_busy = _find("cuda._sleep", lambda cycles: None)
without_function_modes = _find("_C.DisableTorchFunction", None)
without_transforms = _find("_C._DisableFuncTorch", torch.no_grad)
_function_mode_stack = _find("overrides._get_current_function_mode_stack", list)
_is_zero_tensor = _find("Tensor._is_zerotensor", lambda tensor: False)

# The two halves of `torch.nn.functional.ctc_loss`. Inside an operator, autograd cannot be asked for the second.
ctc_forward = _find("_ctc_loss", None)
ctc_backward = _find("ops.aten._ctc_loss_backward.default", None)

# The method through which `nn.Conv1d.forward` calls `conv1d`. Without it, `accelerate` changes no layer.
CONVOLUTION_METHOD = "_conv_forward"


def is_intercepted() -> bool:
    """Whether a compiler, tracer, mode or transform expects to see each operator."""
    return (
        is_dynamo_compiling()
        or transforms_active()
        or forward_ad._current_level >= 0
        or dispatch_modes() > 0
        or function_modes()
        or is_tracing()
    )


def is_transformed() -> bool:
    """Whether a `torch.func` transform or forward-mode differentiation is at work."""
    return transforms_active() or forward_ad._current_level >= 0


def is_functionalizing() -> bool:
    return any(transform.key().name == "Functionalize" for transform in _transforms() or ())


def only_default_device_is_set() -> bool:
    """Whether each function mode is one that `torch.set_default_device` or `with torch.device(...)` entered."""
    names = {type(mode).__name__ for mode in _function_mode_stack()}
    return names == {"DeviceContext"} and without_function_modes is not None


def innermost_function_mode() -> Any:
    modes = _function_mode_stack()
    return modes[-1] if modes else None


def is_zero_tensor(tensor: torch.Tensor) -> bool:
    """Whether this is one of autograd's zeros that have no memory."""
    return _is_zero_tensor(tensor)


def break_graph() -> None:
    torch._dynamo.graph_break()


def direct_apply(function: type[torch.autograd.Function]) -> Any:
    """Return `function.apply`, without the wrappers that torch puts round it and round `function.backward`."""
    node = getattr(function, "_backward_cls", None)
    if node is not None:
        node.apply = function.backward
    return getattr(super(torch.autograd.Function, function), "apply", function.apply)
