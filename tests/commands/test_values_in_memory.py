"""The Python API on values that need no framework."""

import numpy as np
import pytest

import weightferry


def test_a_nested_dict_of_arrays_is_converted(tmp_path):
    weight = np.arange(6, dtype="f4").reshape(2, 3)
    weightferry.convert({"head": {"weight": weight}}, tmp_path / "out.safetensors")
    assert np.array_equal(weightferry.load(tmp_path / "out.safetensors")["head.weight"], weight)


@pytest.mark.parametrize(("value", "words"), [(3, "type int holds no weights"), ({}, "is empty")])
def test_a_value_with_no_weights_is_named(value, words):
    with pytest.raises(weightferry.UsageError, match=words):
        weightferry.inspect(value)
