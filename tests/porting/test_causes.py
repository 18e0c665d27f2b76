"""A cause is named only where computing it gives the tensor."""

import math

import numpy as np
import pytest

from converter.porting.by_running.causes import cause_before
from converter.porting.by_running.layouts import laid_out_like, moved_blocks

RANDOM = np.random.default_rng(0)
X, SKIP, OTHER = (3 * RANDOM.standard_normal((2, 3, 8, 8), "f4") for _ in range(3))
RELU, GELU = np.maximum(X, 0), X * (1 + np.vectorize(math.erf)(X / 2**0.5)) / 2
TANH_GELU = X * (1 + np.tanh(math.sqrt(2 / math.pi) * (X + 0.044715 * X**3))) / 2
WINDOWS = X.reshape(2, 3, 4, 2, 4, 2)
FRAMED = np.pad(OTHER[..., 1:-1, 1:-1], [(0, 0), (0, 0), (1, 1), (1, 1)], "edge")


@pytest.mark.parametrize(
    ("source", "target", "says"),
    [
        (RELU, X, "only the source applies `relu`"),
        (RELU, X.clip(0, 6), "`relu`, and the target `relu6`"),
        (GELU, TANH_GELU, "the exact GELU, and the target GELU's tanh approximation"),
        (np.maximum(X + SKIP, 0), RELU, "`relu` after a skip connection, and the target `relu`"),
        (X + SKIP, 0.2 * X + SKIP, "a scale of 0.2 on the last layer"),
        (WINDOWS.max((3, 5)), WINDOWS.mean((3, 5)), "max pooling (window 2, stride 2"),
        (X.mean((2, 3)), X.max((2, 3)), "average pooling, and the target a global max pooling"),
        (OTHER, OTHER / 255 - 0.5, "a scale of 0.003922 and a shift of -0.5"),
        (OTHER, FRAMED, "only the border differs"),
        (OTHER, OTHER[:, ::-1], "the same values in another order"),
    ],
)
def test_a_cause_is_found(source, target, says):
    assert says in cause_before(source, target, [X, SKIP])


@pytest.mark.parametrize(
    ("source", "target"),
    [(RELU, OTHER), (RELU, np.maximum(SKIP, 0)), (OTHER, OTHER**3), (X, X * np.nan), (X, X[:1])],
)
def test_none_is_made_up(source, target):
    assert cause_before(source, target, [X, SKIP]) == ""


def test_a_tensor_gets_the_other_models_axes_and_padding():
    last = np.moveaxis(X, 1, -1)
    padded = np.pad(last, [(0, 0), (0, 1), (0, 1), (0, 0)])
    assert np.array_equal(laid_out_like(X, 2 * padded, (1, -1)), padded)
    assert np.array_equal(laid_out_like(padded, X, (-1, 1)), X)


def joined(blocks, order):
    return np.concatenate([blocks[at] for at in order], 1)


def test_a_dead_channel_stays_with_its_block():
    blocks = [RANDOM.standard_normal((2, size, 4, 4)) for size in (3, 4, 5)]
    blocks[0][:, 0] = blocks[2][:, 0] = 0
    found = moved_blocks(joined(blocks, (0, 1, 2)), joined(blocks, (2, 1, 0)))
    assert found == ((3, 4, 5), (2, 1, 0))


def test_no_order_is_guessed_where_dead_channels_allow_two():
    blocks = [RANDOM.standard_normal((2, 3, 4, 4)) for _ in range(4)]
    for block in blocks:
        block[:, 0] = block[:, -1] = 0
    assert moved_blocks(joined(blocks, range(4)), joined(blocks, (0, 2, 1, 3))) is None
