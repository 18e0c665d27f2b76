"""Works out which rows and columns of a matrix share each of its scales."""

from ....common.lazy import np
from ....tensors import boxes, views
from ....tensors.boxes import Shape
from ....tensors.coded import Scales, as_bytes
from ....tensors.dtypes import DTYPES
from ....tensors.tensor import Tensor
from .stored import StoredModel

_USUAL_BLOCK = (128, 128)
_POWER_OF_TWO = DTYPES["float8_e8m0fnu"]


def _stated_blocks(model: StoredModel, shape: Shape) -> list[Shape]:
    """The blocks that the config allows. It may have another for each group of layers."""
    blocks = [tuple(size) for size in [model.settings.weight_block_size] if size]
    for scheme in model.settings.weight_schemes:
        structure, width = scheme.block_structure, scheme.group_size or 0
        if isinstance(structure, str):
            structure = [int(side) for side in structure.split("x")]
        blocks.append(tuple(structure) if structure else (1, width if width > 0 else shape[1]))
    if not all(len(block) == 2 and min(block) > 0 for block in blocks):
        raise ValueError("a block has no size")
    return blocks


def scales_of(model: StoredModel, name: str, stored: Tensor, shape: Shape) -> Scales:
    """The scales called `name`, or one expert's of them, for a matrix of this shape."""
    if stored.dtype.name == "uint8" and stored.shape:  # only their exponents
        stored = as_bytes(stored, _POWER_OF_TWO)
    if not stored.dtype.is_float:
        raise model.fault(name, f"is {stored.dtype}, but scales are floats")
    if stored.count == 1:
        return Scales(views.reshape(stored, (1, 1)), shape)
    grid = (*stored.shape, 1)[:2] if len(stored.shape) < 3 else ()
    stated = _stated_blocks(model, shape)
    candidates = stated or [(1, shape[1])]
    if not stated and grid and all(grid):
        even = tuple(size // count for size, count in zip(shape, grid) if size % count == 0)
        if name.endswith(("_inv", ".scale")):  # only these names are used for blocks of rows
            candidates += [_USUAL_BLOCK, even]
        elif even[:1] == (1,):
            candidates.append(even)
    fitting = {
        tuple(map(min, block, shape))
        for block in candidates
        if len(block) == 2 and grid == tuple(-(-size // side) for size, side in zip(shape, block))
    }
    if len(fitting) > 1:
        sizes = " or ".join(map(boxes.show, sorted(fitting)))
        raise model.fault(name, f"may be for blocks of {sizes}, and no config.json says which")
    if not fitting:
        blocks = f" in blocks of {' or '.join(map(boxes.show, stated))}" if stated else ""
        raise model.fault(
            name,
            f"has the shape {boxes.show(stored.shape)}, which does not fit a weight of "
            f"{boxes.show(shape)}{blocks}",
        )
    return Scales(views.reshape(stored, grid), fitting.pop())


def with_groups(model: StoredModel, scales: Scales, name: str, columns: int) -> Scales:
    """With each column's group taken from the tensor `name`, where they are not in runs."""
    groups = model.need(name, "int", 1)
    model.require_shape(name, (columns,))
    numbers, count = groups.numpy(), scales.values.shape[1]
    if numbers.min() < 0 or numbers.max() >= count:
        raise model.fault(name, f"names a group outside the {count} that have scales")
    width = max(1, int((numbers == 0).sum()))
    if count == -(-columns // width) and (numbers == np.arange(columns) // width).all():
        return scales._replace(block=(1, width))
    return scales._replace(block=(1, columns), groups=groups)
