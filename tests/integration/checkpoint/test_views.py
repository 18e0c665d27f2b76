"""Weights that a framework stores in another form than it computes with, or in several files."""

import numpy as np
import pytest
from support.frameworks import run_script, written_by

import converter

pytestmark = pytest.mark.integration


def values(path):
    return {name: (tensor.dtype, tensor.tolist()) for name, tensor in converter.load(path).items()}


@pytest.mark.parametrize(("framework", "suffix"), [("torch", "pt"), ("paddle", "pdparams")])
def test_spectral_norm_folds_to_the_weight_that_the_layer_uses(tmp_path, framework, suffix):
    run_script(framework, "write_spectral_norms.py", framework, tmp_path)
    converter.convert(tmp_path / f"model.{suffix}", tmp_path / f"out.{suffix}")
    out, used = converter.load(tmp_path / f"out.{suffix}"), np.load(tmp_path / "used.npz")
    assert {name for name in out if not name.endswith("bias")} == set(used)
    for name, weight in used.items():
        np.testing.assert_allclose(out[name], weight, rtol=1e-5, err_msg=name)


keras_files = written_by("tensorflow", "keras_in_parts.py", "save")


def test_keras_shards_are_one_model(keras_files):
    assert len(list(keras_files.glob("shards/*.h5"))) > 1
    for name in ("shards", "shards/model.weights.json"):
        assert values(keras_files / name) == values(keras_files / "whole.weights.h5")


def test_a_savedmodels_kernels_are_permuted_both_ways(keras_files):
    converter.convert(keras_files / "whole.weights.h5", in_torch := keras_files / "model.pt")
    converter.convert(keras_files / "trained", keras_files / "back.pt", like=in_torch)
    assert values(keras_files / "back.pt") == values(in_torch)
    ported = keras_files / "ported"
    converter.convert(
        in_torch, ported / "variables" / "variables", "tf", like=keras_files / "fresh"
    )
    (ported / "saved_model.pb").write_bytes((keras_files / "fresh" / "saved_model.pb").read_bytes())
    assert run_script("tensorflow", "keras_in_parts.py", "run", keras_files) < 1e-5


def test_paddlenlp_reads_our_safetensors_and_we_read_its_bfloat16(models, tmp_path):
    source, dtypes = models / "llama.causal_lm", ("float32", "bfloat16")
    for dtype in dtypes:
        converter.convert(
            source, tmp_path / dtype, "hf", layout="paddlenlp", dtype=dtype, accept="mixed-folder"
        )
    run_script("paddle", "paddlenlp_safetensors.py", *(tmp_path / dtype for dtype in dtypes))
    for dtype in dtypes:
        converter.convert(source, tmp_path / f"{dtype}.pt", dtype=dtype)
        converter.convert(tmp_path / f"{dtype}-resaved", tmp_path / f"back-{dtype}.pt")
        assert values(tmp_path / f"back-{dtype}.pt") == values(tmp_path / f"{dtype}.pt")
