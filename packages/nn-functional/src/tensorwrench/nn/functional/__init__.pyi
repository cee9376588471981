from . import mask as mask, new as new, padding as padding
from .mask import (
    generate_square_subsequent_mask as generate_square_subsequent_mask,
    lengths_to_non_pad_mask as lengths_to_non_pad_mask,
    lengths_to_pad_mask as lengths_to_pad_mask,
    lengths_to_ratios as lengths_to_ratios,
    masked_equal as masked_equal,
    masked_mean as masked_mean,
    masked_sum as masked_sum,
    non_pad_mask_to_lengths as non_pad_mask_to_lengths,
    non_pad_mask_to_ratios as non_pad_mask_to_ratios,
    pad_mask_to_lengths as pad_mask_to_lengths,
    pad_mask_to_ratios as pad_mask_to_ratios,
    ratios_to_lengths as ratios_to_lengths,
    ratios_to_non_pad_mask as ratios_to_non_pad_mask,
    ratios_to_pad_mask as ratios_to_pad_mask,
    tensor_to_lengths as tensor_to_lengths,
    tensor_to_non_pad_mask as tensor_to_non_pad_mask,
    tensor_to_pad_mask as tensor_to_pad_mask,
    tensor_to_tensors_list as tensor_to_tensors_list,
    tensors_list_to_lengths as tensors_list_to_lengths,
)
from .new import (
    arange as arange,
    empty as empty,
    full as full,
    ones as ones,
    rand as rand,
    randint as randint,
    randn as randn,
    randperm as randperm,
    zeros as zeros,
)
from .padding import (
    cat_padded_batch as cat_padded_batch,
    collate_tensors as collate_tensors,
    pad_and_stack_rec as pad_and_stack_rec,
    pad_dim as pad_dim,
    pad_dims as pad_dims,
)

def __getattr__(name: str): ...  # type: ignore[no-untyped-def]
