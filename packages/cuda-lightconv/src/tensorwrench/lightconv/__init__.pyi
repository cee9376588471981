from ._accelerate import accelerate as accelerate
from ._dynamic.fairseq import (
    DynamicConv as DynamicConv,
    DynamicConv1dTBC as DynamicConv1dTBC,
    DynamicconvLayer as DynamicconvLayer,
)
from ._dynamic.functional import dynamic_conv as dynamic_conv
from ._dynamic.module import DynamicConv1d as DynamicConv1d
from ._fairseq import (
    LightconvLayer as LightconvLayer,
    LightweightConv as LightweightConv,
    LightweightConv1dTBC as LightweightConv1dTBC,
)
from ._functional import backend as backend, lightconv as lightconv
from ._module import LightConv1d as LightConv1d
