"""--merge-lora, on samples that PEFT saved and merged."""

import json
import re
import shutil

import numpy as np
import pytest
import threadpoolctl
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.builders import assert_same_tensors, gpt2, saved, tree_of, weights
from support.stored_cases import SAVES, assert_matches, copy_of, edit_json, edit_tensors, refused

import converter
from converter.formats.lora.patterns import LayerPatterns

LORA = SAVES / "lora"
QUERY = "base_model.model.model.layers.0.self_attn.q_proj"


@pytest.mark.parametrize("case", ["lora", "dora"])
def test_the_weights_are_merge_and_unloads(tmp_path, case):
    base, adapter = SAVES / case / "base", SAVES / case / "adapter"
    converter.convert(base, tmp_path / "out.safetensors", merge_lora=adapter)
    assert_matches(converter.load(tmp_path / "out.safetensors"), SAVES / case, exactly=False)
    assert converter.verify(base, tmp_path / "out.safetensors", "weights", merge_lora=adapter)
    assert not converter.verify(base, tmp_path / "out.safetensors", "weights")
    assert converter.diff(base, tmp_path / "out.safetensors", merge_lora=adapter)


def test_a_merged_model_is_mapped_and_its_plan_remembers_the_adapter(tmp_path):
    out, plan = tmp_path / "out.pdparams", tmp_path / "plan.json"
    converter.convert(LORA / "base", out, merge_lora=LORA / "adapter", save_plan=plan)
    wanted = converter.load(LORA / "expected.safetensors")["model.layers.0.self_attn.o_proj.weight"]
    stored = converter.load(out)["llama.layers.0.self_attn.o_proj.weight"].view(wanted.dtype)
    assert np.allclose(stored.astype("f4"), wanted.astype("f4").T, atol=4e-3)
    assert converter.verify(LORA / "base", out, "weights", plan=plan)


def test_a_wrapped_model_is_carried_or_merged_but_not_mapped_as_it_is(tmp_path):
    wrapped = LORA / "wrapped.pt"
    assert "--merge-lora" in converter.convert(wrapped, tmp_path / "same.safetensors").notes[-1]
    with pytest.raises(converter.MappingError, match=r"wrappers on(?s:.*)--merge-lora"):
        converter.convert(wrapped, tmp_path / "out.pdparams")
    (tmp_path / "alpha.json").write_text('{"lora_alpha": 10}', "utf-16")
    for adapter in (tmp_path / "alpha.json", LORA / "adapter"):
        assert_matches(converter.load(wrapped, merge_lora=adapter), LORA, exactly=False)


def test_an_adapter_alone_stays_one_or_names_its_base(tmp_path):
    adapter = copy_of("lora", tmp_path) / "adapter"
    edit_json(adapter / "adapter_config.json", base_model_name_or_path="ferry/llama")
    converter.convert(adapter, tmp_path / "same", "hf")
    assert sorted(tree_of(tmp_path / "same")) == [
        "adapter_config.json",
        "adapter_model.safetensors",
    ]
    with pytest.raises(converter.MappingError, match="needs its base, ferry/llama"):
        converter.convert(adapter, tmp_path / "out.pdparams")
    refused(adapter, tmp_path, "an adapter, and no base", merge_lora=adapter)


@pytest.mark.parametrize(
    ("key", "value"),
    [("peft_type", "IA3"), ("init_lora_weights", "pissa"), ("layer_replication", [[0, 1]]),
     ("use_qalora", True), ("alora_invocation_tokens", [1]), ("a_future_option", True)],
)  # fmt: skip
def test_an_option_that_is_not_implemented_is_an_error(tmp_path, key, value):
    adapter = copy_of("lora", tmp_path) / "adapter"
    edit_json(adapter / "adapter_config.json", **{key: value})
    refused(LORA / "base", tmp_path, f"{key} = .*does not implement", merge_lora=adapter)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            {f"{QUERY}.lora_A.weight": np.ones((4, 32), "f4")},
            "another base: .*q_proj.weight' is bfloat16 64x64",
        ),
        ({f"{QUERY}.lora_A.weight": np.ones((2, 64), "f4")}, "q_proj' .* do not have the rank 4"),
        ({f"{QUERY}.lora_B.weight": None}, "q_proj' lacks its lora_B"),
        (
            {"base_model.model.extra.bias": np.ones(2, "f4")},
            "another base: the base has no 'extra.bias'",
        ),
    ],
)
def test_a_tensor_that_does_not_fit_is_named(tmp_path, change, cause):
    adapter = copy_of("lora", tmp_path) / "adapter"
    edit_tensors(adapter / "adapter_model.safetensors", change)
    refused(LORA / "base", tmp_path, cause, merge_lora=adapter)


def test_an_adapter_for_another_base_is_refused(tmp_path):
    adapter = copy_of("lora", tmp_path) / "adapter"
    edit_json(adapter / "adapter_config.json", target_modules=["q_proj", "v_proj"])
    flags = {"merge_lora": adapter}
    refused(SAVES / "dora/base", tmp_path, "another base: the base has no 'model.layers.0", **flags)
    tensors = dict(converter.load(LORA / "base"))
    deeper = tensors | {
        name.replace(".0.", ".1."): own + 1 for name, own in tensors.items() if ".0." in name
    }
    refused(saved(tmp_path, deeper), tmp_path, "no update for 'model.layers.1", **flags)
    refused(
        saved(tmp_path, tensors, "same.pdparams"),
        tmp_path,
        "stores its layers as torch does",
        **flags,
    )


def test_an_adapter_with_no_config_has_no_alpha(tmp_path):
    alone = shutil.copy(LORA / "adapter/adapter_model.safetensors", tmp_path)
    refused(LORA / "base", tmp_path, "no adapter_config.json", merge_lora=alone)


