"""The forward level can fail, says where and why, and does not fail a right conversion."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.builders import batch_norm, bert, command, converted, layer, saved, weights
from support.faults import FAULTS, swap
from support.frameworks import assert_forward_parity
from support.stored_cases import edit_json

import converter
from converter.frameworks import processes

pytestmark = pytest.mark.integration

NETS = Path(__file__).parents[1] / "models/small_nets.py"


def net(seed=0):
    shapes = layer("conv", 4, 3, 3, 3) | batch_norm("norm", 4) | layer("fc", 6, 16)
    tensors = weights(
        shapes | layer("query", 6, 6) | layer("key", 6, 6) | layer("head", 2, 6), seed
    )
    return tensors | {"norm.running_var": np.abs(tensors["norm.running_var"]) + 0.5}


def own(target="in_paddle"):
    return {
        "source_model": f"{NETS}:in_torch",
        "target_model": f"{NETS}:{target}",
        "input_shape": "2x3x4x4",
    }


def divergence(report):
    assert not report and report.levels["forward"]["status"] == "failed", str(report)
    return report.levels["forward"]["first_divergence"]


def checked(source, output, **flags):
    """The report of a live check, once a reference has given the same verdict and layer."""
    recording = {key: flags[key] for key in ("source_model", "input_shape") if key in flags}
    converter.record(source, reference := output.with_name("ref.wfref"), force=True, **recording)
    live = converter.verify(source, output, **flags)
    recorded = converter.verify(
        reference, output, **{k: flags[k] for k in flags.keys() - recording}
    )
    assert verdicts(recorded) == verdicts(live), f"{recorded}\n{live}"
    return live


def verdicts(report):
    first = report.levels["forward"].get("first_divergence") or {}
    return [level["status"] for level in report.levels.values()], first.get("layer")


@pytest.mark.parametrize("seed", range(20))
def test_a_right_conversion_never_fails(tmp_path, seed):
    assert_forward_parity(
        converted(tmp_path, net(seed), verify=True, seed=seed, **own())[0].verification
    )
    tensors = {
        name: 0.4 * value
        for name, value in weights({n: v.shape for n, v in bert().items()}, seed).items()
    }
    assert_forward_parity(
        converted(tmp_path, tensors, verify=True, seed=seed, set="heads=2")[0].verification
    )


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_located_by_running_the_models(tmp_path, fault):
    plant, tensor, cause = FAULTS[fault]
    _, tensors = converted(tmp_path, bert())
    plant(tensors)
    report = checked(tmp_path / "source.pt", saved(tmp_path, tensors, "faulty.pdparams"))
    if fault == "tensor missing":
        assert report.levels["forward"]["findings"][0]["tensor"] == tensor
    else:
        assert tensor in divergence(report)["tensors"] and cause in divergence(report)["cause"]


def test_mean_and_variance_swapped(tmp_path):
    _, tensors = converted(tmp_path, net())
    swap(tensors, "norm._mean", "norm._variance")
    report = checked(tmp_path / "source.pt", saved(tmp_path, tensors, "faulty.pdparams"), **own())
    assert divergence(report)["layer"] == "norm" and "swapped" in divergence(report)["cause"]


@pytest.mark.parametrize(
    ("rules", "where", "cause"),
    [
        ("[{match: key.weight, keep: true}]", "key", "transposed"),
        (
            "[{match: 'key.*', rename: 'query.*'}, {match: 'query.*', rename: 'key.*'}]",
            "head",
            "swapped",
        ),
    ],
)
def test_only_forward_catches_a_wrong_mapping_file(tmp_path, rules, where, cause):
    (tmp_path / "wrong.yaml").write_text(f"version: 1\nrules: {rules}")
    with pytest.raises(converter.ParityError) as failure:
        converted(tmp_path, net(), mapping=tmp_path / "wrong.yaml", verify=True, **own())
    report = failure.value.report.verification
    assert [level["status"] for level in report.levels.values()] == ["passed", "passed", "failed"]
    assert divergence(report)["layer"] == where and cause in divergence(report)["cause"]
    converted(tmp_path, net(), mapping=tmp_path / "wrong.yaml")
    flags = {"mapping": tmp_path / "wrong.yaml", **own()}
    converter.record(
        tmp_path / "source.pt",
        tmp_path / "ref.wfref",
        source_model=flags.pop("source_model"),
        input_shape=flags.pop("input_shape"),
    )
    assert verdicts(
        converter.verify(tmp_path / "ref.wfref", tmp_path / "out.pdparams", **flags)
    ) == verdicts(report)


@pytest.mark.parametrize(
    ("model", "where", "cause"),
    [("other_epsilon", "norm", "epsilon"), ("other_activation", "fc", "activation")],
)
def test_a_fault_in_the_models_code_is_told_from_one_in_the_weights(tmp_path, model, where, cause):
    converted(tmp_path, net())
    found = divergence(checked(tmp_path / "source.pt", tmp_path / "out.pdparams", **own(model)))
    assert found["layer"] == where and cause in found["cause"]


@pytest.mark.parametrize("name", ["out.h5", "out.weights.h5"])
def test_channels_last_and_a_flatten(tmp_path, name):
    np.savez(tmp_path / "inputs.npz", x=weights({"x": (3, 3, 4, 4)})["x"])
    options = own("in_keras") | {
        "input_shape": None,
        "inputs": tmp_path / "inputs.npz",
        "verify": True,
    }
    assert_forward_parity(
        converted(tmp_path, net(), name, flatten="fc=4", **options)[0].verification
    )
    with pytest.raises(converter.ParityError, match="\n  fc.*first layer that diverges"):
        converted(tmp_path, net(), name, flatten="fc=1", **options)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_tolerances_follow_the_dtype(models, tmp_path, dtype):
    report = converter.convert(
        models / "bert.pretraining", tmp_path / "out.pdparams", dtype=dtype, verify=True
    )
    assert_forward_parity(report.verification)
    assert_forward_parity(checked(models / "bert.pretraining", tmp_path / "out.pdparams"))
    assert not checked(models / "bert.pretraining", tmp_path / "out.pdparams", rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("to", ["paddle", "tensorflow", "flax"])
def test_a_check_in_a_narrower_dtype_passes_what_is_right_and_no_transposed_matrix(
    models, tmp_path, to, dtype
):
    source, flags = models / "bert.masked_lm", {"compute_dtype": dtype, "level": "forward"}
    forward = converter.convert(source, f"{tmp_path}/a/", to, **flags).verification.levels[
        "forward"
    ]
    assert forward["source"]["dtype"] == dtype and forward["max_error"] > 1e-4
    assert (
        forward["target"]["dtype"] == dtype or f"cannot compute in {dtype}" in forward["remarks"][0]
    )

    tensors, name = dict(converter.load(source)), "bert.encoder.layer.1.attention.self.key"
    tensors[f"{name}.weight"] = tensors[f"{name}.weight"].T.copy()
    shutil.copytree(source, tmp_path / "wrong")
    converter.convert(
        saved(tmp_path / "wrong", tensors, "pytorch_model.bin").parent, f"{tmp_path}/b/", to
    )
    assert divergence(converter.verify(source, tmp_path / "b", **flags))["layer"] == name


def test_the_command_writes_its_reports_and_names_the_devices(models, tmp_path):
    converter.convert(models / "bert.base", tmp_path / "out.pdparams")
    done = command(
        "verify",
        models / "bert.base",
        "out.pdparams",
        "--json",
        "--device",
        "cpu",
        "--html",
        "r.html",
        cwd=tmp_path,
    )
    forward = json.loads(done.stdout)["levels"]["forward"]
    assert (done.returncode, forward["source"]["device"], forward["target"]["device"]) == (
        0,
        "cpu",
        "cpu",
    )
    assert (tmp_path / "r.html").read_text().count("<circle") == len(forward["layers"]) > 20


def test_cuda_with_no_gpu_is_an_error(models, tmp_path, monkeypatch):
    converter.convert(models / "bert.base", tmp_path / "out.pdparams")
    for framework in ("torch", "paddle"):
        monkeypatch.setattr(processes.runner(framework), "has_cuda", False)
    with pytest.raises(converter.NotInstalledError, match="no CUDA GPU"):
        converter.verify(models / "bert.base", tmp_path / "out.pdparams", device="cuda")


@pytest.mark.parametrize(
    ("model", "by_way_of"),
    [
        ("resnet.classification", "oneflow"),
        ("bert.classification", "paddle"),
        ("gpt2.causal_lm", "torch"),
    ],
)
def test_onnx_runs_as_its_source_does(models, tmp_path, model, by_way_of):
    converter.convert(models / model, f"{tmp_path}/source/", by_way_of)
    report = converter.convert(
        tmp_path / "source", tmp_path / "out.onnx", level="forward"
    ).verification
    assert (
        report
        and report.level == "forward"
        and by_way_of in report.levels["forward"]["source"]["framework"]
    )


def test_onnx_of_ones_own_model_fails_against_other_weights(tmp_path):
    options = {"source_model": f"{NETS}:in_torch", "input_shape": "2x3x4x4"}
    assert converter.convert(saved(tmp_path, net()), tmp_path / "out.onnx", verify=True, **options)
    assert checked(tmp_path / "source.pt", tmp_path / "out.onnx", **options)
    assert not checked(saved(tmp_path, net(seed=1)), tmp_path / "out.onnx", **options)


@pytest.mark.parametrize(
    ("model", "flags"), [("gpt2.base", {}), ("bert.pretraining", {"set": {"head": "base"}})]
)
def test_models_with_different_heads_are_compared_below_them(models, tmp_path, model, flags):
    """The published GPT-2 is a bare trunk, whose config names the language model."""
    source, output = shutil.copytree(models / model, tmp_path / "source"), tmp_path / "out"
    if not flags:
        edit_json(source / "config.json", architectures=["GPT2LMHeadModel"])
    converter.convert(source, f"{output}/", "paddle", **flags)
    report = checked(source, output, **flags)
    assert_forward_parity(report)
    assert "below their different heads" in str(report)
