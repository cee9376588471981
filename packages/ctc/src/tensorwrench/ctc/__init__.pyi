from ._alignment import (
    Alignment as Alignment,
    TokenSpan as TokenSpan,
    forced_align as forced_align,
    token_spans as token_spans,
)
from ._decoding.greedy import greedy_decode as greedy_decode
from ._decoding.ngrams.model import NgramModel as NgramModel
from ._decoding.search.decoder import (
    BeamDecoder as BeamDecoder,
    DecodingStream as DecodingStream,
    Hypothesis as Hypothesis,
)
from ._decoding.vocabulary import Vocabulary as Vocabulary, Word as Word
from ._kernels import backend as backend
from ._loss import CTCLoss as CTCLoss, ctc_loss as ctc_loss
from ._text_alignment.words import align_text as align_text
