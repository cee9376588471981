"""Modules that convert between multilabel and powerset encodings."""

from torch import Tensor

from ..functional.powerset import build_powerset_mapping, multilabel_to_powerset, powerset_to_multilabel
from ._settings import Leaf


class _Powerset(Leaf):
    """Keeps the mapping as a buffer, which follows the module's device and stays out of checkpoints."""

    _mapping: Tensor

    def __init__(self, num_classes: int, max_set_size: int) -> None:
        super().__init__()
        self._max_set_size = max_set_size
        self.register_buffer("_mapping", build_powerset_mapping(num_classes, max_set_size), persistent=False)

    @property
    def max_set_size(self) -> int:
        """The most classes that may be active at once."""
        return self._max_set_size

    @property
    def num_classes(self) -> int:
        """The size of a multi-hot row."""
        return self._mapping.shape[1]

    @property
    def num_powerset_classes(self) -> int:
        """The number of sets."""
        return self._mapping.shape[0]

    def extra_repr(self) -> str:
        return f"num_classes={self.num_classes}, max_set_size={self.max_set_size}"


class MultilabelToPowerset(_Powerset):
    """Module form of `multilabel_to_powerset`."""

    def forward(self, multilabel: Tensor) -> Tensor:
        return multilabel_to_powerset(multilabel, mapping=self._mapping)


class PowersetToMultilabel(_Powerset):
    """Module form of `powerset_to_multilabel`."""

    def __init__(self, num_classes: int, max_set_size: int, soft: bool = False) -> None:
        super().__init__(num_classes, max_set_size)
        self._soft = soft

    @property
    def soft(self) -> bool:
        """Whether a call returns probabilities, unless it says otherwise."""
        return self._soft

    def forward(self, powerset: Tensor, soft: bool | None = None) -> Tensor:
        return powerset_to_multilabel(powerset, self._soft if soft is None else soft, mapping=self._mapping)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, soft={self.soft}"
