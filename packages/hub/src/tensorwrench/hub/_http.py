"""One GET, through proxies and redirects. Retrying is the caller's job."""

import base64
import math
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC
from email.utils import parsedate_to_datetime
from urllib.parse import unquote_to_bytes, urljoin

import urllib3
from urllib3.util import Url

from ._errors import DownloadError, TransientError
from ._names import recode_header
from ._options import Options
from ._proxies import proxy_for
from ._urls import origin, parse_http, shown

MAX_REDIRECTS = 20
_REDIRECTS = {301, 302, 303, 307, 308}
_TRANSIENT = {408, 425, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524}
_AGENT = "tensorwrench-hub"


@contextmanager
def get(url: str, headers: Mapping[str, str], options: Options, *, hashed: bool) -> Iterator[urllib3.BaseHTTPResponse]:
    """Yield the answer to a GET, with its body unread. Network errors in the block are translated too.

    `headers` go to every host. The caller's own headers, and a password in the URL, go to the first origin only.
    """
    first = current = urllib3.util.parse_url(url.strip())
    for _ in range(MAX_REDIRECTS + 1):
        sent = urllib3.HTTPHeaderDict({"User-Agent": _AGENT})
        at_home = origin(current) == origin(first)
        if credentials := current.auth or (at_home and first.auth):
            sent["Authorization"] = _basic(credentials)
        sent.update((options.headers or {}) if at_home else {})
        sent.update({**headers, "Accept-Encoding": "identity"})
        with _request(current, sent, options.timeout) as response:
            if response.status not in _REDIRECTS or "Location" not in response.headers:
                yield response
                return
            current = redirect_target(current, response.headers["Location"], hashed=hashed)
    raise DownloadError(f"more than {MAX_REDIRECTS} redirects, the last to {shown(current)}")


def redirect_target(current: Url, location: str, *, hashed: bool) -> Url:
    """Return where a redirect leads, unless following it would be unsafe."""
    try:
        target = parse_http(urljoin(current._replace(auth=None).url, recode_header(location)))
    except ValueError:
        target = None
    if target is None:
        raise DownloadError(f"redirected to {shown(location)!r}, which is not an http:// or https:// URL")
    if (current.scheme, target.scheme) == ("https", "http") and not hashed:
        raise DownloadError(f"redirected from HTTPS to {shown(target)}; plain HTTP is followed only with a known hash")
    return target


def status_error(response: urllib3.BaseHTTPResponse) -> DownloadError:
    """Return the error for an answer that does not hold the file."""
    message = f"HTTP {response.status} {response.reason}".rstrip()
    if response.status in _TRANSIENT:
        return TransientError(message, response.status, retry_after(response.headers))
    return DownloadError(message, response.status)


def retry_after(headers: Mapping[str, str]) -> float:
    """Return the seconds that Retry-After asks for. A date is read against the server's clock, not ours."""
    value = headers.get("Retry-After", "")
    try:
        seconds = float(value)
    except ValueError:
        seconds = _timestamp(value) - (_timestamp(headers.get("Date", "")) or time.time())
    return max(seconds, 0.0) if math.isfinite(seconds) else 0.0


@contextmanager
def _request(url: Url, headers: urllib3.HTTPHeaderDict, timeout: float) -> Iterator[urllib3.BaseHTTPResponse]:
    proxy = proxy_for(url)
    route = f" (through the proxy {shown(proxy)})" if proxy else ""
    try:
        with _pool(proxy) as pool:
            response = pool.request(
                "GET",
                url._replace(auth=None, fragment=None).url,
                headers=headers,
                timeout=timeout,
                retries=False,
                redirect=False,
                preload_content=False,
                decode_content=False,
            )
            try:
                yield response
            finally:
                response.close()
    except urllib3.exceptions.TimeoutError as error:
        refused = isinstance(error, urllib3.exceptions.NewConnectionError)  # A subclass, for historical reasons.
        cause = f"cannot connect: {error.__cause__ or error}" if refused else f"timed out after {timeout:g} s"
        raise TransientError(cause + route) from error
    except urllib3.exceptions.HTTPError as error:
        untrusted = any(isinstance(cause, ssl.CertificateError) for cause in error.args)
        cause = ": ".join(dict.fromkeys(map(str, error.args[:2])))
        raise (DownloadError if untrusted else TransientError)(cause + route) from error


def _pool(proxy: Url | None) -> urllib3.PoolManager:
    if proxy is None:
        return urllib3.PoolManager()
    headers = {"Proxy-Authorization": _basic(proxy.auth)} if proxy.auth else {}
    return urllib3.ProxyManager(proxy._replace(auth=None).url, proxy_headers=headers)


def _basic(credentials: str) -> str:
    pair = credentials if ":" in credentials else f"{credentials}:"
    return f"Basic {base64.b64encode(unquote_to_bytes(pair)).decode()}"


def _timestamp(date: str) -> float:
    try:
        moment = parsedate_to_datetime(date)
    except (ValueError, OverflowError):
        return 0.0
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
