"""Whether a model has all its blocks: no hole in any numbering, and as many as its config says."""

import re
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from ...common.errors import MappingError, listed
from ...formats.checkpoint import JOIN_THEM
from ...registry import model_options, patterns
from ...registry.layouts import Module
from ...tensors.values import Value
from ..flags import Flags
from .match import Match

Numbers = tuple[int, ...]  # of a module, outermost first
_WHOLE_COPY = "The checkpoint is incomplete: get a whole copy."


def remedy(missing: str) -> str:
    """Return the advice for a missing tensor."""
    return f"{_WHOLE_COPY} If the gap is meant, say so with --drop {shlex.quote(missing)}"


def _lists(module: str) -> list[tuple[str, str]]:
    """Return the pattern and slot of each numbered list around a module, outermost first."""
    return [(module[: slot.end()], slot[2]) for slot in patterns.SLOT.finditer(module)]


class _Numbering:
    """The numbers in use in each list of a model, and those that ought to be."""

    def __init__(self, match: Match) -> None:
        self._match, self._declared = match, match.variant.architecture.declared
        self.used: dict[tuple[str, ...], set[Numbers]] = {}  # by the list's slots
        self._words: dict[tuple[str, ...], str] = {}
        for module, indexes in match.present.items():
            slots: tuple[str, ...] = ()
            by_slot = [dict(index) for index in indexes]
            for pattern, slot in _lists(module):
                slots += (slot,)
                used_numbers = {tuple([numbers[s] for s in slots]) for numbers in by_slot}
                self.used.setdefault(slots, set()).update(used_numbers)
                self._words[slots] = pattern

    def due(self, slots: tuple[str, ...]) -> set[Numbers]:
        """Return the numbers that the list with these slots ought to have."""
        if not slots:
            return {()}
        used, most = self.used.get(slots, set()), len(self._match.found) + 1
        lengths: dict[Numbers, int] = {}
        for numbers in used:
            lengths[numbers[:-1]] = max(lengths.get(numbers[:-1], 0), min(numbers[-1] + 1, most))
        common = max(lengths.values(), default=1) if self._is_uniform(slots) else 1
        common = max(common, min(self.stated_length(slots), 1 << 12))
        return used | {
            (*outer, number)
            for outer in self.due(slots[:-1])
            for number in range(max(lengths.get(outer, 0), common))
        }

    def _is_uniform(self, slots: tuple[str, ...]) -> bool:
        """Return whether every block must have equally many entries in this inner list."""
        if self._declared.ragged is not None:
            return slots[-1] not in self._declared.ragged
        shapes: dict[int, set[object]] = {}
        wanted = set(slots)
        for name, binding, index in self._match.found:
            if len(index) == len(wanted) and (numbers := dict(index)).keys() == wanted:
                shape = self._match.values[name].tensor.shape
                shapes.setdefault(numbers[slots[0]], set()).add((binding.rule.name, shape))
        first, *others = shapes.values() or [set()]
        return all(other_shapes <= first or first <= other_shapes for other_shapes in others)

    def stated_length(self, slots: tuple[str, ...]) -> int:
        """Return the setting that gives an inner list's length, such as `experts`, or 0."""
        word = re.findall(r"[A-Za-z]\w+", self._words.get(slots, ""))[-1:]
        if word and len(slots) > 1:
            for name in (f"{word[0]}s", word[0]):
                size = self._match.settings.get(name)
                if type(size) is int and name not in self._declared.formulas:
                    return size
        return 0


