"""The service on loopback: one upload of 2 GB, and then 32 clients for a minute. Needs curl."""

from __future__ import annotations

import hashlib
import http.client
import http.server
import multiprocessing
import os
import random
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from measuring import WEIGHTFERRY, once, show, side_by_side, warm
from support.builders import children_of, layer, weights
from support.serving import Server, eventually

import converter
from converter.frameworks import environments

CLIENTS, SECONDS = 32, 60
HEAD = b'--b\r\nContent-Disposition: form-data; name="to"\r\n\r\npaddle\r\n'
HEAD += b'--b\r\nContent-Disposition: form-data; name="file"; filename="m.pt"\r\n\r\n'
TAIL = b"\r\n--b--\r\n"


class Bare(http.server.BaseHTTPRequestHandler):
    """The least that an upload and a download can cost: a PUT to a file, and sendfile."""

    protocol_version = "HTTP/1.1"
    folder: Path

    def do_PUT(self) -> None:
        left, buffer = int(self.headers["Content-Length"]), memoryview(bytearray(1 << 17))
        with open(self.folder / "up.pt", "wb") as file:
            while left:
                left -= file.write(buffer[: self.rfile.readinto(buffer[:left])])
        self._answer(0)

    def do_GET(self) -> None:
        self._answer((path := self.folder / "down.pdparams").stat().st_size)
        with open(path, "rb") as file:
            self.connection.sendfile(file)

    def _answer(self, size: int) -> None:
        self.send_response_only(200)
        self.send_header("Content-Length", str(size))
        self.end_headers()


def peak_megabytes(server: Server) -> list[float]:
    statuses = (
        Path(f"/proc/{pid}/status").read_text()
        for pid in (server.process.pid, *children_of(server.process.pid))
    )
    return [
        round(int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6) for status in statuses
    ]


def one_large(folder: Path) -> None:
    source, out = folder / "llama.pt", folder / "out"
    once(
        [
            environments.find("torch").python,
            Path(__file__).with_name("models.py"),
            "llama",
            20,
            "bfloat16",
            source,
        ]
    )
    os.sync()
    Bare.folder, bare = out, http.server.HTTPServer(("127.0.0.1", 0), Bare)
    threading.Thread(target=bare.serve_forever, daemon=True).start()
    steps = (
        'curl -fs --noproxy "*" -T "$1" "$0" && "$3" convert "$2/up.pt" "$2/down.pdparams" && curl '
        '-fs --noproxy "*" -o "$2/got" "$0"'
    )
    with Server(folder) as server:
        commands = {
            "upload, `convert` and download": [
                "sh",
                "-c",
                steps,
                f"127.0.0.1:{bare.server_port}/",
                source,
                out,
                WEIGHTFERRY,
            ],
            "`POST /convert`": [
                "curl",
                "-fs",
                "--noproxy",
                "*",
                "-F",
                f"file=@{source}",
                "-F",
                "to=paddle",
                "-o",
                out / "got",
                f"{server.url}/convert",
            ],
        }
        show("2 GB to Paddle", side_by_side(commands, 4, partial(warm, source, out)))
        print("peak memory of the server and each worker, MB:", peak_megabytes(server))
    bare.shutdown()
    shutil.rmtree(out)


def client(port: int, samples: list[tuple[bytes, str]], seed: int) -> Counter[str]:
    """One request in ten hangs up: while it uploads, waits or downloads."""
    chance, outcomes, end = random.Random(seed), Counter[str](), time.monotonic() + SECONDS
    while time.monotonic() < end:
        body, wanted = chance.choice(samples)
        leaves = chance.choice(["uploading", "waiting", "downloading", *[""] * 27])
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        try:
            headers = {
                "Content-Type": "multipart/form-data; boundary=b",
                "Content-Length": str(len(body)),
            }
            connection.request(
                "POST",
                "/convert",
                memoryview(body)[: len(body) // 2 if leaves == "uploading" else None],
                headers,
            )
            if leaves in ("", "downloading"):
                answer = connection.getresponse().read(1000 if leaves else None)
            outcomes[
                "hung up"
                if leaves
                else "right"
                if hashlib.sha256(answer).hexdigest() == wanted
                else "wrong"
            ] += 1
        except (OSError, http.client.HTTPException):
            outcomes["lost"] += 1
        finally:
            connection.close()
    return outcomes


def probe(port: int) -> list[float]:
    connection, times, end = (
        http.client.HTTPConnection("127.0.0.1", port),
        [],
        time.monotonic() + SECONDS,
    )
    while (started := time.monotonic()) < end:
        connection.request("GET", "/healthz")
        connection.getresponse().read()
        times.append(time.monotonic() - started)
        time.sleep(0.05)
    return sorted(times)


def many(folder: Path) -> None:
    samples = []
    for seed in range(4):
        converter.save(
            weights(layer("a", 1600, 1600) | layer("b", 1600, 1520), seed),
            folder / "m.pt",
            force=True,
        )
        converter.convert(folder / "m.pt", folder / "m.pdparams", force=True)
        samples.append(
            (
                HEAD + (folder / "m.pt").read_bytes() + TAIL,
                hashlib.sha256((folder / "m.pdparams").read_bytes()).hexdigest(),
            )
        )
    with (
        Server(folder) as server,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart,
    ):
        port = server.base_url.port or 0
        probing = apart.submit(probe, port)
        with ThreadPoolExecutor(CLIENTS) as pool:
            outcomes = sum(pool.map(partial(client, port, samples), range(CLIENTS)), Counter[str]())
        times = probing.result()
        eventually(lambda: not server.files(), 10)
        print(f"\n{CLIENTS} clients, {SECONDS} s: {dict(outcomes)}; no job's file is left")
        print(
            f"/healthz: median {times[len(times) // 2] * 1000:.0f} ms, 99th percentile "
            f"{times[len(times) * 99 // 100] * 1000:.0f} ms"
        )
        print(
            "peak memory, MB:",
            peak_megabytes(server),
            "errors logged:",
            sum(line["level"] == "error" for line in server.log()),
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("one_large", "many"):
        with tempfile.TemporaryDirectory() as scratch:
            {"one_large": one_large, "many": many}[part](Path(scratch))
