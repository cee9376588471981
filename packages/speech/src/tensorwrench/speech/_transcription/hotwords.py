"""Read a list of the words and phrases that a decoder should favour."""

from ...core.paths import PathLike
from ...decoding import DEFAULT_BONUS
from ...serialization import load_text


def read_hotwords(path: PathLike, *, encoding: str | None = None) -> dict[str, float]:
    """Return `hotwords` for a `BeamDecoder`, from a file whose lines are `phrase` or `phrase<TAB>bonus`."""
    hotwords = {}
    for number, line in enumerate(load_text(path, encoding=encoding).splitlines(), 1):
        phrase, _, bonus = line.lstrip("\ufeff").strip().partition("\t")
        if not phrase:
            continue
        try:
            hotwords[" ".join(phrase.split())] = float(bonus or DEFAULT_BONUS)
        except ValueError:
            raise ValueError(f"{path} line {number}: a bonus such as 2.5 must follow the tab, got {bonus!r}") from None
    return hotwords
