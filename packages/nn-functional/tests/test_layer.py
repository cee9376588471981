import math

import pytest
import torch
from torch.testing import assert_close

from tensorwrench import nn
from tensorwrench.nn.modules.layer import init_pos_emb


@pytest.mark.parametrize("size", [1, 4, 5])
def test_table_matches_the_formula_at_the_last_position(size):
    expected = [(math.cos if i % 2 else math.sin)(4999 / 10000 ** (i // 2 * 2 / size)) for i in range(size)]
    assert_close(init_pos_emb(size)[-1, 0], torch.tensor(expected))


@pytest.mark.parametrize("shape", [(3, 4), (3, 2, 4), (3, 3, 2, 4)])
def test_time_is_first_and_shape_and_dtype_are_kept(shape):
    encoded = nn.PositionalEncoding(4, 0.0)(torch.zeros(shape, dtype=torch.bfloat16))
    assert encoded.shape == shape
    assert_close(encoded.view(3, -1, 4)[:, -1:], init_pos_emb(4, 3, dtype=torch.bfloat16))


@pytest.mark.parametrize("shape", [(2, 1, 4), (1, 1, 1)])
def test_too_long_or_wrong_width(shape):
    with pytest.raises(ValueError, match="maxlen=1"):
        nn.PositionalEncoding(4, 0.0, maxlen=1)(torch.zeros(shape))
