"""Where a subclassed Keras model's tensors lie. `integration/codegen` has Keras load them."""

import numpy as np
import pytest
from support.builders import saved

import weightferry
from converter.formats.keras.attributes import paths_of


def test_keras_own_layers_get_positions_and_other_tensors_their_names():
    names = (
        "a.0.output.bias a.0.output.kernel a.token a.gamma head.bias weights layers.0.embeddings"
    )
    assert paths_of(names.split()) == {
        "a.0.output.kernel": "a/0/output_/vars/0",
        "a.0.output.bias": "a/0/output_/vars/1",
        "a.token": "a/vars/token",
        "a.gamma": "a/vars/gamma",
        "head.bias": "head/vars/bias",
        "weights": "vars/weights",
        "layers.0.embeddings": "layers_/0/vars/0",
    }


@pytest.mark.parametrize("name", ["a/b.kernel", "a..kernel"])
def test_a_name_that_is_no_path_of_attributes_is_refused(name):
    with pytest.raises(weightferry.OutputError, match="--rename"):
        paths_of([name])


def test_the_file_keeps_the_names_and_converts_back(tmp_path):
    random = np.random.default_rng(0)
    shapes = {"output.weight": (3, 4), "output.bias": (3,), "metrics.token": (5,)}
    tensors = {name: random.standard_normal(shape, "f4") for name, shape in shapes.items()}
    source, file = saved(tmp_path, tensors, "net.safetensors"), tmp_path / "net.weights.h5"
    weightferry.convert(source, file, to="keras-subclass")
    assert np.array_equal(weightferry.load(file)["output.kernel"], tensors["output.weight"].T)
    weightferry.convert(file, tmp_path / "back.safetensors")
    back = weightferry.load(tmp_path / "back.safetensors")
    assert back.keys() == tensors.keys()
    assert all(np.array_equal(back[name], values) for name, values in tensors.items())