def test_an_output_never_replaces_the_adapter(tmp_path):
    adapter = copy_of("lora", tmp_path) / "adapter"
    before = tree_of(adapter)
    with pytest.raises(converter.OutputError):
        converter.convert(
            LORA / "base", adapter / "adapter_model.safetensors", merge_lora=adapter, force=True
        )
    assert tree_of(adapter) == before


def test_a_square_conv1d_of_a_bare_trunk_takes_its_update_turned(tmp_path):
    """GPT-2's published file has no prefix, and PEFT may have switched fan_in_fan_out off."""
    base = saved(tmp_path / "base", gpt2(), config={"model_type": "gpt2"})
    start = "base_model.model.transformer.h.0.attn.c_proj"
    matrices = weights({f"{start}.lora_A.weight": (2, 8), f"{start}.lora_B.weight": (8, 2)})
    saved(tmp_path / "adapter", matrices, "adapter_model.safetensors")
    (tmp_path / "adapter/adapter_config.json").write_text(json.dumps({"r": 2, "lora_alpha": 4}))
    down, up = matrices.values()
    merged = dict(converter.load(base, merge_lora=tmp_path / "adapter"))
    wanted = gpt2()
    assert np.allclose(
        merged.pop("h.0.attn.c_proj.weight"),
        wanted.pop("h.0.attn.c_proj.weight") + 2 * (up @ down).T,
        atol=1e-5,
    )
    assert_same_tensors(merged, wanted)


@pytest.mark.parametrize("named", ["", "adapter_model.safetensors"])
def test_a_batch_merges_anew_once_the_adapter_has_changed(tmp_path, named):
    adapter, out = copy_of("lora", tmp_path) / "adapter", tmp_path / "out"
    for alpha in (3, 50):
        edit_json(adapter / "adapter_config.json", lora_alpha=alpha)
        assert converter.batch([LORA / "base"], out, "safetensors", merge_lora=adapter / named)
        assert converter.diff(LORA / "base", next(out.rglob("*.safetensors")), merge_lora=adapter)


@pytest.mark.parametrize("key", ["r", "lora_alpha"])
def test_a_number_may_have_a_point_but_may_not_be_a_word(tmp_path, key):
    adapter = copy_of("lora", tmp_path) / "adapter"
    edit_json(adapter / "adapter_config.json", r=4.0, lora_alpha="10")
    assert_matches(converter.load(LORA / "base", merge_lora=adapter), LORA, exactly=False)
    edit_json(adapter / "adapter_config.json", **{key: "four"})
    refused(LORA / "base", tmp_path, f"wrong type: .*{key}", merge_lora=adapter)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_merge_that_is_rounded_otherwise_passes_where_weight_and_update_cancel(tmp_path, dtype):
    tensors = weights({"down": (16, 64), "up": (64, 16), "rest": (64, 64)})
    update = tensors["up"].astype("f8") @ tensors["down"]
    weight = (1e-4 * tensors["rest"] - update).astype(dtype)
    base, adapter = saved(tmp_path, {"fc.weight": weight}), tmp_path / "adapter"
    adapter.mkdir()
    matrices = {"A": tensors["down"], "B": tensors["up"]}
    named = {f"base_model.model.fc.lora_{key}.weight": own for key, own in matrices.items()}
    saved(adapter, named, "adapter_model.safetensors")
    settings = {"peft_type": "LORA", "r": 16, "lora_alpha": 16, "target_modules": ["fc"]}
    (adapter / "adapter_config.json").write_text(json.dumps(settings))
    ours = converter.load(base, merge_lora=adapter)["fc.weight"]

    def verified(factor):
        merged = (weight.astype("f8") + factor * update).astype(dtype)
        assert not np.array_equal(merged, ours)
        output = saved(tmp_path, {"fc.weight": merged}, "merged.pt")
        return converter.verify(base, output, "weights", merge_lora=adapter).ok

    assert verified(1) and not verified(1.05) and not verified(0)


LEVELS = st.lists(st.sampled_from(["a", "1", "11", "q_1", "q"]), min_size=1, max_size=4)
JOINTS = st.sampled_from([".", r"\.", "", ".*", "|"])


@settings(max_examples=1000)
@given(st.lists(st.tuples(st.sampled_from(["", "^"]), JOINTS, LEVELS), max_size=12), LEVELS)
@example([("", ".", ["1", "1"])], ["a", "111"])  # a dot stands for any letter
def test_a_layer_gets_the_first_pattern_that_peft_would_match(parts, levels):
    patterns = {start + joint.join(own): at for at, (start, joint, own) in enumerate(parts)}
    name = ".".join(levels)
    matching = (at for key, at in patterns.items() if re.match(rf"(.*\.)?({key})$", name))
    assert LayerPatterns(patterns).get(name, -1, "") == next(matching, -1)


def test_a_pattern_for_each_layer_is_tried_on_that_layer_alone(monkeypatch):
    names = [f"model.layers.{at}.q_proj" for at in range(900)]
    patterns, tried = LayerPatterns({name: at for at, name in enumerate(names)}), []
    expression = patterns._expression
    monkeypatch.setattr(patterns, "_expression", lambda *own: tried.append(own) or expression(*own))
    assert [patterns.get(name, None, "") for name in names] == list(range(900))
    assert len(tried) == 900


def test_merging_leaves_blas_its_threads(tmp_path):
    with threadpoolctl.threadpool_limits(2, "blas"):
        converter.convert(LORA / "base", tmp_path / "out.pt", merge_lora=LORA / "adapter")
        libraries = threadpoolctl.ThreadpoolController().select(user_api="blas")
        assert {library["num_threads"] for library in libraries.info()} <= {2}
