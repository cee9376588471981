import base64
import shutil
import ssl
import subprocess
from pathlib import Path

import pytest
import requests

from tensorwrench.hub import DownloadError, download_file

from .server import DATA, Server, names_in, sha256

BASIC = f"Basic {base64.b64encode(b'me:p@ss').decode()}"


def with_password(url):
    return url.replace("//", "//me:p%40ss@")


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_follows_a_redirect_and_keeps_the_first_name(server, second, tmp_path, status):
    server.always(status=status, headers={"Location": f"{second.base}/blob123"}, body=b"moved")
    assert download_file(server.url, tmp_path).read_bytes() == DATA
    assert names_in(tmp_path) == ["model.pt"]


def test_follows_a_relative_location_with_odd_characters(server, tmp_path):
    server.then(status=302, headers={"Location": "b/é x?s=a%2Fb".encode().decode("latin-1")})
    download_file(f"{server.base}/a/m", tmp_path)
    assert server.requests[-1][0] == "/a/b/%C3%A9%20x?s=a%2Fb"


@pytest.mark.parametrize("location", ["/café.dat", "http://[broken/", "http://127.0.0.1:port/", "http:///a"])
def test_a_redirect_that_cannot_be_parsed_is_a_download_error(server, tmp_path, location):
    with pytest.raises(DownloadError):
        download_file(server.always(status=302, headers={"Location": location}).url, tmp_path)


def test_a_redirect_loop_ends(server, tmp_path):
    with pytest.raises(DownloadError, match="more than 20 redirects"):
        download_file(server.always(status=302, headers={"Location": "/again"}).url, tmp_path)
    assert len(server.requests) == 21


def test_a_redirect_cannot_read_a_local_file(server, tmp_path):
    (tmp_path / "private").write_text("x")
    server.always(status=302, headers={"Location": (tmp_path / "private").as_uri()})
    with pytest.raises(DownloadError, match="not an http"):
        download_file(server.url, tmp_path)


def test_resumes_through_a_redirect(server, second, tmp_path):
    server.always(status=302, headers={"Location": second.then(cut=1000).url})
    assert download_file(server.url, tmp_path).read_bytes() == DATA
    assert second.sent("Range") == [None, "bytes=1000-"]


def test_a_password_goes_to_its_own_origin_only(server, second, tmp_path):
    server.then(status=302, headers={"Location": "/b"}).then(status=302, headers={"Location": second.url})
    download_file(with_password(server.url), tmp_path)
    assert (server.sent("Authorization"), second.sent("Authorization")) == ([BASIC] * 2, [None])


@pytest.mark.parametrize("password", ["é", "密"])
def test_a_password_is_sent_as_utf8_also_after_a_redirect(server, tmp_path, password):
    server.then(status=302, headers={"Location": f"{server.base}/b"})
    download_file(server.url.replace("//", f"//me:{password}@"), tmp_path)
    assert server.sent("Authorization") == [f"Basic {base64.b64encode(f'me:{password}'.encode()).decode()}"] * 2


def test_the_callers_headers_do_not_replace_those_of_the_transfer(server, tmp_path):
    download_file(server.url, tmp_path, headers={"accept-encoding": "br", "user-agent": "mine"})
    assert (server.sent("Accept-Encoding"), server.sent("User-Agent")) == (["identity"], ["mine"])


@pytest.mark.parametrize("header", ["Authorization", "Cookie", "Private-Token"])
def test_the_callers_headers_go_to_the_first_origin_only(server, second, tmp_path, header):
    server.then(status=302, headers={"Location": "/b"}).then(status=302, headers={"Location": second.url})
    download_file(server.url, tmp_path, headers={header: "hush"})
    assert (server.sent(header), second.sent(header)) == (["hush"] * 2, [None])


def test_netrc_does_not_replace_the_callers_token(server, tmp_path):
    (Path.home() / ".netrc").write_text("machine 127.0.0.1 login me password old")
    server.then(status=302, headers={"Location": "/b"})
    download_file(server.url, tmp_path, headers={"Authorization": "Bearer new"})
    assert server.sent("Authorization") == ["Bearer new"] * 2


@pytest.mark.parametrize("failure", [{"status": 503}, {"cut": 0}, {"stall": True}], ids=str)
def test_messages_hold_no_secrets(server, tmp_path, caplog, failure):
    with pytest.raises(DownloadError) as caught:
        download_file(with_password(server.always(**failure).url) + "?signature=hush", tmp_path, timeout=0.05)
    text = f"{caught.value} {caplog.text}"
    assert (server.url in text, "hush" in text, "40ss" in text) == (True, False, False)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make a certificate")
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -days 2 -addext"
    subprocess.run([*command.split(), "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True, capture_output=True)
    return folder / "cert"


@pytest.fixture
def secure(certificate, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", requests.certs.where())
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_name("key"))
    with Server(context) as running:
        yield running


def test_https_trusts_ssl_cert_file_and_resumes(secure, tmp_path):
    assert download_file(secure.then(cut=1000).url, tmp_path).read_bytes() == DATA


def test_https_trusts_the_bundle_of_requests_too(secure, certificate, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", requests.certs.where())
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
    assert download_file(secure.url, tmp_path).read_bytes() == DATA


def test_a_missing_bundle_is_a_download_error(secure, tmp_path, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "missing"))
    with pytest.raises(DownloadError, match="missing"):
        download_file(secure.url, tmp_path)


def test_a_certificate_for_another_host_is_refused(secure, tmp_path):
    with pytest.raises(DownloadError, match=r"CERTIFICATE_VERIFY_FAILED.*mismatch"):
        download_file(secure.url.replace("127.0.0.1", "localhost"), tmp_path)


@pytest.mark.parametrize("proxied", [False, True])
def test_an_untrusted_certificate_fails_at_once(secure, second, tmp_path, monkeypatch, waits, proxied):
    second.tunnel_to = secure.server_address
    monkeypatch.setenv("HTTPS_PROXY", second.base * proxied)
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(DownloadError, match="CERTIFICATE_VERIFY_FAILED"):
        download_file(secure.url, tmp_path)
    assert waits == []


def test_leaves_https_only_with_a_hash(secure, server, tmp_path):
    secure.always(status=302, headers={"Location": server.url})
    with pytest.raises(DownloadError, match="only with a known hash"):
        download_file(secure.url, tmp_path)
    assert download_file(secure.url, tmp_path, hash_prefix=sha256(DATA)).read_bytes() == DATA


def test_https_tunnels_through_the_proxy(secure, second, tmp_path, monkeypatch):
    second.tunnel_to = secure.server_address
    monkeypatch.setenv("HTTPS_PROXY", with_password(second.base))
    assert download_file(secure.url, tmp_path, headers={"Authorization": "hush"}).read_bytes() == DATA
    assert (second.sent("Proxy-Authorization"), second.sent("Authorization")) == ([BASIC], [None])
    assert (secure.sent("Proxy-Authorization"), secure.sent("Authorization")) == ([None], ["hush"])
