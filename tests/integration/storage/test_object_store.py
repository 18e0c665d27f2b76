"""URLs, against a real S3 server on loopback, through a relay that counts bytes and can hang up."""

import contextlib
import json
import shutil
import socket
import subprocess
import threading
import time

import fsspec
import pytest
from support.builders import assert_same_tensors, free_port, layer, weights

import converter

pytestmark = pytest.mark.integration

LARGE = weights(layer("a", 2000, 1500) | layer("b", 1500, 2000))
IN_PADDLE = {name: values.T for name, values in LARGE.items()}


class Relay:
    def __init__(self, port):
        self._port, self._listener = port, socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.moved, self.cut_at, self.cuts = 0, [], 0
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            ends = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._port))
            for pair in (ends, ends[::-1]):
                threading.Thread(target=self._pump, args=pair, daemon=True).start()

    def _pump(self, source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.moved += len(data)
                if self.cut_at and self.moved > self.cut_at[0]:
                    self.cuts, self.cut_at = self.cuts + 1, self.cut_at[1:]
                    break
                target.sendall(data)
        for end in (source, target):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        source.close()  # only this resets a sender that has filled the buffer; else it would wait


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    weed = shutil.which("weed")
    assert weed, "SeaweedFS is not on PATH: micromamba create -p DIR -c conda-forge seaweedfs"
    folder, port = tmp_path_factory.mktemp("s3"), free_port()
    user = {
        "name": "t",
        "credentials": [{"accessKey": "test", "secretKey": "test"}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    ports = [
        f"-{part}.port{kind}={free_port()}"
        for part in ("master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    argv = [
        weed,
        "server",
        f"-dir={folder}",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=256",
        "-volume.max=30",
        "-volume.minFreeSpace=0",
        "-s3",
        f"-s3.port={port}",
        f"-s3.port.grpc={free_port()}",
        "-s3.port.iceberg=0",
        f"-s3.config={folder}/s3.json",
        *ports,
    ]
    with (
        subprocess.Popen(
            argv, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            for _ in range(600):
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            relay = Relay(port)
            variables = {
                "AWS_ENDPOINT_URL": relay.url,
                "AWS_ACCESS_KEY_ID": "test",
                "AWS_SECRET_ACCESS_KEY": "test",
            }
            for name, value in {
                **variables,
                "AWS_EC2_METADATA_DISABLED": "true",
                "NO_PROXY": "127.0.0.1",
                "AWS_MAX_ATTEMPTS": "2",
            }.items():
                patch.setenv(name, value)
            fsspec.filesystem("s3").mkdir("zoo")
            yield relay
        finally:
            process.kill()


@pytest.fixture
def relay(server):
    server.moved, server.cut_at, server.cuts = 0, [], 0
    return server


def uploaded(tmp_path, name, tensors=LARGE):
    converter.save(tensors, tmp_path / "local" / name, force=True)
    fsspec.filesystem("s3").put_file(str(tmp_path / "local" / name), f"zoo/{name}")
    return f"s3://zoo/{name}"


@pytest.mark.parametrize("name", ["m.pt", "m.safetensors", "m.pdparams", "m.h5", "m.npz"])
def test_inspect_fetches_only_the_index(tmp_path, relay, name):
    url = uploaded(tmp_path, name)
    relay.moved = 0
    assert converter.inspect(url).tensors["a.weight"]["shape"] == [2000, 1500]
    assert relay.moved < 300_000  # of 24 MB


def test_dropped_connections_are_survived_both_ways(tmp_path, relay):
    url = uploaded(tmp_path, "dropped.pt")
    relay.moved, relay.cut_at = 0, [5_000_000, 17_000_000, 45_000_000]
    converter.convert(url, "s3://zoo/out/m.pdparams")
    assert relay.cuts == 3
    fsspec.filesystem("s3").get_file("zoo/out/m.pdparams", str(tmp_path / "m.pdparams"))
    assert_same_tensors(converter.load(tmp_path / "m.pdparams"), IN_PADDLE)


def test_a_connection_that_stays_down_leaves_no_output(tmp_path, relay):
    url = uploaded(tmp_path, "down.pt")
    relay.moved, relay.cut_at = 0, [5_000_000] * 9999
    with pytest.raises(converter.SourceError, match="cannot read it"):
        converter.convert(url, tmp_path / "out" / "m.pdparams")
    assert not (tmp_path / "out").exists()


def test_a_source_that_is_replaced_midway_is_refused(tmp_path, relay):
    opened = converter.load(uploaded(tmp_path, "moving.safetensors"))
    uploaded(tmp_path, "moving.safetensors", {name: -values for name, values in LARGE.items()})
    with pytest.raises(converter.SourceError, match="changed while"):
        opened["a.weight"]


def test_the_rules_of_outputs_hold_there_too(tmp_path, relay):
    url = uploaded(tmp_path, "rules.pt")
    converter.convert(url, "s3://zoo/hf/", "safetensors", max_shard_size="13MB")
    with pytest.raises(converter.OutputError, match="^s3://zoo/hf/: it already exists"):
        converter.convert(url, "s3://zoo/hf/", "safetensors")
    assert_same_tensors(converter.load("s3://zoo/hf"), LARGE)
    converter.convert(url, "s3://zoo/hf/", "safetensors", force=True)
    assert fsspec.filesystem("s3").ls("zoo/hf", refresh=True) == ["zoo/hf/model.safetensors"]
    for arguments, words in (
        ((url, url), "never changed"),
        (("s3://zoo/none.pt", "x.pt"), "no such file"),
    ):
        with pytest.raises(converter.ConverterError, match=words):
            converter.convert(*arguments, force=True)


def test_a_batch_runs_from_a_bucket_to_a_bucket_and_resumes(tmp_path, relay):
    small = weights(layer("fc", 3, 2))
    for name in ("runs/a.pt", "runs/deep/b.pt"):
        uploaded(tmp_path, name, small)
    arguments = "s3://zoo/runs/**/*.pt", "s3://zoo/converted", ["oneflow", "npz"]
    assert converter.batch(*arguments).counts["done"] == 4
    assert_same_tensors(converter.load("s3://zoo/converted/deep/b-oneflow"), small)
    fsspec.filesystem("s3").rm("zoo/converted/a.npz")
    assert converter.batch(*arguments).counts == {"done": 1, "skipped": 3, "failed": 0}
