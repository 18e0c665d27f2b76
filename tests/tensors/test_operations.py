"""Each operation against numpy, and against its own inverse."""

import numpy as np
import pytest
from support.builders import same

from converter.planning.saved import steps
from converter.tensors import operations as ops
from converter.tensors.dtypes import DTYPES
from converter.tensors.tensor import InMemory
from converter.tensors.values import Value

F16, F32, I32 = DTYPES["float16"], DTYPES["float32"], DTYPES["int32"]
X, Y = np.random.default_rng(0).standard_normal((2, 12, 4)).astype("f4")
HALF, WHOLE = X.astype("f2"), np.arange(6, dtype="f4")


def applied(operation, *arrays):
    return operation.apply(*map(InMemory, arrays)).numpy()


REVERSIBLE = [
    (ops.Tie(), X, X, "share it with a tied layer"),
    (ops.Transpose(), X, X.T, "put its axes in the order 1, 0"),
    (ops.Transpose((2, 0, 1)), X.reshape(2, 6, 4), X.reshape(2, 6, 4).transpose(2, 0, 1), "2, 0"),
    (ops.Reshape((12, 4), (3, 16)), X, X.reshape(3, 16), "reshape 12x4 to 3x16"),
    (ops.ReorderGates((1, 2, 0)), X, np.concatenate([X[4:], X[:4]]), "gates in the order 1, 2, 0"),
    (
        ops.ReorderPixels(0, 3, True),
        X,
        X.reshape(3, 4, 4).transpose(1, 0, 2).reshape(12, 4),
        "list the image of 3 channels on axis 0 by pixel",
    ),
    (ops.CastFloats(F16, F32), HALF, HALF.astype("f4"), "cast float16 to float32"),
    (ops.CastExactly(F32, I32), WHOLE, WHOLE.astype("i4"), "changing no value"),
]


@pytest.mark.parametrize(("operation", "before", "after", "told"), REVERSIBLE)
def test_an_operation_does_what_it_says_and_its_inverse_undoes_it(operation, before, after, told):
    assert same(applied(operation, before), after)
    assert same(applied(operation.inverse(), after), before)
    assert told in str(operation)


def test_parts_that_alternate_by_head_are_joined_and_split_again():
    join = ops.Join((12, 4), 2)
    joined = applied(join, X, Y[:4])
    assert same(joined, np.concatenate([X[:6], Y[:2], X[6:], Y[2:4]]))
    assert same(applied(join.inverse(0), joined), X)
    assert same(applied(join.inverse(1), joined), Y[:4])
    assert join.inverse(1).inverse() == join


def test_padding_is_undone_by_cutting():
    pad = ops.PadRows(0, 5)
    padded = applied(pad, X[:5], Y)
    assert same(padded, np.concatenate([X[:5], Y[5:]]))
    assert same(applied(pad.inverse(), padded), X[:5])


def test_a_sum_comes_apart_into_summands_with_the_same_sum():
    total = applied(ops.Add(), X, Y)
    parts = [applied(ops.Add().inverse(part), total) for part in (0, 1)]
    assert same(total, X + Y) and same(parts[0] + parts[1], total)


@pytest.mark.parametrize(
    "operation",
    [ops.CastFloats(F32, F16), ops.CutRows(0, 3), ops.FoldMask(), ops.FoldWeightNorm((12, 1))],
)
def test_what_loses_values_has_no_inverse(operation):
    assert operation.inverse() is None


def test_an_operation_cannot_be_changed():
    with pytest.raises(AttributeError):
        ops.Transpose().axes = (0, 1)


def kinds_below(kind):
    return {kind}.union(*map(kinds_below, kind.__subclasses__()))


def test_every_operation_has_a_description_and_a_name_in_saved_plans():
    usable = {kind for kind in kinds_below(ops.Operation) if kind.apply is not ops.Operation.apply}
    assert usable == set(steps._OPERATIONS.values())
    assert [kind for kind in usable if kind.__str__ is ops.Operation.__str__] == []


def test_a_value_is_made_again_from_other_tensors():
    stored = Value.stored("w", InMemory(X))
    value = stored.then(ops.Transpose()).cast(F16, "w", allow_overflow=False)
    assert value.words == ["transpose", "cast"] and value.sources == ("w",)
    assert same(value.replayed({"w": InMemory(Y)}).numpy(), Y.T.astype("f2"))
    assert same(value.replayed({"w": InMemory(Y)}, without=ops.CASTS).numpy(), Y.T)
