from ._corpus.read import read_corpus as read_corpus
from ._corpus.sound import load_utterance as load_utterance
from ._corpus.utterance import Utterance as Utterance
from ._language_model.estimate import LmSummary as LmSummary, estimate_lm as estimate_lm
from ._language_model.tuning import tune as tune
from ._language_model.tuning_report import TuningReport as TuningReport
from ._language_model.weights import tune_weights as tune_weights
from ._models.acoustic import AcousticModel as AcousticModel
from ._models.defaults import DEFAULT_ALIGNMENT_MODEL as DEFAULT_ALIGNMENT_MODEL, DEFAULT_MODEL as DEFAULT_MODEL
from ._models.load import load_model as load_model
from ._models.transducer import TransducerModel as TransducerModel
from ._packing.pack import pack_corpus as pack_corpus
from ._packing.summary import PackSummary as PackSummary
from ._scoring.counting import score as score
from ._scoring.report import Comparison as Comparison, ErrorReport as ErrorReport, UtteranceErrors as UtteranceErrors
from ._subtitles.formats import save_transcript as save_transcript, transcript_format as transcript_format
from ._subtitles.names import table_row as table_row
from ._subtitles.retiming import read_spoken_text as read_spoken_text, retime_subtitles as retime_subtitles
from ._training.collator import CTCCollator as CTCCollator
from ._transcription.alignment import align as align
from ._transcription.hotwords import read_hotwords as read_hotwords
from ._transcription.lines import AlignedLine as AlignedLine, align_lines as align_lines, save_lines as save_lines
from ._transcription.recognise import transcribe as transcribe, transcribe_all as transcribe_all
from ._transcription.transcript import TimedWord as TimedWord, Transcript as Transcript
