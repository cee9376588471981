import os
import pickle
import shutil
import stat
import subprocess
import sys
from urllib.error import URLError

import pytest
import torch

from tensorwrench.hub import DownloadError, IntegrityError, download_file
from tensorwrench.serialization import dump_safetensors

from .helpers import FIXTURES, checkpoint
from .server import DATA, OTHER, names_in, sha256


def test_downloads_with_one_request_and_leaves_only_the_file(server, tmp_path):
    assert download_file(server.url + "?x=1", tmp_path) == tmp_path / "model.pt"
    assert (tmp_path / "model.pt").read_bytes() == DATA
    assert (names_in(tmp_path), len(server.requests)) == (["model.pt"], 1)


@pytest.mark.parametrize("dst", [None, "."])
def test_the_default_is_the_working_folder(server, tmp_path, monkeypatch, dst):
    monkeypatch.chdir(tmp_path)
    assert str(download_file(server.url, dst)) == "model.pt"


def test_expands_the_home_folder(server):
    assert str(download_file(server.url, "~/a.pt")) == os.path.join(os.environ["HOME"], "a.pt")


def test_a_file_path_wins_over_the_servers_name(server, tmp_path):
    server.always(headers={"Content-Disposition": "attachment; filename=other.pt"})
    download_file(server.url, tmp_path / "mine.pt")
    assert names_in(tmp_path) == ["mine.pt"]


@pytest.mark.parametrize("name", ["../outside.pt", "/outside.pt", "..\\\\outside.pt", "a/../../outside.pt"])
def test_the_servers_name_stays_in_the_folder(server, tmp_path, name):
    server.always(headers={"Content-Disposition": f'attachment; filename="{name}"'})
    path = download_file(server.url, f"{tmp_path}/dl/", make_parents=True)
    assert (path, names_in(tmp_path), len(server.requests)) == (tmp_path / "dl/outside.pt", ["dl"], 1)


@pytest.mark.parametrize("kind", ["own", "edited download", "dangling link"])
def test_the_servers_name_never_replaces_the_users_file(server, tmp_path, kind):
    server.always(headers={"Content-Disposition": "attachment; filename=train.py"})
    mine = tmp_path / "train.py"
    if kind == "edited download":
        download_file(server.url, tmp_path)
    mine.symlink_to("missing") if kind == "dangling link" else mine.write_text("my work")
    with pytest.raises(FileExistsError, match=r"train\.py.*pass a file path as dst"):
        download_file(server.url, tmp_path)
    assert mine.is_symlink() or mine.read_text() == "my work"
    assert names_in(tmp_path) == ["train.py"]


def test_the_servers_name_replaces_a_download(server, tmp_path):
    download_file(server.always(headers={"Content-Disposition": "attachment; filename=real.pt"}).url, tmp_path)
    assert download_file(server.always(body=OTHER).url, tmp_path).read_bytes() == OTHER


def test_an_equal_file_is_used_and_stays_the_users(server, tmp_path):
    server.always(headers={"Content-Disposition": "attachment; filename=real.pt"})
    (tmp_path / "real.pt").write_bytes(DATA)
    assert download_file(server.url, tmp_path) == tmp_path / "real.pt"
    with pytest.raises(FileExistsError):
        download_file(server.always(body=OTHER).url, tmp_path)


def test_a_download_with_no_name_asks_for_one(server, tmp_path):
    with pytest.raises(ValueError, match="pass a file path as dst"):
        download_file(server.base, tmp_path)
    assert names_in(tmp_path) == []


def test_the_longest_name_fits(server, tmp_path):
    assert download_file(server.url, tmp_path / ("n" * 255)).read_bytes() == DATA


def test_a_missing_folder_is_an_error(server, tmp_path):
    with pytest.raises(FileNotFoundError, match="make_parents=True"):
        download_file(server.url, tmp_path / "a/b.pt", make_parents=True, make_intermediate=False)


@pytest.mark.parametrize("option", ["make_parents", "make_intermediate"])
def test_makes_parents(server, tmp_path, option):
    assert download_file(server.url, tmp_path / "a/b/c.pt", **{option: True}).read_bytes() == DATA


