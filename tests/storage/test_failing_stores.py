"""Stores that fail, stall or change: a hub on loopback, and the disk."""

import json
import os
import shutil
import subprocess
import sys
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.builders import assert_same_tensors, layer, saved, weights

import converter
from converter.batches import run
from converter.checkpoint.weights import open_weights

FIRST, SECOND = "a" * 40, "b" * 40
PLAIN = weights(layer("fc", 3, 2))


class Hub(BaseHTTPRequestHandler):
    """Serves `us/m`. Its branch moves on as soon as anybody has asked where it is."""

    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        if hub.state == "stalled":
            hub.ended.wait()
            return
        commit = next((own for own in (FIRST, SECOND) if own in path), None)
        commit, hub.head = commit or hub.head, SECOND if "us/m" in path else hub.head
        files = {file.name: file.read_bytes() for file in (hub.folder / commit).iterdir()}
        if "/resolve/" in path:
            body = files.get(path.rpartition("/")[2])
        elif "/tree/" in path:
            entries = (
                {"type": "file", "path": n, "size": len(own), "oid": "0"}
                for n, own in files.items()
            )
            body = json.dumps(list(entries)).encode()
        else:
            body = json.dumps({"id": "us/m", "sha": commit}).encode()
        self.send_response(503 if hub.state == "out of order" else 200 if body else 404)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", f'"{sha1(body or b"").hexdigest()}"')
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(body if body and self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.folder, server.head, server.state, server.ended = (
        tmp_path,
        FIRST,
        "up",
        threading.Event(),
    )
    for commit, tensors in ((FIRST, PLAIN), (SECOND, weights(layer("other", 2, 2)))):
        saved(tmp_path / commit, tensors, "model.safetensors", config={"commit": commit})
        (tmp_path / commit / "vocab.txt").write_text(commit)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.ended.set()
    server.shutdown()
    server.server_close()


def convert_from(hub, output, **variables):
    address = f"http://127.0.0.1:{hub.server_port}"
    usual = {
        k: v for k, v in os.environ.items() if not k.upper().endswith("_PROXY") and "HF_" not in k
    }
    variables = {**usual, "HF_ENDPOINT": address, "HF_HOME": str(hub.folder / "home"), **variables}
    command = [
        sys.executable,
        "-m",
        "converter",
        "convert",
        "hf://us/m",
        output,
        "--to=safetensors",
    ]
    return subprocess.run(
        command, cwd=hub.folder, env=variables, capture_output=True, text=True, timeout=100
    )


def test_all_files_come_from_one_commit_which_serves_offline_too(hub, tmp_path):
    for output, offline in (("out/", "0"), ("again/", "1")):
        done = convert_from(hub, output, HF_HUB_OFFLINE=offline)
        assert done.returncode == 0, done.stderr
        assert_same_tensors(converter.load(tmp_path / output), PLAIN)
        assert (tmp_path / output / "vocab.txt").read_text() == FIRST
        assert FIRST in (tmp_path / output / "config.json").read_text()


def test_a_cache_that_lacks_a_file_never_stands_in_for_the_hub(hub, tmp_path):
    assert convert_from(hub, "weights.safetensors").returncode == 0
    hub.state = "out of order"
    done = convert_from(hub, "out/")
    assert done.returncode == 2 and "503" in done.stderr
    assert convert_from(hub, "out/", HF_HUB_OFFLINE="1").returncode == 2
    assert not (tmp_path / "out").exists()


def test_a_stalled_hub_is_given_up(hub):
    hub.state = "stalled"
    done = convert_from(hub, "out/", WEIGHTFERRY_MAX_STALL="1")
    assert done.returncode == 2 and "nothing came for 1 seconds" in done.stderr


def test_a_source_that_is_replaced_with_its_size_and_time_is_noticed(tmp_path):
    source = saved(tmp_path, PLAIN, "model.safetensors")
    other = saved(tmp_path, {n: own + 1 for n, own in PLAIN.items()}, "other.safetensors")
    opened, before = open_weights(str(source)), source.stat()
    while source.stat().st_ctime_ns == before.st_ctime_ns:  # the clock ticks coarsely
        shutil.copyfile(other, source)
        os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(converter.SourceError, match="changed while"):
        opened.selection.tensors["fc.weight"].numpy()


def test_a_batch_sees_shards_that_came_after_it_started(tmp_path):
    for name in ("a.pt", "b.pt"):
        saved(tmp_path / "in", PLAIN, name)
    (out := tmp_path / "out").mkdir()

    def another_program_writes(self, *arguments):
        converter.convert(tmp_path / "in/a.pt", out / "b.safetensors", max_shard_size="20")
        return execute(self, *arguments)

    execute = run._Run.execute
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run._Run, "execute", another_program_writes)
        report = converter.batch([tmp_path / "in"], out, "safetensors")
    assert not report.ok and not (out / "b.safetensors").exists()
    assert (out / "a.safetensors").exists() and (out / "b.safetensors.index.json").exists()
