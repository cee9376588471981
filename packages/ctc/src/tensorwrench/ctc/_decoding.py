"""The names of `tensorwrench.decoding` that this package exports too. It also opens release 0.2's pickles of them."""

import sys

from ..decoding import (
    BeamDecoder as BeamDecoder,
    DecodingStream as DecodingStream,
    Hypothesis as Hypothesis,
    NgramModel as NgramModel,
    Piece as Piece,
    Vocabulary as Vocabulary,
    Word as Word,
)

# Those pickles look for each name in one of these submodules.
_from_image, _map_again = NgramModel._from_image, NgramModel._map_again
for _submodule in ("vocabulary", "ngrams", "ngrams.model", "search", "search.decoder"):
    sys.modules[f"{__name__}.{_submodule}"] = sys.modules[__name__]
