"""Sizes and switches of one model, and the small expressions that mapping files write over them."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from ..core.errors import MappingError

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Eq: operator.eq,
    ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}  # fmt: skip
# What --set may say of an optimizer, since Paddle's files hold none of it.
OPTIMIZER_SETTINGS = ("lr", "momentum", "nesterov", "weight_decay", "eps", "beta1", "beta2")


class MissingSetting(MappingError):
    def __init__(self, name: str, remedy: str = "") -> None:
        super().__init__(
            f"This needs the setting '{name}', which the tensors' shapes do not tell.",
            f"Put the model's config.json beside the weights, or pass --set {name}=VALUE.",
        )
        self.name = name


def parse_value(text: str) -> Any:
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text)


class Settings:
    """Looked up in turn: what shapes tell, what the user gave, the config, then a formula."""

    def __init__(self, given: Mapping[str, Any] | None = None) -> None:
        self.measured: dict[str, Any] = {}
        self.given = dict(given or {})
        self.configured: dict[str, Any] = {}
        self.options: dict[str, Any] = {}  # see behaviour.py; None is a value here
        self.asked: set[str] = set()
        self.formulas: Mapping[str, Any] = {}
        self.functions: dict[str, Callable[..., Any]] = {
            "min": min,
            "max": max,
            "round": round,
            "sum": sum,
            "sqrt": math.sqrt,
        }
        self._pending: set[str] = set()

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
        try:
            return self[name]
        except MissingSetting:
            return None

    def size(self, expression: str | int, **extra: int) -> int:
        value = self.evaluate(expression, **extra)
        if type(value) is not int or value < 1:
            raise MappingError(f"'{expression}' is {value!r}, but must be a positive whole number.")
        return value

    def evaluate(self, expression: Any, **extra: Any) -> Any:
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

    def _value(self, node: ast.expr, extra: dict[str, Any]) -> Any:
        def value(child: ast.expr) -> Any:
            return self._value(child, extra)

        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                return extra[name] if name in extra else self[name]
            case ast.List(items):
                return [value(item) for item in items]
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                a, b = value(left), value(right)
                if not all(isinstance(n, (int, float)) and abs(n) < 1 << 64 for n in (a, b)):
                    raise ValueError(f"{a!r:.40} or {b!r:.40} is not a usable number")
                return _OPERATORS[type(op)](a, b)
            case ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value(left), value(right))
            case ast.BoolOp(op, operands):
                return (all if isinstance(op, ast.And) else any)(map(value, operands))
            case ast.UnaryOp(ast.Not(), operand):
                return not value(operand)
            case ast.IfExp(test, body, otherwise):
                return value(body if value(test) else otherwise)
            case ast.Call(ast.Name(name), arguments, []) if name in self.functions:
                return self.functions[name](*map(value, arguments))
        raise ValueError(f"'{ast.unparse(node)}' is not allowed in a mapping")


@lru_cache(maxsize=512)
def parse_expression(expression: str) -> ast.expr:
    try:
        return ast.parse(expression.strip()[:1000], mode="eval").body
    except (SyntaxError, MemoryError):
        raise ValueError("it is not an expression") from None
