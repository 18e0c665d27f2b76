"""A folder is one library's and whole, or no library takes it for its own."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from support.builders import (
    SAMPLES,
    bert,
    codes,
    layer,
    llama,
    resnet,
    saved,
    stopped,
    tree_of,
    weights,
)

import converter

BERT = {"model_type": "bert", "hidden_size": 8, "num_attention_heads": 2}
NOVEL = {"model_type": "novel", "width": 3}
PLAIN = weights(layer("fc", 2, 3))


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def folder(tensors, config, name="in"):
    return saved(Path(name), tensors, "model.safetensors", config).parent


@pytest.mark.parametrize(
    ("to", "name"),
    [("paddle", "weights.pdparams"), ("keras", "weights.h5"), ("flax", "weights.msgpack")],
)
def test_weights_that_no_class_loads_get_no_librarys_name(to, name):
    converter.convert(folder(PLAIN, NOVEL), "out/", to, level="weights")
    assert sorted(tree_of("out")) == ["config.json", name]
    converter.convert("out", "back", "hf")
    assert sorted(tree_of("back")) == ["config.json", "model.safetensors"]
    assert json.loads(tree_of("back")["config.json"]) == NOVEL


def test_a_users_own_config_and_file_name_stay():
    converter.convert(folder(PLAIN, {"width": 3}), "out/", "paddle")
    assert sorted(tree_of("out")) == ["config.json", "model_state.pdparams"]
    assert json.loads(tree_of("out")["config.json"]) == {"width": 3}


def test_a_layout_with_no_loader_claims_nothing_until_it_returns():
    timm = {"architecture": "resnet18", "num_classes": 5}
    converter.convert(folder(resnet(), timm), "out/", "paddle")
    files = tree_of("out")
    assert "weights.pdparams" in files and "architecture" not in json.loads(files["config.json"])
    converter.convert("out", "back/", "safetensors")
    assert json.loads(tree_of("back")["config.json"]) == timm and "model.safetensors" in tree_of(
        "back"
    )


def test_a_container_of_another_framework_gets_no_librarys_name():
    converter.convert(folder(bert(), BERT), "out/", "paddle", mapping="none")
    assert "weights.pdparams" in tree_of("out")


def test_force_removes_the_earlier_weights_under_either_name_but_not_a_users(tmp_path):
    novel, known = folder(PLAIN, NOVEL, "novel"), folder(bert(), BERT, "bert")
    (novel / "vocab.txt").write_text("old\n")
    for source, names in (
        (known, ["model_state.pdparams"]),
        (novel, ["vocab.txt", "weights.pdparams"]),
    ) * 2:
        converter.convert(source, "out/", "paddle", force=True)
        assert sorted(tree_of("out")) == ["config.json", *names]
    converter.convert(known, "out/", "paddle", force=True)
    (tmp_path / "out/weights.pdparams").write_bytes(b"mine")
    converter.convert(known, "out/", "paddle", force=True)
    assert tree_of("out")["weights.pdparams"] == b"mine"


@pytest.mark.parametrize(
    "flags", [{"layout": "paddlenlp"}, {"layout": "meta"}, {"add_prefix": "net."}]
)
def test_names_that_the_folders_library_would_not_find_stop_it(flags):
    source = folder(llama(), {"model_type": "llama", "num_attention_heads": 4, "hidden_size": 16})
    stopped("mixed-folder", source, "out", "hf", **flags)


def test_a_prefix_that_the_library_knows_does_no_harm():
    assert converter.convert(folder(bert(), BERT), "out", "hf", add_prefix="bert.").warnings == []


def test_a_missing_tensor_stops_a_folder_but_not_a_change_of_container():
    lacking = {n: t for n, t in bert().items() if n != "encoder.layer.1.output.dense.bias"}
    stopped("missing-tensors", folder(lacking, BERT), "out", "hf")
    assert codes(converter.convert("in", "out.pt")) == ["missing-tensors"]
    stopped("missing-tensors", folder(bert(), BERT), "out", "hf", drop="*1.output.dense.bias")
    converter.convert("in", "out", "hf", drop="*1.output.dense.bias", accept="missing-tensors")
    assert not converter.verify("in", "out", "weights", drop="*1.output.dense.bias")


def test_a_tensor_that_only_the_target_has_stops_it():
    source = folder(bert(pooler=False), BERT)
    assert "pooler.dense.weight" in stopped("missing-tensors", source, "out.pdparams")
    assert codes(converter.convert(source, "out.pdparams", drop="pooler.*")) == ["missing-tensors"]


def test_no_config_is_made_up_unless_every_setting_is_given(tmp_path):
    source = saved(tmp_path / "in", llama())
    for output, to in (("out", "hf"), ("out/", "paddle"), ("out", "kerashub"), ("out.gguf", None)):
        assert "rope_theta" in stopped(
            "invented-config", source, output, to, set="heads=4", mapping="llama"
        )
    stated = {
        "heads": 4,
        "epsilon": 1e-5,
        "rope_theta": 500,
        "hidden_act": "silu",
        "rope_type": "default",
    }
    assert converter.convert(source, "out", "hf", set=stated, mapping="llama").warnings == []
    config = json.loads(tree_of("out")["config.json"])
    assert (config["rms_norm_eps"], config["rope_theta"]) == (1e-5, 500)
    converter.convert(
        source, "shards", "safetensors", max_shard_size="4kB", set="heads=4", mapping="llama"
    )
    assert "config.json" not in tree_of("shards")


def test_a_config_that_contradicts_the_shapes_stops_all_but_a_change_of_container():
    sizes = {"vocab_size": 12, "intermediate_size": 12, "max_position_embeddings": 9}
    source = folder(bert(), BERT | sizes)
    assert "--set vocab=11" in stopped("contradicted-config", source, "out.pdparams")
    assert codes(converter.convert(source, "out.pt")) == ["contradicted-config"]
    assert converter.convert(source, "out/", "paddle", set="vocab=11").warnings == []
    assert json.loads(tree_of("out")["config.json"])["vocab_size"] == 11


def test_a_new_config_does_not_guess_the_task():
    source = folder(bert("bert.") | weights(layer("classifier", 3, 8)), BERT)
    assert "--set head=" in stopped("guessed-head", source, "out/", "paddle")
    assert converter.convert(source, "out.pdparams").warnings == []
    assert converter.convert(source, "out/", "paddle", set="head=classification").warnings == []


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "generation_config.json"])
def test_a_cut_file_is_never_copied(name):
    source = folder(PLAIN, NOVEL)
    (source / name).write_text('{"model_type": "nov')
    assert name in stopped("damaged-file", source, "out", "hf")
    converter.convert(source, "out", "hf", accept="damaged-file")
    assert name not in tree_of("out") and converter.convert(source, "out.pt")


def test_a_vocabulary_that_no_output_gets_stops_it():
    source = folder(PLAIN, NOVEL)
    (source / "tokenizer_config.json").write_text("{}")
    (source / "own.tiktoken").write_text("YQ== 0\n")
    assert "own.tiktoken" in stopped("lost-tokenizer", source, "out", "hf")


def test_naming_the_weights_of_a_models_folder_keeps_its_config():
    converter.convert(folder(PLAIN, NOVEL) / "model.safetensors", "out", "hf")
    assert json.loads(tree_of("out")["config.json"]) == NOVEL


def test_old_weights_that_a_loader_would_prefer_stop_it():
    converter.convert(folder(bert(), BERT), "out", "hf")
    stopped("shadowed-output", "in", "out/", "torch", force=True)


def test_gguf_with_no_architecture_stops():
    stopped("unknown-architecture", folder(PLAIN, None), "out.gguf", mapping="none")


@pytest.mark.parametrize("to", ["oneflow-file", "npz", "mindspore"])
def test_a_slash_makes_a_folder_for_every_format(to):
    converter.convert(folder(PLAIN, NOVEL), "out/", to, level="weights")
    assert len(tree_of("out")) == 2


def test_a_dry_run_refuses_what_writing_would(tmp_path, monkeypatch):
    huge = saved(tmp_path, PLAIN | {"fc.bias": np.array([1e6, 0], "f4")})
    with pytest.raises(converter.OutputError, match="too large for float16"):
        converter.convert(huge, "out.pdparams", dtype="float16", dry_run=True)
    with pytest.raises(converter.OutputError, match="bfloat16"):
        converter.convert(huge, "out", "oneflow-snapshot", dtype="bfloat16", dry_run=True)
    monkeypatch.setitem(sys.modules, "tensorstore", None)
    with pytest.raises(converter.NotInstalledError, match="'orbax' extra"):
        converter.convert(huge, "out", "orbax", verify=True, dry_run=True)
    assert sorted(tree_of(tmp_path)) == ["source.pt"]


def test_a_template_of_several_models_has_its_own_selection(tmp_path):
    template = SAMPLES / "torch-gan/gan.pt"
    source = saved(tmp_path, dict(converter.load(template, "GAN/generator")))
    with pytest.raises(converter.SourceError) as error:
        converter.convert(source, "out.pt", like=template)
    choices = [choice["options"] for choice in error.value.questions[0]["choices"]]
    assert [["select-template", "GAN/generator"]] in choices
    assert converter.convert(
        source, "out.pt", like=template, select_template="GAN/generator", level="weights"
    )
