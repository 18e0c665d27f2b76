"""Templates, `extends`, stacks of experts, towers and sizes by stage; the index and the listing."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from support.builders import command, converted, llama, same, saved, weights

import converter
from converter import MappingError
from converter.registry import documents, name_index
from converter.registry.index import Registry

ARCHITECTURE = """\
version: 1
blocks:
  pair:
    first: {kind: linear, shape: [size, size]}
    second: {kind: linear, shape: [size, size]}
modules:
  eyes.stage.{s}: {use: pair, bias: false, sizes: {size: "width{s}"}}
  mouth: {kind: linear, bias: false}
"""
LAYOUT = """\
version: 1
convention: {convention}
towers: {{eyes: {towers}}}
blocks:
  pair: {{first: a, second: b}}
modules:
  eyes.stage.{{s}}: {{use: pair, at: "{stage}."}}
  mouth: out
"""


@pytest.fixture
def face(tmp_path, monkeypatch):
    (folder := tmp_path / "mine" / "face").mkdir(parents=True)
    (folder / "architecture.yaml").write_text(ARCHITECTURE)
    torch = LAYOUT.format(convention="torch", towers="[vision., model.vision.]", stage="{s*2+1}")
    (folder / "torch.yaml").write_text(torch)
    paddle = LAYOUT.format(convention="paddle", towers="[see.]", stage="{s}")
    (folder / "paddle.yaml").write_text(paddle)
    monkeypatch.setenv("WEIGHTFERRY_MAPPINGS", str(folder.parent))
    return folder


def faces(prefix="vision.", last=5):
    shapes = {"1.a": (3, 3), "1.b": (3, 3), "3.a": (5, 5), "3.b": (last, last)}
    return weights(
        {f"{prefix}{n}.weight": own for n, own in shapes.items()} | {"out.weight": (2, 5)}
    )


@pytest.mark.parametrize("prefix", ["vision.", "model.vision."])
def test_a_tower_is_read_under_each_prefix_and_a_slot_may_step(tmp_path, face, prefix):
    _, written = converted(tmp_path, tensors := faces(prefix))
    assert same(written["see.1.b.weight"], tensors[f"{prefix}3.b.weight"].T.copy())


def test_a_size_is_the_same_within_a_stage(tmp_path, face):
    with pytest.raises(MappingError, match="3.b.weight is 4x4, which does not fit"):
        converted(tmp_path, faces(last=4))


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("use: pair,", "use: pairs,", r"architecture.yaml:7: .*'pairs' is unknown.*pair"),
        ("first: {kind: linear, shape: [size, size]}", "first: {use: pair}", "uses itself"),
        ("use: pair,", "use: fused_projections,", "gives 'attention' no kind"),
        ("version: 1", "version: 1\nextends: lama", r"architecture.yaml:2: 'lama' is no other"),
        ("version: 1", "version: 1\nextends: face", "'face' is no other"),
    ],
)
def test_a_mistake_is_given_with_its_line(tmp_path, face, old, new, error):
    (face / "architecture.yaml").write_text(ARCHITECTURE.replace(old, new))
    with pytest.raises(MappingError, match=re.compile(error, re.DOTALL)):
        converted(tmp_path, faces())


def test_a_family_is_another_one_and_two_lines(tmp_path, monkeypatch):
    (folder := tmp_path / "mine" / "gated").mkdir(parents=True)
    module = "version: 1\nextends: {}\nmodules:\n  block.{{i}}.valve: {}\n"
    (folder / "architecture.yaml").write_text(module.format("llama", "{kind: linear, bias: false}"))
    (folder / "torch.yaml").write_text(module.format("llama/transformers", "layers.{i}.valve"))
    (folder / "paddle.yaml").write_text(module.format("llama/paddlenlp", "layers.{i}.tap"))
    monkeypatch.setenv("WEIGHTFERRY_MAPPINGS", str(folder.parent))
    tensors = llama() | weights({"model.layers.0.valve.weight": (16, 16)}, seed=1)
    _, written = converted(tmp_path, tensors)
    assert same(
        written["llama.layers.0.tap.weight"], tensors["model.layers.0.valve.weight"].T.copy()
    )


def mixtral(experts=(0, 1, 2)):
    shapes = {"gate.weight": (3, 16)}
    for at in experts:
        sizes = {"w1": (6, 16), "w2": (16, 6), "w3": (6, 16)}
        shapes |= {f"experts.{at}.{name}.weight": own for name, own in sizes.items()}
    moe = weights({f"model.layers.0.block_sparse_moe.{n}": own for n, own in shapes.items()}, 1)
    return {name: own for name, own in llama().items() if ".mlp." not in name} | moe


def test_experts_are_stacked_and_parted(tmp_path):
    tensors = mixtral()
    _, written = converted(tmp_path, tensors, "stacked.pt", layout="transformers5")
    expert = "model.layers.0.block_sparse_moe.experts.{}.{}.weight".format
    wanted = [np.vstack([tensors[expert(at, "w1")], tensors[expert(at, "w3")]]) for at in range(3)]
    assert same(written["model.layers.0.mlp.experts.gate_up_proj"], np.stack(wanted))
    converter.convert(tmp_path / "stacked.pt", tmp_path / "back.pt", layout="transformers")
    back = converter.load(tmp_path / "back.pt")
    assert back.keys() == tensors.keys() and all(same(back[n], tensors[n]) for n in tensors)
    converter.convert(tmp_path / "stacked.pt", tmp_path / "again.safetensors", level="weights")


def test_a_lost_expert_stops_the_conversion(tmp_path):
    with pytest.raises(MappingError, match="experts.2.w1.weight"):
        converted(tmp_path, mixtral((0, 1)), "stacked.pt", layout="transformers5")


def test_the_index_is_current():
    registry = Registry()
    layouts = [own for name in registry.names() for own in registry.layouts(name)]
    assert name_index.stored() == name_index.built(layouts), "run `python -m tools.index`"


def test_the_index_rules_out_most_layouts():
    registry = Registry()
    assert [str(own) for own in registry.candidates(["conv1.weight", "fc.weight"])] == []
    assert {own.architecture.name for own in registry.candidates(llama(), "llama")} == {
        "llama",
        "biased_llama",
    }


def test_every_key_of_the_language_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "mapping-language.md").read_text()
    parts = documents.schema()["$defs"]
    text = json.dumps(
        [
            parts[n]
            for n in ("architecture", "layout", "overlay", "module", "layer", "tensor", "use")
        ]
    )
    keys = set()
    json.loads(text, object_hook=lambda node: keys.update(node.get("properties", ())) or node)
    assert len(keys) > 90 and {key for key in keys if f"`{key}`" not in page} == set()


def test_the_listing_is_searched_and_says_how_well_a_model_is_known():
    found = command("mappings", "list", "MobileNet-V3").stdout
    assert re.search(r"mobilenet_v3: .*\n +paddle +paddle +tested by forward parity", found)
    assert "known by layer kinds\n  " in found and "mobilenetv3_small_100" in found
    assert "bert" not in found
    assert (
        converter.list_mappings("meta").architectures["llama"]["layouts"]["meta"]["judged"] is False
    )
    assert "No model has" in command("mappings", "list", "nonesuch").stdout


def test_a_conversion_says_that_a_layout_is_unjudged(tmp_path):
    source = saved(tmp_path, llama())
    report = converter.convert(source, tmp_path / "meta.pt", layout="meta", set={"heads": 2})
    assert any("llama/meta is untested" in note for note in report.notes)
