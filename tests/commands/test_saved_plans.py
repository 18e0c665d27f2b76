"""`--save-plan` and `--plan`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.builders import (
    SAMPLES,
    assert_same_tensors,
    bert,
    command,
    layer,
    llama,
    saved,
    tree_of,
    weights,
)

import weightferry
from converter.checkpoint.weights import open_weights
from converter.planning.planner import make_plan
from converter.planning.request import Inputs, Request, Target
from weightferry import MappingError, OutputError, UsageError

PORTS = SAMPLES.parent / "ports"
SHAPES = layer("fc", 3, 3) | layer("aux", 2, 3)
PLAIN, OTHER = weights(SHAPES), weights(SHAPES, seed=1)
FLAGS = {"drop": "aux.*", "rename": "fc=head", "dtype": "float16"}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def plan():
    weightferry.convert(saved(Path(), PLAIN), "first.pdparams", save_plan="plan.json", **FLAGS)
    return json.loads(Path("plan.json").read_text())


def with_plan(source="source.pt", output="out.pdparams", **flags):
    return weightferry.convert(source, output, plan="plan.json", **flags)


def test_a_plan_cannot_be_changed():
    made = make_plan(Inputs(open_weights(str(saved(Path(), PLAIN)))), Target("paddle"), Request())
    with pytest.raises(AttributeError):
        made.outputs = {}
    with pytest.raises(TypeError):
        made.outputs["fc.weight"] = made.outputs["fc.bias"]
    assert [str(step) for step in made.outputs["fc.weight"].history] == [
        "put its axes in the order 1, 0"
    ]


def test_a_plan_converts_and_verifies_another_checkpoint_with_no_other_flag(plan):
    assert (plan["kind"], plan["version"]) == ("weightferry plan", 1)
    saved(Path(), OTHER, "later.safetensors")
    assert command("convert", "later.safetensors", "out", "--plan", "plan.json").returncode == 0
    wanted = {"head.weight": OTHER["fc.weight"].T, "head.bias": OTHER["fc.bias"]}
    assert_same_tensors(weightferry.load("out"), {n: w.astype("f2") for n, w in wanted.items()})
    checking = ("--plan", "plan.json", "--level", "weights")
    assert command("verify", "later.safetensors", "out", *checking).returncode == 0
    assert command("verify", "source.pt", "out", *checking).returncode == 1


def by_registry():
    return saved(Path(), bert(), config={"num_attention_heads": 2}), "", {"to": "paddle"}


def in_rotary_halves():
    flags = {"layout": "meta", "set": {"heads": 4}, "dtype": "bfloat16"}
    return saved(Path(), llama()), "m.pth", flags


def in_shards():
    return saved(Path(), llama()), "", {"to": "safetensors", "max_shard_size": "2KB"}


def by_template():
    flags = {"like": PORTS / "keras-cnn/fresh.weights.h5"}
    return PORTS / "keras-cnn/trained.pt", "m.weights.h5", flags


def with_fresh_rows():
    template = saved(Path(), weights({"out.weight": (3, 5), "out.bias": (5,)}, 2), "t.pdparams")
    source = saved(Path(), weights(layer("out", 4, 3)))
    return source, "m.pdparams", {"like": template, "resize": "out.*"}


def with_a_mask():
    mask = saved(Path(), {"fc.weight": np.eye(3, dtype="f4")}, "mask.npz")
    return saved(Path(), PLAIN), "m.pdparams", {"mask": mask}


def whole():
    source = SAMPLES / "torch-training-model-state-dict/checkpoint.pt"
    return source, "m.pdparams", {"select": ".", "accept": "lost-training-state"}


def one_part():
    return SAMPLES / "torch-gan/gan.pt", "m.safetensors", {"select": "GAN/generator"}


@pytest.mark.parametrize(
    "case",
    [by_registry, in_rotary_halves, in_shards, by_template, with_fresh_rows, with_a_mask, whole,
     one_part],
)  # fmt: skip
def test_a_plan_writes_the_bytes_that_its_flags_wrote(case):
    source, name, flags = case()
    first = weightferry.convert(source, f"a/{name}", save_plan="plan.json", **flags)
    second = with_plan(source, f"b/{name}")
    assert tree_of(Path("a")) == tree_of(Path("b")) != {}
    for field in ("tensors", "dropped", "mapping", "warnings"):
        assert first[field] == second[field]
    assert weightferry.verify(source, f"b/{name}", "weights", plan="plan.json")


def test_a_dry_run_writes_only_the_plan():
    weightferry.convert(saved(Path(), PLAIN), "out.pdparams", dry_run=True, save_plan="plan.json")
    assert sorted(tree_of(Path())) == ["plan.json", "source.pt"]
    assert with_plan()["counts"]["transposed"] == 2


@pytest.mark.parametrize(
    ("tensors", "name", "told"),
    [
        (weights(layer("fc", 3, 3)), "s.pt", "'aux.weight' is missing"),
        (PLAIN | weights({"more": (2,)}), "s.pt", "'more' is not in the plan"),
        (weights(SHAPES | layer("fc", 4, 3)), "s.pt", "4x3, but the plan has float32 3x3"),
        ({n: w.astype("f8") for n, w in PLAIN.items()}, "s.pt", "is float64 3x3, but the plan"),
        (PLAIN, "s.pdparams", "it is stored as paddle does, but the plan is for torch"),
    ],
)
def test_a_source_that_does_not_fit_is_refused(plan, tensors, name, told):
    saved(Path(), tensors, name)
    with pytest.raises(MappingError, match="does not fit the plan") as error:
        with_plan(name)
    assert told in str(error.value) and not Path("out.pdparams").exists()
    with pytest.raises(MappingError, match="does not fit the plan"):
        weightferry.verify(name, "first.pdparams", plan="plan.json")


def test_another_number_of_heads_does_not_fit_though_every_shape_does():
    source = saved(Path(), llama(), config={"num_attention_heads": 4})
    weightferry.convert(source, "first.pth", layout="meta", save_plan="plan.json")
    saved(Path(), llama(), config={"num_attention_heads": 2})
    with pytest.raises(MappingError, match="num_attention_heads = 2, but the plan has 4"):
        with_plan(output="out.pth")


def test_a_tensor_that_was_left_out_as_tied_must_be_tied_again():
    tied = SAMPLES / "torch-tied/model.pt"
    table = {"words.weight": weightferry.load(tied)["embed.weight"]}
    weightferry.convert(tied, "first.pt", like=saved(Path(), table, "t.pt"), save_plan="plan.json")
    saved(Path(), weights({name: own.shape for name, own in weightferry.load(tied).items()}))
    with pytest.raises(MappingError, match="but the plan has them tied"):
        with_plan(output="out.pt")


def test_an_output_that_stores_tensors_otherwise_is_refused(plan):
    with pytest.raises(UsageError, match="the plan is for paddle"):
        with_plan(output="out.pt")


@pytest.mark.parametrize(
    "flags", [{"drop": "fc.bias"}, {"dtype": "bfloat16"}, {"set": "heads=2"}, {"like": "source.pt"}]
)
def test_a_flag_that_would_change_the_plan_is_refused(plan, flags):
    with pytest.raises(UsageError, match=f"--{next(iter(flags))} would change the plan"):
        with_plan(**flags)
    assert with_plan(**FLAGS)["counts"]["dropped"] == 2  # its own flags may be repeated


def test_a_plan_finds_its_files_from_its_own_folder_or_names_them():
    source, _, flags = with_a_mask()
    weightferry.convert(source, "first.pdparams", save_plan="plan.json", **flags)
    Path("moved").mkdir()
    shutil.move("plan.json", "moved")
    with pytest.raises(UsageError, match="the plan needs moved/mask.npz"):
        weightferry.convert(source, "out.pdparams", plan="moved/plan.json")
    shutil.move("mask.npz", "moved")
    weightferry.convert(source, "out.pdparams", plan="moved/plan.json")
    assert_same_tensors(weightferry.load("out.pdparams"), weightferry.load("first.pdparams"))


def head(plan):
    return plan["outputs"]["head.weight"]


@pytest.mark.parametrize(
    ("edit", "told"),
    [
        (lambda plan: plan.update(version=2), "version 2 is unknown"),
        (lambda plan: plan.pop("kind"), "it is not a plan"),
        (lambda plan: plan.pop("dropped"), "damaged at 'dropped'"),
        (lambda plan: plan["outputs"].pop("head.bias"), "'fc.bias' is neither written nor dropped"),
        (lambda plan: head(plan)["from"].update(op="eval"), "the operation 'eval' is unknown"),
        (lambda plan: head(plan)["from"].update(of=[]), "'cast' cannot take 0 inputs"),
        (lambda plan: head(plan)["from"]["of"][0].update(axes=[0, 0]), "no order of its axes"),
        (lambda plan: head(plan).update(shape=[9]), "which is not what it says"),
    ],
)
def test_a_damaged_plan_says_where(plan, edit, told):
    edit(plan)
    Path("plan.json").write_text(json.dumps(plan))
    with pytest.raises(MappingError, match=told):
        with_plan()


def places_in(node):
    if isinstance(node, (dict, list)):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places_in(node[key])


@pytest.mark.parametrize("case", [in_rotary_halves, with_fresh_rows])
def test_no_wrong_value_in_a_plan_ends_in_a_traceback(case):
    source, name, flags = case()
    weightferry.convert(source, name, save_plan="plan.json", dry_run=True, **flags)
    plan, refused = json.loads(Path("plan.json").read_text()), 0
    places, random = list(places_in(plan)), np.random.default_rng(0)
    for at in random.integers(len(places), size=150):
        node, key = places[at]
        right, node[key] = node[key], [None, -1, "x", [], {}, [[1]], 1 << 62][random.integers(7)]
        Path("plan.json").write_text(json.dumps(plan))
        node[key] = right
        try:
            with_plan(source, name, force=True, level="weights")
        except weightferry.ConverterError:
            refused += 1
    assert refused > 50


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_plan_that_an_editor_saved_again_opens(plan, encoding):
    Path("plan.json").write_text(json.dumps(plan, indent=2), encoding, newline="\r\n")
    with_plan()
    assert Path("out.pdparams").read_bytes() == Path("first.pdparams").read_bytes()


@pytest.mark.parametrize(
    ("path", "error"),
    [("source.pt", UsageError), ("out.pdparams", UsageError), ("notes.txt", OutputError)],
)
def test_a_plan_replaces_no_file_of_the_users(path, error):
    saved(Path(), PLAIN)
    Path("notes.txt").write_text("mine")
    before = tree_of(Path())
    with pytest.raises(error):
        weightferry.convert("source.pt", "out.pdparams", save_plan=path, force=error is UsageError)
    assert tree_of(Path()) == before


def test_a_batch_follows_one_plan_and_runs_again_when_it_changes(plan):
    saved(Path("runs"), OTHER, "a.pt")
    saved(Path("runs"), weights(layer("fc", 3, 3)), "b.pt")

    def statuses():
        report = weightferry.batch("runs", "out", "paddle", plan="plan.json")
        return [item["status"] for item in report["items"]]

    assert statuses() == ["done", "failed"]
    assert sorted(weightferry.load("out/a.pdparams")) == ["head.bias", "head.weight"]
    assert statuses() == ["skipped", "failed"]
    weightferry.convert("source.pt", "first.pdparams", save_plan="plan.json", force=True)
    assert statuses() == ["done", "failed"]
    assert sorted(weightferry.load("out/a.pdparams")) == sorted(SHAPES)


def test_the_items_of_a_batch_cannot_save_one_plan():
    for name in ("a.pt", "b.pt"):
        saved(Path("runs"), PLAIN, name)
    with pytest.raises(UsageError, match="plan.json"):
        weightferry.batch("runs", "out", "paddle", save_plan="plan.json")
    assert not Path("plan.json").exists()
