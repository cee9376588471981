from ._alignment import (
    Alignment as Alignment,
    TokenSpan as TokenSpan,
    forced_align as forced_align,
    token_spans as token_spans,
)
from ._decoding import (
    BeamDecoder as BeamDecoder,
    DecodingStream as DecodingStream,
    Hypothesis as Hypothesis,
    NgramModel as NgramModel,
    Vocabulary as Vocabulary,
    Word as Word,
)
from ._greedy import greedy_decode as greedy_decode
from ._kernels import backend as backend
from ._loss import CTCLoss as CTCLoss, ctc_loss as ctc_loss
from ._text_alignment.costs import text_costs as text_costs
from ._text_alignment.words import align_text as align_text
