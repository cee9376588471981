"""The import path that torchwrench gives these functions. Each is defined elsewhere."""

from torch import (
    cat as cat,
    concat as concat,
    equal as equal,
    initial_seed as initial_seed,
    manual_seed as manual_seed,
    matmul as matmul,
    no_grad as no_grad,
    seed as seed,
    split as split,
    stack as stack,
    where as where,
)

from ...core.shapes import get_ndim as get_ndim, get_shape as get_shape
from ._count import count_parameters as count_parameters, nelement as nelement
from ._equal import deep_equal as deep_equal
from ._reductions import average_power as average_power, mse as mse, prod as prod, rmse as rmse
from ._search import find as find, ranks as ranks

ndim = get_ndim
shape = get_shape
