"""Faults that 16 tokens cannot show are caught, live and by a reference alike."""

import json
import shutil
from pathlib import Path

import pytest
from support.builders import layer, saved, weights
from support.frameworks import assert_forward_parity
from support.stored_cases import edit_json

import converter

pytestmark = pytest.mark.integration

DECODERS = Path(__file__).parents[1] / "models/decoders.py"
SOURCE, TARGET = {"source_model": f"{DECODERS}:in_torch"}, {"target_model": f"{DECODERS}:in_paddle"}
NEVER = 63  # the expert that the router is biased against


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decoder")
    shapes = {"embed_tokens.weight": (40, 8), **layer("unused", 3, 8), **layer("head", 5, 8)}
    for name in ("query", "key", "mix", *(f"experts.{number}" for number in range(64))):
        shapes |= layer(name, 8, 8)
    tensors = weights(shapes | layer("gate", 64, 8))
    tensors["gate.bias"][NEVER] = -1e3
    converter.convert(saved(folder, tensors), folder / "out.pdparams", keep="embed_tokens.weight")
    converter.record(folder / "source.pt", folder / "ref.wfref", **SOURCE)
    return folder


def both_ways(port, **flags):
    """The forward level of a live check, once a reference has given the same verdict."""
    flags |= {"keep": "embed_tokens.weight", **TARGET}
    reports = (
        converter.verify(port / "source.pt", port / "out.pdparams", **SOURCE, **flags),
        converter.verify(port / "ref.wfref", port / "out.pdparams", **flags),
    )
    live, recorded = (report.levels["forward"] for report in reports)
    for key in ("status", "first_divergence", "influence", "batches"):
        assert live[key] == recorded[key]
    return live


@pytest.mark.parametrize("fault", ["window=41", "window=1000", "stretch=2"])
def test_a_wrong_window_or_scaling_shows_only_in_a_long_sequence(port, fault):
    flags = {"model_args": f"target.{fault}"}
    found = both_ways(port, **flags)["first_divergence"]
    assert found["layer"] == "mix" and "only a sequence of 131 tokens shows it" in found["cause"]
    short = {"keep": "embed_tokens.weight", "sequence_length": 0, **SOURCE, **TARGET, **flags}
    assert_forward_parity(converter.verify(port / "source.pt", port / "out.pdparams", **short))


def test_each_expert_is_either_checked_or_listed(port):
    others = {own["tensor"]: own["reason"] for own in both_ways(port)["influence"]["others"]}
    assert "leave the outputs as they are" in others["unused.weight"]
    assert others[f"experts.{NEVER}.weight"] == "no token went to this expert"
    reached = [number for number in range(64) if f"experts.{number}.weight" not in others]
    causes = []
    for number in (*reached, NEVER):
        flags = {"keep": "embed_tokens.weight", "model_args": f"target.halved={number}", **TARGET}
        report = converter.verify(port / "ref.wfref", port / "out.pdparams", **flags)
        assert report.ok == (number == NEVER)
        causes.append(str(report))
    assert any("an expert that is seldom chosen" in cause for cause in causes)


DYNAMIC = {"rope_type": "dynamic", "factor": 4.0, "rope_theta": 1e4}
SETTINGS = {  # a model, its setting, a right value and a wrong one
    "window of 100": ("llama+mistral", "sliding_window", 100, None),
    "rotary range of 400": ("llama", "rope_parameters", DYNAMIC, DYNAMIC | {"factor": 2.0}),
}


@pytest.mark.parametrize("reaches", SETTINGS)
def test_a_librarys_model_is_run_past_its_settings(models, tmp_path, reaches):
    model, setting, value, wrong = SETTINGS[reaches]
    source = shutil.copytree(models / f"{model}.causal_lm", tmp_path / "source")
    edit_json(source / "config.json", max_position_embeddings=400, **{setting: value})
    converter.convert(source, f"{tmp_path}/out/", "hf")
    converter.record(source, tmp_path / "ref.wfref")
    output = tmp_path / "out"
    right = converter.verify(source, output)
    assert_forward_parity(right)
    assert reaches in right.levels["forward"]["batches"][-1]["reaches"]
    edit_json(output / "config.json", **{setting: wrong})
    found = [
        converter.verify(own, output).levels["forward"]["first_divergence"]
        for own in (source, tmp_path / "ref.wfref")
    ]
    assert found[0] == found[1] and "config.json" in found[0]["cause"]
    short = converter.verify(source, output, sequence_length=0)
    assert short.levels["forward"]["first_divergence"] is None


@pytest.mark.parametrize(
    ("model", "to"), [("qwen2_moe.causal_lm", "paddle"), ("mixtral.causal_lm", "kerashub")]
)
def test_every_expert_of_a_librarys_model_is_reached(models, tmp_path, model, to):
    report = converter.convert(models / model, f"{tmp_path}/out/", to, level="forward")
    influence = report.verification.levels["forward"]["influence"]
    assert influence["share"] > 0.9
    assert not [own for own in influence["others"] if "expert" in json.dumps(own)]


def test_a_table_that_no_hook_sees_does_not_count_whole(models, tmp_path):
    """transformers' TensorFlow models gather from their embeddings, with no layer for that."""
    source = models / "bert.classification"
    report = converter.convert(source, tmp_path / "out.h5", layout="tf_model", level="forward")
    others = report.verification.levels["forward"]["influence"]["others"]
    reasons = [own["reason"] for own in others if "position_embeddings" in own["tensor"]]
    assert len(reasons) == 1 and "looked up about 16 of its" in reasons[0]
