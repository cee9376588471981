"""`EModule`: a module that knows its configuration and device, and chains with `|` into an `ESequential`."""

from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any, Generic, Literal

import torch
from torch import Tensor
from torch.nn import Module as Module, Sequential
from typing_extensions import TypeVar

from ...core._checks import check_choice
from ..functional._count import count_parameters
from . import _config

In = TypeVar("In", contravariant=True, default=Any)
Out = TypeVar("Out", covariant=True, default=Any)
DeviceDetectMode = Literal["proxy", "first_param", "none"]


class EModule(Module, Generic[In, Out]):
    """A module that records its plain attributes in `config` and saves them in its checkpoints.

    `EModule[In, Out]` tells the type checker what a call takes and returns.

    Args:
        strict_load: refuse a checkpoint whose configuration differs.
        config_to_extra_repr: show the configuration when the module is printed.
        device_detect_mode: how `get_device` works. `"first_param"` looks at the first parameter or buffer,
            `"proxy"` follows an empty buffer of its own, and `"none"` gives None.

    >>> class Scale(EModule):
    ...     def __init__(self, factor):
    ...         super().__init__()
    ...         self.factor = factor
    >>> Scale(2.0).config
    {'factor': 2.0}
    """

    _tracked_config: dict[str, Any]

    def __init__(
        self,
        *,
        strict_load: bool = False,
        config_to_extra_repr: bool = False,
        device_detect_mode: DeviceDetectMode = "first_param",
    ) -> None:
        check_choice("device_detect_mode", device_detect_mode, ("proxy", "first_param", "none"))
        vars(self)["_tracked_config"] = {}
        super().__init__()
        self._strict_load = strict_load
        self._config_to_extra_repr = config_to_extra_repr
        self._device_detect_mode = device_detect_mode
        if device_detect_mode == "proxy":
            self.register_buffer("_device_proxy", torch.empty(0), persistent=False)

    if TYPE_CHECKING:

        def __call__(self, x: In = ..., /, *args: Any, **kwargs: Any) -> Out: ...

    @property
    def config(self) -> dict[str, Any]:
        """The plain attributes, and under dotted keys those that children had when they were assigned."""
        return self._tracked_config

    @property
    def device_detect_mode(self) -> DeviceDetectMode:
        """How `get_device` works."""
        return self._device_detect_mode

    def __setattr__(self, name: str, value: Any) -> None:
        replaces = name in vars(self) or name in vars(self).get("_modules", ())
        super().__setattr__(name, value)
        self._record(name, _config.entries(name, value), replaces)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._record(name, {}, True)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child, and its settings to `config`."""
        replaces = name in self._modules
        super().add_module(name, module)
        self._record(name, _config.entries(name, module), replaces)

    def _record(self, name: str, entries: dict[str, Any], replaces: bool) -> None:
        config = vars(self).setdefault("_tracked_config", {})
        if replaces and name != "training" and not name.startswith("_") and not (name in config and name in entries):
            for key in [key for key in config if key == name or key.startswith(f"{name}.")]:
                del config[key]
        config.update(entries)

    def get_extra_state(self) -> dict[str, Any]:
        """Return what `state_dict` stores under `_extra_state`."""
        return {"config": _config.as_stored(self.config)}

    def set_extra_state(self, state: Any) -> None:
        """With `strict_load`, raise ValueError if the checkpoint's configuration is not this module's."""
        if not self._strict_load:
            return
        if not isinstance(state, Mapping) or not isinstance(state.get("config"), Mapping):
            raise ValueError(f"the checkpoint's _extra_state must hold a 'config' mapping, got {state!r:.200}")
        if lines := _config.differences(state["config"], self.config):
            raise ValueError("\n  ".join([f"the checkpoint is of another {type(self).__name__}:", *lines]))

    def extra_repr(self) -> str:
        if not self._config_to_extra_repr:
            return super().extra_repr()
        return ", ".join(f"{key}={value}" for key, value in self.config.items())

    def get_device(self) -> torch.device | None:
        """Return the module's device, as `device_detect_mode` says."""
        if self._device_detect_mode == "none":
            return None
        if self._device_detect_mode == "proxy":
            return self.get_buffer("_device_proxy").device
        return next((tensor.device for tensor in chain(self.parameters(), self.buffers())), None)

    def get_devices(
        self,
        *,
        params: bool = True,
        buffers: bool = True,
        recurse: bool = True,
        output_type: Callable[[Iterable[torch.device]], Any] = list,
    ) -> Any:
        """Return the distinct devices of the parameters and buffers, in order of appearance."""
        tensors: Iterable[Tensor] = chain(
            self.parameters(recurse) if params else (), self.buffers(recurse) if buffers else ()
        )
        return output_type(iter(dict.fromkeys(tensor.device for tensor in tensors)))

    def count_parameters(self, *, recurse: bool = True, only_trainable: bool = False, buffers: bool = False) -> int:
        """Apply `nn.functional.count_parameters`."""
        return count_parameters(self, recurse=recurse, only_trainable=only_trainable, buffers=buffers)

    def checksum(
        self, *, only_trainable: bool = False, with_names: bool = False, buffers: bool = False, training: bool = False
    ) -> int:
        """Apply `checksum_module`."""
        from ...core.checksum import checksum_module

        return checksum_module(
            self, only_trainable=only_trainable, with_names=with_names, buffers=buffers, training=training
        )

    def chain(self, *others: Module) -> "ESequential[In, Any]":
        """Return an `ESequential` of this module and then `others`."""
        return ESequential(self, *others)

    def __or__(self, other: Module) -> "ESequential[In, Any]":
        return ESequential(self, other)

    def __ror__(self, other: Module) -> "ESequential[Any, Out]":
        return ESequential(other, self)


