"""Choose a proxy from the environment."""

import ipaddress
import urllib.request

from urllib3.util import Url

from ._errors import DownloadError
from ._urls import origin, parse_http, shown


def proxy_for(url: Url) -> Url | None:
    """Return the proxy that `HTTP_PROXY`, `HTTPS_PROXY` or `ALL_PROXY` gives `url`, unless `NO_PROXY` lists it."""
    settings = urllib.request.getproxies_environment()
    setting = settings.get(url.scheme or "") or settings.get("all")
    if not setting or any(_covers(rule.strip().lower(), url) for rule in settings.get("no", "").split(",")):
        return None
    proxy = parse_http(setting if "://" in setting else f"http://{setting}")
    if proxy is None:
        raise DownloadError(f"the proxy in the environment must be an http:// or https:// URL, got {shown(setting)!r}")
    return proxy


def _covers(rule: str, url: Url) -> bool:
    """Tell whether one item of `NO_PROXY` (`*`, a domain, an address or a network) applies to `url`."""
    if rule in ("", "*"):
        return bool(rule)
    host = (url.host or "").strip("[]")
    rule = rule.removesuffix(f":{origin(url)[2]}").strip("[]")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".endswith(f".{rule.lstrip('*.')}")
    try:
        return address in ipaddress.ip_network(rule, strict=False)
    except ValueError:
        return False