def test_does_not_replace_a_pipe(server, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(FileExistsError, match="not a regular file"):
        download_file(server.url, tmp_path / "pipe")


def test_the_file_has_ordinary_permissions(server, tmp_path):
    (tmp_path / "plain").touch()
    mode = download_file(server.url, tmp_path).stat().st_mode
    assert stat.S_IMODE(mode) == stat.S_IMODE((tmp_path / "plain").stat().st_mode)


def test_without_a_hash_it_always_downloads(server, tmp_path):
    download_file(server.url, tmp_path)
    server.always(body=OTHER)
    assert download_file(server.url, tmp_path).read_bytes() == OTHER


@pytest.mark.parametrize(("digits", "requests"), [(2, 2), (8, 1), (64, 1)])
def test_a_long_enough_prefix_spares_the_second_download(server, tmp_path, digits, requests):
    for _ in range(2):
        download_file(server.url, tmp_path, hash_prefix=sha256(DATA)[:digits].upper())
    assert len(server.requests) == requests


@pytest.mark.parametrize("kind", [IntegrityError, ValueError, RuntimeError])
def test_a_wrong_hash_keeps_the_old_file(server, tmp_path, kind):
    (tmp_path / "model.pt").write_bytes(b"old")
    with pytest.raises(kind, match=f"{sha256(DATA)}, but {sha256(OTHER)[:8]}"):
        download_file(server.url, tmp_path, hash_prefix=sha256(OTHER)[:8])
    assert (names_in(tmp_path), (tmp_path / "model.pt").read_bytes()) == (["model.pt"], b"old")


@pytest.mark.parametrize("name", ["plain.pt", "a b%20#é.pt"])
def test_copies_a_file_url(tmp_path, name):
    (tmp_path / name).write_bytes(DATA)
    assert download_file((tmp_path / name).as_uri(), tmp_path / "copy").read_bytes() == DATA


def test_a_file_url_onto_itself_keeps_the_file(tmp_path):
    (tmp_path / "a").write_bytes(DATA)
    assert download_file((tmp_path / "a").as_uri(), tmp_path).read_bytes() == DATA


def test_a_missing_file_url_raises_what_urllib_users_catch(tmp_path):
    with pytest.raises(URLError, match=r"^cannot download file:.*there is no file at"):
        download_file((tmp_path / "a").as_uri(), tmp_path)


def test_an_error_survives_the_trip_from_a_worker_process():
    error = pickle.loads(pickle.dumps(DownloadError("gone", 404)))
    assert (str(error), error.status) == ("gone", 404)


def test_offline_returns_what_is_there(server, tmp_path):
    (tmp_path / "model.pt").write_bytes(OTHER)
    assert (download_file(server.url, tmp_path, offline=True).read_bytes(), server.requests) == (OTHER, [])


def test_offline_refuses_a_damaged_file(server, tmp_path):
    (tmp_path / "model.pt").write_bytes(OTHER)
    with pytest.raises(IntegrityError, match="offline"):
        download_file(server.url, tmp_path, offline=True, hash_prefix=sha256(DATA))


def test_the_environment_can_ask_for_offline(server, tmp_path, monkeypatch):
    monkeypatch.setenv("TENSORWRENCH_OFFLINE", "1")
    with pytest.raises(FileNotFoundError, match="offline"):
        download_file(server.url, tmp_path)
    assert server.requests == []


def test_an_unclear_offline_variable_is_an_error(server, tmp_path, monkeypatch):
    monkeypatch.setenv("TENSORWRENCH_OFFLINE", "maybe")
    with pytest.raises(ValueError, match=r"TENSORWRENCH_OFFLINE.*'maybe'"):
        download_file(server.url, tmp_path)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("timeout", 0),
        ("timeout", float("nan")),
        ("retries", -1),
        ("retries", 1.5),
        ("backoff", -1),
        ("headers", {"A": "b\n"}),
        ("hash_prefix", ""),
        ("hash_prefix", "sha256:ab"),
    ],
)
def test_a_bad_argument_is_named(server, tmp_path, name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        download_file(server.url, tmp_path, **{name: value})


@pytest.mark.parametrize("url", ["", "model.pt", "/a/model.pt", "http://", "s3:model.pt"])
def test_a_bad_url_is_an_error(tmp_path, url):
    with pytest.raises(ValueError, match="url must be"):
        download_file(url, tmp_path)


@pytest.mark.parametrize("verbose", [0, 1])
def test_progress_goes_to_standard_error_only(server, tmp_path, capfd, verbose):
    download_file(server.url, tmp_path, verbose=verbose)
    out, err = capfd.readouterr()
    assert (out, "model.pt: 100%" in err, bool(err)) == ("", bool(verbose), bool(verbose))


def test_downloading_does_not_import_torch(server, tmp_path):
    code = (
        "import sys; from tensorwrench.hub import download_file as d; d(*sys.argv[1:]); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, server.url, tmp_path], text=True).strip() == "False"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"\xef\xbb\xbf\n<!DOCTYPE html><p>Sign in", "web page"),
        (b"<?xml version='1.0'?><!-- a --><HTML lang=en>", "web page"),
        (b"<head><title>Preview", "web page"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"<?xml version='1.0'?><Error>Denied</Error>", "a message.*Denied"),
        (b'{"error":"quota"}', "a message.*quota"),
        (checkpoint({})[:-9], "end is missing"),
        (dump_safetensors({"a": torch.ones(4)})[:-1], "end is missing"),
    ],
    ids=range(8),
)
def test_what_cannot_be_the_checkpoint_needs_a_hash_to_be_saved(server, tmp_path, body, cause):
    (tmp_path / "model.pt").write_bytes(b"old")
    with pytest.raises(IntegrityError, match=cause):
        download_file(server.always(body=body).url, tmp_path)
    assert (tmp_path / "model.pt").read_bytes() == b"old"
    assert download_file(server.url, tmp_path, hash_prefix=sha256(body)).read_bytes() == body


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("a.html", b"<html>"),
        ("vocab.txt", b"<s>\n</s>\n"),
        ("config.json", b'{"error": 1}'),
        ("a.zip.001", checkpoint({})[:99]),
        ("a.safetensors", dump_safetensors({})),
    ],
    ids=range(5),
)
def test_a_file_that_fits_its_name_is_saved(server, tmp_path, name, body):
    assert download_file(server.always(body=body).url, tmp_path / name).read_bytes() == body


def test_offline_does_not_return_another_urls_file(server, second, tmp_path):
    download_file(server.url, tmp_path)
    download_file(second.always(body=OTHER).url, tmp_path)
    assert download_file(second.url, tmp_path, offline=True).read_bytes() == OTHER
    with pytest.raises(FileNotFoundError, match="another URL"):
        download_file(server.url, tmp_path, offline=True)


def test_offline_finds_the_file_that_the_server_named(server, tmp_path):
    server.always(headers={"Content-Disposition": "attachment; filename=real.pt"})
    assert download_file(server.url, tmp_path) == download_file(server.url, tmp_path, offline=True)


def test_reads_the_stored_name(server, tmp_path):
    (tmp_path / "real.pt").write_bytes(DATA)
    shutil.copy(FIXTURES / "name_v1.json", tmp_path / f".{sha256(server.url.encode())[:32]}.name.json")
    assert download_file(server.url, tmp_path, offline=True) == tmp_path / "real.pt"
