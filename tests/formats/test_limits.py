"""Every reader against every limit that applies to it, with memory and time capped."""

import json
import pickle
import shutil
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from support.builders import SAMPLES, weights

import converter
from converter.formats.containers.protobuf import field

DATA = Path(__file__).parents[1] / "data"
MANY = weights({f"layer{number}.weight": (2,) for number in range(60)})
WRITTEN = {
    "safetensors": "m.safetensors",
    "torch": "m.pt",
    "paddle": "m.pdparams",
    "keras": "m.h5",
    "tensorflow": "m.ckpt",
    "npz": "m.npz",
    "flax": "m.msgpack",
    "orbax": "m",
    "oneflow": "m",
    "oneflow-file": "m.of",
    "oneflow-snapshot": "m",
    "mindspore": "m.ckpt",
}
HUGE = 20_000_000


def written(folder, to):
    converter.save(MANY, path := folder / WRITTEN[to], to)
    return path


@pytest.mark.parametrize("to", WRITTEN)
def test_the_limit_on_tensors_holds_for_what_we_write(tmp_path, monkeypatch, to):
    path = written(tmp_path, to)
    monkeypatch.setenv("WEIGHTFERRY_MAX_ENTRIES", "50")
    with pytest.raises(converter.LimitError, match="MAX_ENTRIES"):
        converter.inspect(path)


@pytest.mark.parametrize(
    "path",
    [
        "faults/gguf-llama-biases/qkv.gguf",
        "faults/onnx-rnn/model.onnx",
        "faults/tf-frozen-graph/frozen.pb",
        "faults/npy-several-arrays/model.eqx",
        "faults/npy-dict/net.npy",
        "faults/jax-pickle/params.pkl",
        "faults/paddle-inference-rnn/infer",
        "faults/keras-int8/model.keras",
        "orbax/0.2.7-tree",
        "orbax/0.5.3-aggregated",
    ],
)
def test_the_limit_on_tensors_holds_for_what_we_only_read(monkeypatch, path):
    monkeypatch.setenv("WEIGHTFERRY_MAX_ENTRIES", "1")
    with pytest.raises(converter.LimitError, match="MAX_ENTRIES"):
        converter.inspect(DATA / path)


def gguf_of_many_values(path):
    """Each array is within the limit, but not all together."""
    array = struct.pack("<IIQ", 9, 0, 1_900_000) + bytes(1_900_000)
    entries = (struct.pack("<Q", 2) + b"%02d" % number + array for number in range(40))
    path.write_bytes(struct.pack("<4sIQQ", b"GGUF", 3, 0, 40) + b"".join(entries))


def safetensors_of_many_values(path):
    header = b'{"__metadata__":{"a":[' + b"{}," * HUGE + b"0]}}"
    path.write_bytes(struct.pack("<Q", len(header)) + header)


def json_of_many_values(name):
    def write(path):
        shutil.copytree(SAMPLES / "safetensors-shards/model", path)
        (path / name).write_bytes(b'{"a":[' + b"{}," * HUGE + b"0]}")

    return write


def npy_of_many_values(path):
    np.save(path, np.array({"a": [None] * 3_000_000}), allow_pickle=True)


def deep_hdf5(path):
    with h5py.File(path, "w") as file:
        file["a/" * 200 + "w"] = np.ones(2)


def expanding_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("w", (1 << 20, 1 << 14), "f4", chunks=(64, 64))


def expanding_graph(path):
    shape = field(2, field(2, field(1, 1 << 36)))
    value = field(1, b"value") + field(2, field(8, field(1, 1) + shape + field(5, bytes(4))))
    path.write_bytes(field(1, field(1, b"w") + field(2, b"Const") + field(5, value)))


def expanding_zip(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("w.npy", "w") as file,
    ):
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (1 << 27,)}
        )
        for _ in range(512):
            file.write(bytes(1 << 20))


def holding(data):
    return lambda path: path.write_bytes(data())


