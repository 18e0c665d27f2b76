"""Rolls statements that differ only in the index of a list of layers into a loop."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import NamedTuple

from . import syntax
from .syntax import names_in, text_of

_INDEX = syntax.name("index")


class _Run(NamedTuple):
    """Repetitions of `body`, in which `index` stands for the numbers from `first`."""

    start: int  # among the statements
    body: list[ast.stmt]
    first: int
    rounds: int
    before: list[ast.stmt]  # what lets the first round start like the others


def with_loops(statements: list[ast.stmt], lengths: Mapping[str, int]) -> list[ast.stmt]:
    """Return the statements with loops. `lengths` has the lists of layers, by their code."""
    items = [_items_in(statement, lengths) for statement in statements]
    rolled: list[ast.stmt] = []
    done = 0
    for at, own in enumerate(items):
        for layers, first in own if at >= done else ():
            following = (n for n in range(at + 1, len(items)) if (layers, first + 1) in items[n])
            period = next(following, at + 1) - at
            starts = range(at, max(done, at - period + 1) - 1, -1)
            runs = [_run_from(statements, start, period, first, lengths) for start in starts]
            run = max(runs, key=lambda run: run.rounds)
            if run.rounds > 1 or (lengths[layers] == 1 and len(own) == 1):
                rolled += [*statements[done : run.start], *run.before, _loop(run, lengths)]
                done = run.start + run.rounds * period
                break
    return [*rolled, *statements[done:]]


def _is_item(node: ast.AST, lengths: Mapping[str, int]) -> bool:
    is_indexed = isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant)
    return is_indexed and text_of(node.value) in lengths  # type: ignore[attr-defined]


def _items_in(statement: ast.stmt, lengths: Mapping[str, int]) -> list[tuple[str, int]]:
    """Return the lists that a statement indexes, with the indexes. The outermost come first."""
    items = [node for node in ast.walk(statement) if _is_item(node, lengths)]
    found = [(text_of(item.value), item.slice.value) for item in items]  # type: ignore[attr-defined]
    return sorted(found, key=lambda item: len(item[0]))


def _general(statements: list[ast.stmt], number: int, lengths: Mapping[str, int]) -> list[ast.stmt]:
    """Return statements with `index` in place of this number, in each list of the module itself."""

    def generalised(node: ast.AST) -> ast.AST | None:
        if isinstance(node, ast.Subscript) and _is_item(node, lengths):
            is_outermost = "[" not in text_of(node.value)
            if is_outermost and text_of(node.slice) == str(number):
                return ast.Subscript(node.value, _INDEX, ast.Load())
        return None

    return [syntax.rewritten(statement, generalised) for statement in statements]


def _run_from(
    statements: list[ast.stmt], start: int, period: int, first: int, lengths: Mapping[str, int]
) -> _Run:
    def round_of(number: int) -> list[ast.stmt]:
        at = start + number * period
        return _general(statements[at : at + period], first + number, lengths)

    body, second, before = round_of(0), round_of(1), list[ast.stmt]()
    if _texts(body) != _texts(second) and (entry := _entry(body, second)):
        body, before = second, [entry]
    rounds = 1
    while _texts(round_of(rounds)) == _texts(body):
        rounds += 1
    return _Run(start, body, first, rounds * any("index" in names_in(own) for own in body), before)


def _texts(statements: list[ast.stmt]) -> list[str]:
    return list(map(text_of, statements))


def _entry(first: list[ast.stmt], second: list[ast.stmt]) -> ast.stmt | None:
    """Return the assignment after which the first round reads as the second, if one does."""
    needs = [_read_before_assigned(own) for own in (first, second)]
    old, new = needs[0] - needs[1], needs[1] - needs[0]
    if len(old) != 1 or len(new) != 1 or len(first) != len(second):
        return None
    (given,), (carried,) = old, new
    changed, is_open = [], True
    for statement in first:
        if is_open and isinstance(statement, ast.Assign):
            value = syntax.renamed(statement.value, {given: syntax.name(carried)})
            statement = ast.Assign(statement.targets, value, lineno=0)
        is_open = is_open and not names_in(statement, ast.Store) & {given, carried}
        changed.append(statement)
    is_carried = any(carried in names_in(statement, ast.Store) for statement in first)
    if is_carried and _texts(changed) == _texts(second):
        return syntax.assignment([carried], syntax.name(given))
    return None


def _read_before_assigned(statements: list[ast.stmt]) -> set[str]:
    read, assigned = set[str](), set[str]()
    for statement in statements:
        read |= names_in(statement) - assigned
        assigned |= names_in(statement, ast.Store)
    return read


def _loop(run: _Run, lengths: Mapping[str, int]) -> ast.For:
    """Loop over the list itself, if the run has one list and all of it."""
    nodes = (node for statement in run.body for node in ast.walk(statement))
    lists = {
        text_of(node.value): node.value
        for node in nodes
        if isinstance(node, ast.Subscript) and text_of(node.slice) == "index"
    }
    (code, layers), *others = lists.items()
    is_whole = not run.first and run.rounds == lengths[code]
    if is_whole and not others:

        def item(node: ast.AST) -> ast.AST | None:
            is_it = isinstance(node, ast.Subscript) and text_of(node) == f"{code}[index]"
            return syntax.name("layer") if is_it else None

        body = [syntax.rewritten(statement, item) for statement in run.body]
        return ast.For(ast.Name("layer", ast.Store()), layers, body, [], lineno=0)
    end = f"len({code})" if run.first + run.rounds == lengths[code] else run.first + run.rounds
    numbers = syntax.parsed(f"range({run.first}, {end})" if run.first else f"range({end})")
    return ast.For(ast.Name("index", ast.Store()), numbers, run.body, [], lineno=0)
