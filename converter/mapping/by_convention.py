"""Maps a model that no registry knows, layer by layer, and asks where that is not certain."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ..core import boxes
from ..core.errors import MappingError, UsageError, listed
from ..core.names import NUMBER, globs_for, split_leaf
from ..core.text import first_few
from . import patterns
from .conventions import Convention, Kind, convention, kind
from .flags import Flags
from .layers import Layer, default_settings, find_layers, stored
from .operations import rearrange
from .patterns import Index
from .plan import Equality, LayerPair, Plan, Probe, Value


class Doubt(NamedTuple):
    name: str
    shape: boxes.Shape
    question: str
    flags: tuple[str, ...]  # each with {} where the name goes


class _Option(NamedTuple):
    kind: Kind
    roles: dict[str, Value]
    outputs: list[tuple[str, Index, Value]]

    @property
    def values(self) -> object:
        return [value.tensor.identity for _, _, value in self.outputs]

    @property
    def names(self) -> object:
        return [name for name, _, _ in self.outputs]

    @property
    def weight(self) -> boxes.Shape:
        return self.roles["weight"].tensor.shape


class Numbering:
    """Keras 3 stores a layer under its class and a count, in the order that layers were made."""

    def __init__(self, target: Convention, plan: Plan) -> None:
        self._classes, self._plan = target.classes, plan
        self._counts: Counter[str] = Counter()

    def next(self, kind: str, label: str, two_way: bool = False) -> str:
        name = self._classes[kind][1 if two_way else 0]
        path = f"layers/{name}" + (f"_{self._counts[name]}" if self._counts[name] else "")
        self._counts[name] += 1
        self._plan.layer_names[path] = label
        return path


def likely_conventions(values: Mapping[str, Value]) -> list[str]:
    """The conventions that account for the most tensors; none if no layer is recognisable."""
    scores = {}
    for name in ("torch", "paddle", "tensorflow", "mindspore"):
        layers, loose = find_layers(values, convention(name))
        scores[name] = (-len(loose), -len(layers)) if layers else None
    best = max((score for score in scores.values() if score), default=None)
    return [name for name, score in scores.items() if score and score == best]


class ByConvention:
    def __init__(
        self,
        values: dict[str, Value],
        source: Convention,
        target: Convention,
        flags: Flags,
        known_kinds: Mapping[str, str],
    ) -> None:
        self._values, self._source, self._target, self._flags = values, source, target, flags
        self._known_kinds = known_kinds
        self._plan = Plan(
            "conventions", f"conventions, {source.name} to {target.name}", target.name
        )
        self._plan.settings = default_settings(flags.settings)
        self._numbering = Numbering(target, self._plan)
        self._doubts: list[Doubt] = []
        self._guesses: dict[tuple[str, str], list[str]] = {}  # layers, by their kind and its rival

    def _declared(self, name: str) -> str | None:
        stated = self._flags.value_for("kind", name, self._values[name])
        return kind(stated).name if stated else self._known_kinds.get(name)

    def plan(self) -> Plan:
        layers, loose = find_layers(self._values, self._source, self._declared)
        options = [self._options(layer) for layer in layers]
        chosen = [self._choose(layer, own, options) for layer, own in zip(layers, options)]
        if self._source.channels_last != self._target.channels_last:
            chosen = self._after_flatten(layers, chosen)
        self._doubt_squares(layers, chosen, loose)
        for layer, option in zip(layers, chosen):
            self._add(layer, option)
        for name in loose:
            self._add_loose(name)
        if self._doubts:
            raise open_questions(self._doubts, self._plan.description, self._values)
        for (taken, rival), modules in self._guesses.items():
            self._plan.notes.append(
                f"Guessed to be {taken} and not {rival}: {first_few(modules, 4)}. To "
                f"correct one, pass --kind {shlex.quote(f'{modules[0]}={rival}')}"
            )
        if self._target.classes:
            self._plan.warnings.append(
                "Keras matches these layers by class and order alone: it must have created them in "
                "the source's order. Check with `verify --level forward`."
            )
        return self._plan

    def _option(self, kind: Kind, roles: dict[str, Value]) -> _Option | None:
        for form in self._target.forms.get(kind.name, ()):
            if (outputs := stored(kind, form, roles, self._plan.settings)) is not None:
                return _Option(kind, roles, outputs)
        return None

    def _options(self, layer: Layer) -> list[_Option]:
        found = [
            self._option(reading.kind, layer.roles(reading, self._values, self._plan.settings))
            for reading in layer.readings
        ]
        if not any(found):
            raise MappingError(
                f"'{layer.module}' is a {layer.readings[0].kind.name} layer in a form that "
                f"{self._target.name} does not have.",
                f"Pass --keep {shlex.quote(layer.module + '*')} to carry it over as it is.",
            )
        return [option for option in found if option]

    def _choose(
        self, layer: Layer, options: list[_Option], everything: list[list[_Option]]
    ) -> _Option:
        first, name = options[0], next(iter(layer.names.values()))
        hinted = [o for o in options if o.kind.hint and re.search(o.kind.hint, layer.module, re.I)]
        if all(option.values == first.values and option.names == first.names for option in options):
            return self._guess(layer, (hinted or options)[0], options)
        value = self._values[name]
        if self._flags.matches("transpose", name, value):
            return first
        if all(option.values == first.values for option in options) or len(value.tensor.shape) == 1:
            if value.tensor.shape == (1,) and len(layer.names) == 1:
                hinted = [o for o in options if o.kind.name == "prelu"]
            if hinted or (first.kind.presumed and len(layer.names) > 1):
                return self._guess(layer, (hinted or options)[0], options)
        elif depthwise := next((o for o in options if o.kind.name.startswith("depthwise")), None):
            is_depthwise = self._is_depthwise(depthwise, everything, depthwise in hinted)
            others = [option for option in hinted if option is not depthwise]
            return self._guess(
                layer, depthwise if is_depthwise else (others or options)[0], options
            )
        flags = [f"--kind {{}}={option.kind.name}" for option in options]
        if len(value.tensor.shape) == 2 and first.values != [value.tensor.identity]:
            flags[0] = "--transpose {}"
            if options[1].values == [value.tensor.identity] and options[1].names == list(
                layer.names
            ):
                flags[1] = "--keep {}"
        question = " or ".join(option.kind.name.replace("_", " ") for option in options)
        self._doubts.append(Doubt(name, value.tensor.shape, question, tuple(flags)))
        return first

    def _guess(self, layer: Layer, taken: _Option, options: list[_Option]) -> _Option:
        """Note it for the summary, with a rival that would be written otherwise."""
        rivals = [o for o in options if (o.names, o.values) != (taken.names, taken.values)]
        if self._target.classes:  # the layer's class is part of its name
            classes = self._target.classes
            rivals = rivals or [
                o for o in options if classes[o.kind.name] != classes[taken.kind.name]
            ]
        if rivals:
            self._guesses.setdefault((taken.kind.name, rivals[0].kind.name), []).append(
                layer.module
            )
        return taken

    def _is_depthwise(self, option: _Option, everything: list[list[_Option]], hinted: bool) -> bool:
        """With one input channel per filter, a convolution is depthwise or reads a grey image.

        Both hold the same bytes in different shapes, so a mistake here cannot load.
        """
        if self._source.channels_last:  # there, any kernel's shape could be a depthwise one's
            return hinted
        convolutions = [own[0] for own in everything if "conv" in own[0].kind.name]
        return hinted or convolutions[0].roles["weight"].sources != option.roles["weight"].sources

    def _after_flatten(self, layers: list[Layer], chosen: list[_Option]) -> list[_Option]:
        """A flattened image lists its values by channel in one framework, by pixel in the other."""
        widths = [o.weight["transpose" in o.kind.name] for o in chosen if "conv" in o.kind.name]
        linear = [option.weight for option in chosen if option.kind.name == "linear"]
        result = []
        for layer, option in zip(layers, chosen):
            result.append(option)
            if option.kind.name != "linear":
                continue
            name, weight = next(iter(layer.names.values())), option.roles["weight"]
            inputs = option.weight[1]
            if channels := self._flags.value_for("flatten", name, self._values[name]):
                if not channels.isdecimal() or not int(channels) or inputs % int(channels):
                    raise UsageError(
                        f"--flatten: '{name}' has {inputs} inputs, not a multiple of {channels}."
                    )
                pattern = f"o ({channels} p) -> o (p {channels})"
                moved = rearrange(
                    weight.tensor, pattern, self._plan.settings, self._source.channels_last
                )
                roles = {**option.roles, "weight": weight.then(moved, "reorder pixels")}
                result[-1] = self._option(option.kind, roles) or option
                continue
            readers = sum(shape[1] == inputs for shape in linear)
            makers = sum(shape[0] == inputs for shape in linear) - (
                option.weight[0] == inputs and readers == 1
            )
            fitting = [width for width in widths if 1 < width < inputs and inputs % width == 0]
            explained = readers <= makers or inputs == widths[-1] if widths else True
            settled = name in self._known_kinds or self._flags.matches(
                "transpose", name, self._values[name]
            )
            if fitting and not explained and not settled:
                question = f"reading a flattened image of {fitting[-1]} channels or not"
                flags = (f"--flatten {{}}={fitting[-1]}", "--flatten {}=1")
                self._doubts.append(Doubt(name, self._values[name].tensor.shape, question, flags))
        return result

    def _doubt_squares(self, layers: list[Layer], chosen: list[_Option], loose: list[str]) -> None:
        """If some matrices lie the other way round, a square one with its bias proves nothing."""
        alone = {name: self._values[name].tensor.shape for name in loose} | self._flags.kept_shapes
        shapes = {name: value.tensor.shape for name, value in self._values.items()} | alone
        biases = {split_leaf(n)[0]: s for n, s in alone.items() if split_leaf(n)[1] == "bias"}
        if not any(
            len(shape) == 2 and biases.get(split_leaf(name)[0]) in (shape[:1], shape[1:])
            for name, shape in shapes.items()
        ):
            return
        for layer, option in zip(layers, chosen):
            name = next(iter(layer.names.values()))
            if (
                option.kind.name == "linear"
                and len(layer.names) > 1
                and len(set(option.weight)) == 1
            ):
                value = self._values[name]
                if not self._declared(name) and not self._flags.matches("transpose", name, value):
                    question = "a linear layer or stored the other way round, as others here are"
                    self._doubts.append(
                        Doubt(name, option.weight, question, ("--kind {}=linear", "--keep {}"))
                    )

    def _add(self, layer: Layer, option: _Option) -> None:
        plan, target = self._plan, self._target
        module = target.spelled(layer.module)
        numbered: dict[Index, str] = {}
        names = []
        for pattern, index, value in option.outputs:
            name = target.join(module, pattern)
            if target.classes:
                if index not in numbered:
                    label = patterns.render(f"{module}{{_n}}", (("n", 0), *index))
                    two_way = any(".backward." in role for role in option.roles)
                    numbered[index] = self._numbering.next(option.kind.name, label, two_way)
                name = f"{numbered[index]}/{pattern.removeprefix('{_n}/')}"
            names.append(
                name[: len(name) - len(pattern)]
                + patterns.render(name[len(name) - len(pattern) :], index)
                if index
                else name
            )
            plan.add(names[-1], value)
        written = {source for _, _, value in option.outputs for source in value.sources}
        for role, value in option.roles.items():
            if not written.issuperset(value.sources):
                plan.drop(value, option.kind.role(role).reason)
        self._drop_copies(layer, option)
        # Where a stack becomes several layers, the last one gives its output.
        last = option.outputs[-1][1]
        where = numbered.get(
            last,
            module + patterns.render("{_n}", last) if last and target.channels_last else module,
        )
        whence = layer.module
        if self._source.classes:
            below, name = next(iter(layer.names.items()))
            whence = self._values[name].sources[0].removesuffix(f"/{below}")
        plan.layers.append(LayerPair(option.kind.name, Probe(whence), Probe(where), tuple(names)))

    def _drop_copies(self, layer: Layer, option: _Option) -> None:
        """Paddle lists each recurrent weight under two names."""
        reading = next(r for r in layer.readings if r.kind == option.kind)
        used = {source for value in option.roles.values() for source in value.sources}
        for below, (rule, index) in reading.members.items():
            value = self._values[layer.names[below]]
            if not used.issuperset(value.sources):
                original = option.roles[patterns.render(rule.roles[0], index)]
                self._plan.equalities.append(Equality(original, value))
                self._plan.drop(value, f"a copy of {original.sources[0]}")

    def _add_loose(self, name: str) -> None:
        value = self._values[name]
        module, leaf = split_leaf(name)
        if len(value.tensor.shape) > 1 and (stated := self._flags.value_for("kind", name, value)):
            raise MappingError(
                f"--kind: '{name}' ({boxes.show(value.tensor.shape)}) does not fit a {stated} "
                f"layer of {self._source.name}."
            )
        has_orientation = sum(size > 1 for size in value.tensor.shape) > 1
        if has_orientation and not self._flags.matches("transpose", name, value):
            flags = ("--keep {}", "--transpose {}")
            if (rank := len(value.tensor.shape)) > 2:
                usual = (
                    (*range(2, rank), 1, 0)
                    if self._target.channels_last
                    else (rank - 1, rank - 2, *range(rank - 2))
                )
                moves = self._source.channels_last != self._target.channels_last
                order = usual if moves else (*range(rank - 2), rank - 1, rank - 2)
                flags = ("--keep {}", f"--axes {{}}={','.join(map(str, order))}")
            question = f"in no layer that {self._source.name} has"
            self._doubts.append(Doubt(name, value.tensor.shape, question, flags))
        elif self._target.classes:
            question = "in no Keras layer; --like TEMPLATE finds its place in one of your own"
            self._doubts.append(Doubt(name, value.tensor.shape, question, ()))
        self._plan.add(self._target.join(self._target.spelled(module), leaf), value)


def open_questions(doubts: list[Doubt], method: str, names: Collection[str]) -> MappingError:
    """One question for each pattern of names. `names` are all that a glob could meet."""
    groups: dict[object, list[Doubt]] = {}
    for doubt in doubts:
        key = NUMBER.sub("#", doubt.name), doubt.question, doubt.flags
        groups.setdefault(key, []).append(doubt)
    lines = []
    for same in groups.values():
        first, globs = same[0], globs_for([doubt.name for doubt in same], names)
        more = f" and {len(same) - 1} like it" if same[1:] else ""
        answers = (
            " ".join(flag.format(shlex.quote(glob)) for glob in globs) for flag in first.flags
        )
        lines.append(
            f"{first.name} ({boxes.show(first.shape)}){more}: {first.question}\n      "
            f"{'  or  '.join(answers)}".rstrip()
        )
    return MappingError(
        f"No known architecture fits, and the {method}, leave these tensors in doubt:\n"
        f"{listed(lines, 40)}",
        "Add one flag for each. Globs work, as in --transpose '*proj.weight'.",
    )
