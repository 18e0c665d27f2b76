"""Proof across frameworks on a GPU; `.ci/gpu` runs it. As integration tests, they run on the CPU.

They need torch, transformers, JAX and Flax, but no network. The other frameworks come as the
references that `tests/make_references.py` recorded.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support.builders import batch_norm, layer, saved, weights
from support.frameworks import assert_forward_parity
from support.stored_cases import edit_tensors

import converter

TESTS = Path(__file__).parents[1]
REFERENCES, NET = TESTS / "data/references", TESTS / "integration/models/with_attention.py"
# For each framework's model, a square matrix of its twin in torch.
SQUARES = {
    "paddle": "model.layers.1.self_attn.o_proj.weight",
    "tensorflow": "vit.encoder.layer.1.attention.attention.key.weight",
    "oneflow": "bert.encoder.layer.1.attention.self.key.weight",
    "mindspore": "transformer.h.1.attn.c_proj.weight",
}


@pytest.fixture(
    params=[
        pytest.param("cpu", marks=pytest.mark.integration),
        pytest.param("cuda", marks=pytest.mark.gpu),
    ]
)
def device(request):
    return request.param


@pytest.fixture(params=SQUARES)
def framework(request, tmp_path, monkeypatch):
    """It is not to be run. Its reference is unpacked, since a GPU's machine may lack zlib-ng."""
    monkeypatch.setenv(f"WEIGHTFERRY_PYTHON_{request.param.upper()}", "no-such-python")
    shutil.unpack_archive(REFERENCES / f"{request.param}.wfref", tmp_path / "ref.wfref", "zip")
    shutil.copytree(REFERENCES / request.param, tmp_path / "twin")
    return request.param


def replay(folder, device, **flags):
    return converter.verify(
        folder / "ref.wfref", folder / "twin", "forward", device=device, **flags
    )


def test_torch_computes_what_another_framework_recorded(tmp_path, framework, device):
    report = replay(tmp_path, device)
    assert_forward_parity(report)
    forward = report.levels["forward"]
    assert forward["source"]["framework"].startswith(framework) and forward["compared_layers"] > 10
    assert forward["target"]["device"].startswith(device)
    assert [own for own in report.warnings if "of version 1" not in own] == []
    print(f"{framework} against torch on {device}: largest error {forward['max_error']:.1e}")

    again = replay(tmp_path, "auto" if device == "cuda" else device).levels["forward"]
    assert (again["target"], again["layers"]) == (forward["target"], forward["layers"])


def test_a_transposed_square_is_located(tmp_path, framework, device):
    name, path = SQUARES[framework], tmp_path / "twin/model.safetensors"
    edit_tensors(path, {name: converter.load(path)[name].T.copy()})
    for dtype in ("float32", "bfloat16"):
        forward = replay(tmp_path, device, compute_dtype=dtype).levels["forward"]
        assert name in forward["first_divergence"]["tensors"]
        assert "transposed" in forward["first_divergence"]["cause"]


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_a_narrower_dtype_stays_within_its_tolerance(tmp_path, framework, device, dtype):
    report = replay(tmp_path, device, compute_dtype=dtype)
    assert_forward_parity(report)
    assert report.levels["forward"]["target"]["dtype"] == dtype


def random_net():
    shapes = layer("conv", 64, 16, 3, 3) | batch_norm("norm", 64) | layer("last_norm", 64)
    for name, rows in {"query": 64, "key": 64, "value": 64, "head": 10}.items():
        shapes |= layer(name, rows, 64)
    tensors = {n: own / 8 if own.ndim > 1 else own for n, own in weights(shapes).items()}
    tensors["norm.running_var"] = np.abs(tensors["norm.running_var"]) + 0.5
    return tensors


def test_torch_and_a_written_nnx_model_agree(tmp_path, device):
    source, output = saved(tmp_path, random_net(), "net.safetensors"), f"{tmp_path}/out/"
    flags = {"source_model": f"{NET}:in_torch", "input_shape": "4x16x10x10", "device": device}
    flags |= {"to": "nnx", "write_model": True, "level": "backward"}

    report = converter.convert(source, output, **flags).verification
    assert report.ok and report.level == "backward", str(report)
    for level in ("forward", "backward"):
        sides = (report.levels[level][side] for side in ("source", "target"))
        assert all(side["device"].startswith(device) for side in sides)
    forward = report.levels["forward"]
    assert forward["compared_layers"] == 7
    print(f"torch against written NNX on {device}: largest error {forward['max_error']:.1e}")


def test_torch_and_flax_agree_live_and_a_swap_is_located(tmp_path, device):
    tensors = random_net()
    source, output = saved(tmp_path, tensors, "net.safetensors"), tmp_path / "net.msgpack"
    flags = {"source_model": f"{NET}:in_torch", "target_model": f"{NET}:in_flax", "device": device}
    flags |= {"input_shape": "4x16x10x10", "mapping": "kinds", "level": "forward"}

    report = converter.convert(source, output, **flags).verification
    assert_forward_parity(report)
    forward = report.levels["forward"]
    assert all(forward[side]["device"].startswith(device) for side in ("source", "target"))
    assert forward["compared_layers"] == 7 and forward["influence"]["share"] == 1
    print(f"torch against Flax on {device}: largest error {forward['max_error']:.1e}")

    trained = converter.verify(source, output, **flags | {"level": "backward", "steps": 3})
    backward = trained.levels["backward"]
    assert trained.ok and trained.level == "backward", str(trained)
    assert all(backward[side]["device"].startswith(device) for side in ("source", "target"))

    tensors["query.bias"], tensors["value.bias"] = tensors["value.bias"], tensors["query.bias"]
    converter.convert(saved(tmp_path, tensors, "bad.safetensors"), output, force=True)
    forward = converter.verify(source, output, **flags).levels["forward"]
    assert forward["first_divergence"]["layer"] == "query"
