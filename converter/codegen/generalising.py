"""Makes one piece of code out of those of a class's instances.

Where the instances differ, it has a hole. The holes become the constructor's parameters.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from . import syntax
from .parts import Part
from .syntax import label_of, text_of

Tree = TypeVar("Tree", bound=ast.AST)
_SIZES = {
    "in_features", "out_features", "in_channels", "out_channels", "num_features", "num_channels",
    "num_embeddings", "embedding_dim", "normalized_shape", "size", "shape",
}  # fmt: skip
_MOST_USUAL = 4  # a number up to this is too common to be taken for a setting


@dataclass(eq=False)
class Hole:
    """What each instance has at one place. `hints` are names for it, the best first."""

    values: dict[Part, ast.expr]
    hints: list[str]
    is_kept: bool = False  # a method reads it, so it becomes an attribute
    name: str = ""

    @property
    def makes_a_layer(self) -> bool:
        """Whether a value is an object, which two places must not share."""
        return any(isinstance(n, ast.Call) for own in self.values.values() for n in ast.walk(own))

    def covers(self, other: Hole) -> bool:
        """Return whether this hole can fill the other's place too."""
        return all(
            part in self.values and text_of(self.values[part]) == text_of(value)
            for part, value in other.values.items()
        )


class _Shared(Exception):
    """A layer would be passed into a loop, whose rounds would all get the same one."""


class Generaliser:
    """`named_sizes` are the config's, by their values. Those always become parameters."""

    def __init__(self, named_sizes: Mapping[int, str]) -> None:
        self._named_sizes = named_sizes
        self.holes: list[Hole] = []

    def common(self, trees: Mapping[Part, Tree], hint: str, is_kept: bool = False) -> Tree:
        """Return the code that the instances share, with `mark`s for its holes."""
        common: Tree = self._common(trees, [hint], is_kept, False)
        return common

    def mark(self, values: Mapping[Part, Any], hints: list[str], is_kept: bool) -> ast.expr:
        """Add a hole, and return the name that stands for it until `filled`."""
        self.holes.append(Hole(dict(values), hints, is_kept))
        return syntax.name(f"?{len(self.holes) - 1}{'.' * is_kept}")

    def filled(self, tree: Tree) -> Tree:
        """Return code with the holes' names."""

        def named(node: ast.AST) -> ast.expr | None:
            if not (isinstance(node, ast.Name) and node.id.startswith("?")):
                return None
            name = self.holes[int(node.id.strip("?."))].name
            return syntax.parsed(f"self.{name}" if node.id.endswith(".") else name)

        return syntax.rewritten(tree, named)

    def _common(
        self, trees: Mapping[Part, Any], hints: list[str], kept: bool, repeats: bool
    ) -> Any:
        first = next(iter(trees.values()))
        if not all(_has_form_of(tree, first) for tree in trees.values()):
            is_optional = not isinstance(first, ast.Call)
            label = next(filter(None, map(label_of, trees.values())), "") if is_optional else ""
            mark = self.mark(trees, [label, *hints] if label and len(hints) == 1 else hints, kept)
            if repeats and self.holes[-1].makes_a_layer:
                raise _Shared
            return mark
        if isinstance(first, ast.Constant):
            name = self._named_sizes.get(first.value) if type(first.value) is int else None
            is_named = name and label_of(first) in (*_SIZES, name)
            return self.mark(trees, [name or ""], kept) if is_named else first
        if isinstance(first, ast.keyword) and first.arg:
            hints = [first.arg, *hints[-1:]]
        elif isinstance(first, (ast.Call, ast.List)):
            hints = hints[-1:]
        elif isinstance(first, ast.ListComp):
            counts = {text_of(tree.generators[0].iter) for tree in trees.values()}
            repeats = repeats or counts != {"range(1)"}
        children = {part: ast.iter_child_nodes(tree) for part, tree in trees.items()}
        children = {part: filter(_is_code, own) for part, own in children.items()}
        count = len(self.holes)

        def common_child(_: ast.AST) -> Any:
            own = {part: next(remaining) for part, remaining in children.items()}
            return self._common(own, hints, kept, repeats)

        try:
            return syntax.mapped(first, common_child)
        except _Shared:
            if not isinstance(first, ast.List) or repeats:
                raise
            del self.holes[count:]
            return self.mark(trees, hints, kept)

    def parameters(self, taken: set[str], is_free: Callable[[str], bool]) -> list[Hole]:
        """Name the holes, and return those that differ. Equal ones share a parameter."""
        distinct: list[Hole] = []
        for hole in sorted(self.holes, key=lambda hole: -len(hole.values)):
            is_plain = not hole.makes_a_layer
            same = next((own for own in distinct if is_plain and own.covers(hole)), None)
            if same:
                hole.name, same.is_kept = same.name, same.is_kept or hole.is_kept
                continue
            is_read = any(own.is_kept and hole.covers(own) for own in self.holes)
            names = [own for own in self._names_for(hole) if is_free(own) or not is_read]
            hole.name = next((own for own in names if own not in taken), "")
            hole.name = hole.name or syntax.unused(f"{(names or ['value'])[0]}", taken)
            taken.add(hole.name)
            distinct.append(hole)
        return sorted(distinct, key=self.holes.index)

    def _names_for(self, hole: Hole) -> list[str]:
        """The source's own attribute that has these values in all instances comes first."""
        texts = {part: text_of(value) for part, value in hole.values.items()}
        settings = [
            {name for name, own in part.module.settings.items() if repr(own) == text}
            for part, text in texts.items()
            if part.module
        ]
        is_telling = len(set(texts.values())) > 1 and settings
        own = sorted(set.intersection(*settings)) if is_telling else []
        names = [*own, hole.hints[0], "_".join(dict.fromkeys(reversed(hole.hints)))]
        return [name for name in map(syntax.snake_case, names) if name]


def named_sizes(config: Mapping[str, Any], keys: list[str]) -> dict[int, str]:
    """Return the config's sizes by their values. One that two keys share has no name."""
    sizes = {key: config[key] for key in keys if type(config.get(key)) is int}
    values = list(sizes.values())
    is_telling = [value for value in values if values.count(value) == 1 and value > _MOST_USUAL]
    return {value: key for key, value in sizes.items() if value in is_telling}


def skeleton(statement: ast.AST) -> str:
    """Return a statement's code without its literals."""

    def blank(node: ast.AST) -> ast.AST | None:
        is_literal = isinstance(node, ast.Constant) and node.value not in (None, ...)
        return syntax.name("?") if is_literal else None

    return text_of(syntax.rewritten(statement, blank))


def _is_code(node: ast.AST) -> bool:
    return not isinstance(node, ast.expr_context)


def _has_form_of(tree: ast.AST, other: ast.AST) -> bool:
    """Return whether two nodes are the same but for their children."""
    if type(tree) is not type(other):
        return False
    if isinstance(tree, ast.Constant):
        return text_of(tree) == text_of(other)
    if isinstance(tree, (ast.Name, ast.Attribute)) and "[" not in text_of(tree):
        return skeleton(tree) == skeleton(other)
    if isinstance(tree, ast.Call) and isinstance(other, ast.Call):
        keywords = [[keyword.arg for keyword in call.keywords] for call in (tree, other)]
        if skeleton(tree.func) != skeleton(other.func) or keywords[0] != keywords[1]:
            return False
    return len([*ast.iter_child_nodes(tree)]) == len([*ast.iter_child_nodes(other)])
