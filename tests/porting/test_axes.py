import numpy as np
import pytest

from converter.planning.links.link import Link, value_of
from converter.porting.axes import rearrangements
from converter.tensors.tensor import InMemory
from converter.tensors.values import Value

VALUES = np.arange(48, dtype="f4")


@pytest.mark.parametrize(
    ("before", "after", "expected", "by_numpy"),
    [
        ((6, 8), (8, 6), (0, 1), lambda x: x.T),
        ((6, 8), (8, 2, 3), (1, 0), lambda x: x.T.reshape(8, 2, 3)),
        ((2, 3, 8), (8, 6), (2, 0, 1), lambda x: x.reshape(6, 8).T),
        ((8, 2, 3), (6, 8), (2, 1, 0), lambda x: x.reshape(8, 6).T),
        ((2, 8, 3), (6, 8), (2, 1, 0), lambda x: x.swapaxes(1, 2).reshape(6, 8)),
        ((3, 1, 4, 4), (4, 4, 3, 1), (2, 3, 1, 0), lambda x: x.transpose(2, 3, 0, 1)),
        ((48,), (1, 1, 48), (0,), lambda x: x[None, None]),
    ],
)
def test_the_likeliest_rearrangement_is_the_usual_one(before, after, expected, by_numpy):
    source = VALUES.reshape(before)
    moved = rearrangements(before, after, expected)[0]
    link = Link("b", ("a",), write=moved.text, sizes=moved.sizes)
    made = value_of(link, {"a": Value.stored("a", InMemory(source))}).tensor.numpy()
    np.testing.assert_array_equal(made, by_numpy(source), strict=True)


def test_an_axis_may_be_split_and_its_halves_parted():
    texts = [own.text for own in rearrangements((10, 7), (2, 7, 5), (0, 1))]
    assert texts == ["(heads c) b -> heads b c", "(heads a) b -> a b heads"]


def test_a_square_matrix_may_lie_either_way():
    assert [own.text for own in rearrangements((4, 4), (4, 4), (1, 0))] == ["a b -> b a", ""]
