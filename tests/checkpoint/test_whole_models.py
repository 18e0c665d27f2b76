"""A part of a model is never taken for the whole, nor one model for another."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support.builders import (
    assert_same_tensors,
    bert,
    converted,
    layer,
    llama,
    resnet,
    saved,
    stopped,
    tree_of,
    weights,
)

import converter
from converter import MappingError, SourceError

FAULTS = Path(__file__).parents[1] / "data" / "faults"
LLAMA = {"model_type": "llama", "hidden_size": 16, "intermediate_size": 20, "vocab_size": 11,
         "num_attention_heads": 4, "num_hidden_layers": 1}  # fmt: skip


def folder_of(tmp_path, tensors, config):
    return saved(tmp_path / "model", tensors, "model.safetensors", config).parent


def without(tensors, *parts):
    return {name: t for name, t in tensors.items() if not any(part in name for part in parts)}


@pytest.mark.parametrize("name", ["", "model.weights.json", "model_00001.weights.h5"])
def test_keras_shards_are_one_model_by_any_of_their_names(name):
    whole = converter.load(FAULTS / "keras-shards/whole.weights.h5")
    assert_same_tensors(converter.load(FAULTS / "keras-shards/model" / name), whole)


def test_keras_shards_are_one_item_of_a_batch(tmp_path):
    report = converter.batch(FAULTS / "keras-shards/model", tmp_path, "npz")
    assert report.counts["done"] == 1 and len(converter.load(tmp_path / "model.npz")) == 8


@pytest.mark.parametrize(
    ("gone", "words"),
    [
        ("model_00000.weights.h5", "model_00000.weights.h5' is missing"),
        ("model.weights.json", "index is missing"),
    ],
)
def test_keras_shards_with_a_file_gone_are_refused(tmp_path, gone, words):
    shutil.copytree(FAULTS / "keras-shards/model", tmp_path / "m")
    (tmp_path / "m" / gone).unlink()
    with pytest.raises(SourceError, match=words):
        converter.load(tmp_path / "m")


@pytest.mark.parametrize(
    "pattern",
    ["consolidated.0{}.pth", "mp_rank_0{}_model_states.pt", "mp_rank_0{}/model_optim_rng.pt",
     "model_state.tp0{}.pdparams", "model_world_size_2_rank_{}.pt"],
)  # fmt: skip
def test_one_rank_is_not_the_model(tmp_path, pattern):
    first = saved(tmp_path / "run", weights(layer("fc", 3, 2)), pattern.format(0))
    assert converter.convert(first, tmp_path / "alone.npz")
    second = saved(tmp_path / "run", weights(layer("fc", 3, 2), seed=1), pattern.format(1))
    for source in (first, second, tmp_path / "run"):
        with pytest.raises(SourceError, match="rank"):
            converter.convert(source, tmp_path / "out.npz")
    assert converter.convert(first, tmp_path / "part.npz", mapping="none")


@pytest.mark.parametrize("has_params", [True, False])
def test_a_lone_first_rank_is_told_by_its_shapes(tmp_path, has_params):
    for name in ["consolidated.00.pth", "params.json"][: 1 + has_params]:
        shutil.copy(FAULTS / "one-rank-of-two/meta" / name, tmp_path)
    with pytest.raises(MappingError, match="one rank's share"):
        converter.convert(tmp_path / "consolidated.00.pth", tmp_path / "out.pt")


def test_a_rank_under_transformers_names_is_told_by_its_config(tmp_path):
    config = LLAMA | {"intermediate_size": 40, "vocab_size": 22}
    with pytest.raises(MappingError, match="vocab and inner 2 times as large"):
        converter.convert(folder_of(tmp_path, llama(), config), tmp_path / "out.pt")


def test_params_json_gives_the_settings(tmp_path):
    params = {"dim": 16, "n_layers": 1, "n_heads": 4, "n_kv_heads": 2, "vocab_size": -1,
              "norm_eps": 1e-5, "rope_theta": 5e5, "multiple_of": 4}  # fmt: skip
    meta = tmp_path / "meta/consolidated.00.pth"
    converter.convert(saved(tmp_path, llama()), meta, layout="meta", set={"heads": 4})
    (tmp_path / "meta/params.json").write_text(json.dumps(params))
    assert converter.convert(meta, tmp_path / "out", "hf").warnings == []
    config = json.loads((tmp_path / "out/config.json").read_text())
    assert (config["rms_norm_eps"], config["rope_theta"], config["num_key_value_heads"]) == (
        1e-5,
        5e5,
        2,
    )
    (tmp_path / "meta/params.json").write_text(json.dumps(params | {"use_scaled_rope": True}))
    advised = re.findall(
        r"--set (\S+\d|rope_type=\w+)", stopped("lost-setting", meta, tmp_path / "scaled", "hf")
    )
    assert converter.convert(meta, tmp_path / "scaled", "hf", set=advised).warnings == []
    assert json.loads((tmp_path / "scaled/config.json").read_text())["rope_scaling"] == {
        "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    }  # fmt: skip


@pytest.mark.parametrize("name", ["out.pdparams", "out.pt"])
def test_a_hole_stops_the_conversion_until_it_is_said_to_be_meant(tmp_path, name):
    tensors = without(bert(), "layer.0.")
    with pytest.raises(MappingError, match=r"whole blocks are missing(?s:.*)--drop (\S+)$") as stop:
        converted(tmp_path, tensors, name, drop="pooler.*")
    converted(tmp_path, tensors, name, drop=str(stop.value).rpartition(" ")[2])


@pytest.mark.parametrize("layers", [3, 1])
def test_a_count_that_the_config_denies_stops_the_conversion(tmp_path, layers):
    config = {"model_type": "bert", "num_attention_heads": 2, "num_hidden_layers": layers}
    source = folder_of(tmp_path, bert(), config)
    with pytest.raises(
        MappingError, match=f"layers = {layers}, but the weights hold 2(?s:.*)layers=2"
    ):
        converter.convert(source, tmp_path / "out", "hf")
    converter.convert(source, tmp_path / "out", "hf", set="layers=2", level="weights")
    assert json.loads((tmp_path / "out/config.json").read_text())["num_hidden_layers"] == 2


def test_dropping_the_last_block_shortens_the_config(tmp_path):
    config = {"model_type": "bert", "num_attention_heads": 2, "num_hidden_layers": 2}
    converter.convert(
        folder_of(tmp_path, bert(), config), tmp_path / "out", "hf", drop="*layer.1.*"
    )
    assert json.loads((tmp_path / "out/config.json").read_text())["num_hidden_layers"] == 1


def test_a_resnet_with_a_hole_in_a_stage_stops(tmp_path):
    tensors = resnet()
    tensors |= {n.replace("layer2.0", "layer2.2"): t for n, t in tensors.items() if "layer2.0" in n}
    with pytest.raises(MappingError, match="layer2.1.conv1.weight"):
        converted(tmp_path, tensors)


def mixture(blocks=2, experts=3):
    shapes = {f"layers.{i}.gate.weight": (experts, 4) for i in range(blocks)}
    shapes |= {
        f"layers.{i}.experts.{e}.weight": (6, 4) for i in range(blocks) for e in range(experts)
    }
    return weights(shapes)


@pytest.fixture
def mapping(tmp_path):
    folder = tmp_path / "mixture"
    folder.mkdir()
    (folder / "architecture.yaml").write_text(
        "version: 1\nmodules:\n"
        "  block.{i}.router: {kind: linear, shape: [experts, hidden], bias: false}\n"
        "  block.{i}.expert.{e}: {kind: linear, shape: [inner, hidden], bias: false}\n"
    )
    for convention in ("torch", "paddle"):
        (folder / f"{convention}.yaml").write_text(
            f"version: 1\nconvention: {convention}\nmodules:\n"
            "  block.{i}.router: layers.{i}.gate\n  block.{i}.expert.{e}: layers.{i}.experts.{e}\n"
        )
    return folder


@pytest.mark.parametrize(
    "gone", ["1.experts.0", "0.experts.1", "1.experts.2", "experts.2", "1.experts"]
)
def test_a_missing_expert_stops_a_two_index_mapping(tmp_path, mapping, gone):
    assert len(converted(tmp_path, mixture(), mapping=mapping)[1]) == 8
    with pytest.raises(MappingError, match=f"missing:(?s:.*){gone}"):
        converted(tmp_path, without(mixture(), gone), mapping=mapping)


@pytest.mark.parametrize(
    ("gone", "key"), [("layers.1.", "num_hidden_layers"), ("1.experts.1", "num_experts")]
)
def test_an_unknown_model_is_counted_against_its_config(tmp_path, gone, key):
    config = {"model_type": "novel", "num_hidden_layers": 2, "num_experts": 3}
    converter.convert(folder_of(tmp_path, mixture(), config), tmp_path / "whole.pt")
    with pytest.raises(MappingError, match=key):
        converter.convert(
            folder_of(tmp_path, without(mixture(), gone), config), tmp_path / "out.pt"
        )


@pytest.fixture
def sentences(tmp_path):
    folder = folder_of(tmp_path, bert(), {"model_type": "bert", "num_attention_heads": 2})
    stages = ["", "1_Pooling", "2_Dense", "3_Normalize"]
    (folder / "modules.json").write_text(json.dumps([{"path": path} for path in stages]))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_mean_tokens": true}')
    saved(
        folder / "2_Dense", weights(layer("linear", 3, 8)), "model.safetensors", {"in_features": 8}
    )
    return folder


def test_a_sentence_model_keeps_its_later_stages(tmp_path, sentences):
    converter.convert(sentences, tmp_path / "out", "hf")
    assert converter.batch(sentences.parent / "model", tmp_path / "all", "hf").counts["done"] == 1
    for folder in (tmp_path / "out", tmp_path / "all/model"):
        assert without(tree_of(folder), "model.safetensors") == without(
            tree_of(sentences), "model.safetensors"
        )
        assert converter.diff(folder / "2_Dense", sentences / "2_Dense")


@pytest.mark.parametrize(("name", "to"), [("out.pt", None), ("out/", "paddle")])
def test_a_sentence_model_is_not_cut_down_to_its_trunk_unasked(tmp_path, sentences, name, to):
    with pytest.raises(
        MappingError, match="--select model.safetensors for the trunk, then --select 2_Dense"
    ):
        converter.convert(sentences, f"{tmp_path}/{name}", to)
    for part in ("model.safetensors", "2_Dense"):
        assert converter.convert(sentences, f"{tmp_path}/{name}", to, select=part, force=True)


def test_an_adapter_stays_an_adapter(tmp_path):
    tensors = weights({"base.q.lora_A.weight": (2, 4), "base.q.lora_B.weight": (4, 2)})
    source = saved(tmp_path / "lora", tensors, "adapter_model.bin")
    (tmp_path / "lora/adapter_config.json").write_text('{"r": 2}')
    for number, named in enumerate((source, source.parent)):
        assert converter.convert(named, tmp_path / str(number), "hf").warnings == []
        assert sorted(tree_of(tmp_path / str(number))) == [
            "adapter_config.json",
            "adapter_model.safetensors",
        ]
    assert "adapter_config.json" in converter.convert(source, tmp_path / "a.npz").warnings[0]


@pytest.mark.parametrize("extra", ["self_attn.q_norm.weight", "post_feedforward_layernorm.weight"])
def test_blocks_that_hold_more_are_another_model(tmp_path, extra):
    tensors = llama() | weights({f"model.layers.0.{extra}": (4,)})
    assert converter.inspect(saved(tmp_path, tensors)).architecture is None
    report = converter.convert(saved(tmp_path, tensors), tmp_path / "out.pdparams")
    assert report.mapping["architecture"] is None
    assert any(f"its blocks hold more, such as 'model.layers.0.{extra}'" in n for n in report.notes)


@pytest.mark.parametrize("config", [LLAMA, {}, LLAMA | {"vocab_size": 12}])
def test_an_unjudged_type_is_another_model_whatever_else_its_config_says(tmp_path, config):
    source = folder_of(tmp_path, llama(), config | {"model_type": "granite"})
    report = converter.convert(source, tmp_path / "by-kinds.pdparams")
    assert report.mapping["catalogue"] == ["transformers/granite"]
    assert any("'granite'" in note and "--mapping llama" in note for note in report.notes)
    with pytest.raises(converter.MappingError, match="(?s)'granite'.*--accept unknown-setting"):
        converter.convert(source, tmp_path / "out.pdparams", mapping="llama")


def test_a_config_with_no_type_is_told_by_its_class(tmp_path):
    config = {key: value for key, value in LLAMA.items() if key != "model_type"}
    source = folder_of(tmp_path, llama(), config | {"architectures": ["GraniteForCausalLM"]})
    report = converter.convert(source, tmp_path / "by-kinds.pdparams")
    assert report.mapping["architecture"] is None
    assert any("'GraniteForCausalLM'" in note for note in report.notes)
    (source / "config.json").write_text(json.dumps(config | {"architectures": ["LLaMAModel"]}))
    assert converter.convert(source, tmp_path / "out.pdparams").mapping["architecture"] == "llama"


def test_insisting_on_a_model_under_another_prefix_names_the_prefix(tmp_path):
    converter.convert(saved(tmp_path, bert()), tmp_path / "bert.pdparams")
    tensors = dict(converter.load(tmp_path / "bert.pdparams")) | weights(layer("classifier", 8, 8))
    tensors = {f"ernie.{n}" if "classifier" not in n else n: t for n, t in tensors.items()}
    source = saved(tmp_path, tensors, "ernie.pdparams")
    with pytest.raises(MappingError, match="--strip-prefix ernie.$"):
        converter.convert(source, tmp_path / "o.pt", mapping="bert")
    assert converter.convert(source, tmp_path / "o.pt", mapping="bert", strip_prefix="ernie.")
