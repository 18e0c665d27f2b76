import json
import random
import shlex
from pathlib import Path

import numpy as np
import pytest
from support.builders import (
    assert_same_tensors,
    batch_norm,
    command,
    layer,
    pickled,
    resnet,
    saved,
    weights,
)

import converter
from converter import MappingError, UsageError

PORTS = Path(__file__).parents[1] / "data" / "ports"


def dense(name, outputs, inputs):
    """As Paddle stores it."""
    return {f"{name}.weight": (inputs, outputs), f"{name}.bias": (outputs,)}


def merged(*parts):
    return {name: shape for part in parts for name, shape in part.items()}


@pytest.fixture
def port(tmp_path):
    def run(source, template, name="fresh.pdparams", **flags):
        run.source = weights(source) if isinstance(next(iter(source.values())), tuple) else source
        run.fresh = weights(template, seed=1)
        run.paths = saved(tmp_path, run.source), saved(tmp_path, run.fresh, name)
        run.output = tmp_path / name.replace("fresh", "out")
        run.report = converter.convert(
            run.paths[0], run.output, like=run.paths[1], force=True, **flags
        )
        run.result = dict(converter.load(run.output))
        assert {n: t.shape for n, t in run.result.items()} == template
        return {
            name: step["sources"][0] for name, step in run.report.tensors.items() if step["sources"]
        }

    return run


def layers_of(sources):
    return {
        t.removesuffix(".weight"): s.removesuffix(".weight")
        for t, s in sources.items()
        if t.endswith(".weight")
    }


@pytest.mark.parametrize("case", sorted(PORTS.iterdir()), ids=lambda path: path.name)
def test_samples_give_their_answers_directly_and_through_a_mapping_file(tmp_path, case):
    files = {
        key: case / name
        for key, name in json.loads((case / "expected.json").read_text()).items()
        if key in ("source", "template", "answer")
    }
    output, answer = tmp_path / files["answer"].name, converter.load(files["answer"])
    assert converter.convert(files["source"], output, like=files["template"], level="weights")
    assert_same_tensors(converter.load(output), answer)
    assert (
        command(
            "mappings", "infer", files["source"], files["template"], "-o", tmp_path / "m.yaml"
        ).returncode
        == 0
    )
    for like in (None, files["template"]):
        converter.convert(
            files["source"], output, mapping=tmp_path / "m.yaml", like=like, force=True
        )
        assert_same_tensors(converter.load(output), answer)


@pytest.mark.parametrize("seed", range(8))
def test_names_and_numbers_outweigh_any_order(port, seed):
    names = {
        "attn.q_proj": "att.query",
        "attn.k_proj": "att.key",
        "attn.v_proj": "att.value",
        "attn.o_proj": "att.out",
        "fc1": "dense1",
        "fc2": "dense2",
    }
    wanted = {
        f"layers.{i}.{new}": f"blocks.{i}.{old}" for i in range(12) for old, new in names.items()
    }
    shuffled = random.Random(seed).sample(list(wanted), len(wanted)) if seed else sorted(wanted)
    found = port(
        merged(*(layer(name, 4, 4) for name in wanted.values())),
        merged(*(dense(name, 4, 4) for name in shuffled)),
    )
    assert layers_of(found) == wanted
    assert not port.report.mapping["by_order"]


def test_numbers_are_an_order_and_not_an_identity(port):
    found = port(
        merged(*(layer(f"module.fc{i}", 4, 4) for i in (1, 2, 3))),
        merged(*(dense(f"fc{i}", 4, 4) for i in (0, 1, 2))),
    )
    assert layers_of(found) == {"fc0": "module.fc1", "fc1": "module.fc2", "fc2": "module.fc3"}


def test_order_alone_is_asked_about(port):
    sides = layer("a", 4, 4) | layer("b", 4, 4), dense("y", 4, 4) | dense("x", 4, 4)
    with pytest.raises(MappingError, match="--pair a=y --pair b=x  or  --pair a=x --pair b=y"):
        port(*sides)
    assert layers_of(port(*sides, pair="a=x")) == {"x": "a", "y": "b"}
    assert layers_of(port(*sides, accept="paired-by-order")) == {"y": "a", "x": "b"}
    assert str(port.report).startswith("Accepted paired-by-order: Order alone pairs 2 layers")
    assert set(port.report.mapping["unproved"]) == {"x", "y"}
    assert "To prove it: weightferry verify" in str(port.report)


