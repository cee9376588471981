"""Ctrl-C ends a call that would take many minutes. If it did not, the test would run into its time limit."""

import signal
import threading

import pytest
import torch

from tensorwrench.ctc import ctc_loss, forced_align


@pytest.fixture(params=[1, 2])
def threads(request):
    before, handler = torch.get_num_threads(), signal.signal(signal.SIGINT, signal.default_int_handler)
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)
    signal.signal(signal.SIGINT, handler)


@pytest.mark.parametrize("function", [ctc_loss, forced_align])
@pytest.mark.parametrize("short_first_row", [False, True])
def test_ctrl_c_stops_a_long_call(threads, function, short_first_row):
    """With a short first row, the calling thread is done while another still works."""
    frames, labels = 2_000_000, 200_000
    scores, targets = torch.zeros(()).expand(frames, 2, 3).sub(1), (1 + torch.arange(labels) % 2).expand(2, -1)
    lengths = ([2, frames], [1, labels]) if short_first_row else ([frames] * 2, [labels] * 2)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.4, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
        function(scores, targets, *lengths)
    assert ctc_loss(torch.zeros(2, 3), torch.tensor([1]), [2], [1], from_logits=True).exp() == pytest.approx(3)
