"""The loss curve, and one alignment over its spectrogram."""

from pathlib import Path
from typing import Any

from torch import Tensor

from ..core._optional import require
from ..core.atomic import atomic_write
from ..ctc import forced_align, token_spans
from ..speech.demo import BANDS, STACK, Recogniser

STEP = 0.01 * STACK  # Seconds.


def new_axes(**labels: Any) -> Any:
    figure = require("matplotlib.figure", "Drawing pictures").Figure(figsize=(8, 3.5), layout="constrained")
    return figure.add_subplot(**labels)


def save(axes: Any, path: Path) -> None:
    with atomic_write(path) as file:
        axes.figure.savefig(file, format="png", dpi=110)


def draw_losses(losses: list[float], path: Path) -> None:
    axes = new_axes(title="Training loss", xlabel="Epoch", ylabel="CTC loss per character", yscale="log")
    axes.plot(range(1, len(losses) + 1), losses, marker="o")
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    axes.grid(alpha=0.3)
    save(axes, path)


def draw_alignment(model: Recogniser, features: Tensor, text: str, path: Path) -> None:
    targets, target_lengths = model.encode([text])
    (spans,) = token_spans(*forced_align(model.log_probs(features), targets, [len(features)], target_lengths))
    axes = new_axes(title="Forced alignment", xlabel="Time (s)", ylabel="Mel band")
    extent = (0, len(features) * STEP, 0, BANDS)
    axes.imshow(features.reshape(-1, BANDS).T, origin="lower", aspect="auto", cmap="magma", extent=extent)
    for character, span in zip(text, spans, strict=True):
        axes.axvspan(span.start * STEP, span.end * STEP, facecolor=(1, 1, 1, 0.2), edgecolor="white")
        box = {"facecolor": "white", "edgecolor": "none", "pad": 2}
        axes.text((span.start + span.end) / 2 * STEP, BANDS - 3, character, ha="center", bbox=box, parse_math=False)
    save(axes, path)
