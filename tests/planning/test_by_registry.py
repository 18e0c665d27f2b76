"""Recognition and the registry's operations. Expected names are the real libraries'."""

import json

import numpy as np
import pytest
from support.builders import (
    assert_same_tensors,
    bert,
    bert_masked_lm,
    converted,
    gpt2,
    layer,
    llama,
    resnet,
    saved,
    weights,
)

import converter

WORDS = "bert.embeddings.word_embeddings.weight"


def test_bert_goes_to_paddle_and_tensorflow_and_comes_back(tmp_path):
    source = bert_masked_lm()
    _, paddle = converted(tmp_path, source, drop="nothing")
    query = source["bert.encoder.layer.1.attention.self.query.weight"]
    assert paddle["bert.encoder.layers.1.self_attn.q_proj.weight"].tolist() == query.T.tolist()
    assert (
        paddle["cls.predictions.decoder.weight"].tolist()
        == paddle[WORDS].tolist()
        == source[WORDS].tolist()
    )
    converter.convert(tmp_path / "out.pdparams", tmp_path / "tf/model.ckpt", "tf")
    assert (
        converter.load(tmp_path / "tf")["bert/encoder/layer_1/attention/self/query/kernel"].tolist()
        == query.T.tolist()
    )
    converter.convert(tmp_path / "tf", tmp_path / "back.pt")
    restored = {
        "cls.predictions.decoder.weight": source[WORDS],
        "cls.predictions.decoder.bias": source["cls.predictions.bias"],
    }
    wanted = {name: value for name, value in source.items() if "pooler" not in name} | restored
    assert_same_tensors(converter.load(tmp_path / "back.pt"), wanted)


def test_old_spellings_wrappers_and_buffers(tmp_path):
    old = {
        "module._orig_mod.module."
        + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): value
        for name, value in (bert() | {"embeddings.position_ids": np.arange(9)[None]}).items()
    }
    report, out = converted(tmp_path, old, "out.safetensors")
    assert_same_tensors(out, bert())
    assert [name.rpartition(".")[2] for name in report.dropped] == ["position_ids"]


def test_gpt2_loses_its_masks_but_never_the_attention_bias(tmp_path):
    source = gpt2()
    report, out = converted(tmp_path, source, "out", to="oneflow")
    assert sorted(report.dropped) == ["h.0.attn.bias", "h.0.attn.masked_bias"]
    assert_same_tensors(
        out, {name: value for name, value in source.items() if name not in report.dropped}
    )
    _, out = converted(tmp_path, source)
    assert (
        out["decoder.layers.0.self_attn.k_proj.weight"].tolist()
        == source["h.0.attn.c_attn.weight"][:, 8:16].tolist()
    )
    assert (
        out["decoder.layers.0.self_attn.v_proj.bias"].tolist()
        == source["h.0.attn.c_attn.bias"][16:].tolist()
    )


def test_an_untied_output_layer_is_not_lost_in_a_layout_that_ties(tmp_path):
    source = gpt2("transformer.")
    source["lm_head.weight"] = source["transformer.wte.weight"].copy()
    assert (
        "tied to" in converted(tmp_path, source, "tied.ckpt", to="tf")[0].dropped["lm_head.weight"]
    )
    source["lm_head.weight"][3, 3] += 1
    with pytest.raises(converter.MappingError, match="not tied"):
        converted(tmp_path, source, "untied.ckpt", to="tf")
    assert not list(tmp_path.glob("untied*"))


def test_two_names_that_differ_keep_the_one_that_the_model_reads(tmp_path):
    source = bert_masked_lm() | {"cls.predictions.decoder.bias": np.zeros(11, "f4")}
    report, out = converted(tmp_path, source)
    assert not out["cls.predictions.decoder_bias"].any()
    assert "--drop cls.predictions.decoder.bias" in report.warnings[0]
    _, out = converted(tmp_path, source, drop="cls.predictions.decoder.bias")
    assert out["cls.predictions.decoder_bias"].tolist() == source["cls.predictions.bias"].tolist()


