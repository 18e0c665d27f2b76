"""The conditions on the free sizes under which a trace computes what its model does."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from typing import Any

sympy = importlib.import_module("sympy")
_printers = importlib.import_module("torch.utils._sympy.printers")
_HUGE = 2**30  # a bound beyond this only picks the width of an index
_USUAL_MOST = 4096  # sizes that are tried to see whether a condition ever fails


def conditions_of(guards: Iterable[tuple[Any, Any]], shapes: Any, free: set[str]) -> list[str]:
    """Return Python expressions in the tracer's symbols. Each guard comes with its operator."""
    kept: dict[object, str] = {}
    for guard, operator in guards:
        if guard in (True, False):
            continue
        for part in sympy.And.make_args(guard.xreplace(shapes.replacements)):
            symbols = sorted(part.free_symbols, key=str)
            if not symbols or not {*map(str, symbols)} <= free:
                continue
            if operator is None or _limits_the_model(part, operator):
                code = _printers.PythonPrinter().doprint(part)
                if (key := _behaviour(code, symbols)) and len(code) < len(
                    kept.get(key, code + " ")
                ):
                    kept[key] = code
    return list(kept.values())


def _limits_the_model(guard: Any, operator: Any) -> bool:
    """An operator also guards its choice of a kernel or of strides, and sizes of 0 and 1."""
    if "conv" in operator.__name__ or not isinstance(guard, sympy.core.relational.Relational):
        return False
    if isinstance(guard, sympy.Eq):
        return True
    if isinstance(guard, sympy.Ne):
        return False
    if guard.gts.is_number:
        return bool(guard.gts < _HUGE)
    return "slice" in operator.__name__ and not guard.lts.is_number


def _behaviour(code: str, symbols: list[Any]) -> object:
    """Return what is the same for conditions that mean the same; None for one that always holds."""
    if len(symbols) > 1:
        return code
    holds = eval(f"lambda {symbols[0]}: {code}", {"math": importlib.import_module("math")})
    failing = []
    for size in (*range(1, _USUAL_MOST), _HUGE):
        try:
            failing += [] if holds(size) else [size]
        except ZeroDivisionError:  # no model takes a size that leaves it an empty axis
            continue
    return (str(symbols[0]), *failing, code if failing == [_HUGE] else "") if failing else None
