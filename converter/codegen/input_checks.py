"""The function with which a written model refuses inputs that are outside what was traced."""

from __future__ import annotations

import ast
import math
from collections.abc import Collection, Mapping, Sequence
from functools import reduce

from ..frameworks.child.traces import Size, Trace
from . import syntax

CHECK = "check_inputs"
_LONGEST = 120  # characters of the conditions that a message repeats
_ON_TENSORS = {
    "Or": "({} | {})", "And": "({} & {})", "max": "larger({}, {})", "min": "smaller({}, {})",
    "math.floor": "({} // 1)", "math.trunc": "({} // 1)", "int": "({} // 1)",
    "math.ceil": "(-(-{} // 1))", "float": "{}",
}  # fmt: skip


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


def check_of(trace: Trace, images: Collection[str], spelled: Mapping[str, str]) -> str:
    """Return the function's code. It takes the inputs in the order of `trace.axes`.

    `spelled` is a table's syntax. Where sizes may be tensors, its `condition` gets each test.
    """
    condition = spelled.get("condition")
    order, free = list(trace.axes), free_sizes(trace.axes)
    wanted = ", ".join(f"[{', '.join(map(str, shape))}]" for shape in trace.axes.values())
    tests = [f"shapes == [{wanted}]", *trace.conditions]
    if condition:
        equalities = [
            f"shapes[{order.index(name)}][{axis}] == {size}"
            for name, shape in trace.axes.items()
            for axis, size in enumerate(shape)
            if free.get(str(size)) != (name, axis)
        ]
        tests = [f"{condition}({_on_tensors(test)})" for test in (*equalities, *trace.conditions)]
    test = " and ".join(f"({test})" for test in tests) or "True"
    sizes = [
        f"{size} = shapes[{order.index(name)}][{axis}]"
        for size, (name, axis) in free.items()
        if size in syntax.names_in(syntax.parsed(test))
    ]
    moves = [f"shapes[{at}].insert(1, shapes[{at}].pop())" for at in map(order.index, images)]
    lines = [
        f"def {CHECK}(*inputs{', channels_last' * bool(images)}):",
        '    """Raise if the inputs are outside what was traced."""',
        *[f"    if {spelled.get('unchecked')}: return"] * ("unchecked" in spelled),
        f"    shapes = [{spelled['shape']} for x in inputs]",
        f"    if [len(shape) for shape in shapes] == {[len(own) for own in trace.axes.values()]}:",
        *["        if channels_last:"] * bool(images),
        *(f"            {move}" for move in moves),
        *(f"        {size}" for size in sizes),
        f"        if {test}:",
        "            return",
        *["    shapes = [list(x.shape) for x in inputs]"] * bool(images or condition),
        '    raise ValueError(f"Inputs of {shapes} are outside what was traced: {TRACED}")',
    ]
    return "\n".join(lines)


def _on_tensors(test: str) -> str:
    """Return a test on sizes with only the operations that a tensor of floats has too."""

    def rewrite(node: ast.AST) -> ast.AST | None:
        if not isinstance(node, (ast.BoolOp, ast.Call)):
            return None
        operands = node.values if isinstance(node, ast.BoolOp) else node.args
        word = type(node.op).__name__ if isinstance(node, ast.BoolOp) else syntax.text_of(node.func)
        if word not in _ON_TENSORS:
            return None
        first, *others = (f"({_on_tensors(syntax.text_of(own))})" for own in operands)
        return syntax.parsed(reduce(_ON_TENSORS[word].format, others or [""], first))

    return syntax.text_of(syntax.rewritten(syntax.parsed(test), rewrite))
