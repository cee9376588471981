"""Show where a hypothesis differs from its reference."""

from collections.abc import Callable
from typing import Any

GAP = " [...] "  # Stands for right words that are left out.

_LONGEST_SHOWN_WHOLE = 60
_CONTEXT = 4
_LONGEST_ERROR = 20


def marked(wanted: list[str], given: list[str], edits: Any, join: Callable[[list[str]], str]) -> str:
    """Mark rapidfuzz's edit operations. Of a long text, only the errors and a few words round each are kept."""
    is_long = max(len(wanted), len(given)) > _LONGEST_SHOWN_WHOLE

    def shown(words: list[str]) -> str:
        if not is_long or len(words) <= _LONGEST_ERROR:
            return join(words)
        return f"{join(words[:_CONTEXT])} ({len(words) - 2 * _CONTEXT} more) {join(words[-_CONTEXT:])}"

    parts, blocks = [], edits.as_opcodes()
    for number, (tag, start, end, given_start, given_end) in enumerate(blocks):
        old, new = wanted[start:end], given[given_start:given_end]
        before, after = _CONTEXT * (number > 0), _CONTEXT * (number < len(blocks) - 1)
        if tag != "equal":
            parts.append((f"[-{shown(old)}-]" if old else "") + (f"{{+{shown(new)}+}}" if new else ""))
        elif is_long and len(old) > before + after:
            parts.append(f"{join(old[:before])}{GAP}{join(old[len(old) - after :])}".strip())
        else:
            parts.append(join(old))
    return " ".join(parts)
