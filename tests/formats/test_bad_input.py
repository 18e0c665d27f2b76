"""Bad input gets a clear error and leaves nothing behind."""

import gzip
import os
import shutil
import signal
import struct
import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.builders import SAMPLES, command, layer, pickled, saved, weights

import converter

PLAIN = weights(layer("fc", 400, 300))
FILES = sorted(
    path
    for path in SAMPLES.glob("*/*")
    if path.is_file()
    and path.suffix != ".json"
    and not path.parent.name.startswith(("refuse", "tensorflow"))
)


def name_of(path):
    return path.parent.name


@pytest.mark.parametrize("path", FILES, ids=name_of)
@pytest.mark.parametrize("share", [0.3, 0.6, 0.97])
def test_a_cut_off_file_is_named_as_such(tmp_path, path, share):
    shutil.copytree(path.parent, tmp_path, dirs_exist_ok=True)
    data = path.read_bytes()
    (tmp_path / path.name).write_bytes(data[: int(len(data) * share)])
    with pytest.raises(converter.SourceError, match="cut off"):
        converter.inspect(tmp_path / path.name, ".", hash=True)


@pytest.mark.parametrize(
    "path", [path for path in FILES if "keras" not in name_of(path)], ids=name_of
)
@settings(max_examples=40)
@given(st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_damaged_file_gives_tensors_or_our_own_error(tmp_path, path, edits):
    data = bytearray(path.read_bytes())
    for place, byte in edits:
        data[int(place * len(data))] = byte
    (tmp_path / path.name).write_bytes(data)
    try:
        report = converter.convert(
            tmp_path / path.name, tmp_path / "out.pt", select=".", force=True
        )
    except converter.ConverterError as error:
        assert error.exit_code == 2
    else:
        assert len(converter.load(tmp_path / "out.pt", ".")) == report.counts["written"]


@pytest.mark.parametrize(
    ("name", "to"), [("a.pt", "torch"), ("a.npz", "npz"), ("a.data-00000-of-00001", "tensorflow")]
)
@pytest.mark.parametrize("options", [{}, {"transpose": "*weight"}, {"dtype": "float16"}])
def test_a_failed_checksum_stops_every_route(tmp_path, name, to, options):
    large = weights({"fc.weight": (3000, 1500)})
    saved(tmp_path, large, name.removesuffix(".data-00000-of-00001"), to=to)
    with open(tmp_path / name, "r+b") as file:
        file.seek(9_000_001)
        file.write(b"\x55\x55")
    with pytest.raises(converter.SourceError, match="checksum"):
        converter.convert(
            tmp_path / name, tmp_path / "new/out.safetensors", mapping="none", **options
        )
    assert not (tmp_path / "new").exists()


def doubling_pickle():
    return b"\x80\x02]q\x00" + b"h\x00h\x00\x86q\x00" * 60 + b"."


def zip_claiming(count):
    record = struct.pack("<4sQ2H2I4Q", b"PK\x06\x06", 44, 45, 45, 0, 0, count, count, 0, 0)
    return (
        b"PK\x03\x04"
        + record
        + struct.pack("<4sIQI", b"PK\x06\x07", 0, 4, 1)
        + b"PK\x05\x06"
        + bytes(18)
    )


@pytest.mark.parametrize(
    ("data", "limit"),
    [
        (lambda: b"\x80\x02" + b"]" * 5000 + b"a" * 4999 + b".", "nesting"),
        (lambda: b"\x80\x02" + b"(" * 1_000_000, "nesting"),
        (doubling_pickle, "values"),
        (lambda: struct.pack("<Q", 1 << 32) + b"{}", "header size"),
        (lambda: zip_claiming(10**9), "tensors or files"),
        (lambda: gzip.compress(bytes(1 << 24)) * 40, "expansion"),
    ],
)
def test_limits_are_named(tmp_path, data, limit):
    (tmp_path / "bomb").write_bytes(data())
    with pytest.raises(converter.LimitError, match=limit):
        converter.inspect(tmp_path / "bomb")


def test_a_broadcast_cannot_expand_without_limit(tmp_path):
    source = zipfile.ZipFile(saved(tmp_path, {"w": np.ones(1, "f4")}))
    with zipfile.ZipFile(tmp_path / "bomb.pt", "w") as bomb:
        for name in source.namelist():
            sizes = b"(J\x01\0\0\0t(J\x01\0\0\0t", b"(J\xff\xff\xff\x7ft(J\0\0\0\0t"
            bomb.writestr(name, source.read(name).replace(*sizes))
    with pytest.raises(converter.LimitError, match="expansion"):
        converter.inspect(tmp_path / "bomb.pt")


def test_a_limit_can_be_raised(tmp_path, monkeypatch):
    tree = {"w": np.ones(1)}
    for _ in range(120):
        tree = {"a": tree}
    with pytest.raises(converter.LimitError, match="WEIGHTFERRY_MAX_NESTING"):
        converter.load(pickled(tmp_path, tree))
    monkeypatch.setenv("WEIGHTFERRY_MAX_NESTING", "150")
    assert list(converter.load(tmp_path / "tree.pkl")) == ["w"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "no such file"),
        (b"hello\n", "looks like text"),
        (b"GGUF\3\0\0\0", "cut off"),
        (bytes(99), "zeros"),
    ],
)
def test_a_missing_or_foreign_file_exits_2(tmp_path, content, words):
    if content:
        (tmp_path / "model.pt").write_bytes(content)
    done = command("convert", "model.pt", "out.pdparams", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: model.pt: ") and words in done.stderr


@pytest.mark.parametrize("to", ["torch", "oneflow", "tensorflow", "hf"])
def test_an_output_is_replaced_only_with_force(tmp_path, to):
    converter.convert(
        saved(tmp_path, weights(layer("old", 2, 3) | layer("older", 2, 3))), tmp_path / "out", to
    )
    with pytest.raises(converter.OutputError, match="--force"):
        converter.convert(saved(tmp_path, PLAIN), tmp_path / "out", to)
    assert len(converter.load(tmp_path / "out")) == 4
    converter.convert(tmp_path / "source.pt", tmp_path / "out", to, force=True)
    assert len(converter.load(tmp_path / "out")) == 2
    assert not list(tmp_path.glob("out/tensor_2"))


@pytest.mark.parametrize("to", ["torch", "oneflow", "tensorflow"])
def test_the_source_is_never_replaced(tmp_path, to):
    source = saved(tmp_path, PLAIN, "model", to=to)
    (tmp_path / "alias").symlink_to(tmp_path)
    with pytest.raises(converter.OutputError, match="is the source"):
        converter.convert(source, tmp_path / "alias/model", to, force=True, dtype="float16")
    assert converter.load(source)["fc.bias"].dtype == "f4"


def test_force_leaves_other_files_in_a_folder(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/notes.txt").write_text("mine")
    converter.convert(saved(tmp_path, PLAIN), tmp_path / "out", "oneflow", force=True)
    assert (tmp_path / "out/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["out.pdparams", "out.safetensors", "out.h5"])
def test_a_full_disk_keeps_the_earlier_output(tmp_path, name):
    resource = pytest.importorskip("resource")
    saved(tmp_path, PLAIN)
    (tmp_path / name).write_text("earlier")

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = command("convert", "source.pt", name, "--force", cwd=tmp_path, preexec_fn=small_disk)
    assert done.returncode == 2 and "disk space" in done.stderr and "Traceback" not in done.stderr
    assert sorted(os.listdir(tmp_path)) == [name, "source.pt"]
    assert (tmp_path / name).read_text() == "earlier"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_conversion_leaves_nothing(tmp_path, number):
    header = b'{"w":{"dtype":"F64","shape":[16000,16000],"data_offsets":[0,2048000000]}}'
    with open(tmp_path / "hollow", "wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.truncate(8 + len(header) + 2_048_000_000)
    arguments = ["convert", "hollow", "new/out.pt", "--transpose", "w", "--dtype", "float8_e5m2"]
    process = subprocess.Popen(
        [sys.executable, "-m", "converter", *arguments],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
    )
    while process.poll() is None and not list(tmp_path.glob("new/.*/out.pt")):
        time.sleep(0.005)
    process.send_signal(number)
    assert "Interrupted" in process.communicate(timeout=60)[1]
    assert process.returncode == 128 + number
    assert os.listdir(tmp_path) == ["hollow"]


def test_a_zip_whose_directory_and_header_disagree_is_refused(tmp_path):
    np.savez(tmp_path / "m.npz", left=np.ones(2))
    (tmp_path / "m.npz").write_bytes((tmp_path / "m.npz").read_bytes().replace(b"left", b"lift", 1))
    with pytest.raises(zipfile.BadZipFile):
        np.load(tmp_path / "m.npz")["left"]
    with pytest.raises(converter.SourceError, match="different names"):
        converter.load(tmp_path / "m.npz")


@pytest.mark.parametrize("suffix", [".h5", ".weights.h5"])
@pytest.mark.parametrize(
    "name",
    ["a//b", "/a", "a/", "a/./b", ".", "..", "a\0b", "a/b:0", "a/a/b", "optimizer/w",
     "metrics_net/w", "model_weights/w", "top_level_model_weights/w", "vars", "a b/é", "a\udc80"],
)  # fmt: skip
def test_keras_keeps_a_name_or_refuses_it(tmp_path, name, suffix):
    tensors = weights({name: (2,), "other/w": (3,)})
    try:
        converter.save(tensors, tmp_path / f"m{suffix}")
    except converter.OutputError as error:
        assert "--rename" in str(error) and name not in ("metrics_net/w", "a b/é", "a/a/b")
    else:
        assert sorted(converter.load(tmp_path / f"m{suffix}")) == sorted(tensors)