@pytest.mark.parametrize("shape", [(8, 8), (8,)])
def test_a_tensor_that_no_rule_covers_stops_the_conversion(tmp_path, shape):
    source = bert() | weights({"mystery.table": shape})
    with pytest.raises(converter.MappingError, match="no rule covers.*\n  mystery.table"):
        converted(tmp_path, source)
    assert (
        converted(tmp_path, source, keep="mystery.*")[1]["mystery.table"].tolist()
        == source["mystery.table"].tolist()
    )
    assert "mystery.table" in converted(tmp_path, source, "out.safetensors")[1]


def test_a_whole_layer_added_to_a_known_model_follows_the_conventions(tmp_path):
    source = resnet() | weights(layer("aux", 4, 4))
    report, out = converted(tmp_path, source)
    assert out["aux.weight"].tolist() == source["aux.weight"].T.tolist()
    assert "aux" in report.warnings[0]
    with pytest.raises(converter.MappingError, match="aux.weight"):
        converted(tmp_path, source, mapping="resnet")


def test_a_missing_or_misshapen_tensor_is_named(tmp_path):
    name = "encoder.layer.1.intermediate.dense.weight"
    with pytest.raises(converter.MappingError, match=f"missing:\n  {name}"):
        converted(tmp_path, {own: value for own, value in bert().items() if own != name})
    with pytest.raises(converter.MappingError, match=f"{name} is 8x12"):
        converted(tmp_path, bert() | {name: bert()[name].T})


def test_a_head_that_the_target_lacks_is_reported(tmp_path):
    source = gpt2("transformer.") | weights({"score.weight": (3, 8)})
    with pytest.raises(converter.MappingError, match="no classification head.*\n  score.weight"):
        converted(tmp_path, source, "out.ckpt", to="tf")
    assert (
        "score.weight"
        in converted(tmp_path, source, "out.ckpt", to="tf", set="head=base")[0].dropped
    )


@pytest.mark.parametrize(
    ("tensors", "config", "architecture"),
    [
        (bert(), None, "bert"),
        (bert(types=1), None, "roberta"),
        (bert("roberta."), None, "roberta"),
        (bert(), {"model_type": "roberta", "hidden_size": 8}, "roberta"),
        (bert(), {"model_type": "roberta", "hidden_size": 768}, "bert"),  # another model's config
        (bert(pooler=False), {"model_type": "electra", "hidden_size": 8}, "electra"),
        (bert("electra.", pooler=False), None, "electra"),
        (bert(pooler=False), None, "bert or electra"),
        (bert("model.bert."), None, "bert"),
        (llama(), {"model_type": "granite", "hidden_size": 16}, None),
        (llama(), {"model_type": "gemma", "hidden_size": 16}, "gemma"),
        (llama(), None, "llama"),
        (resnet(), None, "resnet"),
        (resnet(improved=True), None, "iresnet"),
        (weights(layer("conv1", 4, 3, 3, 3) | layer("fc", 5, 4)), None, None),
    ],
)
def test_near_misses_are_told_apart(tmp_path, tensors, config, architecture):
    assert converter.inspect(saved(tmp_path, tensors, config=config)).architecture == architecture


def test_architectures_that_cannot_be_told_apart_are_asked_only_where_it_matters(tmp_path):
    assert (
        "embeddings.layer_norm.weight"
        in converted(tmp_path, bert(pooler=False), drop="pooler.*")[1]
    )
    with pytest.raises(converter.MappingError, match="bert\n  electra"):
        converted(tmp_path, bert(pooler=False), "out.ckpt", to="tf")


def test_a_training_save_of_iresnet_keeps_only_its_backbone(tmp_path):
    backbone = resnet(improved=True)
    source = {f"backbone.{name}": value for name, value in backbone.items()} | weights(
        {"fc.weight": (99, 5)}
    )
    report, out = converted(tmp_path, source, "out", to="oneflow")
    assert list(report.dropped) == ["fc.weight"]
    assert out["fc.weight"].tolist() == backbone["fc.weight"].tolist()


