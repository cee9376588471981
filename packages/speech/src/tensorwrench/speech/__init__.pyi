from ._corpus.read import read_corpus as read_corpus
from ._corpus.sound import load_utterance as load_utterance
from ._corpus.utterance import Utterance as Utterance
from ._packing.pack import pack_corpus as pack_corpus
from ._packing.summary import PackSummary as PackSummary
