"""The import path that torchwrench gives these functions. Each is defined elsewhere."""

from ...core import identity as identity
from ._align import Align
from ._convert import (
    as_tensor as as_tensor,
    to_item as to_item,
    to_tensor as to_tensor,
    view_as_complex as view_as_complex,
    view_as_real as view_as_real,
)
from ._move import move_to as move_to, move_to_rec as move_to_rec, recursive_to as recursive_to
from ._random import shuffled as shuffled, transform_drop as transform_drop
from ._resample import (
    repeat_interleave_nd as repeat_interleave_nd,
    resample_nearest_freqs as resample_nearest_freqs,
    resample_nearest_rates as resample_nearest_rates,
    resample_nearest_steps as resample_nearest_steps,
)
from ._reshape import (
    SqueezeMode as SqueezeMode,
    flatten as flatten,
    squeeze as squeeze,
    squeeze_ as squeeze_,
    squeeze_copy as squeeze_copy,
    unsqueeze as unsqueeze,
    unsqueeze_ as unsqueeze_,
    unsqueeze_copy as unsqueeze_copy,
)
from ._return_types import top_p as _top_p_result
from ._top import top_k as top_k, top_p as top_p, topk as topk
from .cropping import pad_and_crop_dim as pad_and_crop_dim

PadCropAlign = Align
TopPResult = _top_p_result
