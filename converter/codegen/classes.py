"""Writes one class for the instances of a module class, with their differences as parameters."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from . import syntax
from .expressions import attribute_of
from .generalising import Generaliser, Hole, skeleton
from .instances import Instance
from .merging import Row, aligned, runs_of
from .parts import Part
from .stored import Spelling
from .syntax import Templates, text_of
from .table import Table

_NONE = ast.Constant(None)
_MOST_BRANCHES = 4  # in one method; instances that need more get a class of their own
_OF_THE_BASE = {
    "training",
    "dtype",
    "name",
    "scope",
    "phase",
    "shard",
    "cast",
    "apply",
    "to",
    "length",
}


class WrittenClass(NamedTuple):
    """A class, and the call that makes each of its instances."""

    definition: ast.ClassDef
    calls: dict[Part, ast.Call]
    signatures: dict[str, list[str]]  # of its methods
    defaults: dict[str, ast.expr]  # of its constructor


def families(instances: Mapping[Part, Instance]) -> list[dict[Part, Instance]]:
    """Divide the instances of a class into those that read well as one class."""
    variants: dict[object, dict[Part, Instance]] = {}
    for part, instance in instances.items():
        bodies = [tuple(map(skeleton, own.body)) for own in instance.methods.values()]
        variants.setdefault((_outline(instance), *bodies), {})[part] = instance
    found: list[dict[Part, Instance]] = []
    for variant in variants.values():
        family = next((own for own in found if _reads_well({**own, **variant})), None)
        if family is None:
            found.append(variant)
        else:
            family.update(variant)
    return found


def _outline(instance: Instance) -> object:
    """Return what must be the same for the instances of one class."""
    base, form = instance.base, None
    if base:
        lists = (node for own in base.args for node in ast.walk(own) if isinstance(node, ast.List))
        runs = len(next(lists, ast.List([])).elts)
        form = text_of(base.func), len(base.args), runs, *(own.arg for own in base.keywords)
    return form, *instance.methods


def _reads_well(instances: Mapping[Part, Instance]) -> bool:
    if len({_outline(instance) for instance in instances.values()}) > 1:
        return False
    for method in next(iter(instances.values())).methods:
        rows = _rows(instances, method)
        shared = [row for row in rows if len(row.by_part) == len(instances)]
        branches = [parts for parts, _ in runs_of(rows) if len(parts) < len(instances)]
        if 3 * len(shared) < len(rows) - 2 or len(branches) > _MOST_BRANCHES:
            return False
    return True


def _rows(instances: Mapping[Part, Instance], method: str) -> list[Row]:
    bodies = {part: instance.methods[method].body for part, instance in instances.items()}
    return aligned({part: [(skeleton(own), own) for own in body] for part, body in bodies.items()})


class ClassWriter:
    """Writes the class of one family."""

    def __init__(
        self,
        instances: Mapping[Part, Instance],
        table: Table,
        named_sizes: Mapping[int, str],
        spelled: Spelling,
    ) -> None:
        self._instances, self._table, self._spelled = instances, table, spelled
        self._generaliser = Generaliser(named_sizes)
        self._flags: dict[frozenset[Part], ast.expr] = {}
        names = (name for instance in instances.values() for name in instance.attributes)
        self._holders = {
            name: frozenset(part for part, own in instances.items() if name in own.attributes)
            for name in names
        }

    def write(self, name: str, is_root: bool) -> WrittenClass:
        """Return the class. The model's own has its sizes as defaults."""
        generaliser, first = self._generaliser, next(iter(self._instances.values()))
        base, start = self._start()
        assigned = [self._assignment(attribute) for attribute in self._holders]
        signatures = {method: self._signature(method) for method in first.methods}
        bodies = {method: self._body(method) for method in first.methods}
        taken = {"self", "range", "super", *self._table.reserved}
        holes = generaliser.parameters(taken, self._is_free)
        defaults = {own.name: default for own in holes if (default := self._default(own, is_root))}
        holes.sort(key=lambda hole: hole.name in defaults)
        kept = [ast.parse(f"self.{own.name} = {own.name}").body[0] for own in holes if own.is_kept]
        parameters = [hole.name for hole in holes]
        methods = [_method("__init__", parameters, defaults, [start, *kept, *assigned])]
        if not (assigned or holes or first.base):
            methods.clear()
        for method, (parameters, optional) in signatures.items():
            methods.append(_method(method, parameters, optional, bodies[method]))
        definition = ast.parse(f"class {name}({text_of(base)}): pass").body[0]
        assert isinstance(definition, ast.ClassDef)
        definition.body = [generaliser.filled(own) for own in methods] or definition.body
        calls = {part: self._call(name, holes, part) for part in self._instances}
        return WrittenClass(
            definition, calls, {m: own[0] for m, own in signatures.items()}, defaults
        )

    def _is_free(self, name: str) -> bool:
        """Return whether an attribute may take this name. A real layer has many of its own."""
        has_base = any(instance.base for instance in self._instances.values())
        is_known = any(part.module and name in part.module.settings for part in self._instances)
        is_taken = name in (*self._holders, *_OF_THE_BASE) or self._spelled(name) != name
        return not is_taken and not (has_base and is_known)

    def _start(self) -> tuple[ast.expr, ast.stmt]:
        """Return the base class, and the statement that initialises it."""
        bases = {part: own.base for part, own in self._instances.items() if own.base}
        initialise = syntax.parsed("super().__init__")
        if not bases:
            return syntax.parsed(self._table.syntax["module"]), ast.Expr(
                ast.Call(initialise, [], [])
            )
        common = self._generaliser.common(bases, "layer")
        return common.func, ast.Expr(ast.Call(initialise, common.args, common.keywords))

    def _assignment(self, name: str) -> ast.stmt:
        attributes = {part: own.attributes.get(name) for part, own in self._instances.items()}
        kind = next(own[0] for own in attributes.values() if own)
        values = {part: own[1] if own else _NONE for part, own in attributes.items()}
        value = self._generaliser.common(values, name)
        code = self._table.syntax.get(kind) or "setattr(self, name, value)"
        if code.startswith("setattr") and syntax.is_identifier(name):
            return ast.Assign([attribute_of(syntax.name("self"), name)], value, lineno=0)
        return ast.Expr(Templates("").filled(code, {"name": name, "value": value}))

    def _signature(self, method: str) -> tuple[list[str], dict[str, ast.expr]]:
        """Return a method's parameters, and the defaults of those that only some instances take."""
        each = [instance.methods[method].parameters for instance in self._instances.values()]
        names = list(dict.fromkeys(name for own in each for name in own))
        optional = [name for name in names if not all(name in own for own in each)]
        return sorted(names, key=optional.__contains__), dict.fromkeys(optional, _NONE)

    def _body(self, method: str) -> list[ast.stmt]:
        everyone, body = frozenset(self._instances), list[ast.stmt]()
        runs = runs_of(_rows(self._instances, method))
        while runs:
            branches = [runs.pop(0)]
            if runs and runs[0][0] == everyone - branches[0][0]:
                # The condition is named after the branch that does more.
                branches = sorted([*branches, runs.pop(0)], key=lambda run: -_length_of(run[1]))
            (parts, rows), *others = branches
            statements = self._statements(rows)
            if parts != everyone:
                otherwise = self._statements(others[0][1]) if others else []
                statements = [ast.If(self._condition(parts, rows), statements, otherwise)]
            body += statements
        return body

    def _statements(self, rows: Sequence[Row]) -> list[Any]:
        return [self._generaliser.common(row.by_part, _assigned_by(row), True) for row in rows]

    def _condition(self, parts: frozenset[Part], rows: Sequence[Row]) -> ast.expr:
        """Return what is true for just these instances."""
        others = frozenset(self._instances) - parts
        for name, holders in self._holders.items():
            if holders in (parts, others):
                test = ast.IsNot() if holders == parts else ast.Is()
                return ast.Compare(attribute_of(syntax.name("self"), name), [test], [_NONE])
        if others in self._flags:
            return ast.UnaryOp(ast.Not(), self._flags[others])
        if parts not in self._flags:
            values = {part: ast.Constant(part in parts) for part in self._instances}
            self._flags[parts] = self._generaliser.mark(values, [f"with_{_work_of(rows[0])}"], True)
        return self._flags[parts]

    def _default(self, hole: Hole, is_root: bool) -> ast.expr | None:
        if is_root:
            return next(iter(hole.values.values()))
        texts = set(map(text_of, hole.values.values()))
        if len(hole.values) < len(self._instances) or "None" in texts:
            return _NONE
        usual = False if hole.name.startswith("with_") else self._table.defaults.get(hole.name)
        return ast.Constant(usual) if repr(usual) in texts else None

    def _call(self, name: str, holes: list[Hole], part: Part) -> ast.Call:
        keywords = []
        for hole in holes:
            value = syntax.mapped(hole.values.get(part, _NONE), lambda child: child)
            if syntax.label_of(value) and len(set(map(text_of, hole.values.values()))) == 1:
                value.label = hole.name  # type: ignore[attr-defined]
            keywords.append(ast.keyword(hole.name, value))
        return ast.Call(syntax.name(name), [], keywords)


def _length_of(rows: Sequence[Row]) -> int:
    return sum(len(row.key) for row in rows)


def _assigned_by(row: Row) -> str:
    return min(syntax.names_in(next(iter(row.by_part.values())), ast.Store), default="result")


def _work_of(row: Row) -> str:
    """Return a word for what a statement does: the function that it calls, or its variable."""
    statement = next(iter(row.by_part.values()))
    value = getattr(statement, "value", None)
    if isinstance(value, ast.BinOp) and isinstance(value.op, ast.Add):
        return "residual"
    called = getattr(value, "func", None)
    return syntax.snake_case(getattr(called, "attr", "") or _assigned_by(row))


def _method(
    name: str, parameters: list[str], defaults: Mapping[str, ast.expr], body: list[ast.stmt]
) -> ast.stmt:
    listed = (f"{own}={text_of(defaults[own])}" if own in defaults else own for own in parameters)
    definition = ast.parse(f"def {name}({', '.join(['self', *listed])}): pass").body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.body = body
    return definition
