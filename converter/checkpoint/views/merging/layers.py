"""Merges one layer's update into its weight."""

from math import prod

from ....common.errors import SourceError
from ....formats.lora.adapter import Rows, Update
from ....tensors import boxes, views
from ....tensors.computed import Combined, WeightNorm, cast
from ....tensors.dtypes import FLOAT32
from ....tensors.low_rank import Updated
from ....tensors.tensor import Tensor


def other_base(label: str, problem: str, base: str) -> SourceError:
    """The error for an adapter that does not fit the weights. `base` is what its config names."""
    return SourceError(
        f"{label}: the adapter is for another base: {problem}.",
        f"Merge it into the model that it was trained on{f', which is {base}' if base else ''}.",
    )


def merged_weight(weight: Tensor, update: Update, is_square_turned: bool) -> Tensor:
    """In float32. Raises ValueError, with the reason, where the shapes do not fit."""
    down, up = update.down, update.up
    rank, inputs = down.shape[0], prod(down.shape[1:])
    if up.shape[1:2] != (rank,) or up.count != up.shape[0] * rank:
        raise ValueError(f"has matrices of {boxes.show(down.shape)} and {boxes.show(up.shape)}")
    shape, is_turned = (up.shape[0], *down.shape[1:]), update.is_turned
    if (
        is_turned is False
        and weight.shape[:2] == shape[:2]
        and weight.count == prod(shape[:2]) == prod(shape)
    ):
        shape = weight.shape  # kohya stores a 1x1 convolution and a linear layer for one another
    if is_turned is None:
        is_turned = is_square_turned if shape == shape[::-1] else weight.shape != shape
    if weight.shape != (shape[::-1] if is_turned else shape) or not weight.dtype.is_float:
        wanted = boxes.show(shape[::-1] if update.is_turned else shape)
        raise ValueError(
            f"is {weight.dtype} {boxes.show(weight.shape)}, but its update is {wanted}"
        )
    left, right = views.reshape(up, (shape[0], rank)), views.reshape(down, (rank, inputs))
    if is_turned:
        left, right = views.permute(right, (1, 0)), views.permute(left, (1, 0))
    matrix = views.reshape(weight, (left.shape[0], right.shape[1]))
    result: Tensor = Updated(matrix, left, right, update.scale)
    if update.magnitude:  # DoRA gives each output's weights a length of their own
        if update.magnitude.count != shape[0]:
            raise ValueError(f"has {shape[0]} outputs, but {update.magnitude.count} magnitudes")
        lengths = views.reshape(update.magnitude, (1, shape[0]) if is_turned else (shape[0], 1))
        result = WeightNorm(result, lengths)
    return views.reshape(result, weight.shape)


def stack_orientation(stack: Tensor, update: Update) -> bool | None:
    """Return whether each expert of a stack is (in, out), which squares do not show.

    Raises ValueError where the update fits the stack neither way round.
    """
    sides = (update.up.shape[0], update.down.shape[-1])
    if len(stack.shape) not in (2, 3) or stack.shape[-2:] not in (sides, sides[::-1]):
        raise ValueError(f"is {boxes.show(stack.shape)}, but its update is {boxes.show(sides)}")
    if update.down.shape[0] != prod(stack.shape[:-2]) * update.rank:
        raise ValueError(f"is {boxes.show(stack.shape)}, but its update has other experts")
    return None if sides[0] == sides[1] else stack.shape[-2:] != sides


def merged_stack(stack: Tensor, update: Update, is_turned: bool) -> Tensor:
    """Merge an update into stacked experts, in float32.

    `down` lists one expert's rows after another's, while `up` interleaves their columns.
    """
    if len(stack.shape) == 2:
        return merged_weight(stack, update, False)
    experts = stack.shape[0]
    downs = views.reshape(update.down, (experts, update.rank, update.down.shape[1]))
    ups = views.permute(
        views.reshape(update.up, (update.up.shape[0], update.rank, experts)), (2, 0, 1)
    )
    merged = []
    for at in range(experts):
        of_expert = update._replace(down=views.entry(downs, at), up=views.entry(ups, at))
        merged.append(merged_weight(views.entry(stack, at), of_expert, is_turned))
    return views.stack(merged)


def with_rows(table: Tensor, rows: Rows, name: str) -> Tensor:
    """Return a table with some of its rows replaced. Raises as `merged_weight` does."""
    is_inside = all(0 <= at < table.shape[0] for at in rows.places)
    if rows.values.shape != (len(rows.places), *table.shape[1:]) or not is_inside:
        raise ValueError(f"is {boxes.show(table.shape)}, which the trained tokens do not fit")
    values, parts, start = cast(rows.values, table.dtype, name, False), [], 0
    for place, at in sorted({place: at for at, place in enumerate(rows.places)}.items()):
        parts += [views.narrow(table, 0, start, place - start), views.narrow(values, 0, at, 1)]
        start = place + 1
    return views.concatenate([*parts, views.narrow(table, 0, start, table.shape[0] - start)])


def merged_bias(bias: Tensor | None, update: Update) -> Tensor:
    """In float32, for an update that has a bias. Raises as `merged_weight` does."""
    if bias is None or update.bias is None or bias.shape != update.bias.shape:
        raise ValueError("has no bias that the adapter's could be added to")
    wide = cast(bias, FLOAT32, "", True)
    return Combined(lambda weight, added: weight + added * update.scale, wide, update.bias)
