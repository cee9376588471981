import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tensorwrench.hub._lock import take_turn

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
    assert [name for name in names_in(tmp_path) if name.endswith((".lock", ".wait", ".part"))] == []


def test_turns_never_overlap_although_the_lock_file_is_deleted(tmp_path):
    inside, most = [], []

    def work(worker):
        for _ in range(15):
            with take_turn(tmp_path / ".m"):
                inside.append(worker)
                time.sleep(0.001)
                most.append(len(inside))
                inside.remove(worker)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    assert (most, names_in(tmp_path)) == ([1] * 90, [])


def test_a_read_only_folder_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("os.access", lambda *_: False)  # Permissions do not stop root.
    with pytest.raises(PermissionError, match=f"{tmp_path}, which is read-only"), take_turn(tmp_path / ".m"):
        pass


def test_what_a_dead_holder_left_is_neither_heard_nor_kept(tmp_path):
    (tmp_path / ".m.lock").touch()
    (tmp_path / ".m.wait").write_bytes(b"old news\0")
    with take_turn(tmp_path / ".m") as turn:
        assert turn.heard == ""
    assert names_in(tmp_path) == []
