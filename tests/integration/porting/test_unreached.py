"""A port by data flow writes only what a run, a name or the user has settled."""

from pathlib import Path

import numpy as np
import pytest
from support.builders import batch_norm, layer, saved, weights

import weightferry

pytestmark = pytest.mark.integration

CODE = Path(__file__).parents[1] / "ports" / "with_training_heads.py"
HEADS = {"low.weight": (8, 8), "high.weight": (8, 8)}
LAYERS = layer("body", 8, 6) | layer("head", 3, 8) | layer("box", 2, 8) | batch_norm("norm", 8)
SOURCE = weights(LAYERS | HEADS)
SOURCE["norm.running_var"] = abs(SOURCE["norm.running_var"])
MODELS = {"source_model": f"{CODE}:in_torch", "target_model": f"{CODE}:in_paddle"}
RENAMED = {"target.names": '["a", "b"]'}
NEVER = {"runs": False}


@pytest.fixture
def port(tmp_path):
    def run(arguments, **flags):
        out, flags = tmp_path / "out.pdparams", {**MODELS, "model_args": arguments, **flags}
        report = weightferry.convert(source, out, force=True, **flags)
        return report, weightferry.load(out)

    source = saved(tmp_path, SOURCE)
    return run


def assert_heads(tensors, low, high):
    assert np.array_equal(tensors[f"{low}.weight"], SOURCE["low.weight"].T)
    assert np.array_equal(tensors[f"{high}.weight"], SOURCE["high.weight"].T)
    assert np.array_equal(tensors["norm._mean"], SOURCE["norm.running_mean"])


def test_a_run_in_training_mode_pairs_heads_whatever_their_names(port):
    for low, high in (("a", "b"), ("high", "low")):
        report, tensors = port({"target.names": f'["{low}", "{high}"]'})
        assert_heads(tensors, low, high)
        assert report.mapping["unproved"] == {}


def test_keras_runs_in_training_mode_too(tmp_path):
    models = {"source_model": f"{CODE}:in_torch", "target_model": f"{CODE}:in_keras"}
    report = weightferry.convert(saved(tmp_path, SOURCE), tmp_path / "out.weights.h5", **models)
    sources = {own["sources"][0]: name for name, own in report.tensors.items()}
    assert "early" in sources["low.weight"] and "late" in sources["high.weight"]
    assert report.mapping["unproved"] == {}


def test_heads_that_never_run_are_paired_by_equal_names(port):
    report, tensors = port(NEVER)
    assert_heads(tensors, "low", "high")
    assert report.mapping["unproved"].keys() == HEADS.keys()


def test_under_other_names_they_stop_until_they_are_paired(port):
    with pytest.raises(weightferry.MappingError, match="--pair .*\n.*--accept guessed-order"):
        port(NEVER | RENAMED)
    assert_heads(port(NEVER | RENAMED, pair={"low": "b", "high": "a"})[1], "b", "a")
    assert_heads(port(NEVER, pair={"low": "high", "high": "low"})[1], "high", "low")


@pytest.mark.parametrize(
    ("pair", "says"),
    [("low=b", "shows that 'b.weight' is 'high.weight'"), ("lo=a", "no layer 'lo'")],
)
def test_a_pair_that_cannot_hold_is_never_ignored(port, pair, says):
    with pytest.raises(weightferry.UsageError, match=says):
        port(RENAMED, pair=pair)


def test_random_values_are_kept_only_when_asked_for(port, tmp_path):
    with pytest.raises(weightferry.MappingError, match="--reinit extra\n.*--accept fresh-weights"):
        port({"target.extra": "unused"})
    assert port({"target.extra": "unused"}, reinit="extra")[1]["extra.weight"].any()
    report, tensors = port({"target.extra": "idle"})
    assert not tensors["extra.weight"].any() and "extra.weight" in report.mapping["unproved"]
    other = saved(
        tmp_path, {**tensors, "extra.weight": tensors["extra.weight"] + 1}, "other.pdparams"
    )
    assert weightferry.verify(report.source, other, **MODELS, model_args={"target.extra": "idle"})


def test_a_guess_is_not_written_into_a_mapping_file(tmp_path):
    with pytest.raises(weightferry.MappingError, match="--accept guessed-order"):
        weightferry.learn_mapping(
            saved(tmp_path, SOURCE), **MODELS, to="paddle", model_args=NEVER | RENAMED
        )


@pytest.mark.parametrize("flag", ["reinit", "resize"])
def test_a_new_head_excuses_only_the_output_that_it_feeds(port, flag):
    assert port({"target.classes": 4}, **{flag: "head"})[1]["head.weight"].shape == (8, 4)
    with pytest.raises(weightferry.MappingError, match=r"the output \[1\]: .* a scale of 2"):
        port({"target.classes": 4, "target.factor": 2}, **{flag: "head"})
