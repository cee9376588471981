"""The named tuples that functions return, under a path kept for code written against torchwrench."""

from torch.return_types import max as max, min as min, sort as sort, topk as topk

from ..core.shapes import ndim as ndim, shape as shape
from ..nn.functional.transform import TopPResult

top_p = TopPResult
