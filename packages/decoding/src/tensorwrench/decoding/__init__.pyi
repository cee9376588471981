from . import lattice as lattice, scores as scores, words as words
from ._ngrams.estimation import NgramSummary as NgramSummary, estimate_ngrams as estimate_ngrams
from ._ngrams.model import NgramModel as NgramModel
from ._search.decoder import BeamDecoder as BeamDecoder, DecodingStream as DecodingStream, Hypothesis as Hypothesis
from ._search.preparation import DEFAULT_BONUS as DEFAULT_BONUS
from ._search.reading import read_words as read_words
from ._vocabulary import Piece as Piece, Vocabulary as Vocabulary, Word as Word
