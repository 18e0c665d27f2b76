"""The function with which a written model refuses inputs that are outside what was traced."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from ..frameworks.child.traces import Size, Trace

CHECK = "check_inputs"
_LONGEST = 120  # characters of the conditions that a message repeats


def described(trace: Trace) -> str:
    """Return the traced inputs in words, as in `x [batch, 3, height, width]`."""
    shapes = ", ".join(f"{name} [{', '.join(map(str, own))}]" for name, own in trace.axes.items())
    conditions = " and ".join(trace.conditions)
    if len(conditions) > _LONGEST:
        return f"{shapes}, at the sizes that {CHECK}() allows"
    return f"{shapes}, where {conditions}" if conditions else shapes


def free_sizes(axes: Mapping[str, Sequence[Size]]) -> dict[str, tuple[str, int]]:
    """Return the first input and axis that has each free size."""
    found: dict[str, tuple[str, int]] = {}
    for name, shape in axes.items():
        for axis, size in enumerate(shape):
            if isinstance(size, str) and size.isidentifier():
                found.setdefault(size, (name, axis))
    return found


def shapes_at(trace: Trace, sizes: Mapping[str, int]) -> dict[str, list[int]] | None:
    """Return the inputs' shapes at these free sizes; None if the written model refuses them."""

    def value_of(formula: Size) -> int:
        return int(eval(str(formula), {"math": math}, dict(sizes)))  # the tracer's own arithmetic

    try:
        is_taken = all(map(value_of, trace.conditions))
    except ZeroDivisionError:
        return None
    return {name: [*map(value_of, own)] for name, own in trace.axes.items()} if is_taken else None


def check_of(trace: Trace) -> str:
    """Return the function's code. It takes the inputs in the order of `trace.axes`."""
    order = list(trace.axes)
    sizes = [
        f"        {size} = shapes[{order.index(name)}][{axis}]\n"
        for size, (name, axis) in free_sizes(trace.axes).items()
    ]
    wanted = ", ".join(f"[{', '.join(map(str, shape))}]" for shape in trace.axes.values())
    tests = " and ".join(f"({test})" for test in (f"shapes == [{wanted}]", *trace.conditions))
    return (
        f"def {CHECK}(*inputs):\n"
        '    """Raise if the inputs are outside what was traced."""\n'
        "    shapes = [list(x.shape) for x in inputs]\n"
        f"    if [len(shape) for shape in shapes] == {[len(own) for own in trace.axes.values()]}:\n"
        f"{''.join(sizes)}"
        f"        if {tests}:\n"
        "            return\n"
        '    raise ValueError(f"Inputs of {shapes} are outside what was traced: {TRACED}")\n'
    )
