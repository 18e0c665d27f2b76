"""GGUF, beside the `gguf` package's own reader, writer and quantiser."""

import json

import gguf
import numpy as np
import pytest
from support.builders import assert_same_tensors, llama, saved, stopped, weights
from support.stored_cases import config_of, edit_json, refused

import converter
from converter.checkpoint.weights import open_weights
from converter.tensors.dtypes import FLOAT32, Rounding

CONFIG = {
    "model_type": "llama",
    "num_attention_heads": 4,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500.0,
}
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
          "original_max_position_embeddings": 8192}  # fmt: skip


def folder_of(tmp_path, **settings):
    return saved(tmp_path / "model", llama(), "model.safetensors", CONFIG | settings).parent


def written_by_gguf(path, tensors, architecture="novel", metadata=()):
    writer = gguf.GGUFWriter(path, architecture)
    for key, value in dict(metadata).items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for name, (data, kind) in tensors.items():
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def test_a_llama_gets_llama_cpps_names_rows_and_settings(tmp_path):
    report = converter.convert(
        folder_of(tmp_path), tmp_path / "m.gguf", dtype="float16", level="load"
    )
    assert "No tokenizer" in report.warnings[0]
    reader = gguf.GGUFReader(tmp_path / "m.gguf")
    tensors = {own.name: own.data for own in reader.tensors}
    keys = llama()["model.layers.0.self_attn.k_proj.weight"].astype("f2")
    assert tensors["blk.0.attn_k.weight"].tolist() == keys[[0, 2, 1, 3, 4, 6, 5, 7]].tolist()
    assert tensors["output_norm.weight"].tolist() == llama()["model.norm.weight"].tolist()
    assert reader.fields["llama.attention.head_count_kv"].contents() == 2
    assert reader.fields["general.file_type"].contents() == gguf.LlamaFileType.MOSTLY_F16


def test_its_metadata_becomes_the_config(tmp_path):
    converter.convert(folder_of(tmp_path, rope_scaling=LLAMA3), tmp_path / "m.gguf")
    assert converter.convert(tmp_path / "m.gguf", tmp_path / "back", "hf").warnings == []
    assert (CONFIG | {"rope_scaling": LLAMA3}).items() <= config_of(tmp_path / "back").items()
    assert_same_tensors(converter.load(tmp_path / "back"), llama())


def test_verify_checks_the_metadata_too(tmp_path):
    converter.convert(folder_of(tmp_path), tmp_path / "m.gguf")
    assert converter.verify(tmp_path / "model", tmp_path / "m.gguf", "weights")
    edit_json(tmp_path / "model/config.json", rope_theta=600.0)
    assert "rope_theta is 500.0" in str(
        converter.verify(tmp_path / "model", tmp_path / "m.gguf", "weights")
    )


def test_a_setting_that_either_side_lacks_stops_it(tmp_path):
    source = folder_of(tmp_path, hidden_act="gelu")
    assert "cannot express hidden_act" in stopped("lost-setting", source, tmp_path / "m.gguf")
    converter.convert(source, tmp_path / "m.gguf", accept="lost-setting")
    reader = gguf.GGUFReader(tmp_path / "m.gguf")
    metadata = {
        key: own.contents() for key, own in reader.fields.items() if key.startswith("llama.")
    }
    tensors = {own.name: (own.data, None) for own in reader.tensors}
    odd = written_by_gguf(
        tmp_path / "odd.gguf", tensors, "llama", {**metadata, "llama.logit_scale": 0.5}
    )
    assert "logit_scale" in stopped("unknown-setting", odd, tmp_path / "out", "hf")


@pytest.mark.parametrize("kind", ["Q4_0", "Q4_1", "Q5_0", "Q8_0", "TQ2_0", "MXFP4"])
def test_blocks_are_dequantised_also_when_transposed(tmp_path, kind):
    kind = gguf.GGMLQuantizationType[kind]
    packed = gguf.quantize(weights({"w": (3, 512)})["w"], kind)
    file = written_by_gguf(tmp_path / "m.gguf", {"fc.weight": (packed, kind)})
    refused(file, tmp_path, rf"\({kind.name}\)(?s:.*)--dequantize")
    converter.convert(file, tmp_path / "out.pt", dequantize=True, transpose="fc.weight")
    assert (
        converter.load(tmp_path / "out.pt")["fc.weight"].tolist()
        == gguf.dequantize(packed, kind).T.tolist()
    )


