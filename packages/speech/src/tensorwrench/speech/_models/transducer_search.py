"""Greedy decoding of a transducer, and a search round the greedy path for hotwords."""

import itertools
import math
from collections import defaultdict
from typing import NamedTuple

import torch
from torch import Tensor

from .._hearing.seams import Token
from .hotword_matcher import HotwordMatcher, Matches
from .transducer_head import TransducerHead

_LABELS_TRIED = 16  # At each step.
_HYPOTHESES_KEPT = 6  # At each frame.


def greedy_search(head: TransducerHead, encoded: list[Tensor]) -> list[list[Token]]:
    """Return the tokens of each row of frames. All rows take their steps together, each at its own frame."""
    frames, states = torch.cat(encoded).float(), head.start(len(encoded))
    offsets = [0, *itertools.accumulate(map(len, encoded))]
    tokens: list[list[Token]] = [[] for _ in encoded]
    times, counts = [0] * len(encoded), [0] * len(encoded)  # Each row's frame, and the tokens that it gave there.
    while rows := [row for row, time in enumerate(times) if time < len(encoded[row])]:
        log_probs, durations = head.score(frames[[offsets[row] + times[row] for row in rows]], states[rows])
        best, labels = log_probs.max(1)
        if best.isnan().any():
            raise _not_finite()
        emitting = []
        for row, label, log_prob, duration in zip(
            rows, labels.tolist(), best.tolist(), durations.tolist(), strict=True
        ):
            if label != head.blank:
                tokens[row].append(_token(label, times[row], duration, log_prob))
                emitting.append(row)
            times[row], counts[row] = _move_on(head, label, duration, times[row], counts[row])
        if emitting:
            states[emitting] = head.advance(states[emitting], labels[labels != head.blank])
    return tokens


def _not_finite() -> ValueError:
    return ValueError("the model gave scores that are not finite: if its dtype is float16, use bfloat16 or float32")


def _token(label: int, time: int, duration: int, log_prob: float) -> Token:
    return Token(label, time, time + max(duration, 1), math.exp(log_prob))


def _move_on(head: TransducerHead, label: int, duration: int, time: int, count: int) -> tuple[int, int]:
    """Return the frame after a step, and how many tokens were given at that frame."""
    if duration or label == head.blank or count + 1 >= head.most_tokens_in_frame:
        return time + max(duration, 1), 0
    return time, count + 1


class _Hypothesis(NamedTuple):
    score: float
    matches: Matches
    tokens: tuple[Token, ...]
    state: Tensor
    is_state_behind: bool  # The prediction network has yet to see the last token. Most hypotheses never need it to.


def hotword_search(head: TransducerHead, encoded: Tensor, matcher: HotwordMatcher) -> list[Token]:
    """Return the tokens of one row of frames.

    A step costs what its label's log-probability lies under the best one's, and a whole hotword earns its bonus. The
    greedy path costs nothing, so the result departs from it only where that gains a hotword.
    """
    frames = encoded.float()
    # By frame and number of tokens there. Of the hypotheses that have begun the same hotwords, the best one stays.
    waiting: dict[tuple[int, int], dict[Matches, _Hypothesis]] = defaultdict(dict)
    waiting[0, 0][()] = _Hypothesis(0.0, (), (), head.start(1)[0], False)
    while (place := min(waiting))[0] < len(frames):
        best_score = max(each.score for group in waiting.values() for each in group.values())
        hypotheses = _promising(list(waiting.pop(place).values()), best_score, matcher)
        if not hypotheses:
            continue
        states = torch.stack([each.state for each in hypotheses])
        if behind := [row for row, each in enumerate(hypotheses) if each.is_state_behind]:
            last_labels = torch.tensor([hypotheses[row].tokens[-1].label for row in behind], device=states.device)
            states[behind] = head.advance(states[behind], last_labels)
        log_probs, durations = head.score(frames[place[0]].expand(len(states), -1), states)
        if log_probs.isnan().any():
            raise _not_finite()
        values, labels = (part.tolist() for part in log_probs.topk(min(_LABELS_TRIED, log_probs.shape[1])))
        for row, (hypothesis, duration) in enumerate(zip(hypotheses, durations.tolist(), strict=True)):
            for label, log_prob in zip(labels[row], values[row], strict=True):
                if (cost := values[row][0] - log_prob) > matcher.largest_bonus:
                    break
                matches, bonus, tokens = hypothesis.matches, 0.0, hypothesis.tokens
                if label != head.blank:
                    matches, bonus = matcher.advance(matches, label)
                    tokens = (*tokens, _token(label, place[0], duration, log_prob))
                score, group = hypothesis.score - cost + bonus, waiting[_move_on(head, label, duration, *place)]
                if matches not in group or score > group[matches].score:
                    group[matches] = _Hypothesis(score, matches, tokens, states[row], label != head.blank)
    finished = (each for group in waiting.values() for each in group.values())
    return list(max(finished, key=lambda each: each.score + matcher.finish(each.matches)).tokens)


def _promising(hypotheses: list[_Hypothesis], best_score: float, matcher: HotwordMatcher) -> list[_Hypothesis]:
    """Keep those that a bonus could bring level with the best, and always the one that scores highest here."""
    close = [each for each in hypotheses if each.score + matcher.largest_bonus >= best_score]
    highest = max(close, key=lambda each: each.score, default=None)
    close.sort(key=lambda each: (each is highest, each.score + matcher.prospect(each.matches)), reverse=True)
    return close[:_HYPOTHESES_KEPT]
