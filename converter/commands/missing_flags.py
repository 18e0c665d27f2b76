"""Guesses the flags that a conversion had, where `verify` was not given them.

It only advises. A matrix that lies the wrong way round looks just like one that --transpose asked
for, so a guess never makes a check pass.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from typing import TypeAlias

from ..checkpoint.selection import AmbiguousSelection
from ..checkpoint.weights import Weights, open_weights
from ..common.errors import ConverterError
from ..common.names import NUMBER, escape, globs_for, unwrapped
from ..common.records import Json
from ..common.text import flag
from ..options import Options
from ..planning.doubts import Doubt, OpenDoubts
from ..planning.plan import Plan
from ..planning.recogniser import identify
from ..registry.settings import MissingSetting
from ..tensors import views
from ..tensors.computed import cast
from ..tensors.statistics import corner_of
from ..tensors.tensor import Tensor
from ..verification.expectation import expect, tensors_in
from .prepare import Settled, open_inputs, plan_for, target_of

_ROUNDS = 4  # each may uncover what the next one needs
_MOST_SHOWN = 12
_OR_THE_PLAN = "or the plan that `convert --save-plan F` wrote, with --plan F"

Changes: TypeAlias = Json  # options, by name


def advice(src: str, result: Weights, options: Options) -> str:
    """What to pass to `verify`, as exactly as DST's names and first values tell it."""
    return exact_advice(src, result, options) or (
        "If DST was converted with flags that change the plan, such as --like, --set, --select, "
        "--mask, --merge-lora or --flatten, `verify` lacks them. "
        f"Pass the same ones, {_OR_THE_PLAN}."
    )


def exact_advice(src: str, result: Weights, options: Options) -> str:
    """The flags that would explain DST, or "" if none were found."""
    found = None
    with suppress(ConverterError):
        found = _Search(src, result, options).flags()
    if not found:
        return ""
    alike = " (or a --like or --mapping that does the same)" if "rename" in found else ""
    return (
        f"DST looks as if it was converted with flags that `verify` lacks: {_typed(found)}\n"
        f"If the conversion had them{alike}, pass them here too, {_OR_THE_PLAN}."
    )


def _typed(changes: Changes) -> str:
    flags = []
    for name, value in changes.items():
        name = name.replace("_", "-")
        if value is True:
            flags.append(f"--{name}")
        else:
            flags += [flag(name, own) for own in ([value] if isinstance(value, str) else value)]
    more = f" and {len(flags) - _MOST_SHOWN} more" if flags[_MOST_SHOWN:] else ""
    return " ".join(flags[:_MOST_SHOWN]) + more


class _Search:
    """Plans with more and more flags, until the plan has DST's names and first values."""

    def __init__(self, src: str, result: Weights, options: Options) -> None:
        # No model is run for the sake of advice.
        self._src, self._options = src, replace(options, source_model=None, target_model=None)
        self._result, self._actual = result, tensors_in(result)
        self._target = target_of(result.checkpoint, options)
        self._looks = {name: _look(tensor) for name, tensor in self._actual.items()}
        floats = Counter(t.dtype for t in self._actual.values() if t.dtype.is_float)
        self._dtype = floats.most_common(1)[0][0] if floats else None

    def flags(self) -> Changes | None:
        """The shortest set that explains DST. It is empty where only later values differ."""
        found = []
        for start in self._starts():
            with suppress(ConverterError):
                if (changes := self._from(start)) is not None:
                    found.append(changes)
        return min(found, key=lambda changes: len(_typed(changes)), default=None)

    def _starts(self) -> Iterator[Changes]:
        """Flags that no single tensor betrays."""
        keys: list[Changes] = [{}]
        try:
            open_weights(self._src, self._options.select)
        except AmbiguousSelection as question:
            keys = [{"select": key} for key in question.keys[:8]]
        for key in keys:
            yield key
            if not self._options.like:
                yield {**key, "mapping": "none"}
                yield {**key, "no_fold": True}
                yield {**key, "dequantize": True}
                for match in identify(self._result.checkpoint, self._actual):
                    yield {**key, "layout": match.variant.layout.name}

    def _from(self, changes: Changes) -> Changes | None:
        inputs = open_inputs(self._src, self._with(changes))
        for _ in range(_ROUNDS):
            try:
                plan = plan_for(inputs, self._target, Settled(self._with(changes)))
            except OpenDoubts as question:
                more = self._answers(question.doubts, inputs.source)
            except MissingSetting as missing:
                is_for_dsts_layout = "layout" in changes  # a guess that DST's names bear out
                unknown = {"set": (f"{missing.name}=VALUE",)}
                return _joined(changes, unknown) if is_for_dsts_layout else None
            else:
                more = self._differences(plan, inputs.source)
                if more == {}:
                    return changes
            if more is None:
                return None
            changes = _joined(changes, more)
        return None

    def _with(self, changes: Changes) -> Options:
        return Options.of(_joined(self._options.changes(), changes))

    def _look_of(self, tensor: Tensor) -> Hashable:
        """As DST would hold it, had it the dtype of most of DST's floats."""
        return _look(cast(tensor, self._dtype, "", allow_overflow=True))

    def _orientation(self, name: str, source: Weights, among: Collection[Hashable]) -> str | None:
        """The flag that gives a source's tensor one of these looks."""
        tensor = source.selection.tensors.get(name)
        if tensor is None:
            return None
        if self._look_of(tensor) in among:
            return "keep"
        is_turned = len(tensor.shape) == 2 and self._look_of(views.permute(tensor, (1, 0))) in among
        return "transpose" if is_turned else None

    def _answers(self, doubts: Sequence[Doubt], source: Weights) -> Changes | None:
        """Each tensor in doubt is in DST as it is, or transposed, or not at all."""
        looks = set(self._looks.values())
        stored = dict(zip(unwrapped(list(source.selection.tensors)), source.selection.tensors))
        by_flag: dict[str, list[str]] = {}
        for doubt in doubts:
            answer = self._orientation(stored.get(doubt.name, doubt.name), source, looks)
            if answer and any(own.startswith("--flatten") for own in doubt.flags):
                by_flag.setdefault("flatten", []).append(f"{doubt.name}=1")
            elif doubt.flags and doubt.flags[0].startswith("--flatten"):
                by_flag.setdefault("flatten", []).append(
                    doubt.flags[0].format(doubt.name).split(" ", 1)[1]
                )
            elif answer == "keep" and "--kind {}=embedding" in doubt.flags:
                by_flag.setdefault("kind", []).append(f"{doubt.name}=embedding")
            else:
                by_flag.setdefault(answer or "drop", []).append(doubt.name)
        return _globbed(by_flag, stored)

    def _differences(self, plan: Plan, source: Weights) -> Changes | None:
        """Flags for what DST holds otherwise than the plan says; None if some of it has no flag."""
        spare = expect(plan, self._result, self._actual).spare
        strays = {
            n: look for n, look in self._looks.items() if n not in plan.outputs and n not in spare
        }
        named_by_look: dict[Hashable, list[str]] = {}
        for name, look in strays.items():
            named_by_look.setdefault(look, []).append(name)
        by_flag: dict[str, list[str]] = {}
        renames = {}
        for name, value in plan.outputs.items():
            look = self._look_of(value.tensor)
            if value.is_default or self._looks.get(name) in (look, _look(value.tensor)):
                continue
            if name not in self._looks and named_by_look.get(look):
                alike = named_by_look[look]
                renames[name] = max(alike, key=lambda other: _shared_ends(name, other))
                alike.remove(renames[name])
            elif name in self._looks or name not in spare:
                held = [self._looks[name]] if name in self._looks else named_by_look
                answer = (
                    self._orientation(value.sources[0], source, held)
                    if len(value.sources) == 1
                    else None
                )
                if name in self._looks and not answer:
                    return None
                by_flag.setdefault(answer or "drop", []).extend(value.sources)
        if any(named_by_look.values()) and not by_flag.keys() & {"keep", "transpose"}:
            return None
        return _globbed(by_flag, source.selection.tensors) | _renaming(
            renames, are_all=not self._looks.keys() & plan.outputs.keys()
        )