class ESequential(EModule[In, Out], Sequential):
    """A `Sequential` that is an `EModule`.

    With `unpack_tuple` or `unpack_dict`, a tuple, or a dict with string keys, is spread into a stage's arguments.

    >>> from torch import nn
    >>> ESequential(nn.Linear(2, 3), nn.ReLU()).config
    {'0.in_features': 2, '0.out_features': 3, '1.inplace': False}
    """

    __module__ = f"{__package__}.container"  # Its public home, which checksums and pickles record.

    def __init__(
        self,
        *args: Module | Mapping[str, Module],
        unpack_tuple: bool = False,
        unpack_dict: bool = False,
        strict_load: bool = False,
        config_to_extra_repr: bool = False,
        device_detect_mode: DeviceDetectMode = "first_param",
    ) -> None:
        super().__init__(
            strict_load=strict_load, config_to_extra_repr=config_to_extra_repr, device_detect_mode=device_detect_mode
        )
        self._unpack_tuple = unpack_tuple
        self._unpack_dict = unpack_dict
        stages: Any = args[0].items() if len(args) == 1 and isinstance(args[0], Mapping) else enumerate(args)
        for name, stage in stages:
            self.add_module(str(name), stage)

    @property
    def unpack_tuple(self) -> bool:
        """Whether a tuple is spread into positional arguments."""
        return self._unpack_tuple

    @property
    def unpack_dict(self) -> bool:
        """Whether a dict with string keys is spread into keyword arguments."""
        return self._unpack_dict

    def tolist(self) -> list[Module]:
        """Return the stages."""
        return list(self)

    def todict(self) -> dict[str, Module]:
        """Return the stages by name."""
        return dict(zip(self._modules, self, strict=True))

    def forward(self, x: Any) -> Any:
        for stage in self:
            if self._unpack_tuple and isinstance(x, tuple):
                x = stage(*x)
            elif self._unpack_dict and isinstance(x, dict) and all(isinstance(key, str) for key in x):
                x = stage(**x)
            else:
                x = stage(x)
        return x

    def __getitem__(self, idx: int | slice) -> Any:
        part = super().__getitem__(idx)
        if isinstance(idx, slice) and isinstance(part, ESequential):
            part._unpack_tuple, part._unpack_dict = self._unpack_tuple, self._unpack_dict
        return part