USUAL_BLOCKS = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "IQ4_NL"]
USUAL_BLOCKS += ["Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_XS"]


def random_blocks(tmp_path, name, shape):
    """Any bytes are blocks, with scales of every size. Gives the file and the package's values."""
    kind = gguf.GGMLQuantizationType[name]
    stored = gguf.quant_shape_to_byte_shape(shape, kind)
    packed = np.random.default_rng(0).integers(0, 256, stored, "u1")
    with np.errstate(all="ignore"):
        values = gguf.dequantize(packed, kind)
    return written_by_gguf(tmp_path / "m.gguf", {"w": (packed, kind)}), values


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("name", [*USUAL_BLOCKS, "IQ2_XS"])
def test_blocks_have_the_bits_that_the_package_gives(tmp_path, each_kernel, name, dtype):
    file, values = random_blocks(tmp_path, name, (3, 61, 768))
    out = tmp_path / "out.safetensors"
    converter.convert(file, out, dequantize=True, dtype=dtype, allow_overflow=True)
    made, is_number = converter.load(out)["w"], ~np.isnan(values)
    with np.errstate(all="ignore"):
        assert made[is_number].tobytes() == values.astype(made.dtype)[is_number].tobytes()
    assert made.dtype.name == dtype and np.isnan(made[~is_number].astype("f4")).all()


@pytest.mark.parametrize("name", ["Q4_K", "IQ2_XS"])
def test_a_block_that_overflows_stops_the_conversion(tmp_path, each_kernel, name):
    file, _ = random_blocks(tmp_path, name, (9, 512))
    with pytest.raises(converter.OutputError, match="'w' has values too large for float16"):
        converter.convert(file, tmp_path / "out.pt", dequantize=True, dtype="float16")


def test_a_few_columns_of_blocks_are_read_by_themselves(tmp_path):
    file, values = random_blocks(tmp_path, "Q6_K", (5000, 512))
    matrix = open_weights(str(file)).selection.tensors["w"].decode(Rounding(FLOAT32, "w"))
    for left, right in ((3, 4), (250, 300)):
        part = matrix.part(((7, 5000), (left, right))).view("f4")
        np.testing.assert_array_equal(part, values[7:, left:right])


def test_a_model_with_no_layout_is_not_written(tmp_path):
    with pytest.raises(converter.MappingError, match="no gguf layout"):
        converter.convert(saved(tmp_path, weights({"fc.weight": (2, 2)})), tmp_path / "m.gguf")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pre_tokenizer": {"type": "Whitespace"}}, "splits a text in none"),
        ({"model": {"vocab": 3}}, "damaged"),
        ({"model": {"vocab": {"a": 11}, "merges": []}}, "only 11 tokens"),
    ],
)
def test_a_tokenizer_that_llama_cpp_would_misread_stops_the_conversion(tmp_path, change, cause):
    splitter = {"type": "ByteLevel", "add_prefix_space": False}
    whole = {"model": {"vocab": {"a": 0}, "merges": []}, "pre_tokenizer": splitter, **change}
    (folder_of(tmp_path) / "tokenizer.json").write_text(json.dumps(whole))
    with pytest.raises(converter.OutputError, match=cause):
        converter.convert(tmp_path / "model", tmp_path / "m.gguf")


def test_a_cut_off_or_garbled_file_gives_an_error_of_ours(tmp_path):
    converter.convert(folder_of(tmp_path), tmp_path / "m.gguf")
    data, random = (tmp_path / "m.gguf").read_bytes(), np.random.default_rng(0)
    for size in range(4, len(data) - 32, 53):
        (tmp_path / "bad.gguf").write_bytes(data[:size])
        refused(tmp_path / "bad.gguf", tmp_path, "cut off")
    failures = 0
    for at in range(4, 1300, 5):
        (tmp_path / "bad.gguf").write_bytes(data[:at] + random.bytes(1) + data[at + 1 :])
        try:
            converter.convert(tmp_path / "bad.gguf", tmp_path / "out", "hf", force=True)
        except converter.ConverterError:
            failures += 1
    assert failures > 100
