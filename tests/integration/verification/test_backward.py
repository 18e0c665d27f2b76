"""`--level backward`: right ports pass in each framework, and planted faults of training do not."""

import re

import pytest
from support.library_pairs import CODE, Bench, Pair

import weightferry
from converter.reports.html import html

pytestmark = pytest.mark.integration

MODELS = CODE / "training.py"
OUTPUTS = {
    "paddle": "out.pdparams", "keras": "out.weights.h5", "tfkeras": "out.h5",
    "linen": "linen.msgpack", "nnx": "nnx.msgpack", "oneflow": "out", "mindspore": "out.ckpt",
    "mlx": "out.safetensors",
}  # fmt: skip
FAULTS = {
    "momentum": r"norm: a step changes b._mean .* 9 times as far.* opposite ends, so write 0.9",
    "frozen statistics": r"norm: .* in training mode.* only the target's norm keeps to its running",
    "the share to keep": r"training.py:\d+.* 0.2 in the source, and 0.8 .* the share to keep",
    "functional rate": r"dropout .* 0.4 in the source, and 0.5 in the target",
    "no dropout": r"only the source drops out there, at a rate of 0.2",
    "dropout of channels": r"drops 1 value at a time in the source, and 100 values",
    "unscaled dropout": r"scales what it keeps by 1.25 in the source, and 1 in the target",
    "detach": r"branch: .* no gradient reaches it in the target: .* between it and hidden",
    "detached skip": r"norm: the first layer whose gradient differs",
    "reversed gradient": r"branch: .* is -1 times the source's",
    "frozen head": r"f.weight: only the source trains it",
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    pair = Pair("torch_", "torch_", "image 12")
    return Bench(tmp_path_factory.mktemp("source"), [pair], "training.py:in_{library}").source(pair)


def models(target, **more):
    named = {"source_model": f"{MODELS}:in_torch", "target_model": f"{MODELS}:in_{target}"}
    return {**named, "inputs": None, "input_shape": "6x3x12x12", **more}


def trainers(target, loss=None, optimizer=None):
    return {
        "source_loss": f"{MODELS}:torch_loss",
        "source_optimizer": f"{MODELS}:torch_optimizer",
        "target_loss": f"{MODELS}:{loss or target + '_loss'}",
        "target_optimizer": f"{MODELS}:{optimizer or target + '_optimizer'}",
        "steps": 6,
    }


@pytest.fixture(scope="module")
def ported(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ported")
    plan = folder / "plan.json"
    weightferry.convert(source, folder / "out.pdparams", save_plan=plan, **models("paddle"))
    return folder / "out.pdparams", plan


def checked(source, ported, fault="", **flags):
    flags = models("paddle", plan=ported[1], model_args={"target.fault": fault}, **flags)
    return weightferry.verify(source, ported[0], "backward", **flags)


@pytest.mark.parametrize("target", OUTPUTS)
def test_a_right_port_trains_alike(source, tmp_path, target):
    to = target if target in ("oneflow", "mindspore") else None
    output, flags = tmp_path / OUTPUTS[target], models(target, **trainers(target))
    report = weightferry.convert(source, output, to, **flags).verification
    backward = report.levels["backward"]
    assert report.level == "backward" and not backward["remarks"]
    assert [row["status"] for row in backward["gradients"]] == ["agrees"] * 9
    assert len(backward["buffers"]) == len(backward["dropouts"]) == 2
    ours, theirs = backward["losses"].values()
    assert theirs == pytest.approx(ours, rel=1e-4) and ours[-1] < 0.99 * ours[0]


def test_with_no_functions_it_takes_seeded_gradients_and_plain_sgd(source, ported):
    report = checked(source, ported, steps=5, input_shape=None)
    losses = report.levels["backward"]["losses"]["target"]
    assert report.ok and len(losses) == 6 and losses == sorted(losses, reverse=True)
    assert "train alike" in str(report) and "Loss by step" in html(report)


def test_it_runs_only_when_asked_for(source, ported):
    flags = models("paddle", plan=ported[1], model_args={"target.fault": "detach"})
    report = weightferry.verify(source, ported[0], **flags)
    assert report.ok and list(report.levels) == ["weights", "load", "forward"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_named(source, ported, fault):
    report = checked(source, ported, fault)
    assert not report and report.levels["forward"]["status"] == "passed"
    assert len(report.levels["backward"]["findings"]) == 1
    assert re.search(FAULTS[fault], str(report)), str(report)


@pytest.mark.parametrize(
    ("fault", "functions", "says"),
    [
        ("", {"loss": "summed_loss"}, r"\(loss\): it is .*(?s:.*) 6 times the source's"),
        ("", {"optimizer": "decaying_optimizer"}, r"training changes \S+ otherwise"),
        ("rate of one layer", {}, r"hidden: training changes e.weight .* 0.5\d* times as far"),
    ],
)
def test_another_loss_or_optimizer_is_named(source, ported, fault, functions, says):
    report = checked(source, ported, fault, **trainers("paddle", **functions))
    assert not report and re.search(says, str(report)), str(report)


def test_a_bias_that_a_norm_cancels_is_no_fault(source, tmp_path):
    flags = models("paddle", model_args={"target.fault": "idle bias"})
    assert weightferry.convert(source, tmp_path / "out.pdparams", level="backward", **flags)


def test_other_randomness_never_passes(source, ported):
    with pytest.raises(weightferry.NotInstalledError, match="target's model is random before f"):
        checked(source, ported, "noise")


def test_a_loss_for_one_side_alone_is_refused(source, ported):
    with pytest.raises(weightferry.UsageError, match="--source-loss needs --target-loss"):
        checked(source, ported, source_loss=f"{MODELS}:torch_loss")


def test_a_reference_serves_with_no_source_framework(source, ported, tmp_path, monkeypatch):
    flags = {**models("paddle", plan=ported[1]), **trainers("paddle")}
    own = {key: flags.pop(key) for key in list(flags) if key.startswith(("source", "input"))}
    weightferry.record(source, plain := tmp_path / "plain.wfref", source_model=own["source_model"])
    weightferry.record(source, reference := tmp_path / "trained.wfref", steps=6, **own)
    monkeypatch.setenv("WEIGHTFERRY_PYTHON_TORCH", "no-such-python")
    report = weightferry.verify(dst=ported[0], reference=reference, **flags)
    assert report.ok and report.level == "backward", str(report)
    for fault in ("momentum", "detach", "detached skip", "no dropout", "frozen head"):
        given = {**flags, "model_args": {"target.fault": fault}}
        report = weightferry.verify(dst=ported[0], reference=reference, **given)
        assert not report and re.search(FAULTS[fault], str(report)), str(report)
    with pytest.raises(weightferry.UsageError, match="Record it again with --level backward"):
        weightferry.verify(dst=ported[0], reference=plain, **flags)