TOO_MUCH = {
    "values.msgpack": holding(lambda: b"\x81\xa1a\xdd" + struct.pack(">I", HUGE) + b"\x90" * HUGE),
    "values.gguf": gguf_of_many_values,
    "values.safetensors": safetensors_of_many_values,
    "values.index": json_of_many_values("model.safetensors.index.json"),
    "values.pkl": holding(lambda: pickle.dumps({"a": [None] * HUGE})),
    "values.npy": npy_of_many_values,
    "values.onnx": holding(
        lambda: field(1, 8) + field(7, field(5, field(2, 7) + field(7, bytes(HUGE))))
    ),
    "nesting.msgpack": holding(lambda: b"\x81\xa1a" * 5000 + b"\0"),
    "nesting.pkl": holding(lambda: b"\x80\x02" + b"]" * 5000 + b"a" * 4999 + b"."),
    "nesting.h5": deep_hdf5,
    "expansion.h5": expanding_hdf5,
    "expansion.pb": expanding_graph,
    "expansion.npz": expanding_zip,
}


@pytest.mark.skipif(sys.platform != "linux", reason="it needs ulimit -v")
@pytest.mark.parametrize("name", TOO_MUCH)
def test_a_file_past_a_limit_is_refused_within_a_gigabyte(tmp_path, name):
    TOO_MUCH[name](tmp_path / name)
    script = f'ulimit -v 1000000 -t 30; exec "{sys.executable}" -m converter convert {name} out.pt'
    done = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and f"MAX_{name.partition('.')[0].upper()}" in done.stderr, (
        done.stderr
    )


WRONG = (None, 7, 2.5, "word", [None], {"a": None}, True)


def changes(node):
    """Yield copies of some JSON, in each of which one value is of another type."""
    if isinstance(node, (dict, list)):
        for key in node if isinstance(node, dict) else range(min(1, len(node))):
            for value in (
                *(own for own in WRONG if type(own) is not type(node[key])),
                *changes(node[key]),
            ):
                changed = node.copy()
                changed[key] = value
                yield changed


JSON_FILES = [
    (
        "faults/lora-new-tokens",
        "adapter/adapter_config.json",
        "base",
        "out/",
        {"merge_lora": "adapter"},
    ),
    (
        "faults/lora-tied-bert-mlm",
        "base/config.json",
        "base",
        "out.pdparams",
        {"merge_lora": "adapter"},
    ),
    ("faults/awq-act-scales", "in/config.json", "in", "out/", {"dequantize": True}),
    ("faults/mlx-quantised", "model/config.json", "model", "out.gguf", {"dequantize": True}),
    ("faults/gguf-several-eos", "model/generation_config.json", "model", "out.gguf", {}),
    ("faults/gguf-tokenizer", "chat/tokenizer_config.json", "chat", "out.gguf", {}),
    ("faults/meta-llama31", "in/params.json", "in", "out/", {"accept": "lost-setting"}),
    ("faults/diffusers-folder", "model/config.json", "model", "out.pdparams", {}),
    ("orbax", "0.5.3-aggregated/_METADATA", "0.5.3-aggregated", "out.pt", {}),
]


@pytest.mark.parametrize(
    ("case", "file", "source", "output", "flags"), JSON_FILES, ids=[own[1] for own in JSON_FILES]
)
def test_a_value_of_the_wrong_type_gives_a_message(
    tmp_path, monkeypatch, case, file, source, output, flags
):
    monkeypatch.chdir(shutil.copytree(DATA / case, tmp_path / "case"))
    refusals = 0
    for changed in [7, *changes(json.loads(Path(file).read_text()))]:
        Path(file).write_text(json.dumps(changed))
        try:
            converter.convert(
                source, output, "hf" if output == "out/" else None, force=True, **flags
            )
        except converter.ConverterError:
            refusals += 1
    assert refusals or "generation" in file or "diffusers" in case


def test_whole_numbers_may_have_a_point(tmp_path):
    folder = shutil.copytree(DATA / "faults/mlx-quantised/model", tmp_path / "model")
    converter.convert(folder, tmp_path / "plain.gguf", dequantize=True)
    config = json.loads((folder / "config.json").read_text(), parse_int=float)
    (folder / "config.json").write_text(json.dumps(config))
    converter.convert(folder, tmp_path / "pointed.gguf", dequantize=True)
    assert (tmp_path / "pointed.gguf").read_bytes() == (tmp_path / "plain.gguf").read_bytes()
