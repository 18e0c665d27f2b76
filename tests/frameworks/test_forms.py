"""How an example input is read, and filled with the other model's arrays."""

import numpy as np
import pytest

from converter.frameworks.child.forms import Example, filled

X, Y = np.zeros((2, 3, 5, 5)), np.ones((2, 2), "i8")


def example(given, parameters=("x", "y"), required=1):
    return Example(given, parameters, required, lambda v: v if isinstance(v, np.ndarray) else None)


@pytest.mark.parametrize(
    ("given", "required", "call"),
    [
        (X, 1, (["x"], {})),
        ((X, 0.5), 1, (["x", 0.5], {})),
        ([X, Y], 1, ([["x_0", "x_1"]], {})),
        ([X, Y], 2, (["x", "y"], {})),
        ({"y": Y, "x": X}, 1, (["x"], {"y": "y"})),
        ({"image": X, "meta": (Y, None)}, 1, ([{"image": "image", "meta": ("meta_0", None)}], {})),
    ],
)
def test_what_is_returned_says_how_it_is_passed(given, required, call):
    found = example(given, required=required)
    assert filled(found.form, {name: name for name in found.arrays}) == call


def test_an_array_takes_the_input_that_fits_it_and_the_others_stay():
    image = np.arange(150.0).reshape(X.shape)
    matched = example({"sizes": Y, "image": np.moveaxis(X, 1, -1)}).matched({"input": image})
    assert np.array_equal(matched["image"], np.moveaxis(image, 1, -1))
    assert matched["image"].dtype == "f4" and matched["sizes"] is Y