def test_a_bias_of_four_axes_is_no_causal_mask(port):
    source = {"grn.weight": (1, 1, 1, 4), "grn.bias": (1, 1, 1, 4), "attn.bias": (1, 1, 4, 4)}
    with pytest.raises(MappingError, match=r"grn\.bias") as error:
        port(source, {"grn.weight": (1, 1, 1, 4)})
    assert "attn.bias" not in str(error.value)


def test_a_shared_word_does_not_mislead(port):
    source = {"input_layernorm.weight": (4,), "post_attention_layernorm.weight": (4,)}
    found = port(
        source, {"attention_norm.weight": (4,), "ffn_norm.weight": (4,)}, accept="paired-by-order"
    )
    assert found["attention_norm.weight"] == "input_layernorm.weight"


def answers(error):
    line = next(line for line in str(error.value).splitlines() if line.startswith("      --"))
    return [shlex.split(answer) for answer in line.split("  or  ")]


@pytest.mark.parametrize(
    ("source", "template", "name"),
    [
        (
            layer("a", 4, 4) | layer("b", 4, 4),
            dict(sorted((layer("x", 4, 4) | layer("y", 4, 4)).items())),
            "fresh.safetensors",
        ),
        ({"a.weight": (4, 4)}, {"x.weight": (4, 4)}, "fresh.pdparams"),
        ({"embed.weight": (4, 4)}, {"linear.weight": (4, 4)}, "fresh.pdparams"),
        ({"mixer": (4, 4)}, {"mixer": (4, 4)}, "fresh.pdparams"),
        (
            layer("up2", 4, 4) | layer("up1", 4, 4),
            dense("d.0", 4, 4) | dense("d.1", 4, 4),
            "fresh.pdparams",
        ),
        (
            layer("in", 4, 3) | layer("a", 4, 4) | layer("b", 4, 4),
            dense("x", 4, 4) | dense("y", 4, 4) | dense("in", 4, 3),
            "fresh.pdparams",
        ),
        (
            layer("c", 2, 3, 1, 1) | layer("fc", 5, 8),
            {"c/kernel": (1, 1, 3, 2), "c/bias": (2,), "d/kernel": (8, 5), "d/bias": (5,)},
            "fresh.h5",
        ),
    ],
    ids=["sorted", "square", "conflict", "loose", "counts down", "other order", "flatten"],
)
def test_what_is_open_is_asked_and_each_answer_gives_its_own_result(port, source, template, name):
    with pytest.raises(MappingError) as error:
        port(source, template, name)
    assert not port.output.exists()
    results = set()
    for flags in answers(error):
        done = command(
            "convert", port.paths[0], port.output, "--like", port.paths[1], "--force", *flags
        )
        assert done.returncode == 0, done.stderr
        results.add(port.output.read_bytes())
    assert len(results) == 2


def test_fused_layers_are_split_by_their_partners_sizes_and_joined_again(port, tmp_path):
    port(layer("a.qkv", 8, 4), dense("a.v", 2, 4) | dense("a.k", 2, 4) | dense("a.q", 4, 4))
    fused = port.source
    assert np.array_equal(port.result["a.k.weight"], fused["a.qkv.weight"][4:6].T)
    assert np.array_equal(port.result["a.v.bias"], fused["a.qkv.bias"][6:])
    converter.convert(port.output, tmp_path / "back.pt", like=port.paths[0])
    assert_same_tensors(converter.load(tmp_path / "back.pt"), fused)


def test_a_layer_that_may_be_interleaved_is_asked_about(port):
    models = layer("query_key_value", 12, 4), merged(*(dense(name, 4, 4) for name in "qkv"))
    with pytest.raises(MappingError, match="--fused query_key_value=1"):
        port(*models)
    port(*models, fused="query_key_value=2")
    assert np.array_equal(port.result["k.bias"], port.source["query_key_value.bias"][[2, 3, 8, 9]])


