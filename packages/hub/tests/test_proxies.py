import pytest

from tensorwrench.hub import DownloadError, download_file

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


def test_an_unusable_proxy_is_refused_rather_than_skipped(server, second, tmp_path, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", second.base.replace("http", "gopher"))
    with pytest.raises(DownloadError, match=r"proxy .*gopher"):
        download_file(server.url, tmp_path)
    assert server.requests == []


@pytest.mark.parametrize(("rule", "direct"), [("*", 1), ("a, 127.0.0.1", 1), ("127.0.0.0/8", 1), ("127.1.0.0/16", 0)])
def test_no_proxy(server, second, tmp_path, monkeypatch, rule, direct):
    monkeypatch.setenv("http_proxy", second.base)
    monkeypatch.setenv("no_proxy", rule)
    download_file(server.url, tmp_path)
    assert (len(server.requests), len(second.requests)) == (direct, 1 - direct)
