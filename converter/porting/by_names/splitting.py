"""Splits a linear layer that holds q, k and v where the other model keeps them apart."""

from collections import Counter
from dataclasses import replace

from ...common.names import split_leaf
from ...registry import words
from ..fusion import Fusion
from .units import NamedUnit

_QKV = ["query", "key", "value"]


def split_fused(
    sources: list[NamedUnit], targets: list[NamedUnit], conventions: tuple[str, str]
) -> tuple[list[NamedUnit], list[NamedUnit]]:
    """Split the fused layers that the other model keeps apart, or may interleave."""
    interleaving = [
        any(words.may_interleave(unit.module, convention) for unit in units)
        for units, convention in zip((sources, targets), conventions)
    ]
    names = [
        {split_leaf(u.module)[1] for u in units if words.fused_parts(u.module)}
        for units in (sources, targets)
    ]
    always = any(interleaving) and names[0] != names[1]
    return _split_side(sources, targets, always), _split_side(targets, sources, always)


def _split_side(
    side_units: list[NamedUnit], other: list[NamedUnit], always: bool
) -> list[NamedUnit]:
    """Return one model's units, with each fused layer split that the other model keeps apart."""
    surplus = Counter(unit.kinds.get("linear") for unit in side_units)
    surplus.subtract(unit.kinds.get("linear") for unit in other)
    if not always and not any(count > 0 for shapes, count in surplus.items() if shapes):
        return side_units
    siblings = _named_siblings(other)
    known = {
        u.kinds.get("linear")
        for u in (*other, *(u for u in side_units if words.fused_parts(u.label)))
    }
    result = []
    for unit in side_units:
        shapes = unit.kinds.get("linear")
        parts = words.fused_parts(unit.label)
        # With no telling name, only a shape that the other model lacks altogether is enough.
        is_fused = (always or surplus[shapes] > 0) if parts else shapes not in known
        if shapes is None or unit.part or not is_fused:
            result.append(unit)
            continue
        rows = _rows(dict(shapes)["weight"], parts or _QKV, siblings, may_be_equal=bool(parts))
        result += _split(unit, parts or _QKV, rows) if rows else [unit]
    return result


def _named_siblings(units: list[NamedUnit]) -> list[dict[str, tuple[int, ...]]]:
    """Return, for each parent, the shapes of the linear layers below it by their words."""
    groups: dict[str, dict[str, tuple[int, ...]]] = {}
    for unit in units:
        if "linear" in unit.kinds:
            parent, last = split_leaf(unit.label)
            shape = dict(unit.kinds["linear"])["weight"]
            groups.setdefault(parent, {}).update(dict.fromkeys(words.parse(last).words, shape))
    return list({tuple(sorted(group.items())): group for group in groups.values()}.values())


def _rows(
    shape: tuple[int, ...],
    parts: list[str],
    siblings: list[dict[str, tuple[int, ...]]],
    may_be_equal: bool,
) -> list[int]:
    for group in siblings:
        rows = [group[part][0] for part in parts if group.get(part, ())[1:] == shape[1:]]
        if len(rows) == len(parts) and sum(rows) == shape[0]:
            return rows
    is_even = may_be_equal and shape[0] and shape[0] % len(parts) == 0
    return [shape[0] // len(parts)] * len(parts) if is_even else []


def _split(unit: NamedUnit, parts: list[str], rows: list[int]) -> list[NamedUnit]:
    shares = Fusion(tuple(rows)).shares
    return [
        replace(
            unit,
            part=f"{at + 1}/{len(parts)}",
            label=f"{split_leaf(unit.label)[0]}.{part}",
            kinds={"linear": tuple((role, (count, *s[1:])) for role, s in unit.kinds["linear"])},
            position=unit.position + at / len(parts),
            shares=shares if len(set(shares)) > 1 else (),
        )
        for at, (part, count) in enumerate(zip(parts, rows))
    ]
