"""What a folder for a library holds. The integration tests open them with the real libraries."""

import json

import pytest
from support.builders import gpt2, layer, llama, saved, stopped, tree_of, weights

import converter
from converter import MappingError, OutputError

GPT2 = {"model_type": "gpt2", "n_head": 2, "n_embd": 8, "architectures": ["GPT2LMHeadModel"]}
PAIRS = {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]}


@pytest.fixture
def source(tmp_path):
    (folder := tmp_path / "hub").mkdir()
    saved(folder, gpt2(), "model.safetensors", GPT2)
    added = [{"id": 3, "content": "<|endoftext|>"}]
    (folder / "tokenizer.json").write_text(json.dumps({"model": PAIRS, "added_tokens": added}))
    return folder


def test_paddlenlp_gets_its_own_names_for_the_type_and_the_tokenizer(source, tmp_path):
    report = converter.convert(source, f"{tmp_path}/it's/", "paddle")
    files = tree_of(tmp_path / "it's")
    assert json.loads(files["config.json"])["model_type"] == "gpt"
    assert json.loads(files["tokenizer_config.json"]) == {
        "tokenizer_class": "GPTTokenizer",
        "model_input_names": ["input_ids", "attention_mask"],
    }
    assert json.loads(files["vocab.json"])["<|endoftext|>"] == 3
    assert files["merges.txt"] == b"#version: 0.2\na b\n"
    assert f'AutoModelForCausalLM.from_pretrained("{tmp_path}/it\'s/")' in str(report)


def test_only_a_folder_gets_the_head_that_the_config_names(source, tmp_path):
    assert converter.convert(source, tmp_path / "one.pdparams").mapping["head"] == "base"
    assert converter.convert(source, f"{tmp_path}/a/", "paddle").mapping["head"] == "causal_lm"
    converter.convert(source, f"{tmp_path}/b/", "paddle", set={"head": "base"})
    for output in ("one.pdparams", "a", "b"):
        assert converter.verify(source, tmp_path / output, "weights").ok


def test_a_preset_is_read_with_its_settings_and_its_tokenizer(source, tmp_path):
    converter.convert(source, tmp_path / "preset", "kerashub", level="weights")
    assert converter.verify(source, tmp_path / "preset", "weights").ok
    assert converter.convert(tmp_path / "preset", tmp_path / "back", "hf").warnings == []
    files = tree_of(tmp_path / "back")
    assert json.loads(files["config.json"])["n_head"] == 2
    assert files["merges.txt"].endswith(b"a b\n") and "tokenizer.json" not in files


def test_a_presets_unknown_argument_stops_it(source, tmp_path):
    converter.convert(source, tmp_path / "preset", "kerashub")
    config = json.loads((tmp_path / "preset" / "config.json").read_text())
    config["config"]["window"] = 4
    (tmp_path / "preset" / "config.json").write_text(json.dumps(config))
    assert "has window" in stopped("unknown-setting", tmp_path / "preset", tmp_path / "b", "hf")
    converter.convert(tmp_path / "preset", tmp_path / "again", "kerashub", level="weights")
    before, after = (tree_of(tmp_path / name) for name in ("preset", "again"))
    assert all(after[name] == own for name, own in before.items() if not name.endswith(".h5"))


def test_a_preset_spares_the_users_own_assets(source, tmp_path):
    converter.convert(source, tmp_path / "preset", "kerashub")
    converter.convert(source, tmp_path / "preset", "kerashub", force=True)
    (tmp_path / "preset" / "assets" / "logo.png").write_bytes(b"mine")
    before = tree_of(tmp_path / "preset")
    with pytest.raises(OutputError, match="logo.png"):
        converter.convert(source, tmp_path / "preset", "kerashub", force=True)
    assert tree_of(tmp_path / "preset") == before


def test_no_preset_is_written_of_a_model_that_kerashub_is_not_known_to_have(tmp_path):
    tensors = weights(layer("fc", 2, 3))
    with pytest.raises(MappingError, match="no kerashub layout is known"):
        converter.convert(saved(tmp_path, tensors), tmp_path / "preset", "kerashub")
    assert not (tmp_path / "preset").exists()


def test_a_tokenizer_that_the_library_cannot_read_stops_it(source, tmp_path):
    saved(source, llama(), "model.safetensors", {"model_type": "llama", "num_attention_heads": 2})
    stopped("lost-tokenizer", source, tmp_path / "preset", "kerashub")
    report = converter.convert(source, tmp_path / "preset", "kerashub", accept="lost-tokenizer")
    assert any("no class that reads this tokenizer" in warning for warning in report.warnings)
    assert report.loader["tokenizer"] is None and "preprocessor=None" in str(report)


@pytest.mark.parametrize("text", ["", "[]", '{"model": 3}', '{"model": {"vocab": [1]}}'])
def test_a_damaged_tokenizer_gives_no_traceback(source, tmp_path, text):
    (source / "tokenizer.json").write_text(text)
    assert converter.convert(source, f"{tmp_path}/out/", "paddle", accept="lost-tokenizer").ok
