"""What only the model's own class has: checks of its arguments, and what its users may choose."""

from __future__ import annotations

import ast
import glob
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from ..frameworks.child.traces import DType, Ref, Trace, refs_in, replacing
from . import syntax
from .input_checks import CHECK
from .passing import constructor_of, methods_of
from .stored import Stored
from .syntax import Templates
from .table import Table


class RootClass:
    """Completes a written class. `images` are the names of the inputs that are such."""

    def __init__(
        self, definition: ast.ClassDef, trace: Trace, table: Table, images: Collection[str]
    ) -> None:
        self._definition, self._trace, self._table, self._images = definition, trace, table, images
        self._templates = Templates(table.syntax["dtype"])
        self._forward = next(m for m in methods_of(definition) if m.name == table.syntax["forward"])
        self._inputs = {node.id: node for node in trace.nodes if node.operator == "input"}
        self._arguments = trace.calls[0].arguments
        self._tensors = {name: own for name, own in self._arguments.items() if any(refs_in(own))}

    def check_arguments(self, places: Mapping[int, ast.expr]) -> None:
        """Start its call with the checks. `places` take each input from the arguments."""
        by_name = {node.arguments["name"]: places[node.id] for node in self._inputs.values()}
        check = ast.Call(syntax.name(CHECK), [by_name[name] for name in self._trace.axes], [])
        if self._images:
            check.keywords.append(ast.keyword("channels_last", syntax.parsed("self.channels_last")))
        start: list[ast.stmt] = [*self._unpacking(), ast.Expr(check)]
        defaults: list[ast.expr] = []
        for name, value in self._arguments.items():
            if name not in self._tensors:
                defaults.append(self._templates.literal(value))
                traced = syntax.text_of(defaults[-1])
                test = f"{name} is not None" if value is None else f"{name} not in [{traced}]"
                text = f"The model was traced with {name}={traced}, and takes no other."
                start += ast.parse(f"if {test}: raise ValueError({text!r})").body
            elif "arguments" in self._table.syntax and name != next(iter(self._tensors)):
                defaults.append(ast.Constant(None))  # the first may hold it
            else:
                defaults.clear()
        self._forward.body[:0], self._forward.args.defaults = start, defaults

    def _unpacking(self) -> list[ast.stmt]:
        if not (function := self._table.syntax.get("arguments")):
            return []
        names = ", ".join(self._tensors)
        return ast.parse(f"{names}, = {function}({names})").body

    def described_inputs(self) -> str:
        """Return the code of a dict with the target's description of each argument's tensors."""

        def described(ref: Ref) -> ast.expr:
            node = self._inputs[ref.id]
            shape = tuple(size if isinstance(size, int) else None for size in node.shape)
            values = {"shape": shape, "dtype": DType(node.dtype), "label": node.arguments["name"]}
            return self._templates.filled(self._table.syntax["input"], values)

        each: list[Any] = replacing([*self._tensors.values()], described)
        keys = map(ast.Constant, self._tensors)
        return syntax.text_of(ast.Dict([*keys], [*map(self._templates.literal, each)]))

    def declare(self, stored: Sequence[Stored], outputs: Iterable[str]) -> None:
        """Give it its base, its choice of the images' order, and its frozen and ignored tensors."""
        definition, spelled = self._definition, self._table.syntax
        if "model" in spelled:
            others = [own for own in definition.bases if syntax.text_of(own) != spelled["module"]]
            definition.bases = [syntax.parsed(spelled["model"]), *others]
        if "decorator" in spelled:
            definition.decorator_list = [syntax.parsed(spelled["decorator"])]
        if self._table.has_channels_last:
            constructor = constructor_of(definition)
            constructor.args.args.append(ast.arg("channels_last"))
            constructor.args.defaults.append(ast.Constant(False))
            constructor.body[1:1] = ast.parse("self.channels_last = channels_last").body
        if frozen := _frozen(stored):
            constructor_of(definition).body += ast.parse(f"freeze(self, {frozen!r})").body
        held = {piece.name for tensor in stored for piece in tensor.pieces}
        if ignored := _as_globs([name for name in outputs if name not in held], held):
            definition.body[:0] = ast.parse(f"ignored_weights = {tuple(ignored)!r}").body


def _as_globs(names: Iterable[str], held: Collection[str]) -> list[str]:
    """Return few patterns for these names. A module of which nothing is held gets one."""
    globs = []
    for name in names:
        module = name.rpartition(".")[0]
        is_whole = module and not any(own.startswith(f"{module}.") for own in held)
        pattern = f"{glob.escape(module)}.*" if is_whole else glob.escape(name)
        globs.append(re.sub(r"(?<=\.)\d+(?=\.)", "*", pattern))
    return list(dict.fromkeys(globs))


def _frozen(stored: Sequence[Stored]) -> list[str]:
    """Return the shortest paths below which every parameter is frozen."""
    pieces = [(own, t.held.is_frozen) for t in stored if t.held.is_parameter for own in t.pieces]
    trained = {own.path[:at] for own, is_frozen in pieces if not is_frozen for at in range(99)}
    prefixes = (
        next(own.path[:at] for at in range(1, 99) if own.path[:at] not in trained)
        for own, is_frozen in pieces
        if is_frozen
    )
    return [".".join(prefix) for prefix in dict.fromkeys(prefixes)]
