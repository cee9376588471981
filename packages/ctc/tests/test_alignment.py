import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from tensorwrench.ctc import TokenSpan, forced_align, token_spans
from tensorwrench.ctc._kernels import kernels

from .helpers import Case, one_row, random_case, valid_paths


def align(case, device, **options):
    return [tensor.cpu() for tensor in forced_align(*case.to(device), **options)]


def best_score(scores, target):
    """A plain Viterbi recursion over states."""
    states = torch.zeros(2 * len(target) + 1, dtype=torch.int64)
    states[1::2] = target
    best = torch.full((len(states) + 2,), -math.inf, dtype=torch.float64)
    best[2] = 0
    for frame in scores.double():
        skipping = best[:-2].masked_fill(states == states.roll(2), -math.inf)
        best[2:] = torch.stack([best[2:], best[1:-1], skipping]).amax(0) + frame[states]
    return best[-2:].max().item()


@given(data=st.data(), target=st.lists(st.integers(0, 1), max_size=4), slack=st.integers(0, 3), blank=st.integers(0, 2))
def test_is_the_best_of_all_paths(anywhere, data, target, slack, blank):
    """Few distinct scores make many ties, and -inf makes rows with no possible path."""
    target = [(blank + 1 + label) % 3 for label in target]
    frames = max(1, len(target) + sum(a == b for a, b in itertools.pairwise(target)) + slack)
    values = st.sampled_from([0.0, 0.0, -1.0, -1.0, 2.0, -math.inf])
    scores = [[data.draw(values) for _ in range(3)] for _ in range(frames)]
    (labels,), (picked,) = align(one_row(scores, target), anywhere, blank=blank)
    paths = valid_paths(frames, target, blank)
    assert labels.tolist() in paths
    assert picked.tolist() == [frame[label] for frame, label in zip(scores, labels, strict=True)]
    assert picked.sum() == max(sum(frame[c] for frame, c in zip(scores, path, strict=True)) for path in paths)


def test_a_tie_does_not_hide_the_best_path(anywhere):
    assert align(one_row([[-1, 0, -9], [0, 0, -5], [-9, -9, 0]], [1, 2]), anywhere)[1].sum() == 0


def test_every_backend_breaks_ties_alike(anywhere):
    assert align(one_row(torch.zeros(7, 3), [1, 2, 2]), anywhere)[0].tolist() == [[1, 2, 0, 2, 0, 0, 0]]


@pytest.mark.parametrize("concatenated", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16], ids=str)
def test_ragged_batches(anywhere, dtype, concatenated):
    case = random_case(90, 3, 6, 37, dtype=dtype)
    labels, scores = align(case.concatenated() if concatenated else case, anywhere)
    assert (labels.shape, labels.dtype, scores.shape, scores.dtype) == ((3, 90), torch.int64, (3, 90), dtype)
    for n, spans in enumerate(token_spans(labels, scores)):
        frames, target = case.input_lengths[n], case.targets[n, : case.target_lengths[n]]
        assert [span.token for span in spans] == target.tolist()
        assert scores[n].double().sum().item() == pytest.approx(best_score(case.scores[:frames, n], target), rel=1e-12)
        assert not labels[n, frames:].any() and not scores[n, frames:].any()


def test_a_target_longer_than_a_block(native):
    case = random_case(1100, 1, 200, 1030)
    labels, scores = align(case, native)
    assert [span.token for span in token_spans(labels, scores)[0]] == case.targets[0].tolist()
    assert scores.double().sum().item() == pytest.approx(best_score(case.scores[:, 0], case.targets[0]), rel=1e-12)


def plain_path(scores, target):
    """The best path from a full table. A tie goes to staying, then to the nearer state."""
    states = np.zeros(2 * len(target) + 1, np.int64)
    states[1::2] = target
    skips = np.where(states != np.roll(states, 2), 0, -np.inf)
    best, moves = np.r_[-np.inf, -np.inf, 0, np.full(len(states) - 1, -np.inf)], []
    for frame in scores.double().clamp(min=-1e290).numpy():
        sources = np.stack([best[2:], best[1:-1], best[:-2] + skips])
        moves.append(sources.argmax(0).astype(np.int8))
        best[2:] = sources.max(0) + frame[states]
    state, path = len(states) - 1 - int(best[-2] > best[-1]), []
    for move in reversed(moves):
        path.append(states[state])
        state -= int(move[state])
    return path[::-1]


def spoken(frames, target, classes):
    """Scores in which the target stands out, in whole numbers so that many paths tie."""
    scores = -torch.randint(4, 16, (frames, classes)).double()
    scores[:, 0] = 0
    times = torch.randperm(frames)[: len(target)].sort().values
    scores[times, 0], scores[times, target] = -6, torch.randint(-8, 1, (len(target),)).double().div(4).ceil()
    return scores


LONG_ROWS = {
    "spoken": lambda target: spoken(2500, target, 9),
    "many classes": lambda target: spoken(2500, target.mul_(torch.randint(1, 200, target.shape)), 1600),
    "rounded sums": lambda target: spoken(2500, target, 9) / 3 + 1e12 * torch.rand(2500, 1).double(),
    "a passage is not spoken": lambda target: spoken(2500, torch.cat([target[:200], target[450:]]), 9),
    "other speech comes first": lambda target: spoken(3072, torch.cat([target.flip(0)[:400], target]), 9),
    "noise": lambda target: torch.randn(2049, 9).double(),
    "all ties": lambda target: torch.zeros(2048, 9).double(),
    "an impossible frame": lambda target: spoken(2500, target, 9).index_fill(0, torch.tensor(1500), -math.inf),
    "no frame to spare": lambda target: spoken(1399, target.fill_(1), 9),
}


