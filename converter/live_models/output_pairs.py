"""Pairs two models' outputs: by key where both have keys, and otherwise by place."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple, TypeAlias

from ..common.errors import UsageError
from ..common.names import matches
from ..common.text import first_few, flag
from ..frameworks.child.messages import OutputPath
from ..registry import libraries

Pairs: TypeAlias = list[tuple[int, int]]  # by the outputs' places in the two runs
_Numbered: TypeAlias = list[tuple[int, OutputPath]]


def name_of(path: OutputPath) -> str:
    """Return an output's name as reports and --outputs spell it, such as `boxes[0]`."""
    levels = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
    return "".join(levels).removeprefix(".")


def label_of(paths: Sequence[OutputPath], at: int) -> str:
    """Return the name under which a report lists one of a model's outputs among its layers."""
    return "(output)" if list(paths) == [(0,)] else f"(output {name_of(paths[at])})"


class OutputPairs(NamedTuple):
    """The outputs to compare, and the names of those that have no partner."""

    pairs: Pairs
    source_only: Sequence[str] = ()
    target_only: Sequence[str] = ()

    @property
    def lack(self) -> str:
        """A clause on the outputs that have no partner; "" if there are none."""
        sides = ("source", self.source_only), ("target", self.target_only)
        return ", and ".join(
            f"only the {side} gives {first_few(list(names), 4)}" for side, names in sides if names
        )


class OutputRule(NamedTuple):
    """What is known of two models' outputs before they are seen."""

    chosen: Sequence[str] = ()  # by --outputs, each as NAME or SOURCE=TARGET
    stated: Sequence[tuple[int, int]] = ()  # by a plan, which counts only the outputs at the top
    of_libraries: tuple[bool, bool] = (False, False)  # whether each model is a library's class
    exempt: Collection[str] = ()  # the source's outputs that new layers must change

    @property
    def may_lack(self) -> bool:
        """Two libraries differ in what they return beside a model's main result."""
        return all(self.of_libraries)

    def pair(self, ours: Sequence[OutputPath], theirs: Sequence[OutputPath]) -> OutputPairs:
        """Pair the outputs of two runs, given their paths."""
        source, target = list(enumerate(ours)), list(enumerate(theirs))
        pairs = self._usual_pairs(source, target)
        for glob in libraries.described()["unlike_outputs"] if self.may_lack else ():
            pairs = [pair for pair in pairs if not matches(name_of(ours[pair[0]]), glob)]
        if self.chosen:
            source, target, pairs = self._chosen_pairs(source, target, pairs)
        left = _without(source, [at for at, _ in pairs]), _without(target, [at for _, at in pairs])
        names = (
            [name_of(path) for _, path in unpaired if not (is_a_librarys and _is_a_cache(path))]
            for unpaired, is_a_librarys in zip(left, self.of_libraries)
        )
        return OutputPairs(
            [pair for pair in pairs if name_of(ours[pair[0]]) not in self.exempt], *names
        )

    def forbids(self, found: OutputPairs) -> bool:
        """Whether an output with no partner fails the check."""
        return bool(found.lack) and (bool(self.chosen) or not self.may_lack)

    def _usual_pairs(self, source: _Numbered, target: _Numbered) -> Pairs:
        ours, theirs = at_the_top(source), at_the_top(target)
        pairs = [
            (ours[a][0], theirs[b][0]) for a, b in self.stated if a < len(ours) and b < len(theirs)
        ]
        left = _without(source, [a for a, _ in pairs]), _without(target, [b for _, b in pairs])
        rest = _paired(*left, depth=0)
        if not self.may_lack or (not pairs and len(rest) == len(source) == len(target)):
            return sorted([*pairs, *rest])
        # One library's second output may be another's cache, so nested ones need equal keys.
        pairs = pairs or _paired(ours, theirs, depth=0)
        named = {path: at for at, path in target if path[1:] and isinstance(path[0], str)}
        return sorted([*pairs, *((at, named[path]) for at, path in source if path in named)])

    def _chosen_pairs(
        self, source: _Numbered, target: _Numbered, usual: Pairs
    ) -> tuple[_Numbered, _Numbered, Pairs]:
        """Return the outputs of each model that the user has named, and their pairs."""
        ours: _Numbered = []
        theirs: _Numbered = []
        pairs: Pairs = []
        for choice in self.chosen:
            name, _, other = choice.partition("=")
            ours += (named := _below(source, name, "source"))
            if other:
                theirs += (partners := _below(target, other, "target"))
                pairs += _paired(_inside(named, name), _inside(partners, other), depth=0)
            else:
                pairs += [pair for pair in usual if pair[0] in dict(named)]
        return ours, theirs, sorted(set(pairs))


