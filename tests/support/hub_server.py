"""A hub on loopback, which serves a folder as the model `us/m` to huggingface_hub's own client."""

import json
import os
import re
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

PIECE = 1 << 20


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        hub, path = self.server, unquote(self.path.partition("?")[0])
        if found := re.fullmatch(r"/us/m/resolve/\w+/(.*)", path):
            self.send_file(found[1])
        elif path.startswith("/api/models/us/m/tree/"):
            files = (file for file in hub.folder.rglob("*") if file.is_file())
            sizes = {str(file.relative_to(hub.folder)): file.stat().st_size for file in files}
            entries = [{"type": "file", "path": n, "size": s, "oid": "0"} for n, s in sizes.items()]
            self.send_json(200, entries)
        elif path.startswith("/api/models/us/m"):
            self.send_json(200, {"id": "us/m", "sha": hub.commit})
        else:
            self.send_json(404, {})

    do_HEAD = do_GET

    def send_json(self, status, value):
        self.send_head(status, len(body := json.dumps(value).encode()))
        self.wfile.write(body * (self.command == "GET"))

    def send_head(self, status, size, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": size, **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def send_file(self, name):
        hub = self.server
        if not (file := hub.folder / name).is_file():
            return self.send_json(404, {})
        start, end, asked = 0, (size := file.stat().st_size), self.headers.get("Range")
        tag = sha256(f"{hub.commit}{name}".encode()).hexdigest()
        headers = {"X_Repo_Commit": hub.commit, "ETag": f'"{tag}"'}
        if is_part := bool(asked and hub.gives_parts):
            first, last = asked.removeprefix("bytes=").split("-")
            start, end = int(first), min(size, int(last or size) + 1)
            headers["Content_Range"] = f"bytes {start}-{end - 1}/{size}"
        elif self.command == "GET":
            hub.downloads.append(name)
            if status := hub.on_download(name):
                return self.send_json(status, {})
        self.send_head(206 if is_part else 200, end - start, **headers)
        with open(file, "rb") as opened, suppress(ConnectionError):
            for offset in range(start, end if self.command == "GET" else 0, PIECE):
                count = min(PIECE, end - offset)
                hub.wait_for_bandwidth(count)
                hub.sent[name] += self.connection.sendfile(opened, offset, count)
        return None

    def log_message(self, *arguments):
        pass


class Hub(ThreadingHTTPServer):
    """`on_download` is called with each whole file's name, and may give a status to fail with."""

    commit, gives_parts, bytes_a_second = "a" * 40, True, float("inf")

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.downloads, self.sent = folder, [], Counter()
        self.on_download = lambda name: None
        self._lock, self._free_at = threading.Lock(), 0.0

    def wait_for_bandwidth(self, count):
        """All connections share it, and none can save it up for more than a piece."""
        with self._lock:
            earliest = time.monotonic() - PIECE / self.bytes_a_second
            self._free_at = until = max(self._free_at, earliest) + count / self.bytes_a_second
        time.sleep(max(0, until - time.monotonic()))

    def handle_error(self, request, address):
        """Clients are killed on purpose."""

    def variables(self, home):
        """The environment of a client that knows only this hub."""
        usual = os.environ.items()
        kept = {k: v for k, v in usual if not k.upper().endswith("_PROXY") and "HF_" not in k}
        return {**kept, "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}", "HF_HOME": str(home)}


@contextmanager
def serving(folder):
    hub = Hub(folder)
    threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield hub
    finally:
        hub.shutdown()
        hub.server_close()
