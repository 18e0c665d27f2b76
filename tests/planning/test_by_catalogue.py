"""Models that no layout names convert by the kinds that their libraries gave the catalogue."""

import json

import numpy as np
import pytest
from support.builders import converted, layer, llama, same, saved, weights

import converter
from converter import MappingError

GRANITE = {"model_type": "granite", "architectures": ["GraniteForCausalLM"], "hidden_size": 16}
QUERY, TABLE = "model.layers.0.self_attn.q_proj.weight", "model.embed_tokens.weight"


def gpt1(transposed=True, bias=True):
    shapes = {"tokens_embed.weight": (11, 8), "positions_embed.weight": (8, 8)}
    shapes |= layer("h.0.ln_1", 8) | layer("h.0.ln_2", 8)
    sizes = {
        "attn.c_attn": (24, 8),
        "attn.c_proj": (8, 8),
        "mlp.c_fc": (32, 8),
        "mlp.c_proj": (8, 32),
    }
    for name, shape in sizes.items():
        shapes[f"h.0.{name}.weight"] = shape[::-1] if transposed else shape
        shapes |= {f"h.0.{name}.bias": shape[:1]} if bias else {}
    return weights(shapes)


def folder(tmp_path, tensors, config):
    (tmp_path / "hub").mkdir()
    saved(tmp_path / "hub", tensors, "model.safetensors", config)
    return tmp_path / "hub"


def test_a_square_linear_layer_is_turned_and_an_embedding_is_not(tmp_path):
    tensors = llama()
    report, written = converted(tmp_path, tensors, config=GRANITE)
    assert report.mapping["catalogue"] == ["transformers/granite"]
    assert same(written[QUERY], tensors[QUERY].T.copy()) and same(written[TABLE], tensors[TABLE])
    assert "the names are the source's" in str(report) and report.loader is None


@pytest.mark.parametrize("config", [{"model_type": "openai-gpt"}, None])
def test_a_layer_that_computes_x_times_w_is_not_turned(tmp_path, config):
    tensors = gpt1()
    _, written = converted(tmp_path, tensors, config=config)
    assert all(same(written[name], tensors[name]) for name in tensors)
    _, written = converted(tmp_path, tensors, "out.h5")
    assert same(written["h.0.attn.c_proj/kernel"], tensors["h.0.attn.c_proj.weight"])


def test_with_no_config_a_rewrite_under_the_same_names_is_not_taken_for_the_original(tmp_path):
    with pytest.raises(MappingError, match="h.0.attn.c_proj.weight .*linear or embedding"):
        converted(tmp_path, gpt1(transposed=False, bias=False) | weights({"h.0.ln_3.bias": (8,)}))


def test_a_layer_that_the_entry_lacks_is_still_asked_about(tmp_path):
    tensors = llama() | weights({"model.mine.weight": (16, 16)})
    with pytest.raises(MappingError, match="model.mine.weight") as error:
        converted(tmp_path, tensors, config=GRANITE)
    assert "q_proj" not in str(error.value)


def test_the_users_answer_comes_first(tmp_path):
    tensors = llama()
    _, written = converted(tmp_path, tensors, config=GRANITE, transpose=TABLE, keep=QUERY)
    assert same(written[TABLE], tensors[TABLE].T.copy()) and same(written[QUERY], tensors[QUERY])


def test_a_tied_output_layer_is_written_turned(tmp_path):
    tensors = {name: own for name, own in llama().items() if name != "lm_head.weight"}
    _, written = converted(tmp_path, tensors, config=GRANITE)
    assert same(written["lm_head.weight"], tensors[TABLE].T.copy())
    _, written = converted(tmp_path, tensors, config=GRANITE | {"tie_word_embeddings": False})
    assert "lm_head.weight" not in written


def test_a_tower_is_known_by_its_own_type(tmp_path):
    tensors = {f"decoder.{name}": own for name, own in gpt1().items()}
    tensors |= {f"encoder.{name}": own for name, own in llama().items()}
    config = {"model_type": "mine", "encoder": GRANITE, "decoder": {"model_type": "openai-gpt"}}
    _, written = converted(tmp_path, tensors, config=config)
    assert same(written[f"encoder.{QUERY}"], tensors[f"encoder.{QUERY}"].T.copy())
    name = "decoder.h.0.attn.c_proj.weight"
    assert same(written[name], tensors[name])


def test_the_config_claims_no_class_until_the_weights_come_home(tmp_path):
    tensors = llama()
    source = folder(tmp_path, tensors, GRANITE)
    converter.convert(source, f"{tmp_path}/paddle/", "paddle", level="weights")
    config = json.loads((tmp_path / "paddle" / "config.json").read_text())
    assert config["hidden_size"] == 16 and not {"model_type", "architectures"} & config.keys()
    converter.convert(tmp_path / "paddle", tmp_path / "back", "hf", level="weights")
    assert json.loads((tmp_path / "back" / "config.json").read_text()) == GRANITE
    assert all(same(own, tensors[name]) for name, own in converter.load(tmp_path / "back").items())


def test_another_librarys_model_does_not_pass_for_transformers(tmp_path):
    (tmp_path / "own").mkdir()
    shapes = {"fc.weight": (3, 5), "fc.bias": (5,)}
    saved(tmp_path / "own", weights(shapes), "model_state.pdparams", {"model_type": "ernie_m"})
    converter.convert(tmp_path / "own", tmp_path / "out", "hf")
    assert "model_type" not in json.loads((tmp_path / "out" / "config.json").read_text())


def test_kinds_keeps_the_names_of_a_model_that_has_a_layout(tmp_path):
    tensors = llama()
    _, written = converted(tmp_path, tensors, mapping="kinds")
    assert written.keys() == tensors.keys() and same(written[QUERY], tensors[QUERY].T.copy())
    assert converter.verify(tmp_path / "source.pt", tmp_path / "out.pdparams", "weights").ok


def test_vggs_flattened_image_is_asked_about(tmp_path):
    shapes = {}
    for at in (0, 3, 6, 8, 11, 13, 16, 18):
        shapes |= layer(f"features.{at}", 4, 4 if at else 3, 3, 3)
    shapes |= (
        layer("classifier.0", 6, 36) | layer("classifier.3", 6, 6) | layer("classifier.6", 2, 6)
    )
    with pytest.raises(MappingError, match="--flatten classifier.0.weight=4"):
        converted(tmp_path, weights(shapes), "out.h5")
    _, written = converted(tmp_path, tensors := weights(shapes), "out.h5", flatten="classifier.0=4")
    by_pixel = tensors["classifier.0.weight"].reshape(6, 4, 9).transpose(2, 1, 0).reshape(36, 6)
    assert np.array_equal(written["classifier.0/kernel"], by_pixel)


def test_only_mapping_kinds_switches_a_layout_off(tmp_path):
    norms = {f"model.layers.0.self_attn.{own}_norm.weight": (4,) for own in "qk"}
    tensors = llama() | weights(norms)
    report, written = converted(tmp_path, tensors)
    assert report.mapping["architecture"] == "qwen3" and written["lm_head.weight"].shape == (11, 16)
    answers = ["*embed_tokens=embedding", "*proj=linear", "lm_head=linear"]
    report, written = converted(tmp_path, tensors, kind=answers)
    assert report.mapping["architecture"] == "qwen3" and "has no effect" in report.warnings[0]
    report, written = converted(tmp_path, tensors, kind=answers, mapping="kinds")
    assert written["lm_head.weight"].shape == (16, 11) and report.warnings == []
