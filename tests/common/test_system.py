"""What differs between systems, as a user meets it. Each wheel is tested with these."""

import os
import subprocess
import sys
import time

import google_crc32c
import numpy as np
import pytest
from support.builders import command, layer, weights

import converter
from converter.common import system
from converter.common.child_process import ChildProcess
from converter.tensors import kernel
from converter.tensors.checksums import CRC32C

HOLD = (
    "import sys, time; from converter.common import system; "
    "print(system.lock_folder(sys.argv[1]) is not None, flush=True); time.sleep(60)"
)


def is_free(folder, within=0):
    deadline = time.monotonic() + within
    while (descriptor := system.lock_folder(str(folder))) is None:
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.05)
    os.close(descriptor)
    return True


def test_a_lock_holds_until_its_process_ends(tmp_path):
    with subprocess.Popen([sys.executable, "-c", HOLD, tmp_path], stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline().strip() == b"True"
            assert not is_free(tmp_path) and is_free(tmp_path.parent)
        finally:
            holder.kill()
    assert is_free(tmp_path, within=10) and os.listdir(tmp_path) == []


def test_a_worker_that_is_closed_holds_nothing(tmp_path):
    worker = ChildProcess([sys.executable, "-c", HOLD, str(tmp_path)], os.environ, leads_group=True)
    try:
        worker._lines.get(timeout=30)
        assert not is_free(tmp_path)
    finally:
        worker.close()
    assert is_free(tmp_path, within=10)


@pytest.mark.usefixtures("each_kernel")
def test_bytes_go_to_their_offsets_and_no_line_ending_changes(tmp_path):
    path, data = str(tmp_path / "a"), b"\n\r\n\x1a\0" * 1000
    descriptor = system.open_to_write(path)
    kernel.write(descriptor, 7, memoryview(data), 64)
    kernel.write(descriptor, 0, memoryview(b"1234567"), 64)
    os.close(descriptor)
    assert (tmp_path / "a").read_bytes() == b"1234567" + data
    descriptor, out = system.open_to_read(path), memoryview(bytearray(6))
    assert kernel.gather(descriptor, 8, 10, 3, out) and out == b"\r\n\x1a" * 2
    assert not kernel.gather(descriptor, len(data) + 2, 0, 6, out)
    os.close(descriptor)


@pytest.mark.usefixtures("each_kernel")
@pytest.mark.parametrize("size", [0, 1, 9, 24_575, 24_576, 24_583, 1_000_003])
def test_crc32c_is_the_librarys(size):
    data = np.random.default_rng(size).bytes(size + 1)
    assert CRC32C.of(memoryview(data)[1:]) == google_crc32c.value(data[1:])


def test_a_batch_skips_what_is_done_and_redoes_what_changed(tmp_path):
    def run():
        done = command("batch", "zoo", "--out", "out", "--to", "paddle", "--fsync", cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.splitlines()[-1]

    for seed, name in enumerate(["größe.pt", "deep/b.pt"]):
        converter.save(weights(layer("fc", 3, 2), seed), tmp_path / "zoo" / name)
    assert run().startswith("2 done, 0 skipped")
    assert run().startswith("0 done, 2 skipped")
    changed = weights(layer("fc", 4, 2), 7)
    converter.save(changed, tmp_path / "zoo/deep/b.pt", force=True)
    assert run().startswith("1 done, 1 skipped")
    written = np.load(tmp_path / "out/deep/b.pdparams", allow_pickle=True)
    np.testing.assert_array_equal(written["fc.weight"], changed["fc.weight"].T)
    assert sorted(os.listdir(tmp_path / "out")) == [
        ".weightferry-batch.jsonl",
        "deep",
        "größe.pdparams",
    ]


@pytest.mark.parametrize("to", ["torch", "safetensors", "paddle"])
def test_shards_that_are_written_side_by_side_each_hold_their_own(tmp_path, to):
    tensors = weights({f"{n}.weight": (700_000 + n,) for n in range(7)})
    converter.save(tensors, tmp_path / "a.pt")
    converter.convert(tmp_path / "a.pt", tmp_path / "b", to, max_shard_size="6MB", mapping="none")
    assert len(os.listdir(tmp_path / "b")) == 5
    loaded = converter.load(tmp_path / "b")
    assert all(np.array_equal(loaded[name], values) for name, values in tensors.items())