def choosing_advice(found: OutputPairs, ours: Sequence[OutputPath]) -> str:
    """Return the remedy for outputs that have no partner."""
    paired = dict.fromkeys(name_of(ours[at][:1]) for at, _ in found.pairs)
    whole = [
        paired_path
        for paired_path in paired
        if not any(n.startswith(paired_path) for n in found.source_only)
    ]
    names = whole or [name_of(ours[at]) for at, _ in found.pairs]
    flags = " ".join(flag("outputs", name) for name in names[:4] or ["NAME"])
    return (
        f"Have both models return the same. To compare only some outputs, pass {flags}; "
        "--outputs SOURCE=TARGET pairs two of different names."
    )


def at_the_top(outputs: _Numbered) -> _Numbered:
    """Return the outputs that lie in no inner list or dict."""
    return [output for output in outputs if len(output[1]) == 1]


def _is_a_cache(path: OutputPath) -> bool:
    """Paddle's libraries add each block's keys and values to a plain tuple."""
    return len(path) > 2 and isinstance(path[0], int) and path[0] > 0


def _without(outputs: _Numbered, taken: Collection[int]) -> _Numbered:
    return [output for output in outputs if output[0] not in taken]


def _levels(name: str) -> list[str]:
    return re.findall(r"[^.\[\]]+", name.strip())


def _below(outputs: _Numbered, name: str, side: str) -> _Numbered:
    """Return the output of this name, or all that lie inside what has it."""
    wanted = _levels(name)
    found = [output for output in outputs if _levels(name_of(output[1]))[: len(wanted)] == wanted]
    if not wanted or not found:
        names = [name_of(path) for _, path in outputs]
        raise UsageError(
            f"--outputs: the {side}'s model gives no '{name}'.", f"It gives {first_few(names, 12)}."
        )
    return found


def _inside(outputs: _Numbered, name: str) -> _Numbered:
    return [(at, path[len(_levels(name)) :]) for at, path in outputs]


def _paired(source: _Numbered, target: _Numbered, depth: int) -> Pairs:
    """Pair the outputs below two nodes that lie `depth` levels down."""
    in_turn = [(ours[0], theirs[0]) for ours, theirs in zip(source, target)]
    if any(len(path) == depth for _, path in (*source, *target)):
        return in_turn[:1]
    ours, theirs = _branches(source, depth), _branches(target, depth)
    if shared := [key for key in ours if isinstance(key, str) and key in theirs]:
        return [pair for key in shared for pair in _paired(ours[key], theirs[key], depth + 1)]
    by_place = zip(ours.values(), theirs.values())
    pairs = [pair for a, b in by_place for pair in _paired(a, b, depth + 1)]
    # torch's LSTM gives (y, (h, c)), and Keras's [y, h, c].
    is_regrouped = len(ours) != len(theirs) and len(source) == len(target)
    return in_turn if is_regrouped else pairs


def _branches(outputs: _Numbered, depth: int) -> dict[str | int, _Numbered]:
    branches: dict[str | int, _Numbered] = {}
    for output in outputs:
        branches.setdefault(output[1][depth], []).append(output)
    return branches
