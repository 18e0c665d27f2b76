"""The `weights` level holds a folder's small files against the source's, with no framework."""

import json
from pathlib import Path

import pytest
from support.builders import bert, layer, saved, stopped, weights
from support.stored_cases import edit_json

import converter
from converter.formats.folder_settings import image_size_of

pytestmark = pytest.mark.usefixtures("no_frameworks")

DATA = Path(__file__).parents[1] / "data"
CONFIG = {
    "model_type": "bert", "num_attention_heads": 2, "id2label": {"0": "no", "1": "yes"},
    "architectures": ["BertForSequenceClassification"], "label2id": {"no": 0, "yes": 1},
}  # fmt: skip
TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "ferry", "left", "a", "##s", ","]
FILES = {
    "tokenizer_config.json": {"do_lower_case": True, "chat_template": "{{ messages[0].content }}"},
    "generation_config.json": {"eos_token_id": [3, 4], "top_p": 0.9, "transformers_version": "5"},
    "preprocessor_config.json": {
        "size": 16,
        "image_mean": 0.5,
        "image_processor_type": "ViTImageProcessor",
    },
}


def whole_bert(folder):
    """tests/data/stored/bert-2.wfref was recorded of this, with the real torch."""
    folder.mkdir()
    saved(folder, bert("bert.") | weights(layer("classifier", 2, 8)), "model.safetensors", CONFIG)
    (folder / "vocab.txt").write_text("\n".join(TOKENS) + "\n")
    for name, content in FILES.items():
        (folder / name).write_text(json.dumps(content))
    return folder


@pytest.fixture(params=["live", "by reference"])
def check(request, tmp_path):
    converter.convert(source := whole_bert(tmp_path / "source"), f"{tmp_path}/out/", "paddle")
    source = source if request.param == "live" else DATA / "stored" / "bert-2.wfref"
    return lambda: converter.verify(source, tmp_path / "out", "weights")


@pytest.mark.parametrize(
    ("file", "changes", "says"),
    [
        ("config.json", {"id2label": {"0": "yes", "1": "no"}}, 'the label 0 is "yes"'),
        ("config.json", {"label2id": {"no": 1, "yes": 0}}, "the id of the label no is 1"),
        ("generation_config.json", {"eos_token_id": 3}, "eos_token_id is 3"),
        ("generation_config.json", {"repetition_penalty": 2}, "repetition_penalty is 2"),
        ("tokenizer_config.json", {"do_lower_case": False}, "do_lower_case is false"),
        ("tokenizer_config.json", {"chat_template": "x"}, "chat template: it is not"),
        ("tokenizer_config.json", {"chat_template": None}, "chat template: the source has one"),
        ("preprocessor_config.json", {"size": 32}, "size is 32"),
        ("vocab.txt", TOKENS[::-1], "vocab.txt: its tokens are not"),
        ("vocab.txt", TOKENS[:-1], "vocab.txt: its tokens are not"),
        ("vocab.txt", [], "tokenizer: the source has one"),
    ],
)
def test_a_changed_setting_fails(check, tmp_path, file, changes, says):
    assert check()
    if file == "vocab.txt":
        (tmp_path / "out" / file).write_text("\n".join(changes))
    else:
        edit_json(tmp_path / "out" / file, **changes)
    assert not (report := check()) and says in str(report) and "flags" not in str(report)


def test_the_same_settings_in_another_programs_form_pass(check, tmp_path):
    out, size = tmp_path / "out", {"height": 16, "width": 16}
    (out / "vocab.txt").write_bytes("\r\n".join([*TOKENS, "[NEW]"]).encode("utf-8-sig"))
    edit_json(out / "generation_config.json", transformers_version="4", do_sample=False)
    (out / "preprocessor_config.json").unlink()
    nested = {"image_processor": {"size": size, "image_mean": 0.5}}
    (out / "processor_config.json").write_text(json.dumps(nested))
    (out / "chat_template.jinja").write_text("{{ messages[0].content }}\n")
    edit_json(out / "tokenizer_config.json", chat_template=None)
    assert (report := check()), str(report)


def test_a_reference_of_version_1_says_what_it_cannot_show(tmp_path):
    converter.convert(saved(tmp_path, bert()), tmp_path / "out.pdparams")
    report = converter.verify(DATA / "stored" / "bert-1.wfref", tmp_path / "out.pdparams")
    assert report and "version 1 cannot show nested outputs, the tokenizer" in report.warnings[0]


@pytest.mark.parametrize(
    ("preprocessing", "config", "size"),
    [
        (
            {"size": {"shortest_edge": 256}, "crop_size": {"height": 224, "width": 200}},
            {},
            (224, 200),
        ),
        ({"size": 256, "crop_size": 224, "do_center_crop": False}, {}, (256, 256)),
        ({"size": {"shortest_edge": 800, "longest_edge": 1333}}, {}, (800, 800)),
        ({}, {"pretrained_cfg": {"input_size": [3, 288, 288]}}, (288, 288)),
        ({"size": 224, "do_resize": False}, {}, None),
        ({"size": "large"}, {}, None),
    ],
)
def test_the_size_that_a_preprocessor_gives(preprocessing, config, size):
    assert image_size_of(preprocessing, config) == size


def test_dinov2_stops_on_its_way_to_flax_at_another_size_than_its_own(tmp_path):
    source = DATA / "faults" / "dinov2-real-size" / "src"
    assert "the preprocessor gives" in stopped("lost-setting", source, f"{tmp_path}/out/", "flax")
    converter.convert(source, f"{tmp_path}/same/", "hf")
    side = json.loads((source / "config.json").read_text())["image_size"]
    edit_json(tmp_path / "same/preprocessor_config.json", size=side, crop_size=side)
    assert converter.convert(tmp_path / "same", f"{tmp_path}/out/", "flax")