def _look(tensor: Tensor) -> Hashable:
    return tensor.shape, corner_of(tensor)


def _joined(changes: Changes, more: Changes) -> Changes:
    joined = dict(changes)
    for name, value in more.items():
        joined[name] = (*joined.get(name, ()), *value) if isinstance(value, tuple) else value
    return joined


def _globbed(by_flag: Mapping[str, list[str]], among: Collection[str]) -> Changes:
    """Each flag's names, with a glob for a whole module or for names that differ in numbers."""
    changes = {}
    for option, names in by_flag.items():
        modules = _whole_modules(names, among) if option == "drop" else ()
        groups: dict[str, list[str]] = {}
        for name in dict.fromkeys(names):
            if not name.startswith(modules):
                groups.setdefault(NUMBER.sub("#", name), []).append(name)
        globs = [f"{escape(module)}*" for module in modules]
        globs += [glob for own in groups.values() for glob in globs_for(own, among)]
        changes[option] = tuple(globs)
    return changes


def _whole_modules(names: list[str], among: Collection[str]) -> tuple[str, ...]:
    """The shortest prefixes that have several of these names below them, and no other."""
    of_others = {prefix for name in set(among) - set(names) for prefix in _prefixes(name)}
    shortest: Counter[str] = Counter()
    for name in dict.fromkeys(names):
        own = [prefix for prefix in _prefixes(name) if prefix not in of_others]
        shortest.update(own[:1])
    return tuple(prefix for prefix, count in shortest.items() if count > 1)


def _prefixes(name: str) -> Iterator[str]:
    return accumulate(_levels(name)[:-1])


def _levels(name: str) -> list[str]:
    """With their separators, as in `encoder.`, `0.` and `weight`."""
    return re.findall(r"[^./]*[./]|[^./]+", name)


def _shared(first: list[str], second: list[str]) -> int:
    """How many levels two lists start with alike."""
    differing = (at for at, (a, b) in enumerate(zip(first, second)) if a != b)
    return next(differing, min(len(first), len(second)))


def _shared_ends(first: str, second: str) -> tuple[int, int]:
    """How many levels two names have in common at their end, and then at their start."""
    ours, theirs = _levels(first), _levels(second)
    tail = _shared(ours[::-1], theirs[::-1])
    head = _shared(ours[: len(ours) - tail], theirs[: len(theirs) - tail])
    return tail, head


def _renaming(renames: Mapping[str, str], are_all: bool) -> Changes:
    """A prefix if one explains them all; otherwise the levels that differ."""
    if not renames:
        return {}
    added = {new.removesuffix(old) if new.endswith(old) else None for old, new in renames.items()}
    if are_all and len(added) == 1 and None not in added:
        return {"add_prefix": added.pop()}
    removed = {old.removesuffix(new) if old.endswith(new) else None for old, new in renames.items()}
    if len(removed) == 1 and None not in removed:
        return {"strip_prefix": (removed.pop(),)}
    pairs = []
    for old, new in renames.items():
        tail, head = _shared_ends(old, new)
        before, after = ("".join(own[head : len(own) - tail]) for own in map(_levels, (old, new)))
        if before and after:
            before, after = before.rstrip("./"), after.rstrip("./")
        pairs.append(f"{before}={after}" if before else f"{old}={new}")
    return {"rename": tuple(dict.fromkeys(pairs))}
