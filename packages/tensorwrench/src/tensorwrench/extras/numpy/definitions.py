"""numpy itself, and names for its types."""

from typing import TypeAlias

import numpy as numpy

from ...core._numpy import NUMPY_TO_TORCH
from ...core.packaging import numpy_is_available as numpy_is_available

np = numpy

# The scalar types of arrays that convert to tensors.
ACCEPTED_NUMPY_DTYPES = (*(dtype.type for dtype in NUMPY_TO_TORCH), bool)
NumpyNumberLike: TypeAlias = numpy.ndarray | numpy.number
NumpyScalarLike: TypeAlias = numpy.ndarray | numpy.generic
