"""Ports of models as people write them. Each output is loaded by its framework, and run."""

import numpy as np
import pytest
from support.library_pairs import CODE, Bench, Pair

import weightferry

pytestmark = pytest.mark.integration

MODELS, SOUND = "as_written.py:{library}_{model}", "floats 2 1 200"
NORMED = [
    Pair(source.replace("_", "_normed"), target.replace("_", "_normed"), SOUND)
    for source, target in [
        ("torch_weight", "torch_weight"),
        ("torch_parametrized", "paddle_weight"),
        ("torch_parametrized", "paddle_plain"),
        ("torch_whole", "paddle_columns"),
        ("paddle_columns", "torch_plain"),
        ("torch_plain", "torch_parametrized"),
        ("torch_plain", "torch_whole"),
        ("torch_spectral", "paddle_spectral"),
        ("torch_spectralparts", "paddle_weight"),
        ("torch_plain", "paddle_spectral"),
    ]
]
REORDERED = Pair("torch_dense", "torch_densebackwards", "image 12")
OTHERS = [REORDERED, Pair("torch_early", "torch_earlyshuffled", "floats 2 6")]
DETECTOR = Pair("torch_detector", "paddle_detector", "image 9")
ODD = Pair("torch_oddsize", "torch_oddsize", "image 28")


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("written"), [*NORMED, *OTHERS, DETECTOR, ODD], MODELS)


def named(source, target):
    code = CODE / "as_written.py"
    return {"source_model": f"{code}:{source}", "target_model": f"{code}:{target}"}


def test_norms_concatenations_and_early_reads_are_ported_with_no_hint(bench):
    for pair in (*NORMED, *OTHERS):
        assert "data flow" in str(bench.convert(pair, inputs=None)), pair
    assert bench.agree([*NORMED, *OTHERS]) == [True] * (len(NORMED) + len(OTHERS))


def test_a_norm_on_both_sides_keeps_its_parts(bench):
    pair = NORMED[1]
    bench.convert(pair)
    source, output = map(weightferry.load, (bench.source(pair), bench.output(pair)))
    parts = "2.parametrizations.weight.original"
    assert np.array_equal(output["2.weight_v"], source[f"{parts}1"])
    assert np.array_equal(output["2.weight_g"], source[f"{parts}0"].ravel())


@pytest.mark.parametrize("pair", [*NORMED[3:5], NORMED[6], NORMED[-1], REORDERED], ids=str)
def test_a_links_file_and_a_saved_plan_give_the_same(bench, pair, tmp_path):
    bench.convert(pair, save_plan=tmp_path / "plan.json")
    flags = bench.flags(pair)
    learnt = weightferry.learn_mapping(bench.source(pair), **flags)
    (tmp_path / "links.yaml").write_text(learnt.mapping)
    for kept in ({"plan": tmp_path / "plan.json"}, {"mapping": tmp_path / "links.yaml"}):
        weightferry.convert(bench.source(pair), tmp_path / "again", flags["to"], force=True, **kept)
        assert weightferry.diff(bench.output(pair), tmp_path / "again")


@pytest.mark.parametrize(
    ("source", "target"),
    [("torch_detector", "paddle_detector"), ("torch_demanding", "paddle_demanding")],
)
def test_an_example_for_either_side_is_enough(bench, tmp_path, source, target):
    weights, output = bench.source(DETECTOR), tmp_path / "out.pdparams"
    report = weightferry.convert(weights, output, level="backward", **named(source, target))
    assert report.verification.level == "backward"
    wanted = weightferry.load(weights)["head.weight"].T
    assert np.array_equal(weightferry.load(output)["b.weight"], wanted)


def test_a_key_that_cannot_be_guessed_asks_for_an_example(bench, tmp_path):
    models = named("torch_detector", "paddle_wanting")
    says = r"(?s)KeyError: 'scale_factor'.*define paddle_wanting_inputs\(\) in"
    with pytest.raises(weightferry.RunnerError, match=says):
        weightferry.convert(bench.source(DETECTOR), tmp_path / "out.pdparams", **models)


@pytest.mark.parametrize(
    ("target", "says"),
    [
        ("torch_broken", r"as_written.py:\d+: return nn.Conv2d(?s:.*)ValueError: in_channels"),
        ("torch_unreturned", "returns None; have it return the model"),
        ("torch_absent", "as_written.py defines no 'torch_absent'"),
    ],
)
def test_a_builders_error_is_shown_with_its_line(bench, tmp_path, target, says):
    with pytest.raises(weightferry.RunnerError, match=says):
        weightferry.convert(
            bench.source(DETECTOR), tmp_path / "out.pt", **named("torch_detector", target)
        )


def test_a_model_whose_shapes_follow_its_input_gets_another_size(bench, tmp_path):
    there, back = tmp_path / "there.msgpack", tmp_path / "back.pt"
    weightferry.convert(bench.source(ODD), there, **named("torch_oddsize", "linen_oddsize"))
    weightferry.convert(there, back, **named("linen_oddsize", "torch_oddsize"))
    assert weightferry.diff(bench.source(ODD), back)
