"""Tell the type checker how many dimensions a constructor's result has. Nothing here acts at run time."""

# Further sizes arrive through P.args, so the overloads for fewer sizes overlap those for more, which come first.
# mypy: disable-error-code="overload-overlap"

from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol, cast, overload

from torch import Tensor

from ...types import Tensor0D, Tensor1D, Tensor2D, Tensor3D

P = ParamSpec("P")


class FromShape(Protocol[P]):
    """A constructor whose first argument is a shape."""

    @overload
    def __call__(self, size: tuple[()], /, *args: P.args, **kwargs: P.kwargs) -> Tensor0D: ...
    @overload
    def __call__(self, size: tuple[int], /, *args: P.args, **kwargs: P.kwargs) -> Tensor1D: ...
    @overload
    def __call__(self, size: tuple[int, int], /, *args: P.args, **kwargs: P.kwargs) -> Tensor2D: ...
    @overload
    def __call__(self, size: tuple[int, int, int], /, *args: P.args, **kwargs: P.kwargs) -> Tensor3D: ...
    @overload
    def __call__(self, size: Sequence[int], /, *args: P.args, **kwargs: P.kwargs) -> Tensor: ...
    @overload
    def __call__(self, *, size: Sequence[int], **kwargs: Any) -> Tensor: ...


class FromSizes(Protocol[P]):
    """A constructor that takes a shape, or one size for each dimension."""

    @overload
    def __call__(self, size: tuple[()], /, *args: P.args, **kwargs: P.kwargs) -> Tensor0D: ...
    @overload
    def __call__(self, size: tuple[int, int], /, *args: P.args, **kwargs: P.kwargs) -> Tensor2D: ...
    @overload
    def __call__(self, size: tuple[int, int, int], /, *args: P.args, **kwargs: P.kwargs) -> Tensor3D: ...
    @overload
    def __call__(self, a: int, b: int, c: int, d: int, /, *args: P.args, **kwargs: P.kwargs) -> Tensor: ...
    @overload
    def __call__(self, a: int, b: int, c: int, /, *args: P.args, **kwargs: P.kwargs) -> Tensor3D: ...
    @overload
    def __call__(self, a: int, b: int, /, *args: P.args, **kwargs: P.kwargs) -> Tensor2D: ...
    @overload
    def __call__(self, size: int | tuple[int], /, *args: P.args, **kwargs: P.kwargs) -> Tensor1D: ...
    @overload
    def __call__(self, size: Sequence[int], /, *args: P.args, **kwargs: P.kwargs) -> Tensor: ...
    @overload
    def __call__(self, *, size: Sequence[int], **kwargs: Any) -> Tensor: ...


def from_shape(function: Callable[Concatenate[Any, P], Tensor]) -> FromShape[P]:
    return cast("FromShape[P]", function)


def from_sizes(function: Callable[Concatenate[Any, P], Tensor]) -> FromSizes[P]:
    return cast("FromSizes[P]", function)
