"""The conditions on the free sizes under which a trace computes what its model does."""

from __future__ import annotations

import importlib
import math
import random
import re
from collections.abc import Iterable, Mapping
from typing import Any

sympy = importlib.import_module("sympy")
_printers = importlib.import_module("torch.utils._sympy.printers")
_HUGE = 2**30  # a bound beyond this only picks the width of an index
_EACH_UP_TO = 2100  # one size takes each value up to this, while the others stay as traced
_MIXED = 2000  # further points, at which all sizes change


def conditions_of(
    guards: Iterable[tuple[Any, Any]], shapes: Any, traced: Mapping[str, int]
) -> list[str]:
    """Return Python expressions in the tracer's symbols. Each guard comes with its operator.

    A model makes hundreds of guards, most of which follow from a few. One is left out if it holds
    at every sampled size that the shorter ones allow.
    """
    codes = set()
    for guard, operator in dict.fromkeys(guards):
        whole = sympy.sympify(guard).xreplace(shapes.replacements)
        for part in sympy.And.make_args(whole):
            symbols = {*map(str, part.free_symbols)}
            is_of_sizes = symbols and symbols <= traced.keys()
            if is_of_sizes and (operator is None or _limits_the_model(part, operator)):
                codes.add(_plain(_printers.PythonPrinter().doprint(part)))
    points, kept = _points(traced), []
    for code in sorted(codes, key=lambda code: (len(code), code)):
        compiled = compile(code, "<condition>", "eval")
        allowed = [point for point in points if _holds(compiled, point)]
        kept += [code] if len(allowed) < len(points) else []
        points = allowed
    return kept


def _limits_the_model(guard: Any, operator: Any) -> bool:
    """An operator also guards its choice of a kernel or of strides, and sizes of 0 and 1."""
    if "conv" in operator.__name__ or not isinstance(guard, sympy.core.relational.Relational):
        return False
    if isinstance(guard, (sympy.Eq, sympy.Ne)):
        return isinstance(guard, sympy.Eq)
    if guard.gts.is_number:
        return bool(guard.gts < _HUGE)
    return "slice" in operator.__name__ and not guard.lts.is_number


def _plain(code: str) -> str:
    """sympy writes a difference as a sum."""
    code = re.sub(r"\(\((-\d+)\) \+ (\w+)\)", r"(\2 + \1)", code)
    return code.replace("+ (-1)*", "- ").replace("+ -", "- ")


def _points(traced: Mapping[str, int]) -> list[dict[str, int]]:
    draw = random.Random(0)
    large = [2**power + 1 for power in range(11, 24)]
    points = [
        {**traced, name: size} for name in traced for size in (*range(1, _EACH_UP_TO), *large)
    ]
    for _ in range(_MIXED):
        unit, side = draw.choice([1, 2, 4, 8, 14, 16, 32, 56, 64]), draw.randint(1, 24)
        sizes = (unit * draw.choice([side, draw.randint(1, 24)]) for _ in traced)
        points.append(
            {name: draw.choice([size, size, traced[name]]) for name, size in zip(traced, sizes)}
        )
    return points


def _holds(condition: Any, point: dict[str, int]) -> bool:
    try:
        return bool(eval(condition, {"math": math}, point))
    except ZeroDivisionError:  # no model takes a size that leaves it an empty axis
        return True
