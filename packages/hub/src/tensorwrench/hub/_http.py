"""URLs, and one GET through requests."""

import hashlib
import math
import os
import re
import ssl
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import Any
from urllib.error import URLError
from urllib.parse import unquote_to_bytes, urlsplit

import requests
import urllib3

TIMEOUT = 30.0
RETRIES = 4
BACKOFF = 0.5

_OFFLINE_VARIABLE = "TENSORWRENCH_OFFLINE"
_SWITCH = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}
_CERTIFICATE_VARIABLES = ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")
_PORTS = {"http": 80, "https": 443}
_TRANSIENT = {408, 425, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524}


class DownloadError(URLError):
    """A file could not be fetched. `status` is the server's last HTTP status, if that was the cause."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    def __str__(self) -> str:
        return str(self.reason)


class TransientError(DownloadError):
    """A failure that another attempt may get past, after `retry_after` seconds if the server said so."""

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0.0) -> None:
        super().__init__(message, status)
        self.retry_after = retry_after


@dataclass(frozen=True)
class Options:
    """How patient a download is, and what it tells the server."""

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
    value = os.environ.get(_OFFLINE_VARIABLE, "").strip() or "0"
    if value.lower() not in _SWITCH:
        raise ValueError(f"{_OFFLINE_VARIABLE} must be one of {', '.join(_SWITCH)}, got {value!r}")
    return asked or _SWITCH[value.lower()]


def check_url(url: str) -> None:
    """Raise unless `url` is one that can be fetched."""
    if not isinstance(url, str):
        raise TypeError(f"url must be a str, got {type(url).__name__}; Path.as_uri() gives the URL of a local file")
    if local_path(url) is None and _origin(url) is None:
        raise ValueError(f"url must be a valid http://, https:// or file:/// URL, got {shown(url)!r}")


def local_path(url: str) -> Path | None:
    """Return the file on this machine that a `file:` URL names, else None."""
    if url[:5].lower() != "file:":
        return None
    parts = urlsplit(url)
    if parts.netloc.lower() not in ("", "localhost"):
        return None
    path = os.fsdecode(unquote_to_bytes(parts.path))
    return Path(path.lstrip("/") if os.name == "nt" else path)


def shown(url: str) -> str:
    """Return `url` for a message, without its password or its query, which may hold a signature."""
    return re.sub(r"[?#].*", "?...", _anonymous(url), flags=re.DOTALL)


def url_key(url: str) -> str:
    """Return a digest that identifies `url` on disk without giving its secrets away."""
    return hashlib.sha256(os.fsencode(_anonymous(url).partition("#")[0])).hexdigest()


def _anonymous(url: str) -> str:
    return re.sub(r"^([^/]*//)?[^/]*@", r"\1", url)


def _origin(url: str) -> tuple[str, str, int] | None:
    """Return the scheme, host and port of a valid HTTP or HTTPS URL, else None."""
    try:
        parts = urllib3.util.parse_url(url.strip())
    except ValueError:
        return None
    if parts.scheme not in _PORTS or not parts.host:
        return None
    return parts.scheme, parts.host, parts.port or _PORTS[parts.scheme]


@contextmanager
def get(url: str, headers: Mapping[str, str], options: Options, *, hashed: bool) -> Iterator[requests.Response]:
    """Yield the answer to a GET, with its body unread. Network errors in the block are translated too."""
    # requests would trust certifi's list alone, which lacks an employer's certificates.
    trusted = next(filter(None, map(os.getenv, _CERTIFICATE_VARIABLES)), ssl.get_default_verify_paths().cafile)
    being_handled = sys.exception()
    try:
        with (
            _Session(url, {**headers, "Accept-Encoding": "identity"}, options.headers or {}, hashed) as session,
            session.get(url.strip(), stream=True, timeout=options.timeout, verify=trusted or True) as response,
        ):
            yield response
    except requests.TooManyRedirects:
        raise DownloadError(f"more than {session.max_redirects} redirects") from None
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        cause: Any = error
        # The outer messages hold the URL's secrets.
        while (inner := cause.__cause__ or cause.__context__) not in (None, being_handled):
            cause = inner
        route = " (through the proxy)" if isinstance(error, requests.exceptions.ProxyError) else ""
        if isinstance(cause, TimeoutError):
            raise TransientError(f"timed out after {options.timeout:g} s{route}") from cause
        if isinstance(error, ValueError) or isinstance(cause, ssl.CertificateError):
            raise DownloadError(f"the URL, proxy or certificate is unusable: {_anonymous(str(cause))}") from None
        step = "cannot connect" if isinstance(error, requests.ConnectionError) else "the connection broke"
        raise TransientError(f"{step}{route}: {cause}") from cause


class _Session(requests.Session):
    """Sends `public` headers to every host, but `private` ones and the URL's password to the URL's own origin only."""

    def __init__(self, url: str, public: Mapping[str, str], private: Mapping[str, str], hashed: bool) -> None:
        super().__init__()
        self._url, self._public, self._private, self._hashed = url.strip(), public, private, hashed
        self.headers["User-Agent"] = "tensorwrench-hub"
        self.auth = self._set_headers  # Also keeps ~/.netrc from replacing the caller's token.
        self.max_redirects = 20

    def _set_headers(self, request: Any) -> Any:
        for name in ("Authorization", *self._private):
            request.headers.pop(name, None)
        at_home = _origin(request.url) == _origin(self._url)
        for parts in map(urlsplit, [self._url, request.url] if at_home else [request.url]):
            if parts.username is not None:
                pair = unquote_to_bytes(parts.username), unquote_to_bytes(parts.password or "")
                requests.auth.HTTPBasicAuth(*pair)(request)
        request.headers.update(self._private if at_home else {})
        request.headers.update(self._public)
        return request

    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        target = _origin(prepared_request.url)
        if target is None:
            raise DownloadError(f"redirected to {shown(prepared_request.url)!r}, which is not an http(s):// URL")
        if target[0] == "http" and response.url.lower().startswith("https:") and not self._hashed:
            where = shown(prepared_request.url)
            raise DownloadError(f"redirected from HTTPS to {where}; plain HTTP is followed only with a known hash")
        self._set_headers(prepared_request)
        self.close()  # The server may be hanging up, so the next request gets a connection of its own.

    def rebuild_proxies(self, prepared_request: Any, proxies: Any) -> Any:
        return {}  # `send` asks anew for each host. Else the first host's proxy would overrule NO_PROXY.

    def send(self, request: Any, **options: Any) -> requests.Response:
        found = requests.utils.get_environ_proxies(request.url)
        options["proxies"] = {scheme: url if "://" in url else f"http://{url}" for scheme, url in found.items()}
        return super().send(request, **options)


def status_error(response: requests.Response) -> DownloadError:
    """Return the error for an answer that does not hold the file."""
    status = response.status_code
    message = f"HTTP {status} {response.reason}".rstrip()
    if status not in _TRANSIENT:
        return DownloadError(message, status)
    asked = response.headers.get("Retry-After", "").strip()
    if date := parsedate_tz(asked):  # It is read against the server's clock, not ours.
        now = parsedate_tz(response.headers.get("Date", ""))
        return TransientError(message, status, mktime_tz(date) - (mktime_tz(now) if now else time.time()))
    return TransientError(message, status, float(asked) if asked.replace(".", "", 1).isdecimal() else 0.0)
