"""Declare a module that wraps a function by listing its settings, as one lists the fields of a dataclass."""

import dataclasses
import functools
import inspect
from collections.abc import Iterator
from typing import Any, ClassVar, TypeVar, dataclass_transform

import torch
from torch import nn
from torch.fx import Proxy, Tracer

from ...core.make import GeneratorLike, as_generator


class Leaf(nn.Module):
    """A module that `torch.fx` records as one call, as it does torch's own. It could not follow the checks inside."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        for value in (*args, *kwargs.values()):
            if isinstance(value, Proxy) and isinstance(value.tracer, Tracer):
                return value.tracer.create_proxy("call_module", value.tracer.path_of_module(self), args, kwargs)
        return super().__call__(*args, **kwargs)


class Wrapper(Leaf):
    """A module whose settings are plain attributes, named as the arguments of the function that it calls."""

    _setting_names: ClassVar[tuple[str, ...]] = ()

    def _options(self) -> dict[str, Any]:
        """Return the settings as keyword arguments."""
        options = {name: getattr(self, name) for name in self._setting_names}
        if "generator" in options:
            options["generator"] = running_generator(self, options["generator"])
        return options

    def extra_repr(self) -> str:
        settings = [(name, getattr(self, name)) for name in self._setting_names if name not in self._modules]
        return ", ".join(f"{name}={describe(value)}" for name, value in settings if value is not None)


W = TypeVar("W", bound=Wrapper)


@dataclass_transform(eq_default=False)
def settings(cls: type[W]) -> type[W]:
    """Give `cls` a constructor with a parameter for each annotated attribute. `__post_init__` may check them."""
    dataclasses.dataclass(cls, eq=False, repr=False, match_args=False)
    cls._setting_names = tuple(field.name for field in dataclasses.fields(cls))  # type: ignore[arg-type]
    assign = cls.__init__

    def initialise(self: W, *args: Any, **kwargs: Any) -> None:
        super(cls, self).__init__()
        assign(self, *map(_lasting, args), **{name: _lasting(value) for name, value in kwargs.items()})

    functools.update_wrapper(initialise, assign)
    del vars(initialise)["__wrapped__"]  # TorchScript would follow it, to a function that has no source.
    vars(initialise)["__signature__"] = inspect.signature(assign)
    cls.__init__ = initialise  # type: ignore[method-assign,assignment]
    # A default left on the class would hide a Parameter of that name, and other code must not see a dataclass.
    for name in (*cls._setting_names, "__dataclass_fields__", "__dataclass_params__"):
        if name in vars(cls):
            delattr(cls, name)
    cls.__annotations__ = {}  # TorchScript then types each setting by its value, and not as a union.
    return cls


def running_generator(module: nn.Module, generator: GeneratorLike) -> GeneratorLike:
    """Turn a seed into a generator that `module` keeps, so that each call draws anew.

    A DataLoader worker starts from a copy of the module, so it mixes in its own seed, which changes every epoch.
    """
    if not isinstance(generator, int):
        return generator
    worker = torch.utils.data.get_worker_info()
    seed = generator if worker is None else (generator * 1_000_003 + worker.seed) % 2**63
    if vars(module).get("_seeded", (None,))[0] != seed:
        vars(module)["_seeded"] = (seed, as_generator(seed))
    return vars(module)["_seeded"][1]


def describe(value: Any) -> str:
    """Return a short text for a setting."""
    text = getattr(value, "__name__", None) or repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def _lasting(value: Any) -> Any:
    return tuple(value) if isinstance(value, Iterator) else value
