"""Ctrl-C ends a compiled call that would take minutes. If it did not, the test would run into its time limit."""

import contextlib
import signal
import threading

import numpy as np
import pytest
import torch

from tensorwrench.decoding import _C, BeamDecoder, Vocabulary

LETTERS = Vocabulary("_|ab")


@contextlib.contextmanager
def stopped_by_ctrl_c():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            # The timer's thread gets the signal, so it wakes no other.
            threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
            yield
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_search_of_many_frames(threads):
    endless = torch.randn(4).expand(10**9, 2, 4)
    with stopped_by_ctrl_c():
        BeamDecoder(LETTERS)(endless, threads=threads)


def test_one_block_of_a_lattice():
    nodes, frames = 500_000, 2_000_000
    arcs = np.column_stack([np.arange(nodes - 1), np.arange(1, nodes), np.ones(nodes - 1), np.zeros(nodes - 1)])
    viterbi = _C.Viterbi(arcs.astype(np.int32), nodes, 2, 0)
    scores, table = np.zeros(2 * nodes - 1), np.zeros((frames, 2), np.float32)
    with stopped_by_ctrl_c():
        viterbi.advance(0, nodes, scores, table)


def test_a_check_stops_a_search_within_one_frame():
    """Signals do not reach the threads of a batch, so a check stands in for them."""

    class Waiting:
        start, finish = staticmethod(tuple), staticmethod(lambda state: 0)

        def score(self, state, word):
            asked.append(threading.Event().wait(0.001))
            return state, 0.0

    # Each of these pieces ends its word, so that the model is asked about each of them in the first frame.
    vocabulary, asked = Vocabulary(["", *(chr(0x4E00 + n) for n in range(20_000))]), []
    search = BeamDecoder(vocabulary, Waiting(), beam_width=30_000)._search(1)
    with pytest.raises(ZeroDivisionError):
        search.advance(np.zeros((1, len(vocabulary)), np.float32), lambda: 1 / 0)
    assert 0 < len(asked) < 2000