def test_ties_and_buffers_of_one_side(port):
    table = weights({"t": (5, 4)})["t"]
    source = {
        "wte.weight": table,
        "ids": np.arange(3),
        "rope.inv_freq": np.ones(2, "f4"),
        "lm_head.weight": table,
    }
    assert port(source, {"emb.weight": (5, 4), "mask": (3, 3)}) == {"emb.weight": "wte.weight"}
    assert np.array_equal(port.result["mask"], port.fresh["mask"])
    assert sorted(port.report.dropped) == ["ids", "lm_head.weight", "rope.inv_freq"]
    untied = {"emb.weight": (5, 4), "head.weight": (4, 5)}
    port(source, untied)
    assert np.array_equal(port.result["head.weight"], table.T)
    with pytest.raises(MappingError, match="--pair wte=head"):
        port({"wte.weight": table}, untied)
    port({"wte.weight": table}, untied, pair="wte=head")
    assert np.array_equal(port.result["head.weight"], table.T)
    with pytest.raises(MappingError, match="--drop lm_head.weight"):
        port({"wte.weight": table, "lm_head.weight": table + 1}, {"emb.weight": (5, 4)})


def test_another_number_of_classes_stops_until_it_is_reinitialised(port):
    models = layer("fc", 4, 3) | layer("out", 10, 4), dense("body", 4, 3) | dense("head", 2, 4)
    with pytest.raises(
        MappingError, match=r"2 outputs \(classes\).* has 10\n +--reinit 'head\.\*'"
    ):
        port(*models)
    port(*models, reinit="head.*")
    assert np.array_equal(port.result["head.weight"], port.fresh["head.weight"])
    assert np.array_equal(port.result["body.weight"], port.source["fc.weight"].T)
    assert sorted(port.report.dropped) == ["out.bias", "out.weight"]
    with pytest.raises(UsageError, match="matches no tensor"):
        port(*models, reinit="haed.*")


def test_a_bias_of_one_side_is_named(port):
    with pytest.raises(MappingError, match="--reinit x.bias"):
        port({"fc.weight": (4, 3)}, dense("x", 4, 3))
    assert port({"fc.weight": (4, 3)}, dense("x", 4, 3), reinit="x.bias") == {
        "x.weight": "fc.weight"
    }
    with pytest.raises(MappingError, match="--drop fc.bias"):
        port(layer("fc", 4, 3), {"x.weight": (3, 4)})


def test_a_norm_written_by_hand_meets_a_real_one(port):
    found = port({"n.beta": (4,), "n.gamma": (4,)}, {"ln.weight": (4,), "ln.bias": (4,)})
    assert found == {"ln.weight": "n.gamma", "ln.bias": "n.beta"}


def test_the_templates_prefix_types_and_format_are_kept(tmp_path):
    source = weights(batch_norm("bn", 3))
    fresh = {f"module.n{name[2:]}": np.zeros(3, "f2") for name in source} | {
        "module.n.num_batches_tracked": np.array(0)
    }
    converter.convert(
        saved(tmp_path, source), tmp_path / "out.ckpt", like=saved(tmp_path, fresh, "fresh.pt")
    )
    assert converter.inspect(tmp_path / "out.ckpt").format == "torch"
    assert_same_tensors(
        converter.load(tmp_path / "out.ckpt"),
        {**fresh, **{f"module.n{n[2:]}": t.astype("f2") for n, t in source.items()}},
    )
    with pytest.raises(converter.OutputError, match="never changed"):
        converter.convert(
            tmp_path / "source.pt", tmp_path / "fresh.pt", like=tmp_path / "fresh.pt", force=True
        )


def test_the_mapping_file_folds_blocks_and_marks_doubts(port, tmp_path):
    source = merged(*({**layer(f"h.{i}.fc", 3, 4), f"h.{i}.m.weight": (4, 4)} for i in range(12)))
    template = merged(
        *(
            {**dense(f"layer{i + 1}.dense", 3, 4), f"layer{i + 1}.w.weight": (4, 4)}
            for i in range(12)
        )
    )
    with pytest.raises(MappingError, match=r"and 11 like it.*\n +--kind 'h\.\*\.m=linear'"):
        port(source, template)
    text = converter.infer_mapping(*port.paths).mapping
    assert (
        "to: layer{i+1}.dense" in text and text.count("doubt:") == 1 and len(text.splitlines()) < 15
    )
    (tmp_path / "m.yaml").write_text(text)
    with pytest.raises(MappingError, match=r"m.yaml:\d+: a linear layer or an embedding"):
        port(source, template, mapping=tmp_path / "m.yaml")
    (tmp_path / "m.yaml").write_text(
        "\n".join(line for line in text.splitlines() if "doubt:" not in line)
    )
    port(source, template, mapping=tmp_path / "m.yaml")
    assert np.array_equal(port.result["layer12.w.weight"], port.source["h.11.m.weight"].T)
    with pytest.raises(MappingError, match="nothing is paired with:\n  more.weight"):
        port(source | layer("more", 2, 2), template, mapping=tmp_path / "m.yaml")


