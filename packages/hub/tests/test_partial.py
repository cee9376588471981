import json
import subprocess
import sys
import time

import pytest

from tensorwrench.hub import DownloadError, download_file

from .helpers import FIXTURES, damage
from .server import DATA, OTHER, names_in, sha256


@pytest.fixture
def target(server, tmp_path):
    """A path whose download stopped after 1000 bytes."""
    with pytest.raises(DownloadError):
        download_file(server.then(cut=1000).url, tmp_path / "m", retries=0)
    assert names_in(tmp_path) == [".m.part", ".m.part.json"]
    server.requests.clear()
    return tmp_path / "m"


def test_a_later_call_resumes(server, target):
    assert download_file(server.url, target).read_bytes() == DATA
    assert (server.sent("Range"), names_in(target.parent)) == (["bytes=1000-"], ["m"])


def test_a_later_call_keeps_the_servers_name(server, tmp_path):
    server.then(cut=1000, headers={"Content-Disposition": "attachment; filename=real.pt"})
    with pytest.raises(DownloadError):
        download_file(server.url, tmp_path, retries=0)
    download_file(server.url, tmp_path)
    assert names_in(tmp_path) == ["real.pt"]


def test_a_changed_etag_drops_the_old_bytes(server, target):
    assert download_file(server.always(body=OTHER).url, target).read_bytes() == OTHER


def test_another_url_does_not_resume(server, target):
    download_file(server.url + "?v=2", target)
    assert server.sent("Range") == [None]


@pytest.mark.parametrize("note", ["", "[]", '{"version": 1}', '{"version": 2}', "\0\0"])
def test_an_unreadable_note_starts_over(server, target, note):
    target.with_name(".m.part.json").write_text(note)
    assert (download_file(server.url, target).read_bytes(), server.sent("Range")) == (DATA, [None])


def test_a_newer_note_is_reported(server, target, caplog):
    target.with_name(".m.part.json").write_text('{"version": 2}')
    download_file(server.url, target)
    assert "it has version 2, and this release reads 1" in caplog.text


@pytest.mark.parametrize(("content", "asked"), [(DATA, "bytes=49999-"), (DATA * 2, None), (b"", None)], ids=range(3))
def test_a_partial_file_of_any_size(server, target, content, asked):
    target.with_name(".m.part").write_bytes(content)
    assert (download_file(server.url, target).read_bytes(), server.sent("Range")) == (DATA, [asked])


def test_a_damaged_partial_file_is_caught_by_the_hash(server, target):
    damage(target.with_name(".m.part"))
    assert download_file(server.url, target, hash_prefix=sha256(DATA)).read_bytes() == DATA


def test_bytes_that_only_a_hash_vouched_for_need_it_again(server, tmp_path):
    server.always(etag=False).then(cut=1000, body=OTHER)
    with pytest.raises(DownloadError):
        download_file(server.url, tmp_path, retries=0, hash_prefix=sha256(OTHER))
    assert download_file(server.url, tmp_path).read_bytes() == DATA


def test_the_note_holds_no_secret(server, tmp_path):
    url = server.then(cut=1000).url.replace("//", "//me:hush@") + "?key=hush"
    with pytest.raises(DownloadError):
        download_file(url, tmp_path / "m", retries=0)
    assert "hush" not in (tmp_path / ".m.part.json").read_text()


def test_a_full_disk_is_not_retried_and_keeps_the_old_file(server, tmp_path):
    (tmp_path / "m").write_bytes(b"old")
    code = (
        "import resource, sys; from tensorwrench.hub import download_file;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)); download_file(*sys.argv[1:])"
    )
    done = subprocess.run([sys.executable, "-c", code, server.url, tmp_path / "m"], capture_output=True, text=True)
    assert "File too large" in done.stderr
    assert ((tmp_path / "m").read_bytes(), len(server.requests)) == (b"old", 1)


def test_a_killed_download_keeps_the_old_file_and_is_resumed(server, tmp_path):
    target, part = tmp_path / "m", tmp_path / ".m.part"
    target.write_bytes(b"old")
    code = "import sys; from tensorwrench.hub import download_file; download_file(*sys.argv[1:], timeout=600)"
    with subprocess.Popen([sys.executable, "-c", code, server.then(cut=1000, stall=True).url, target]) as child:
        while child.poll() is None and not (part.exists() and part.stat().st_size == 1000):
            time.sleep(0.01)
        child.kill()
    assert target.read_bytes() == b"old"
    assert download_file(server.url, target).read_bytes() == DATA
    assert (server.sent("Range"), names_in(tmp_path)) == ([None, "bytes=1000-"], ["m"])


def test_resumes_from_the_stored_note(server, tmp_path):
    note = json.loads((FIXTURES / "partial_v1.json").read_text()) | {"source": sha256(server.url.encode())}
    (tmp_path / ".m.part.json").write_text(json.dumps(note))
    (tmp_path / ".m.part").write_bytes(DATA[:7])
    assert download_file(server.always(headers={"ETag": '"v1"'}).url, tmp_path / "m").read_bytes() == DATA
    assert server.sent("Range") == ["bytes=7-"]
