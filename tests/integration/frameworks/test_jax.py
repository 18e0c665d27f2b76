"""JAX as a source and a target: Flax's and Orbax's own files, and ports by data flow."""

from pathlib import Path

import pytest
from support.frameworks import assert_forward_parity, run_script, written_by
from support.stored_cases import FLAX_SAVES, assert_matches

import converter

pytestmark = pytest.mark.integration

MODELS = Path(__file__).parents[1] / "ports" / "flow_with_flax.py"
PORTS = {
    "images_in_linen.msgpack": "flax",
    "images_in_linen.orbax": "orbax",
    "images_in_nnx": "nnx",
    "text_in_linen.msgpack": "flax",
    "text_in_nnx": "nnx",
}


saves = written_by("jax", "write_flax_files.py")


@pytest.mark.parametrize("case", FLAX_SAVES)
def test_a_save_gives_its_models_variables(saves, case):
    assert_matches(converter.load(saves / case / "model"), saves / case)


@pytest.mark.parametrize("to", ["flax", "orbax", "nnx"])
def test_flax_and_orbax_load_what_is_written(saves, tmp_path, to):
    report = converter.convert(saves / "orbax/model", tmp_path / "out", to, level="load")
    assert report.verification.levels["load"]["summary"].endswith("6 tensors bit for bit")


@pytest.fixture(scope="module")
def ports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ports")
    run_script("torch", "save_flow_sources.py", folder, MODELS)
    return folder


def models_for(folder, function):
    name = function.partition("_")[0]
    return {
        "source_model": f"{MODELS}:{name}_in_torch",
        "target_model": f"{MODELS}:{function}",
        "inputs": folder / f"{name}.inputs.npz",
    }


def test_a_rewrite_is_ported_by_its_data_flow_and_restored_as_its_users_do(ports):
    for output, to in PORTS.items():
        source = ports / f"{output.partition('_')[0]}.pt"
        report = converter.convert(
            source, ports / output, to, **models_for(ports, output.partition(".")[0])
        )
        assert "data flow" in str(report) and "Proved: " in str(report)
    errors = run_script("jax", "use_flax_files.py", ports, MODELS)
    assert errors.keys() == PORTS.keys() and max(errors.values()) < 1e-4


@pytest.mark.parametrize("function", ["images_in_linen", "images_in_nnx"])
def test_a_flax_model_is_ported_to_torch(ports, tmp_path, function):
    there, models = tmp_path / "there.msgpack", models_for(ports, function)
    converter.convert(ports / "images.pt", there, **models)
    back = {"source_model": models["target_model"], "target_model": models["source_model"]}
    report = converter.convert(
        there, tmp_path / "back.pt", input_shape="2x8x8x3", level="forward", **back
    )
    assert_forward_parity(report.verification)
    assert not converter.diff(ports / "images.pt", tmp_path / "back.pt")["changed"]


def test_a_rewrite_that_differs_is_told_where(ports, tmp_path):
    models = models_for(ports, "images_with_another_epsilon")
    with pytest.raises(converter.MappingError, match=r"BatchNorm_0(?s:.*)epsilon"):
        converter.convert(ports / "images.pt", tmp_path / "out.msgpack", **models)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "model", ["bert.masked_lm", "gpt2.causal_lm", "resnet+transformers.classification"]
)
def test_transformers_opens_a_flax_folder(models, tmp_path, model):
    report = converter.convert(models / model, f"{tmp_path}/out/", "flax", level="load")
    assert (
        "FlaxAutoModel" in str(report) and "Flax" in report.verification.levels["load"]["summary"]
    )
