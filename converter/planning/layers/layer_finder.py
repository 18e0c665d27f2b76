"""Groups the tensors of an unknown model into layers, by one framework's convention."""

import re
from collections.abc import Collection, Hashable, Mapping
from functools import lru_cache
from typing import NamedTuple

from ...common.names import natural, outlines
from ...common.records import frozen
from ...registry import patterns
from ...registry.conventions import Convention, Form, Kind, Rule, kinds
from ...registry.patterns import Index
from ...registry.settings import MissingSetting, Settings
from ...tensors.boxes import Shape
from ...tensors.dtypes import DTYPES, FLOAT32
from ...tensors.operations import Fill
from ...tensors.values import Value

_DEPTH = 4  # the most levels that a convention puts below a layer


class Reading(NamedTuple):
    """One way to understand a group of tensors."""

    kind: Kind
    form: Form
    members: dict[str, tuple[Rule, Index]]  # by name below the layer


class Layer(NamedTuple):
    """Tensors that belong together, with each way to understand them."""

    module: str
    names: dict[str, str]  # full names, by name below the layer
    readings: list[Reading]
    signature: Hashable  # equal for layers that have the same readings

    @property
    def first_name(self) -> str:
        """The name of its first tensor, which is its weight if it has one."""
        return next(iter(self.names.values()))

    def roles(
        self, reading: Reading, values: Mapping[str, Value], settings: Settings
    ) -> dict[str, Value]:
        """Return the layer's tensors as the reference framework stores them."""
        roles: dict[str, Value] = {}
        for below, (rule, index) in reading.members.items():
            value = values[self.names[below]]
            for role, part in zip(rule.roles, rule.recipe.load(value, len(rule.roles), settings)):
                roles.setdefault(_role(role, index), part)
        return roles


def _role(pattern: str, index: Index) -> str:
    return patterns.render(pattern, (("n", 0), *index))


def find_layers(
    values: Mapping[str, Value],
    convention: Convention,
    declared: Mapping[str, frozenset[str]] = frozen({}),
) -> tuple[list[Layer], list[str]]:
    """Group tensors into layers, and return those with the names that are in none."""
    groups = _groups(values, convention)
    # Each name that is still in no layer, with its place in the source.
    free = dict(zip(values, range(len(values))))
    placed: dict[int, Layer] = {}
    cached: dict[object, list[Reading]] = {}
    # Outer modules first: attention claims its projections before they pass as linear layers.
    for module in sorted(groups, key=len):
        group, shapes = {}, {}
        for below, name in groups.pop(module).items():
            if name in free:
                group[below], shapes[below] = name, values[name].tensor.shape
        if not group:
            continue
        allowed = None
        if declared or convention.classes:
            allowed = _allowed_kinds(group, values, convention, declared)
        signature = (allowed, *shapes, *shapes.values())
        if (readings := cached.get(signature)) is None:
            readings = cached[signature] = _readings(tuple(shapes.items()), allowed, convention)
        if readings:
            names = {below: group[below] for below in readings[0].members}
            placed[min(map(free.pop, names.values()))] = Layer(module, names, readings, signature)
    layers = [placed[place] for place in sorted(placed)]
    modules = [layer.module for layer in layers]
    if modules == sorted(modules):  # the format sorted them, and put 10 before 2
        layers.sort(key=lambda layer: natural(layer.module))
    return layers, list(free)


def _groups(names: Collection[str], convention: Convention) -> dict[str, dict[str, str]]:
    """Return, for each module, the names below it that the convention knows."""
    groups: dict[str, dict[str, str]] = {}
    cuts: dict[str, list[int]] = {}
    known: dict[str, str | None] = {}  # one copy of each name below a module, if it is known
    for name, outline in zip(names, outlines(names)):
        if outline not in cuts:
            cuts[outline] = _cuts(outline, convention)
        for at in cuts[outline]:
            module, below = name[:at] if at > 0 else "", name[at + 1 :]
            if convention.channels_last:
                below = _uncounted(below)
            if below not in known:
                known[below] = below if any(convention.table.find(below)) else None
            if (shared := known[below]) is not None:
                groups.setdefault(module, {})[shared] = name
    return groups


def _cuts(outline: str, convention: Convention) -> list[int]:
    """Return where a name may split into a module and a leaf. -1 means no module."""
    places = [-1, *(match.start() for match in re.finditer(r"[./]", outline))]
    found = []
    for at in places[: -_DEPTH - 1 : -1]:
        below = _uncounted(outline[at + 1 :]) if convention.channels_last else outline[at + 1 :]
        if convention.table.may_find(below):
            found.append(at)
    return found


def _uncounted(below: str) -> str:
    """Remove the counts of inner layers, as in forward_lstm_1."""
    return re.sub(r"_\d+(?=/)", "", below) if "/" in below else below


