"""Sizes and switches of one model, and the small expressions that mapping files write over them."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from ..common.errors import MappingError
from ..common.questions import question
from ..common.records import Config, Json, frozen
from ..common.text import flag
from ..tensors.boxes import Shape

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Eq: operator.eq,
    ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}  # fmt: skip


def _windows(blocks: int, period: int) -> list[str]:
    """A config's `layer_types`, where one block in `period` attends to the whole text."""
    numbers = range(1, min(blocks, 1 << 12) + 1)
    return ["sliding_attention" if number % period else "full_attention" for number in numbers]


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": min, "max": max, "round": round, "sum": sum, "sqrt": math.sqrt, "windows": _windows,
}  # fmt: skip
_OF_THE_MODEL = ("has", "count", "counts", "dim", "each", "stated")


class MissingSetting(MappingError):
    """Something needs the setting `name`, and nothing gives it."""

    def __init__(self, name: str, remedy: str = "") -> None:
        super().__init__(
            f"This needs the setting '{name}', which the tensors' shapes do not tell.",
            f"Put the model's config.json beside the weights, or pass --set {name}=VALUE.",
        )
        self.name = name

    @cached_property
    def questions(self) -> Sequence[Json]:  # type: ignore[override]
        """Made only when asked for, since planning catches most of these errors."""
        answer = flag("set", f"{self.name}=VALUE")
        return (question(self.name, "the shapes do not tell it", [answer]),)


def parse_value(text: str) -> Any:
    """What --set says, as a number or a truth value if it is one."""
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text)


class KnownSettings(NamedTuple):
    """All that was found out about one model's settings, as a plan keeps it."""

    measured: Config
    given: Config
    configured: Config
    options: Config
    stated: frozenset[str]
    shapes: Mapping[str, Shape | None]


class Settings:
    """Looked up in turn: what shapes tell, what the user gave, the config, then a formula."""

    def __init__(self, given: Config | None = None) -> None:
        self.measured: Json = {}
        self.given = dict(given or {})
        self.configured: Json = {}
        self.options: Json = {}  # see model_options.py; None is a value here
        self.stated: frozenset[str] = frozenset()  # the names that the config itself gives
        self.shapes: dict[str, Shape | None] = {}  # by role; None where a setting is missing
        self.asked: set[str] = set()
        self.formulas: Config = {}
        self._pending: set[str] = set()

    @classmethod
    def restored(cls, known: KnownSettings, formulas: Config) -> Settings:
        """A working copy of what `frozen` kept."""
        settings = cls(known.given)
        settings.measured, settings.configured = dict(known.measured), dict(known.configured)
        settings.options, settings.shapes = dict(known.options), dict(known.shapes)
        settings.stated, settings.formulas = known.stated, formulas
        return settings

    def frozen(self) -> KnownSettings:
        """What is known now, as a value that no later step can change."""
        measured, given, configured, options = (
            frozen(known) for known in (self.measured, self.given, self.configured, self.options)
        )
        return KnownSettings(measured, given, configured, options, self.stated, frozen(self.shapes))

    def __getitem__(self, name: str) -> Any:
        self.asked.add(name)
        if name in self.options:
            return self.options[name]
        for known in (self.measured, self.given, self.configured):
            if known.get(name) is not None:
                return known[name]
        if name not in self.formulas or name in self._pending:
            raise MissingSetting(name)
        self._pending.add(name)
        try:
            return self.evaluate(self.formulas[name])
        finally:
            self._pending.discard(name)

    def get(self, name: str) -> Any:
        """The setting, or None if nothing gives it."""
        try:
            return self[name]
        except MissingSetting:
            return None

    def size(self, expression: str | int, **extra: int) -> int:
        """An expression that must give a positive whole number."""
        value = self.evaluate(expression, **extra)
        if type(value) is not int or value < 1:
            raise MappingError(f"'{expression}' is {value!r}, but must be a positive whole number.")
        return value

    def evaluate(self, expression: Any, **extra: Any) -> Any:
        """An expression of a mapping file. `extra` names come before the settings."""
        if not isinstance(expression, str):
            return expression
        try:
            return self._value(parse_expression(expression), extra)
        except (TypeError, ValueError, ArithmeticError, LookupError, RecursionError) as error:
            raise MappingError(f"Cannot work out '{expression}': {error}.") from None

    def filled(self, template: Any) -> Any:
        """A config or argument list, with each string that starts with `=` evaluated."""
        if isinstance(template, dict):
            return {key: self.filled(value) for key, value in template.items()}
        if isinstance(template, list):
            return [self.filled(value) for value in template]
        is_formula = isinstance(template, str) and template.startswith("=")
        return self.evaluate(template[1:]) if is_formula else template

    def _value(self, node: ast.expr, extra: Config) -> Any:
        """Only arithmetic, comparisons and a few functions are allowed, and nothing is run."""

        def value(child: ast.expr) -> Any:
            return self._value(child, extra)

        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                return extra[name] if name in extra else self[name]
            case ast.List(items):
                return [value(item) for item in items]
            case ast.Dict(keys, items) if all(keys):
                return {value(key): value(item) for key, item in zip(keys, items) if key}
            case ast.Subscript(items, place):
                return value(items)[value(place)]
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                a, b = value(left), value(right)
                if not all(isinstance(n, (int, float)) and abs(n) < 1 << 64 for n in (a, b)):
                    raise ValueError(f"{a!r:.40} or {b!r:.40} is not a usable number")
                return _OPERATORS[type(op)](a, b)
            case ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value(left), value(right))
            case ast.BoolOp(op, operands):
                values = map(value, operands)
                return all(values) if isinstance(op, ast.And) else any(values)
            case ast.UnaryOp(ast.Not(), operand):
                return not value(operand)
            case ast.IfExp(test, body, otherwise):
                return value(body if value(test) else otherwise)
            case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
                return _FUNCTIONS[name](*map(value, arguments))
            case ast.Call(ast.Name(name), arguments, []) if name in _OF_THE_MODEL:
                return getattr(self, f"_{name}")(*map(value, arguments))
        raise ValueError(f"'{ast.unparse(node)}' is not allowed in a mapping")

    def _has(self, name: str) -> bool:
        """Whether the model has this tensor, or a module of this name with a weight."""
        return name in self.shapes or self.shapes.get(f"{name}.weight") is not None

    def _count(self, prefix: str) -> int:
        """How many numbered modules lie directly below `prefix`."""
        start = f"{prefix}."
        below = (role.removeprefix(start) for role in self.shapes if role.startswith(start))
        return len({rest.partition(".")[0] for rest in below})

    def _counts(self, outer: str, inner: str) -> list[int]:
        """For each entry of a list, the length of a list inside it: the blocks of each stage."""
        return [self._count(f"{outer}.{at}.{inner}") for at in range(self._count(outer))]

    def _each(self, size: str, outer: str) -> list[Any]:
        """A size such as `width{s}`, for each entry of a list."""
        return [self[f"{size}{at}"] for at in range(self._count(outer))]

    def _dim(self, role: str, axis: int) -> int:
        return (self.shapes[role] or ())[axis]

    def _stated(self, name: str) -> bool:
        return name in self.stated or name in self.given


@lru_cache(maxsize=512)
def parse_expression(expression: str) -> ast.expr:
    """Its syntax tree."""
    try:
        return ast.parse(expression.strip()[:1000], mode="eval").body
    except (SyntaxError, MemoryError):
        raise ValueError("it is not an expression") from None
