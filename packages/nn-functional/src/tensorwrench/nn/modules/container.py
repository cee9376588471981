"""Containers that are `EModule`s."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from torch.nn import Module, ModuleDict as ModuleDict, ModuleList as ModuleList, Sequential as Sequential

from ._settings import describe
from .module import DeviceDetectMode, EModule as EModule, ESequential as ESequential, In, Out


class EModuleList(EModule[In, list[Out]], ModuleList):
    """A `ModuleList` whose call gives every child the same arguments, and returns a list."""

    def __init__(
        self,
        modules: Iterable[Module] | None = None,
        *,
        strict_load: bool = False,
        config_to_extra_repr: bool = False,
        device_detect_mode: DeviceDetectMode = "first_param",
    ) -> None:
        super().__init__(
            strict_load=strict_load, config_to_extra_repr=config_to_extra_repr, device_detect_mode=device_detect_mode
        )
        self.extend(() if modules is None else modules)

    def forward(self, *args: Any, **kwargs: Any) -> list[Out]:
        return [child(*args, **kwargs) for child in self]


class EModuleDict(EModule[In, dict[str, Out]], ModuleDict):
    """A `ModuleDict` whose call gives every child the same arguments, and returns a dict."""

    def __init__(
        self,
        modules: Mapping[str, Module] | None = None,
        *,
        strict_load: bool = False,
        config_to_extra_repr: bool = False,
        device_detect_mode: DeviceDetectMode = "first_param",
    ) -> None:
        super().__init__(
            strict_load=strict_load, config_to_extra_repr=config_to_extra_repr, device_detect_mode=device_detect_mode
        )
        self.update({} if modules is None else modules)

    def forward(self, *args: Any, **kwargs: Any) -> dict[str, Out]:
        return {name: child(*args, **kwargs) for name, child in self.items()}


class EModulePartial(EModule[In, Out]):
    """A function as a module. It is called with the input, then the stored arguments; keywords of the call win.

    >>> EModulePartial(round, ndigits=1)(0.25, ndigits=2)
    0.25
    """

    def __init__(self, fn: Callable[..., Out], *args: Any, **kwargs: Any) -> None:
        if not callable(fn):
            raise TypeError(f"fn must be callable, got {fn!r}")
        super().__init__()
        self.fn = fn
        self.args = args
        self.kwargs = kwargs

    def forward(self, x: In, **kwargs: Any) -> Out:
        return self.fn(x, *self.args, **{**self.kwargs, **kwargs})

    def extra_repr(self) -> str:
        positional = self.args if isinstance(self.fn, Module) else (self.fn, *self.args)
        return ", ".join([*map(describe, positional), *(f"{k}={describe(v)}" for k, v in self.kwargs.items())])


ModulePartial = EModulePartial
