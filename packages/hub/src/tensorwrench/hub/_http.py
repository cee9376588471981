"""URLs, and one GET through requests."""

import hashlib
import math
import os
import re
import ssl
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import Any, Self, TypeAlias
from urllib.error import URLError
from urllib.parse import unquote_to_bytes, urlsplit
from urllib.request import proxy_bypass

import requests
import urllib3

Headers: TypeAlias = Mapping[str, str] | Mapping[str, Mapping[str, str]]  # For one origin, or by origin.

TIMEOUT = 30.0
RETRIES = 4
BACKOFF = 0.5

_OFFLINE_VARIABLE = "TENSORWRENCH_OFFLINE"
_SWITCH = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}
_MAX_REDIRECTS = 20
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
    headers: Mapping[str, Any] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.timeout, int | float) or not 0 < self.timeout < math.inf:
            raise ValueError(f"timeout must be a positive number of seconds, got {self.timeout!r}")
        if not isinstance(self.retries, int) or self.retries < 0:
            raise ValueError(f"retries must be an int of 0 or more, got {self.retries!r}")
        if not isinstance(self.backoff, int | float) or not 0 <= self.backoff < math.inf:
            raise ValueError(f"backoff must be 0 or more seconds, got {self.backoff!r}")
        if self.headers is not None and not isinstance(self.headers, Mapping):
            raise TypeError(f"headers must be a mapping of names to values, got a {type(self.headers).__name__}")

    def for_urls(self, urls: Iterable[str]) -> Self:
        """Return these options with `headers` keyed by origin. Plain headers need `urls` to have a single origin."""
        given = self.headers or {}
        if all(isinstance(value, Mapping) for value in given.values()):
            return replace(self, headers={_as_origin(key): _checked(value) for key, value in given.items()})
        headers, origins = _checked(given), sorted({origin for url in urls if (origin := _origin(url))})
        if len(origins) > 1:
            raise ValueError(
                f"headers go to one origin, but the entries lie on {', '.join(origins)}: "
                f"give them by origin, as in headers={{{origins[0]!r}: {{'Authorization': ...}}}}"
            )
        return replace(self, headers=dict.fromkeys(origins, headers))


def _checked(headers: Mapping[str, Any]) -> Mapping[str, str]:
    for name, value in headers.items():
        # The value stays out of the message: it is often a token.
        if not isinstance(name, str) or not isinstance(value, str) or not value.isprintable():
            raise ValueError(f"headers must hold one-line strings, but the header {name!r} is not one")
    return headers


def _as_origin(key: object) -> str:
    if not (isinstance(key, str) and re.fullmatch(r"\w+://[^/?#@]+/?", key) and (origin := _origin(key))):
        raise ValueError(f"headers must be keyed by origins such as 'https://example.org', got {shown(str(key))!r}")
    return origin


def is_offline(asked: bool) -> bool:
    """Tell whether the caller or the environment forbids fetching."""
    value = os.environ.get(_OFFLINE_VARIABLE, "").strip() or "0"
    if value.lower() not in _SWITCH:
        raise ValueError(f"{_OFFLINE_VARIABLE} must be one of {', '.join(_SWITCH)}, got {value!r}")
    return asked or _SWITCH[value.lower()]


def offline_error(url: str, problem: Exception | None) -> Exception:
    """Return the error for a file that must be fetched, because of `problem` with its copy, but may not be."""
    reason = f"offline mode forbids fetching {shown(url)}"
    return type(problem)(f"{problem}; {reason}") if problem else FileNotFoundError(reason)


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


def _origin(url: str) -> str | None:
    """Return the scheme, host and port of a valid HTTP or HTTPS URL, else None."""
    try:
        parts = urllib3.util.parse_url(url.strip())
    except ValueError:
        return None
    if parts.scheme not in _PORTS or not parts.host:
        return None
    return f"{parts.scheme}://{parts.host}:{parts.port or _PORTS[parts.scheme]}"


