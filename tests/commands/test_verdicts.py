"""Every conversion says whether its output loads in a library, or is weights for a port."""

import json

import pytest
from support.builders import bert, command, layer, saved, stopped, tree_of, weights

import converter

CONFIG = {"model_type": "bert", "architectures": ["BertModel"], "num_attention_heads": 2}


@pytest.fixture
def source(tmp_path):
    (folder := tmp_path / "source").mkdir()
    saved(folder, bert(), "model.safetensors", CONFIG)
    return folder


@pytest.mark.parametrize(
    ("to", "library", "file"),
    [
        ("hf", "transformers", "model.safetensors"),
        ("paddle", "PaddleNLP", "model_state.pdparams"),
        ("keras", "transformers for TensorFlow", "tf_model.h5"),
        ("kerashub", "KerasHub", "model.weights.h5"),
        ("mindspore", "mindone", "model.safetensors"),
    ],
)
def test_a_folder_is_one_librarys(source, tmp_path, to, library, file):
    report = converter.convert(source, out := f"{tmp_path}/it's/", to)
    assert (report.verdict["kind"], report.verdict["library"]) == ("loads", library)
    assert sorted(path.name for path in (tmp_path / "it's").iterdir()) == ["config.json", file]
    code = "\n".join(report.verdict["lines"])
    assert repr(out) in code
    compile(code, "the printed lines", "exec")
    assert f"It loads in {library}.\nLoad it with:\n" in str(report)


@pytest.mark.parametrize("name", ["out.pdparams", "out.h5", "out.safetensors"])
def test_a_single_file_that_no_library_opens_is_weights_for_a_port(source, tmp_path, name):
    report = converter.convert(source, tmp_path / name)
    assert (report.verdict["kind"], report.verdict["lines"]) == ("weights", [])
    assert str(report).splitlines()[-1].startswith("These are weights for a port of your own")


@pytest.mark.parametrize(
    ("config", "flags", "kind"),
    [
        ({}, {}, "loads"),
        ({}, {"add_prefix": "my.", "accept": "mixed-folder"}, "weights"),
        ({"auto_map": {"AutoModel": "own.Model"}}, {}, "weights"),
        ({"architectures": ["Detr; import os"]}, {}, "weights"),
    ],
)
def test_a_model_with_no_layout_loads_under_its_configs_class(tmp_path, config, flags, kind):
    config = {"model_type": "detr", "architectures": ["DetrModel"], **config}
    saved(tmp_path, weights(layer("fc", 2, 3)), "model.safetensors", config)
    report = converter.convert(tmp_path / "model.safetensors", tmp_path / "out", "hf", **flags)
    assert report.verdict["kind"] == kind
    assert ("DetrModel.from_pretrained" in str(report)) == (kind == "loads")


def test_the_list_foretells_each_verdict_and_writes_nothing(source, tmp_path):
    before = tree_of(tmp_path)
    targets = json.loads(command("mappings", "list", source, "--json").stdout)["targets"]
    assert tree_of(tmp_path) == before
    assert {own["kind"] for own in targets.values()} >= {"loads", "weights"}
    for to in targets.keys() - {"onnx"}:  # which needs torch
        try:
            given = converter.convert(source, f"{tmp_path}/{to}/", to).verdict["text"]
        except converter.ConverterError as error:
            given = error.problem
        assert given.endswith(targets[to]["text"]), to


def test_a_reranker_with_two_token_types_is_no_gguf(source, tmp_path):
    head = weights({"classifier.weight": (1, 8), "classifier.bias": (1,)})
    config = {**CONFIG, "architectures": ["BertForSequenceClassification"]}
    saved(source, bert("bert.") | head, "model.safetensors", config)
    assert "scores change" in stopped("lost-setting", source, tmp_path / "out.gguf")


def test_a_bare_name_of_the_hub_gets_its_spelling(tmp_path):
    with pytest.raises(converter.SourceError, match="write hf://owner/model$"):
        converter.convert("owner/model", tmp_path / "out.pt")
