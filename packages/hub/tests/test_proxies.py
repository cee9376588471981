import pytest
from urllib3.util import parse_url

from tensorwrench.hub import DownloadError, download_file
from tensorwrench.hub._proxies import proxy_for

from .server import DATA, OTHER


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "ALL_PROXY"])
def test_goes_through_the_proxy(server, second, tmp_path, monkeypatch, variable):
    monkeypatch.setenv(variable, second.always(body=OTHER).base)
    assert download_file(server.url, tmp_path).read_bytes() == OTHER
    assert (second.requests[0][0], server.requests) == (server.url, [])


def test_a_proxy_with_a_password_and_no_scheme(server, second, tmp_path, monkeypatch):
    monkeypatch.setenv("http_proxy", second.base.replace("http://", "a:b@"))
    download_file(server.url, tmp_path)
    assert second.sent("Proxy-Authorization") == ["Basic YTpi"]


def test_no_proxy_is_decided_again_after_a_redirect(server, second, tmp_path, monkeypatch):
    monkeypatch.setenv("http_proxy", second.base.replace("//", "//a:b@"))
    monkeypatch.setenv("NO_PROXY", f"127.0.0.1:{server.server_port}")
    second.always(status=302, headers={"Location": server.url})
    assert download_file(second.url, tmp_path).read_bytes() == DATA
    assert (second.requests[0][0], server.requests[0][0]) == (second.url, "/model.pt")
    assert server.sent("Proxy-Authorization") == [None]


def test_a_socks_proxy_is_refused_rather_than_skipped(server, second, tmp_path, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", second.base.replace("http", "socks5"))
    with pytest.raises(DownloadError, match=r"proxy .*socks5"):
        download_file(server.url, tmp_path)
    assert server.requests == []


@pytest.mark.parametrize(
    ("rule", "host", "direct"),
    [
        ("", "a.invalid", False),
        ("*", "a.invalid", True),
        ("x.invalid, A.invalid", "a.invalid", True),
        (".a.invalid", "b.a.invalid", True),
        ("*.a.invalid", "b.a.invalid", True),
        ("a.invalid", "ba.invalid", False),
        ("a.invalid:80", "a.invalid", True),
        ("a.invalid:81", "a.invalid", False),
        ("127.0.0.0/8", "127.0.0.1", True),
        ("127.1.0.0/16", "127.0.0.1", False),
        ("0.0.1", "127.0.0.1", False),
        ("::1", "[::1]:8", True),
        ("[::1]:8", "[::1]:8", True),
    ],
)
def test_no_proxy_rules(second, monkeypatch, rule, host, direct):
    monkeypatch.setenv("http_proxy", second.base)
    monkeypatch.setenv("no_proxy", rule)
    assert (proxy_for(parse_url(f"http://{host}/")) is None) == direct
