"""Written Keras and NNX models, as their users train, save and serve them."""

from pathlib import Path

import numpy as np
import pytest
from support.frameworks import run_script, written_by
from support.written_models import COMPILING, keeping_the_targets, verify_command

import weightferry
from converter.cli import main
from converter.codegen import axis_order
from converter.formats.keras.attributes import RESERVED

pytestmark = pytest.mark.integration
MODELS = Path(__file__).parents[1] / "models/to_write.py"
saves = written_by("torch", MODELS)


def write(saves, name, out, to):
    flags = {"source_model": f"{MODELS}:{name}", "write_model": True}
    with keeping_the_targets():
        return weightferry.convert(saves / f"{name}.pt", f"{out}/", to=to, **flags)


@pytest.fixture(scope="module")
def written(saves, tmp_path_factory):
    """The folder, with the report for each target and model."""
    folder = tmp_path_factory.mktemp("written")
    cells = [(to, name) for to in COMPILING for name in ("tagger", "segmenter")]
    return folder, {(to, name): write(saves, name, folder / to / name, to) for to, name in cells}


@pytest.fixture(scope="module")
def in_torch(saves):
    return run_script("torch", "use_sources_of_written.py", MODELS, saves)


def used(framework, to, written, scratch, in_torch, **environment):
    folders = (written[0] / to / name for name in ("tagger", "segmenter"))
    seen = run_script(framework, f"use_written_{to}.py", *folders, scratch, **environment)
    for name, expected in in_torch.items():
        np.testing.assert_allclose(seen.pop(name), expected, atol=1e-4)
    return seen


@pytest.mark.parametrize(
    ("framework", "backend"),
    [("tensorflow", "tensorflow"), ("jax", "jax"), ("tensorflow", "torch")],
)
def test_a_keras_model_fits_saves_and_exports(written, in_torch, tmp_path, framework, backend):
    seen = used(framework, "keras", written, tmp_path, in_torch, KERAS_BACKEND=backend)
    assert "takes ids, mask, and nothing else" in seen.pop("other_key")
    assert "outside what was traced" in seen.pop("wrong_order")
    # No attribute of a source's may hide one of Keras's, or be hidden by it.
    assert {*seen.pop("attributes")} <= RESERVED
    if backend == "tensorflow":
        assert seen["exports"] and "length <= 20" in seen.pop("too_long_for_the_export")
    assert len(seen) > 8 and all(own is True for own in seen.values()), seen


def test_an_nnx_model_compiles_trains_and_saves(written, in_torch, tmp_path):
    seen = used("jax", "nnx", written, tmp_path, in_torch)
    assert len(seen) > 6 and all(own is True for own in seen.values()), seen


@pytest.mark.parametrize("to", COMPILING)
def test_images_are_transposed_only_at_the_ends_and_flattened_by_pixel(written, to):
    code = (written[0] / to / "segmenter/model.py").read_text()
    classes = code[code.index("class AdaptiveAvgPool2d") :]
    assert classes.count("transpose(") == classes.count("if self.channels_last") == 2
    words = verify_command(written[1][to, "segmenter"])
    assert "vote.3.weight=4" in words
    assert main([*words, "--level", "backward"]) == 0


def test_an_output_whose_channels_stay_last_is_not_written(saves, tmp_path, monkeypatch):
    monkeypatch.setattr(axis_order._Pass, "_returned", lambda self, ref, _: self._forms.made(ref))
    with pytest.raises(weightferry.MappingError, match="2x4x18x22 in the source and 2x18x22x4"):
        write(saves, "segmenter", tmp_path / "out", "nnx")
