"""An exported graph gives back the state dict of the model that it was exported from."""

import numpy as np
import pytest
from support.builders import assert_same_tensors
from support.frameworks import written_by

import converter

pytestmark = pytest.mark.integration


exports = written_by("torch", "write_onnx_exports.py")


def by_name(path):
    return dict(sorted(converter.load(path).items()))


@pytest.mark.parametrize(
    "case",
    [
        *(
            f"{way} {model}"
            for way in ("traced", "dynamo")
            for model in ("layers", "recurrent", "bert")
        ),
        "dynamo llama",
        "dynamo gpt2",
        "unfolded layers",
        "fresh layers",
    ],
)
def test_the_initializers_become_the_models_own_tensors(exports, tmp_path, case):
    converter.convert(exports / case / "onnx/model.onnx", tmp_path / "out.pt")
    assert_same_tensors(
        by_name(tmp_path / "out.pt"), by_name(exports / case / "expected.safetensors")
    )


def test_transpose_never_turns_a_matrix_back(exports, tmp_path):
    folder = exports / "traced layers"
    converter.convert(folder / "onnx/model.onnx", tmp_path / "out.pt", transpose="onnx::MatMul*")
    weight = converter.load(folder / "expected.safetensors")["blocks.0.weight"]
    assert any(np.array_equal(own, weight) for own in converter.load(tmp_path / "out.pt").values())


def test_the_graph_tells_the_kinds_that_shapes_cannot(exports, tmp_path):
    flags = {"keep": "gain", "set": "heads=2", "flatten": "*=1"}
    converter.convert(
        exports / "traced layers/onnx/model.onnx", tmp_path / "out.npz", "tf", **flags
    )
    ours = converter.load(tmp_path / "out.npz")
    theirs = converter.load(exports / "traced layers/expected.safetensors")
    assert np.array_equal(ours["table/embeddings"], theirs["table.weight"])
    assert np.array_equal(ours["blocks/0/kernel"], theirs["blocks.0.weight"].T)


@pytest.mark.parametrize("way", ["traced", "dynamo"])
def test_a_folded_norm_is_named(exports, tmp_path, way):
    folder = exports / f"{way} folded"
    report = converter.convert(folder / "onnx/model.onnx", tmp_path / "out.pt")
    assert any("folded a batch norm into 0" in text for text in report.warnings)
    with pytest.raises(converter.MappingError, match="folded a batch norm") as raised:
        converter.convert(
            folder / "onnx", tmp_path / "like.pt", like=folder / "expected.safetensors"
        )
    assert "--reinit" not in str(raised.value)


def test_a_table_that_fixed_sizes_have_folded_away_stops_a_folder(exports, tmp_path):
    with pytest.raises(converter.MappingError, match="position_embeddings"):
        converter.convert(exports / "fixed bert/onnx/model.onnx", tmp_path / "out", "hf")


def test_a_quantised_export_never_passes_for_a_transformers_folder(tmp_path):
    source = "hf://Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx"
    with pytest.raises(converter.MappingError, match="The graph is quantised"):
        converter.convert(source, tmp_path / "out", "hf")
    converter.convert(source, tmp_path / "out.safetensors")
    assert converter.diff(source, tmp_path / "out.safetensors")


def test_a_published_export_becomes_its_transformers_folder(tmp_path):
    converter.convert("hf://Xenova/all-MiniLM-L6-v2", tmp_path / "out", "hf")
    original = converter.load("hf://sentence-transformers/all-MiniLM-L6-v2")
    exported = {
        n: own for n, own in original.items() if not n.startswith("pooler") and "_ids" not in n
    }
    assert_same_tensors(by_name(tmp_path / "out"), dict(sorted(exported.items())))
    assert {"config.json", "tokenizer.json"} <= {path.name for path in (tmp_path / "out").iterdir()}