def test_sizes_come_from_the_config_or_set_and_a_missing_one_is_named(tmp_path):
    with pytest.raises(converter.MappingError, match="--set heads=VALUE"):
        converted(tmp_path, llama(), layout="paddlenlp-fused")
    with pytest.raises(converter.UsageError, match="Did you mean 'heads'"):
        converted(tmp_path, llama(), set="haeds=4")
    _, by_flag = converted(tmp_path, llama(), layout="paddlenlp-fused", set="heads=4")
    _, by_config = converted(
        tmp_path, llama(), layout="paddlenlp-fused", config={"num_attention_heads": 4}
    )
    assert_same_tensors(by_flag, by_config)
    keys = llama()["model.layers.0.self_attn.k_proj.weight"]
    assert (
        by_flag["llama.layers.0.self_attn.qkv_proj.weight"][:, 24:28].tolist()
        == keys[4:].T.tolist()
    )


def test_a_broken_config_beside_the_weights_is_reported_and_ignored(tmp_path):
    (tmp_path / "config.json").write_text("{// another program's\n}")
    assert "config.json is ignored" in converted(tmp_path, bert())[0].notes[0]


@pytest.mark.parametrize("heads", [4.0, "4"])
def test_sizes_in_a_config_may_be_written_loosely(tmp_path, heads):
    _, out = converted(tmp_path, llama(), "out.weights.h5", config={"num_attention_heads": heads})
    assert {array.shape for array in out.values()} >= {(16, 4, 4), (16, 2, 4)}


def test_metas_rotary_order_gives_the_same_attention_scores(tmp_path):
    source = llama()
    _, meta = converted(tmp_path, source, "out.pt", layout="meta", set="heads=4")
    x = weights({"x": (5, 16)})["x"]
    turn = np.exp(1j * np.arange(5)[:, None] * [1, 0.01])

    def scores(query, key, pairs):
        q, k = (pairs((x @ w.T).reshape(5, -1, 4)) * turn[:, None] for w in (query, key))
        return np.einsum("shd,thd->hst", q, k.repeat(2, axis=1).conj()).real

    halves = scores(
        *(source[f"model.layers.0.self_attn.{n}_proj.weight"] for n in "qk"),
        lambda v: v[..., :2] + 1j * v[..., 2:],
    )
    neighbours = scores(
        *(meta[f"layers.0.attention.w{n}.weight"] for n in "qk"),
        lambda v: v[..., ::2] + 1j * v[..., 1::2],
    )
    np.testing.assert_allclose(neighbours, halves, rtol=1e-4, atol=1e-4)


def test_a_folder_for_transformers_gets_a_config(tmp_path):
    converted(tmp_path, bert_masked_lm())
    converter.convert(
        tmp_path / "out.pdparams", tmp_path / "hf", "hf", set="heads=2", accept="invented-config"
    )
    config = json.loads((tmp_path / "hf/config.json").read_text())
    wanted = {
        "model_type": "bert",
        "architectures": ["BertForMaskedLM"],
        "num_attention_heads": 2,
        "num_hidden_layers": 2,
        "intermediate_size": 12,
    }
    assert wanted.items() <= config.items()


def test_only_a_folder_for_transformers_insists_on_a_config(tmp_path):
    report, _ = converted(tmp_path, bert(), "shards", to="safetensors", max_shard_size="2kB")
    assert "--set heads" in report.notes[0]
    with pytest.raises(converter.MappingError, match="--set heads"):
        converted(tmp_path, bert(), "folder", to="hf")


def test_with_no_layout_for_the_target_the_architecture_still_tells_each_kind(tmp_path):
    _, out = converted(tmp_path, llama(), "out.ckpt", to="tf")
    assert (
        out["model/embed_tokens/embeddings"].tolist()
        == llama()["model.embed_tokens.weight"].tolist()
    )
    query = llama()["model.layers.0.self_attn.q_proj.weight"]
    assert out["model/layers/0/self_attn/q_proj/kernel"].tolist() == query.T.tolist()


def test_models_that_cannot_agree_claim_no_parity(tmp_path):
    report, _ = converted(tmp_path, resnet(), "out.h5", layout="keras", accept="lost-setting")
    assert any(
        "No setting makes resnet/keras compute the same" in warning for warning in report.warnings
    )
