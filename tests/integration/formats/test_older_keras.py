"""Layers as Keras 2 and TensorFlow 1 save them, frozen graphs, and Keras 3's int8."""

import numpy as np
import pytest
from support.builders import assert_same_tensors
from support.frameworks import run_script, written_by

import converter

pytestmark = pytest.mark.integration

SOURCES = {
    "keras 2 h5": "model.h5",
    "keras 2 archive": "model.keras",
    "keras 2 checkpoint": "model.ckpt",
    "keras 3 weights": "model.weights.h5",
    "cell": "model.ckpt",
    "cell with its graph": "model.ckpt",
}


saves = written_by("tensorflow", "port_older_keras.py", "write")


def test_cells_attention_and_separable_convolutions_compute_the_same_in_torch(saves):
    for case, name in SOURCES.items():
        folder = saves / case
        report = converter.convert(folder / name, folder / "out.pt", like=folder / "fresh.pt")
        assert any("forget_bias" in text for text in report.warnings) == (case == "cell")
    errors = run_script("torch", "port_older_keras.py", "run", saves)
    assert errors.keys() == SOURCES.keys() and max(errors.values()) < 1e-4, errors


@pytest.mark.parametrize("case", ["keras 2 h5", "keras 2 archive", "keras 3 weights"])
def test_they_return_to_the_same_layers(saves, tmp_path, case):
    source = saves / case / SOURCES[case]
    back = tmp_path / source.name.replace(".keras", ".weights.h5")
    converter.convert(source, tmp_path / "out.pt", like=saves / case / "fresh.pt")
    converter.convert(tmp_path / "out.pt", back, like=source)
    assert_same_tensors(converter.load(back), converter.load(source))


def test_a_frozen_graph_has_the_layers_of_its_model(saves, tmp_path):
    converter.convert(saves / "frozen.pb", tmp_path / "frozen.pt", strip_prefix="net/")
    converter.convert(saves / "unfrozen.h5", tmp_path / "unfrozen.pt")
    assert converter.diff(tmp_path / "frozen.pt", tmp_path / "unfrozen.pt")


def test_int8_gives_the_weights_that_were_quantised(saves, tmp_path):
    with pytest.raises(converter.MappingError, match="--dequantize"):
        converter.convert(saves / "int8.weights.h5", tmp_path / "out.pt")
    ours = converter.load(saves / "int8.weights.h5", dequantize=True)
    theirs = converter.load(saves / "float.weights.h5")
    assert ours.keys() == theirs.keys()
    for name, tensor in theirs.items():
        np.testing.assert_allclose(
            ours[name], tensor, atol=np.abs(tensor).max() / 253, err_msg=name
        )
    with pytest.raises(converter.SourceError, match="mode int8"):
        converter.load(saves / "int4.weights.h5", dequantize=True)