def missing(match: Match, whole_blocks: bool = False) -> list[str]:
    """Return the names that the model lacks; with `whole_blocks`, only of absent blocks."""
    variant, numbering = match.variant, _Numbering(match)
    is_sparse = variant.architecture.declared.sparse
    have = {*match.roles, *match.waiting, *variant.architecture.ties}
    due: dict[tuple[str, ...], set[Numbers]] = {}

    def indexes(module: Module) -> set[patterns.Index]:
        slots = tuple(slot for _, slot in _lists(module.name))
        if is_sparse or not variant.requires(module):
            present = match.present.get(module.name, set())
            if count := numbering.stated_length(slots):  # a block that has one expert has them all
                outer = {tuple(pair for pair in index if pair[0] != slots[-1]) for index in present}
                due_here = {
                    tuple(sorted([*index, (slots[-1], n)]))
                    for index in outer
                    for n in range(min(count, 1 << 12))
                }
                return due_here - present if whole_blocks else due_here
            return set() if whole_blocks else present
        if slots not in due:
            gone = numbering.used.get(slots, {()}) if whole_blocks else set()
            due[slots] = numbering.due(slots) - gone
        return {tuple(sorted(zip(slots, numbers))) for numbers in due[slots]}

    lacking: dict[str, str] = {}
    for binding in variant.bindings:
        module = binding.modules[0]
        if module.needs(binding.role):
            for index in indexes(module):
                if (role := patterns.render(binding.rule.roles[0], index)) not in have:
                    name = variant.prefixed(binding, binding.rule.name, match.prefix)
                    lacking.setdefault(role, patterns.render(name, index))
    return sorted(set(lacking.values()))


def require_all_blocks(matches: list[Match], flags: Flags) -> None:
    """Raise if the model lacks whole blocks, or is one rank's share of a model."""
    match = matches[0]
    if reason := match.is_a_share():
        raise MappingError(
            f"It is one rank's share of a tensor-parallel {match.variant}: {reason}.",
            JOIN_THEM,
        )
    if match.absent_modules:
        return  # it was insisted on, and is no such model at all
    holes = missing(match, whole_blocks=True)
    if holes and not any(map(flags.excuses, holes)):
        raise MappingError(
            f"It is {match.variant}, but whole blocks are missing:\n{listed(holes)}",
            remedy(holes[0]),
        )
    for match in matches:
        _require_counts(match, flags, is_excused=bool(holes))


def _require_counts(match: Match, flags: Flags, is_excused: bool) -> None:
    """Raise if a count of blocks differs from what the config, the shapes or --set say."""
    settings = match.settings
    is_excused |= any(re.search(r"\d", name) for name in flags.removed)
    for name, formula in settings.formulas.items():
        if not re.search(r"counts?\(", str(formula)) or name not in {
            *match.stated,
            *settings.measured,
            *settings.given,
        }:
            continue
        counted, said = None, settings[name]
        with suppress(MappingError):
            counted = settings.evaluate(formula)
        if counted is None or str(said).replace(" ", "") == str(counted).replace(" ", ""):
            continue
        if is_excused and name not in settings.given:
            settings.measured[name] = counted
            continue
        is_configured = name not in settings.measured and name not in settings.given
        shown = shlex.quote(f"{name}={counted}".replace(" ", ""))
        raise MappingError(
            f"It is {match.variant}, and {'its config says' if is_configured else 'it must have'} "
            f"{name} = {said}, but the weights hold {counted}.",
            f"Get a whole copy, with its own config. To go by the weights, pass --set {shown}"
            if is_configured
            else _WHOLE_COPY,
        )


def require_configured_counts(values: Mapping[str, Value], config: Mapping[str, Any]) -> None:
    """Raise if an unknown model has fewer blocks than its config's usual keys state."""
    for entry in model_options.config_words()["counts"]:
        key = next((key for key in entry["keys"] if type(config.get(key)) is int), None)
        if key is None or any(config.get(other) for other in entry.get("unless", ())):
            continue
        lists = _numbered_lists(values, entry["list"])
        if len(lists) > 1 and not entry.get("each"):
            continue  # nothing tells which of them the key counts
        for name, numbers in sorted(lists.items()):
            if absent := set(range(min(config[key], 1 << 12))) - numbers:
                raise MappingError(
                    f"The config says {key} = {config[key]}, but '{name}' holds {len(numbers)}: "
                    f"'{name}.{min(absent)}' is missing.",
                    f"{_WHOLE_COPY} --mapping none converts it as it is.",
                )


def _numbered_lists(names: Iterable[str], words: str) -> dict[str, set[int]]:
    """Return the numbers in each list whose last level fits the pattern `words`."""
    level = re.compile(rf"((?:.*?\.)??(?:{words}))\.(\d{{1,6}})\.")
    lists: dict[str, set[int]] = {}
    for match in filter(None, map(level.match, names)):
        lists.setdefault(match[1], set()).add(int(match[2]))
    return lists