def adam(shapes_by_group):
    numbers = iter(range(99))
    groups = [{next(numbers): shape for shape in shapes} for shapes in shapes_by_group]
    state = {
        n: {"step": 3, "exp_avg": np.full(s, n, "f4"), "exp_avg_sq": np.ones(s, "f4")}
        for g in groups
        for n, s in g.items()
    }
    settings = {"lr": 0.1, "betas": (0.9, 0.999), "eps": 1e-8, "weight_decay": 0, "amsgrad": False}
    return {
        "state": state,
        "param_groups": [{**settings, "params": list(group)} for group in groups],
    }


def test_optimizer_groups_find_their_weights_or_stop(tmp_path):
    model = weights(layer("a", 4, 4) | layer("b", 4, 4))
    flags = {"with_optimizer": True, "source_convention": "torch", "force": True}
    converter.convert(
        pickled(tmp_path, {"model": model, "optimizer": adam([[(4, 4)] * 2, [(4,)] * 2])}),
        tmp_path / "o.pt",
        **flags,
    )
    assert converter.load(tmp_path / "o.pt", ".")["optimizer.state.1.exp_avg"].shape == (4, 4)
    for tree, words in (
        ({"optimizer": adam([[(4, 4), (4,)]])}, "do not show which"),
        ({}, "no optimizer state"),
    ):
        with pytest.raises(converter.ConverterError, match=words):
            converter.convert(
                pickled(tmp_path, {"model": model, **tree}), tmp_path / "o.pt", **flags
            )


def test_a_template_of_no_known_framework_is_not_guessed_at(port):
    with pytest.raises(MappingError, match="fit torch and paddle"):
        port(layer("a", 4, 4), layer("b", 4, 4), "fresh.npz")


def test_the_registry_fills_a_template_that_it_knows(tmp_path):
    source = saved(tmp_path, resnet())
    converter.convert(source, tmp_path / "usual.pdparams")
    usual = dict(converter.load(tmp_path / "usual.pdparams"))
    fresh = {name: values * 0 for name, values in usual.items()} | weights(dense("fc", 2, 4))
    flags = {"like": saved(tmp_path, fresh, "fresh.pdparams"), "force": True}
    with pytest.raises(MappingError, match="--reinit fc.weight"):
        converter.convert(source, tmp_path / "out.pdparams", **flags)
    with pytest.raises(UsageError, match="--mapping none"):
        converter.convert(source, tmp_path / "out.pdparams", reinit="fc", keep="conv1.*", **flags)
    report = converter.convert(source, tmp_path / "out.pdparams", reinit="fc", **flags)
    assert report.mapping["method"] == "registry"
    wanted = usual | {name: fresh[name] for name in ("fc.weight", "fc.bias")}
    assert_same_tensors(converter.load(tmp_path / "out.pdparams"), wanted)


def test_a_mapping_file_alone_writes_the_templates_tied_names(tmp_path):
    source = saved(tmp_path, weights({"wte.weight": (5, 4)}))
    tied = np.zeros((5, 4), "f4")
    template = pickled(tmp_path, {"emb.weight": tied, "head.weight": tied})
    (tmp_path / "m.yaml").write_text(converter.infer_mapping(source, template).mapping)
    converter.convert(source, tmp_path / "out.pt", mapping=tmp_path / "m.yaml")
    table = converter.load(source)["wte.weight"]
    assert_same_tensors(
        converter.load(tmp_path / "out.pt"), {"emb.weight": table, "head.weight": table}
    )


def test_an_inferred_mapping_never_replaces_a_checkpoint(port):
    port(layer("a", 4, 3), dense("x", 4, 3))
    for path in port.paths:
        before = path.read_bytes()
        assert command("mappings", "infer", *port.paths, "-o", path, "--force").returncode == 2
        assert path.read_bytes() == before
