"""diff, casts, inspect, the command's surface, and the engine's memory bound."""

import json
import os
import pty
import struct
import subprocess
import sys

import numpy as np
import pytest
from support.builders import SAMPLES, command, converted, layer, saved, weights

import converter

PLAIN = weights(layer("fc", 3, 4))


def test_diff_names_each_kind_of_difference(tmp_path):
    shared = {"nan": np.array([np.nan, np.inf, 0.0])}
    first = {"gone": np.ones(1), "shape": np.ones((2, 3)), "value": np.array([1.0, 2.0])}
    second = {"new": np.ones(1), "shape": np.ones((3, 2)), "value": np.array([1.0, 2.5])}
    a = saved(tmp_path, shared | first | {"large": np.array(1 << 60)})
    b = saved(tmp_path, shared | second | {"large": np.array((1 << 60) + 1)}, "b.npz")
    done = command("diff", a, b, "--json")
    report = json.loads(done.stdout)
    assert done.returncode == 1
    assert (report["missing"], report["extra"], list(report["reshaped"])) == (
        ["gone"],
        ["new"],
        ["shape"],
    )
    assert report["changed"]["value"] == {"elements": 1, "of": 2, "max_error": 0.5, "at": [1]}
    assert sorted(report["changed"]) == ["large", "value"]
    assert command("diff", a, a).returncode == 0


def test_diff_tolerates_rounding_but_never_a_nan(tmp_path):
    a, b = saved(tmp_path, PLAIN), saved(tmp_path, PLAIN, "b.pdparams", dtype="float16")
    assert not converter.diff(a, b) and converter.diff(a, b, rtol=1e-3)
    c = saved(tmp_path, PLAIN | {"fc.bias": np.full(3, np.nan, "f4")}, "c.pt")
    assert not converter.diff(a, c, atol=1e30) and not converter.diff(c, a, rtol=1e30)


def test_a_cast_leaves_integers_and_stops_on_overflow(tmp_path, each_kernel):
    source = {"w": np.array([1e5, 1, -np.inf], "f4"), "steps": np.array([70_000])}
    with pytest.raises(converter.OutputError, match="'w' .*overflow"):
        converted(tmp_path, source, "out.pt", dtype="float16")
    _, out = converted(tmp_path, source, "out.pt", dtype="fp16", allow_overflow=True)
    assert (out["w"].tolist(), out["steps"].tolist()) == ([np.inf, 1, -np.inf], [70_000])
    assert converted(tmp_path, source, "out.pt", dtype="bf16")[1]["w"].tolist() == [
        99840,
        1,
        -np.inf,
    ]


def test_large_tensors_are_permuted_and_cast_across_blocks(tmp_path, each_kernel):
    source = weights(layer("fc", 2051, 4099) | layer("conv", 67, 131, 3, 5))
    _, out = converted(tmp_path, source, "out.ckpt", to="tf", dtype="float16", flatten="fc=1")
    assert np.array_equal(out["fc/kernel"], source["fc.weight"].T.astype("f2"))
    assert np.array_equal(
        out["conv/kernel"], source["conv.weight"].transpose(2, 3, 1, 0).astype("f2")
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_does_not_follow_the_largest_tensor(tmp_path):
    header = b'{"w":{"dtype":"F32","shape":[12000,12000],"data_offsets":[0,576000000]}}'
    with open(tmp_path / "hollow", "wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.truncate(8 + len(header) + 576_000_000)
    script = (
        "import converter; converter.convert('hollow', 'out.pdparams', transpose='w');"
        "assert converter.verify('hollow', 'out.pdparams', 'weights', transpose='w');"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    peak = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True
    ).stdout
    (tmp_path / "out.pdparams").unlink()
    assert int(peak) < 150_000


def test_inspect_counts_and_measures(tmp_path):
    report = converter.inspect(
        saved(tmp_path, {"w": np.array([np.nan, -np.inf, -2, 0, 5], "f2")}), stats=True
    )
    assert report.tensors["w"] == {
        "dtype": "float16",
        "shape": [5],
        "nan": 1,
        "inf": 1,
        "zeros": 1,
        "min": -2,
        "max": 5,
        "mean": 1,
    }
    tied = converter.inspect(SAMPLES / "torch-tied/model.pt")
    assert tied.parameters == np.prod(tied.tensors["head.weight"]["shape"])
    assert "param_groups" in str(
        converter.inspect(SAMPLES / "torch-training-model-state-dict/checkpoint.pt")
    )


def test_names_cannot_drive_the_terminal(tmp_path):
    done = command("inspect", saved(tmp_path, {"\x1b[2J[red]w": np.ones(1)}))
    assert "\\x1b[2J[red]w" in done.stdout and "\x1b" not in done.stdout


def test_json_is_the_only_thing_on_stdout(tmp_path):
    done = command(
        "convert", saved(tmp_path, PLAIN), tmp_path / "out.pdparams", "--json", "--drop", "nothing"
    )
    assert (
        json.loads(done.stdout)["counts"]["transposed"] == 1
        and "warning: --drop nothing" in done.stderr
    )
    again = command("convert", tmp_path / "source.pt", tmp_path / "out.pdparams", "--json")
    assert json.loads(again.stdout)["exit_code"] == again.returncode == 2


def test_a_terminal_gets_a_progress_bar_and_a_pipe_none(tmp_path):
    source = saved(tmp_path, weights(layer("fc", 2000, 1000)))
    ours, theirs = pty.openpty()
    argv = [sys.executable, "-m", "converter", "convert", source, tmp_path / "a.npz"]
    subprocess.run(argv, stderr=theirs, check=True, env={**os.environ, "TERM": "xterm"})
    os.set_blocking(ours, False)
    assert b"8.0 MB" in os.read(ours, 1 << 16)
    assert command("convert", source, tmp_path / "b.npz").stderr == ""


def test_version_names_the_kernel():
    assert (
        "kernel: numpy"
        in command("--version", env={**os.environ, "WEIGHTFERRY_KERNEL": "numpy"}).stdout
    )


def test_inspect_and_convert_import_nothing_heavy(tmp_path):
    script = (
        "import sys, converter; converter.inspect('source.pt'); assert 'numpy' not in sys.modules;"
        "converter.convert('source.pt', 'out.pdparams', level='weights');"
        "assert not {'pydantic', 'fastapi', 'torch', 'h5py', 'jsonschema', 'rich'} & "
        "set(sys.modules);"
        "assert callable(converter.verify)"
    )
    saved(tmp_path, PLAIN)
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("to", ["torch", "safetensors", "paddle", "keras", "npz", "mindspore"])
def test_outputs_are_deterministic(tmp_path, to):
    first, second = (saved(tmp_path, PLAIN, name, to=to).read_bytes() for name in "ab")
    assert first == second


def test_mappings_list_and_show():
    listed = json.loads(command("mappings", "list", "--json").stdout)["architectures"]
    assert listed["bert"]["layouts"]["google"]["default_for"] == ["tensorflow"]
    assert (
        "encoder.layers.{i}.self_attn.q_proj.weight"
        in command("mappings", "show", "bert/paddlenlp").stdout
    )
