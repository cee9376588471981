"""How patient a download is, and whether it may happen at all."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field

TIMEOUT = 30.0
RETRIES = 4
BACKOFF = 0.5
OFFLINE_VARIABLE = "TENSORWRENCH_OFFLINE"

_SWITCH = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Options:
    timeout: float = TIMEOUT
    retries: int = RETRIES
    backoff: float = BACKOFF
    headers: Mapping[str, str] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.timeout, int | float) or not 0 < self.timeout < math.inf:
            raise ValueError(f"timeout must be a positive number of seconds, got {self.timeout!r}")
        if not isinstance(self.retries, int) or self.retries < 0:
            raise ValueError(f"retries must be an int of 0 or more, got {self.retries!r}")
        if not isinstance(self.backoff, int | float) or not 0 <= self.backoff < math.inf:
            raise ValueError(f"backoff must be 0 or more seconds, got {self.backoff!r}")
        if self.headers is not None and not isinstance(self.headers, Mapping):
            raise TypeError(f"headers must be a mapping of names to values, got a {type(self.headers).__name__}")
        for name, value in (self.headers or {}).items():
            # The value stays out of the message: it is often a token.
            if not isinstance(name, str) or not isinstance(value, str) or not value.isprintable():
                raise ValueError(f"headers must hold one-line strings, but the header {name!r} is not one")


def is_offline(asked: bool) -> bool:
    """Tell whether the caller or the environment forbids fetching."""
    value = os.environ.get(OFFLINE_VARIABLE, "").strip() or "0"
    if value.lower() not in _SWITCH:
        raise ValueError(f"{OFFLINE_VARIABLE} must be one of {', '.join(_SWITCH)}, got {value!r}")
    return asked or _SWITCH[value.lower()]