@contextmanager
def get(url: str, headers: Mapping[str, str], options: Options, *, hashed: bool) -> Iterator[requests.Response]:
    """Yield the answer to a GET, with its body unread. Network errors in the block are translated too."""
    being_handled, response = sys.exception(), None
    try:
        with requests.Session() as session:
            session.trust_env = False  # Else ~/.netrc would replace the caller's token.
            session.max_redirects = _MAX_REDIRECTS
            session.headers["User-Agent"] = "tensorwrench-hub"
            session.auth = lambda request: request  # `_RedirectAdapter` sends the URL's password.
            session.adapters.clear()
            session.mount("", _RedirectAdapter(url.strip(), headers, options.headers or {}, may_leave_https=hashed))
            trusted = os.environ.get("REQUESTS_CA_BUNDLE") or True
            with session.get(url.strip(), stream=True, timeout=options.timeout, verify=trusted) as response:
                yield response
    except requests.TooManyRedirects:
        raise DownloadError(f"more than {_MAX_REDIRECTS} redirects") from None
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        cause: Any = error
        # The outer messages hold the URL's secrets.
        while (inner := cause.__cause__ or cause.__context__) not in (None, being_handled):
            cause = inner
        route = " (through the proxy)" if isinstance(error, requests.exceptions.ProxyError) else ""
        if isinstance(cause, TimeoutError):
            raise TransientError(f"timed out after {options.timeout:g} s{route}") from cause
        if isinstance(error, ValueError) or "CERTIFICATE_VERIFY_FAILED" in str(cause):
            raise DownloadError(f"the URL, proxy or certificate is unusable: {_anonymous(str(cause))}") from None
        step = "cannot connect" if isinstance(error, requests.ConnectionError) else "the connection broke"
        raise TransientError(f"{step}{route}: {cause}") from cause
    except (ValueError, OSError) as error:
        if response is not None or isinstance(error, DownloadError):  # In the block, it comes from our own disk.
            raise
        raise DownloadError(f"a redirect, header or certificate is unusable: {shown(str(error))}") from None


class _RedirectAdapter(requests.adapters.HTTPAdapter):
    """Sends the request for `url`, and for each redirect. A password and `secrets` go to their own origin only."""

    def __init__(
        self, url: str, headers: Mapping[str, str], secrets: Mapping[str, Any], *, may_leave_https: bool
    ) -> None:
        super().__init__()
        self._url, self._headers, self._secrets, self._may_leave_https = url, headers, secrets, may_leave_https
        self._needs_https = False

    def send(self, request: Any, *args: Any, **options: Any) -> requests.Response:
        origin, parts = _origin(request.url), urlsplit(request.url)
        if origin is None:
            raise DownloadError(f"redirected to {shown(request.url)!r}, which is not an http(s):// URL")
        if self._needs_https and parts.scheme == "http":
            raise DownloadError(f"redirected to {shown(request.url)}; HTTPS is left only with a known hash")
        self._needs_https = parts.scheme == "https" and not self._may_leave_https
        request = request.copy()  # The next redirect is made from the original.
        login = urlsplit(self._url) if origin == _origin(self._url) and parts.username is None else parts
        if login.username is not None:
            request.prepare_auth((unquote_to_bytes(login.username), unquote_to_bytes(login.password or "")))
        request.headers.update(self._secrets.get(origin, {}))
        request.headers.update({**self._headers, "Accept-Encoding": "identity"})
        direct = proxy_bypass(f"{parts.hostname}:{parts.port or _PORTS[parts.scheme]}")  # requests ignores ports.
        found = {} if direct else requests.utils.get_environ_proxies(request.url)
        options["proxies"] = {scheme: url if "://" in url else f"http://{url}" for scheme, url in found.items()}
        self.close()  # A server that redirects may be hanging up.
        return super().send(request, *args, **options)

    def build_connection_pool_key_attributes(self, request: Any, *args: Any, **options: Any) -> Any:
        """Trust the system's certificates and SSL_CERT_FILE too, since certifi lacks an employer's."""
        host, pool = super().build_connection_pool_key_attributes(request, *args, **options)
        return host, {**pool, "ssl_context": ssl.create_default_context()} if host["scheme"] == "https" else pool


def status_error(response: requests.Response) -> DownloadError:
    """Return the error for an answer that does not hold the file."""
    status = response.status_code
    message = f"HTTP {status} {response.reason}".rstrip()
    if status not in _TRANSIENT:
        return DownloadError(message, status)
    asked = response.headers.get("Retry-After", "").strip()
    wait = float(asked) if asked.replace(".", "", 1).isdecimal() else 0.0
    with suppress(ValueError, OverflowError):  # The year is out of range.
        if date := parsedate_tz(asked):  # It is read against the server's clock, not ours.
            now = parsedate_tz(response.headers.get("Date", ""))
            wait = mktime_tz(date) - (mktime_tz(now) if now else time.time())
    return TransientError(message, status, wait)