@pytest.mark.parametrize("kind", LONG_ROWS)
def test_pruning_changes_nothing(hardware, kind):
    target = torch.randint(1, 9, (700,))
    scores = LONG_ROWS[kind](target)
    (labels,), _ = align(one_row(scores, target.tolist(), torch.float64), hardware)
    assert labels.tolist() == plain_path(scores, target)


@pytest.mark.parametrize("kind", LONG_ROWS)
def test_the_fallbacks_checkpoints_change_nothing(device, kind):
    target = torch.randint(1, 9, (700,))
    scores = LONG_ROWS[kind](target)
    with kernels.using(torch.empty(0, device=device).device, "pytorch"):
        (labels,), _ = align(one_row(scores, target.tolist(), torch.float64), device)
    assert labels.tolist() == plain_path(scores, target)


def test_the_fallback_gives_each_row_its_own_window():
    frames, labels = [1200, 1030, 50], [400, 300, 20]
    case = Case(torch.randn(1200, 3, 6), torch.randint(1, 6, (3, 400)), torch.tensor(frames), torch.tensor(labels))
    with kernels.using(torch.device("cpu"), "pytorch"):
        paths, _ = align(case, "cpu")
    for n in range(3):
        assert paths[n, : frames[n]].tolist() == plain_path(case.scores[: frames[n], n], case.targets[n, : labels[n]])


@pytest.mark.parametrize("concatenated", [False, True])
def test_rows_of_several_segments(native, concatenated):
    targets, frames, labels = torch.randint(1, 6, (3, 30)), [4200, 4097, 50], [30, 9, 20]
    case = Case(torch.randint(-3, 1, (4200, 3, 6)).float(), targets, torch.tensor(frames), torch.tensor(labels))
    case.scores[:4080, 0, 0] = 1  # The labels then straddle the last segment's start.
    paths, _ = align(case.concatenated() if concatenated else case, native)
    for n in range(3):
        assert paths[n, : frames[n]].tolist() == plain_path(case.scores[: frames[n], n], targets[n, : labels[n]])


def test_more_labels_than_a_segment_has_frames(hardware):
    target = torch.randint(1, 9, (4300,))
    scores = spoken(8300, target, 9)
    assert align(one_row(scores, target.tolist()), hardware)[0][0].tolist() == plain_path(scores, target)


def test_nan_in_a_state_that_is_pruned(hardware):
    target = torch.cat([torch.randint(1, 8, (700,)), torch.tensor([8])])
    scores = spoken(4200, target, 9)
    scores[3, 8] = math.nan
    assert align(one_row(scores, target.tolist()), hardware)[1].isnan().all()


def test_strided_scores(anywhere):
    case = random_case(20, 3, 6, 5).to(anywhere)
    strided = case._replace(scores=case.scores.permute(1, 2, 0).contiguous().permute(2, 0, 1))
    torch.testing.assert_close(align(strided, anywhere), align(case, anywhere), rtol=0, atol=0)


def test_a_row_without_frames(anywhere):
    labels, scores = forced_align(torch.randn(3, 1, 4, device=anywhere), torch.tensor([[1]]), [0], [0], blank=2)
    assert labels.tolist() == [[2, 2, 2]] and not scores.any()


def test_one_row_without_a_batch_dimension():
    alignment = forced_align(torch.eye(3, requires_grad=True), torch.tensor([1, 2]), 3, 2)
    assert alignment.labels.tolist() == [0, 1, 2] and not alignment.scores.requires_grad


def test_nan_marks_its_row_only(anywhere):
    case = random_case(8, 2, 4, 3, ragged=False)
    case.scores[0, 1, case.targets[1, 2]] = math.nan
    labels, scores = align(case, anywhere)
    assert scores[1].isnan().all() and scores[0].isfinite().all()
    assert labels[1].tolist() in valid_paths(8, case.targets[1].tolist())


def test_a_target_that_cannot_fit(anywhere):
    targets = torch.tensor([[1, 2, 1], [1, 1, 1]], device=anywhere)
    with pytest.raises(RuntimeError, match="row 1 needs 5 frames, but input_lengths gives it 4"):
        forced_align(torch.zeros(6, 2, 3, device=anywhere), targets, [3, 4], [3, 3])


def test_a_blank_in_the_target():
    with pytest.raises(RuntimeError, match="must not hold the blank, but row 0 has 0 at position 1"):
        forced_align(torch.zeros(6, 1, 3), torch.tensor([[1, 0]]), [6], [2])


def test_spans():
    labels, scores = torch.tensor([[1, 1, 3, 1, 2, 3], [3] * 6]), torch.arange(12.0).view(2, 6)
    expected = [TokenSpan(1, 0, 2, 0.5), TokenSpan(1, 3, 4, 3.0), TokenSpan(2, 4, 5, 4.0)]
    assert token_spans(labels, scores, blank=3) == [expected, []]


@pytest.mark.parametrize(
    ("labels", "scores", "error"),
    [
        (torch.ones(2, 3).long(), torch.ones(3, 2), RuntimeError),
        (torch.ones(3), torch.ones(3).long(), RuntimeError),
        ([1], [0.0], TypeError),
    ],
)
def test_spans_of_something_else(labels, scores, error):
    with pytest.raises(error, match="labels"):
        token_spans(labels, scores)


def test_probabilities_are_refused_in_any_row(device):
    scores = torch.randn(9, 2, 4, device=device)
    scores[:7, 1] = scores[:7, 1].softmax(1)
    with pytest.raises(ValueError, match=r"row 1 of log_probs .* holds probabilities"):
        forced_align(scores, torch.tensor([[1], [2]]), [9, 7], [1, 1])
