from ._fairseq import (
    LightconvLayer as LightconvLayer,
    LightweightConv as LightweightConv,
    LightweightConv1dTBC as LightweightConv1dTBC,
)
from ._functional import backend as backend, lightconv as lightconv
from ._module import LightConv1d as LightConv1d
