"""An HTTP server on loopback that misbehaves to order."""

import hashlib
import random
import re
import select
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DATA = random.Random(0).randbytes(50_000)
OTHER = random.Random(1).randbytes(50_000)


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def names_in(folder):
    """List the folder, without the hidden files that outlast a download."""
    lasting = (".lock", ".receipt.json", ".name.json")
    return sorted(path.name for path in folder.iterdir() if not (path.name[0] == "." and path.name.endswith(lasting)))


@dataclass
class Reply:
    body: bytes = DATA
    status: int = 200
    headers: dict = field(default_factory=dict)
    etag: bool = True
    framing: str = "length"  # Or "chunked", or "close".
    ranges: bool = True
    if_range: bool = True
    cap: int | None = None  # The most bytes in a 206.
    cut: int | None = None  # Hang up after this many bytes of the body.
    stall: bool = False  # Instead of hanging up, wait for `Server.release`; with no `cut`, wait before answering.


class Server(ThreadingHTTPServer):
    """Answers with the items of `script` in turn, and then with `reply`. It also acts as a proxy with one file."""

    request_queue_size = 64
    tunnel_to = None  # The address of the test's other server, where every CONNECT goes.

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.reply, self.script, self.requests = Reply(), [], []
        self.release, self.stalled = threading.Event(), threading.Event()
        self.base = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.url = f"{self.base}/model.pt"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, *_):
        self.release.set()
        self.shutdown()
        self.server_close()

    def then(self, times=1, **changes):
        """Make the next `times` answers differ from `reply`."""
        self.script += [replace(self.reply, **changes)] * times
        return self

    def always(self, **changes):
        self.reply = replace(self.reply, **changes)
        return self

    def sent(self, header):
        """Return the value of `header` in each request so far."""
        return [headers[header] for _, headers in self.requests]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.close_connection = True
        self.server.requests.append((self.path, self.headers))
        reply = self.server.script.pop(0) if self.server.script else self.server.reply
        if reply.stall and reply.cut is None:
            self._stall()
        with suppress(OSError):  # The client may have given up.
            self._answer(reply)
        if reply.stall:
            self._stall()

    def do_CONNECT(self):
        self.close_connection = True
        self.server.requests.append((self.path, self.headers))
        with socket.create_connection(self.server.tunnel_to) as far, suppress(OSError):
            self.send_response_only(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)

    def _stall(self):
        self.server.stalled.set()
        self.server.release.wait()

    def _answer(self, reply):
        status, body, headers = reply.status, reply.body, {"ETag": f'"{sha256(reply.body)}"'} if reply.etag else {}
        headers |= ({"Accept-Ranges": "bytes"} if reply.ranges else {}) | reply.headers
        wanted = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        unchanged = self.headers["If-Range"] in (None, headers.get("ETag"), headers.get("Last-Modified"))
        if status == 200 and wanted and reply.ranges and (unchanged or not reply.if_range):
            start = int(wanted[1])
            status, body = (206 if start < len(body) else 416), body[start:][: reply.cap]
            headers.setdefault("Content-Range", f"bytes {start}-{start + len(body) - 1}/{len(reply.body)}")
        framings = {"length": {"Content-Length": len(body)}, "chunked": {"Transfer-Encoding": "chunked"}, "close": {}}
        self.send_response_only(status)
        for name, value in (framings[reply.framing] | headers).items():
            self.send_header(name, value)
        self.end_headers()
        body = body[: reply.cut]
        if reply.framing == "chunked":
            chunks = [body[i : i + 4096] for i in range(0, len(body), 4096)] + [b""] * (reply.cut is None)
            body = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks)
        self.wfile.write(body)
