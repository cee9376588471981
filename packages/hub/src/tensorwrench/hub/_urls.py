"""Read URLs, and show them without their secrets."""

import hashlib
import os
import re
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from urllib3.util import Url, parse_url


def check_url(url: str) -> None:
    """Raise unless `url` is one that can be fetched."""
    if not isinstance(url, str):
        raise TypeError(f"url must be a str, got {type(url).__name__}; Path.as_uri() gives the URL of a local file")
    if local_path(url) is None and parse_http(url) is None:
        raise ValueError(f"url must be a valid http://, https:// or file:/// URL, got {shown(url)!r}")


def parse_http(url: str) -> Url | None:
    """Return the parts of a valid HTTP or HTTPS URL, else None."""
    try:
        parts = parse_url(url.strip())
    except ValueError:
        return None
    return parts if parts.scheme in ("http", "https") and parts.host else None


def origin(url: Url) -> tuple[str | None, str | None, int]:
    return url.scheme, url.host, url.port or (443 if url.scheme == "https" else 80)


def local_path(url: str) -> Path | None:
    """Return the file on this machine that a `file:` URL names, else None."""
    if url[:5].lower() != "file:":
        return None
    parts = urlsplit(url)
    if parts.netloc.lower() not in ("", "localhost"):
        return None
    path = os.fsdecode(unquote_to_bytes(parts.path))
    return Path(path.lstrip("/") if os.name == "nt" else path)


def shown(url: str | Url) -> str:
    """Return `url` for a message, without its password or its query, which may hold a signature."""
    return re.sub(r"[?#].*", "?...", _anonymous(str(url)), flags=re.DOTALL)


def url_key(url: str) -> str:
    """Return a digest that identifies `url` on disk without giving its secrets away."""
    return hashlib.sha256(os.fsencode(_anonymous(url).partition("#")[0])).hexdigest()


def _anonymous(url: str) -> str:
    return re.sub(r"^([^/]*//)?[^/]*@", r"\1", url)
