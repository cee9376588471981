"""The 95 typed tensor classes, such as `FloatTensor2D`. Type checkers read the generated stub beside this file.

>>> import torch
>>> isinstance(torch.zeros(2, 3), FloatTensor2D), issubclass(FloatTensor2D, FloatingTensor)
(True, True)
"""

from ._base import TTensor, TypedTensorMeta
from ._families import class_specs


def _make_classes() -> dict[str, type]:
    classes: dict[str, type] = {"TTensor": TTensor}
    for spec in class_specs():
        namespace = {"__module__": __name__, "__doc__": spec.doc, "_family": spec.family, "_rank": spec.rank}
        classes[spec.name] = TypedTensorMeta(spec.name, tuple(classes[base] for base in spec.bases), namespace)
    return classes


_classes = _make_classes()
globals().update(_classes)
__all__ = list(_classes)
