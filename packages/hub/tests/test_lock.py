import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tensorwrench.hub import download_file

from .server import DATA, names_in, sha256

WORKER = """
import logging, sys
from tensorwrench.hub import RegistryHub, download_file
logging.basicConfig(stream=sys.stdout, format="%(message)s")
url, root, digest = sys.argv[1:]
entry = dict(url=url, fname="model.pt")
print(len(({call}).read_bytes()))
"""
CALLS = {
    "registry": "RegistryHub({'m': entry | {'hash_value': digest}}, root, timeout=600).download_file('m')[0]",
    "registry, forced": "RegistryHub({'m': entry}, root, timeout=600).download_file('m', force=True)[0]",
    "registry, no hash": "RegistryHub({'m': entry}, root, timeout=600).download_file('m')[0]",
    "file": "download_file(url, root + '/model.pt', timeout=600)",
    "folder": "download_file(url, root, timeout=600)",
}


@pytest.mark.parametrize("kind", CALLS)
def test_many_processes_download_once(server, tmp_path, kind):
    server.always(stall=True, headers={"Content-Disposition": "attachment; filename=named.pt"})
    command = [sys.executable, "-c", WORKER.format(call=CALLS[kind]), server.url, tmp_path, sha256(DATA)]
    workers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True)]
    assert server.stalled.wait(120)
    workers += [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(4)]
    assert [worker.stdout.readline().startswith("Waiting for another") for worker in workers[1:]] == [True] * 4
    server.release.set()
    assert [worker.communicate()[0].split()[-1] for worker in workers] == [str(len(DATA))] * 5
    assert len(server.requests) == 1
    assert len(names_in(tmp_path)) == 1


def test_threads_that_download_to_one_path_all_get_the_file(server, tmp_path):
    with ThreadPoolExecutor(6) as pool:
        contents = list(pool.map(lambda _: download_file(server.url, tmp_path / "m").read_bytes(), range(30)))
    assert (contents, names_in(tmp_path)) == ([DATA] * 30, ["m"])


def test_a_read_only_folder_is_named(server, tmp_path, monkeypatch):
    monkeypatch.setattr("os.access", lambda *_: False)  # Permissions do not stop root.
    with pytest.raises(PermissionError, match=f"{tmp_path}, which is read-only"):
        download_file(server.url, tmp_path)
