"""Inputs, buffers and hooks follow a real framework's model to a device that is not the CPU."""

from pathlib import Path

import pytest
from pretend.machine import Machine
from support.builders import layer, saved, weights
from support.frameworks import assert_forward_parity

import converter
from converter.frameworks import environments

pytestmark = pytest.mark.integration

STRAYS = Path(__file__).parents[1] / "models/stray_tensors.py"


@pytest.fixture(scope="module", autouse=True)
def cards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cards") / "own"
    folder.mkdir()
    with pytest.MonkeyPatch.context() as patch, Machine(folder, patch) as machine:
        machine.has_cards(1)
        for framework in ("torch", "jax", "tensorflow"):
            machine.runs(framework, f"{framework}_card.py", python=environments.find(framework)[0])
        yield


def on_the_card(source, output, *to, **flags):
    report = converter.convert(source, output, *to, level="forward", device="cuda", **flags)
    assert_forward_parity(report.verification)
    forward = report.verification.levels["forward"]
    assert [forward[side]["device"] for side in ("source", "target")] == ["cuda:0"] * 2
    return forward


@pytest.mark.parametrize(
    ("model", "to"),
    [
        ("bert.masked_lm", "tensorflow"),
        ("gpt2.causal_lm", "flax"),
        ("mixtral.causal_lm", "kerashub"),
        ("gemma2.causal_lm", "hf"),
        ("t5.generation", "hf"),
        ("swin.classification", "hf"),
        ("resnet.classification", "hf"),
    ],
)
def test_a_librarys_model_runs_wholly_on_the_card(models, tmp_path, model, to):
    assert on_the_card(models / model, f"{tmp_path}/out/", to)["compared_layers"] > 10


def test_a_narrower_dtype_follows_too(models, tmp_path):
    forward = on_the_card(models / "llama.causal_lm", tmp_path / "o.pt", compute_dtype="bfloat16")
    assert forward["target"]["dtype"] == "bfloat16"


def test_tensors_that_a_model_does_not_register_follow_it(tmp_path):
    source = saved(tmp_path, weights(layer("fc", 4, 4)))
    models = dict.fromkeys(("source_model", "target_model"), f"{STRAYS}:careless")
    on_the_card(source, tmp_path / "out.safetensors", **models)


def test_a_tensor_that_cannot_follow_is_named_and_auto_uses_the_cpu(tmp_path):
    """It also shows that the pretend card refuses what CUDA would."""
    source = saved(tmp_path, weights(layer("fc", 4, 4)))
    models = dict.fromkeys(("source_model", "target_model"), f"{STRAYS}:bound_to_the_cpu")
    with pytest.raises(converter.NotInstalledError, match="same device"):
        converter.verify(source, source, device="cuda", **models)
    report = converter.verify(source, source, **models)
    assert_forward_parity(report)
    assert report.levels["forward"]["target"]["device"] == "cpu"
    assert "same device" in report.warnings[0]