def _allowed_kinds(
    group: dict[str, str],
    values: Mapping[str, Value],
    convention: Convention,
    declared: Mapping[str, frozenset[str]],
) -> frozenset[str] | None:
    stated: frozenset[str] = frozenset()
    for name in group.values():
        if kinds_of_tensor := declared.get(name):
            stated = stated | kinds_of_tensor if stated else kinds_of_tensor
    if stated or not convention.classes:
        return stated or None
    # Where layers are numbered, the stored path names the layer's class.
    path = values[next(iter(group.values()))].sources[0]
    levels = {re.sub(r"_\d+$", "", level) for level in path.split("/")}
    named = {kind for kind, classes in convention.classes.items() if classes[0] in levels}
    return frozenset(kind for kind in named if not kinds()[kind].declared_only) or None


@lru_cache(maxsize=1024)  # the files of a batch mostly have the same layers
def _readings(
    named_shapes: tuple[tuple[str, Shape], ...],
    allowed: frozenset[str] | None,
    convention: Convention,
) -> list[Reading]:
    """Return the readings that account for the most tensors."""
    shapes = dict(named_shapes)
    found: dict[tuple[str, int], dict[str, tuple[Rule, Index]]] = {}
    for below in shapes:
        for (kind, number, rule), index in convention.table.find(below):
            if kind in allowed if allowed else not kinds()[kind].declared_only:
                found.setdefault((kind, number), {})[below] = (rule, index)
    readings: dict[str, Reading] = {}
    for (kind, number), members in found.items():
        form = convention.forms[kind][number]
        members = dict(
            sorted(members.items(), key=lambda item: (item[1][1], form.index(item[1][0])))
        )
        reading = Reading(kinds()[kind], form, members)
        if _holds(reading, shapes) and len(members) > len(
            readings.get(kind, reading._replace(members={})).members
        ):
            readings[kind] = reading
    best = max(readings.values(), key=lambda reading: len(reading.members), default=None)
    # A weight whose bias does not fit it is no layer: it may lie the other way round.
    if best and "bias" in shapes and "bias" not in best.members:
        return []
    same = [r for r in readings.values() if best and r.members.keys() == best.members.keys()]
    return sorted(same, key=lambda reading: list(kinds()).index(reading.kind.name))


def _holds(reading: Reading, shapes: dict[str, Shape]) -> bool:
    """Return whether every needed role is there, in shapes that agree with one another."""
    sizes: dict[str, dict[str, int]] = {}
    present = set()
    for below, (rule, index) in reading.members.items():
        try:
            parts = rule.recipe.load(
                Value.made(Fill(FLOAT32, shapes[below])), len(rule.roles), default_settings()
            )
        except (ValueError, MissingSetting):
            return False
        for pattern, part in zip(rule.roles, parts):
            role = _role(pattern, index)
            present.add(role)
            cell = role.rpartition(".")[0] if patterns.slots(pattern) else ""
            if not reading.kind.fits(role, part.tensor.shape, sizes.setdefault(cell, {})):
                return False
    indexes = {index for _, index in reading.members.values()}
    return all(
        _role(role, index) in present or reading.kind.role(role).optional
        for rule in reading.form
        for role in rule.roles
        for index in indexes
    )


def default_settings(given: Mapping[str, object] | None = None) -> Settings:
    """Return the settings of a layer that no architecture describes."""
    settings = Settings(given)
    settings.formulas = {"multiplier": 1}
    return settings


def stored(
    kind: Kind, form: Form, roles: Mapping[str, Value], settings: Settings
) -> list[tuple[str, Index, Value]] | None:
    """Return a layer's roles as one form stores them, or None if they do not fit it."""
    levels = sorted({int(role.partition(".")[0]) for role in roles if role[0].isdigit()})
    indexes: list[Index] = [(("n", level),) for level in levels]
    result, used = [], set()
    for index in indexes or [()]:
        for rule in form:
            wanted = [_role(role, index) for role in rule.roles]
            if all(role in roles for role in wanted):
                parts = [roles[role] for role in wanted]
                try:
                    value = rule.recipe.store(parts, settings)
                except ValueError:
                    return None
                used.update(wanted)
            elif (role := kind.role(wanted[0])).default is not None:
                value = Value.made(Fill(DTYPES[role.dtype], (), role.default))
            elif role.optional:
                continue
            else:
                return None
            result.append((rule.name, index, value))
    fits = all(role in used or kind.role(role).default is not None for role in roles)
    return result if fits else None


class KnownLayer(NamedTuple):
    """For one of a layer's tensors, from the registry or the catalogue."""

    kinds: frozenset[str]  # it is one of these; none, for a tensor that its model holds directly
    heads: int | None = None  # of an attention layer
    may_flatten: bool = False  # a linear layer that could read a convolution's flattened image
