"""Lines up the methods of a class's instances, which may run different statements."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from .parts import Part


class Row(NamedTuple):
    """One statement, as each of the instances that run it has it."""

    key: str
    by_part: dict[Part, ast.AST]


def aligned(keyed: Mapping[Part, Sequence[tuple[str, ast.AST]]]) -> list[Row]:
    """Return rows in which each instance finds just its own statements, in its own order."""
    rows: list[Row] = []
    for part, statements in keyed.items():
        keys = [row.key for row in rows], [key for key, _ in statements]
        merged: list[Row] = []
        for kind, start, end, own_start, own_end in _differences(*keys):
            own = statements[own_start:own_end]
            if kind == "equal":
                for row, (_, statement) in zip(rows[start:end], own):
                    row.by_part[part] = statement
            merged += rows[start:end]
            merged += [Row(key, {part: statement}) for key, statement in own if kind != "equal"]
        rows = merged
    return rows


def _differences(first: list[str], second: list[str]) -> Sequence[tuple[str, int, int, int, int]]:
    return SequenceMatcher(None, first, second, autojunk=False).get_opcodes()


def runs_of(rows: list[Row]) -> list[tuple[frozenset[Part], list[Row]]]:
    """Return the stretches of rows that the same instances run."""
    runs: list[tuple[frozenset[Part], list[Row]]] = []
    for row in rows:
        if not runs or runs[-1][0] != row.by_part.keys():
            runs.append((frozenset(row.by_part), []))
        runs[-1][1].append(row)
    return runs
