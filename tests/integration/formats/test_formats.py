"""Readers give what the real frameworks wrote; the real frameworks load what the writers wrote."""

import functools
import struct

import numpy as np
import pytest
from support.builders import SAMPLES, saved
from support.frameworks import run_script

import converter
from converter.formats import known_formats
from converter.frameworks import processes
from converter.frameworks.environments import FRAMEWORKS

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def written_by(tmp_path_factory):
    @functools.cache
    def write(framework):
        folder = tmp_path_factory.mktemp(framework)
        return folder, run_script(framework, f"write_{framework}_files.py", folder)

    return write


# JAX's files are judged in frameworks/test_jax.py, and MLX's in test_mlx.py.
@pytest.mark.parametrize("framework", [own for own in FRAMEWORKS if own not in ("jax", "mlx")])
def test_what_a_framework_wrote_is_read(written_by, framework):
    folder, cases = written_by(framework)
    wrong = {}
    for name, case in cases.items():
        try:
            report = converter.inspect(folder / case["input"], case["select"], hash=True)
        except converter.ConverterError as error:
            wrong[name] = str(error)
            continue
        found = report.tensors
        if case.get("weights_only"):
            hashes = [
                sorted(t["sha256"] for n, t in side.items() if n not in report.about)
                for side in (found, case["tensors"])
            ]
            wrong |= {} if hashes[0] == hashes[1] else {name: list(found)}
        elif found != case["tensors"]:
            wrong[name] = list(found)
    assert cases and wrong == {}


def test_folding_gives_the_weights_that_torch_computes(written_by, tmp_path):
    folder, _ = written_by("torch")
    converter.convert(folder / "unfolded.pt", tmp_path / "out.pt")
    assert converter.diff(folder / "folded.pt", tmp_path / "out.pt", rtol=1e-6)


@pytest.mark.parametrize(
    "dtype", ["float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"]
)
def test_casts_round_as_torch_does(written_by, tmp_path, each_kernel, dtype):
    folder, _ = written_by("torch")
    converter.convert(folder / "uncast.pt", tmp_path / "out.pt", dtype=dtype, allow_overflow=True)
    hashes = [
        converter.inspect(path, hash=True).tensors
        for path in (tmp_path / "out.pt", folder / f"cast-{dtype}.pt")
    ]
    assert hashes[0] == hashes[1]


@pytest.mark.parametrize(
    ("to", "name", "options"),
    [
        ("torch", "a.pt", {}),
        ("torch", "shards", {"max_shard_size": 300}),
        ("safetensors", "a.safetensors", {}),
        ("paddle", "a.pdparams", {}),
        ("oneflow", "a", {}),
        ("oneflow-file", "a", {}),
        ("oneflow-snapshot", "a", {}),
        ("tensorflow", "a.ckpt", {}),
        ("keras", "a.h5", {}),
        ("keras", "a.weights.h5", {}),
        ("mindspore", "a.ckpt", {}),
        ("npz", "a.npz", {}),
    ],
)
def test_every_dtype_loads_in_the_real_framework(tmp_path, to, name, options):
    random = np.random.default_rng(0)
    held = [
        d
        for d in known_formats.by_name(to).implementation.DTYPES
        if (to, d.name) != ("oneflow-snapshot", "bfloat16")
    ]
    tensors = {d.name: random.uniform(0, 99, (3, 7)).astype(d.numpy) for d in held}
    tensors |= {
        "scalar": np.array(2.5, "f4"),
        "größe.weight": random.standard_normal((700, 900), "f4"),
    }
    tensors |= {} if to == "mindspore" else {"empty": np.ones((0, 3), "f4")}
    source = saved(tmp_path, tensors)
    converter.convert(source, tmp_path / name, to, mapping="none", **options)
    report = converter.verify(source, tmp_path / name, "load", mapping="none")
    assert report and report.level == "load", str(report)
    assert "bfloat16" in tensors or to in ("npz", "oneflow-snapshot")


@pytest.mark.parametrize("to", ["torch", "paddle", "oneflow"])
def test_a_whole_training_checkpoint_loads(tmp_path, to):
    source = SAMPLES / "torch-training-model-state-dict/checkpoint.pt"
    flags = {"select": ".", "level": "load", "accept": ["lost-training-state"] * (to == "paddle")}
    assert converter.convert(source, tmp_path / "out", to, **flags).verification.level == "load"


def test_an_object_checkpoint_keeps_its_graph(tmp_path):
    assert converter.convert(
        SAMPLES / "tensorflow-object/ckpt-1", tmp_path / "out", "tf", level="load"
    )
    assert b"_CHECKPOINTABLE_OBJECT_GRAPH" in (tmp_path / "out.index").read_bytes()


def test_torch_resumes_from_a_repaired_checkpoint(tmp_path):
    uninterrupted = run_script("torch", "resume_training.py", "save", tmp_path / "run.pt")
    assert list(converter.repair(tmp_path / "run.pt").removed) == ["cycle/anneal_func"]
    assert (
        run_script("torch", "resume_training.py", "resume", tmp_path / "run.pt.repaired")
        == uninterrupted
    )


@pytest.mark.parametrize("to", ["torch", "paddle", "tensorflow"])
def test_a_tensor_past_4_gib_loads(tmp_path, to):
    size = (1 << 32) + 64
    header = b'{"w":{"dtype":"F32","shape":[%d],"data_offsets":[0,%d]},' % (size // 4, size)
    header += b'"z":{"dtype":"F32","shape":[1],"data_offsets":[%d,%d]}}' % (size, size + 4)
    with open(tmp_path / "hollow", "wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.seek(size - 4, 1)
        file.write(struct.pack("<2f", 7, 9))
    processes.close_all()  # the framework needs the memory
    try:
        assert converter.convert(
            tmp_path / "hollow", tmp_path / "out", to, mapping="none", level="load"
        )
        assert converter.load(tmp_path / "out")["z"].tolist() == [9]
    finally:
        processes.close_all()
        for path in tmp_path.iterdir():
            path.unlink()


def test_keras_3_loads_the_wrappers_and_inner_models_of_keras_2(tmp_path):
    run_script("tensorflow", "keras_wrappers.py", "save", tmp_path)
    for name in ("weights", "whole"):
        converter.convert(tmp_path / f"{name}.h5", tmp_path / f"{name}.weights.h5")
    assert run_script("tensorflow", "keras_wrappers.py", "load", tmp_path) < 1e-5
