"""Maps a model that no registry knows, layer by layer, and asks where that is not certain."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from ..common.errors import MappingError, UsageError
from ..common.names import split_leaf
from ..common.text import first_few
from ..registry import patterns
from ..registry.conventions import Convention, Kind, kind
from ..registry.patterns import Index
from ..tensors import boxes
from ..tensors.boxes import Shape
from ..tensors.operations import ReorderPixels
from ..tensors.values import Value
from .doubts import Doubt, open_doubts
from .draft import Draft
from .flags import Flags
from .known_layers import KnownLayer
from .layer_finder import Layer, default_settings, find_layers, stored
from .plan import Equality, LayerPair, Probe


class _Candidate(NamedTuple):
    """One kind that a layer may be, and what would then be written."""

    kind: Kind
    roles: dict[str, Value]
    outputs: list[tuple[str, Index, Value]]

    @property
    def values(self) -> object:
        """Equal for two candidates that write the same values."""
        return [value.tensor.identity for _, _, value in self.outputs]

    @property
    def names(self) -> object:
        """Equal for two candidates that write the same names."""
        return [name for name, _, _ in self.outputs]

    @property
    def weight(self) -> boxes.Shape:
        """The weight's shape, as the reference framework stores it."""
        return self.roles["weight"].tensor.shape

    @property
    def is_transposed(self) -> bool:
        """Whether it is a transposed convolution."""
        return self.kind.name.startswith("conv_transpose")

    @property
    def output_channels(self) -> int:
        """Of a convolution. A transposed one keeps them on its second axis."""
        return self.weight[int(self.is_transposed)]


class Numbering:
    """Names for a target that stores a layer under its class and a count, in order of creation."""

    def __init__(self, target: Convention, draft: Draft) -> None:
        self._classes, self._draft = target.classes, draft
        self._counts: Counter[str] = Counter()

    def next(self, kind: str, label: str, two_way: bool = False) -> str:
        """The path of one more layer of this kind."""
        name = self._classes[kind][1 if two_way else 0]
        path = f"layers/{name}" + (f"_{self._counts[name]}" if self._counts[name] else "")
        self._counts[name] += 1
        self._draft.layer_names[path] = label
        return path


class ByConvention:
    """`known` is what the registry or the catalogue says of some tensors."""

    def __init__(
        self,
        values: dict[str, Value],
        source: Convention,
        target: Convention,
        flags: Flags,
        known: Mapping[str, KnownLayer],
    ) -> None:
        self._values, self._source, self._target, self._flags = values, source, target, flags
        self._known = known
        self._draft = Draft(
            "conventions", f"conventions, {source.name} to {target.name}", target.name
        )
        self._settings = default_settings(flags.settings)
        self._draft.asked_settings = self._settings.asked
        self._numbering = Numbering(target, self._draft)
        self._doubts: list[Doubt] = []
        self._guesses: dict[tuple[str, str], list[str]] = {}  # layers, by their kind and its rival

    def _declared(self, name: str) -> frozenset[str]:
        if stated := self._flags.value_for("kind", name, self._values[name]):
            return frozenset({kind(stated).name})
        return self._known[name].kinds if name in self._known else frozenset()

    def _is_bare(self, name: str) -> bool:
        return name in self._known and not self._known[name].kinds

    def plan(self) -> Draft:
        """Raises with every open question at once."""
        in_layers = {name: own for name, own in self._values.items() if not self._is_bare(name)}
        layers, loose = find_layers(in_layers, self._source, self._declared)
        options = [self._options(layer) for layer in layers]
        chosen = [self._choose(layer, own, options) for layer, own in zip(layers, options)]
        if self._source.channels_last != self._target.channels_last:
            chosen = self._after_flatten(layers, chosen)
        self._doubt_squares(layers, chosen, loose)
        for layer, option in zip(layers, chosen):
            self._add(layer, option)
        for name in [*loose, *filter(self._is_bare, self._values)]:
            self._add_loose(name)
        if self._doubts:
            raise open_doubts(self._doubts, self._draft.description, self._values)
        for (taken, rival), modules in self._guesses.items():
            self._draft.notes.append(
                f"Guessed to be {taken} and not {rival}: {first_few(modules, 4)}. To "
                f"correct one, pass --kind {shlex.quote(f'{modules[0]}={rival}')}"
            )
        for start, caveat in {**self._source.caveats, **self._target.caveats}.items():
            if any(option.kind.name.startswith(start) for option in chosen):
                self._draft.warnings.append(caveat)
        if self._target.classes:
            self._draft.warnings.append(
                f"{self._target.title} matches these layers by class and order alone: it must have "
                "created them in the source's order. Check with `verify --level forward`."
            )
        return self._draft

    def _option(self, kind: Kind, roles: dict[str, Value]) -> _Candidate | None:
        for form in self._target.forms.get(kind.name, ()):
            if (outputs := stored(kind, form, roles, self._settings)) is not None:
                return _Candidate(kind, roles, outputs)
        return None

    def _options(self, layer: Layer) -> list[_Candidate]:
        known = (self._known[name] for name in layer.names.values() if name in self._known)
        self._settings.configured["heads"] = next((own.heads for own in known if own.heads), None)
        found = [
            self._option(reading.kind, layer.roles(reading, self._values, self._settings))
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
        self, layer: Layer, options: list[_Candidate], everything: list[list[_Candidate]]
    ) -> _Candidate:
        """One of a layer's candidates. Where their values would differ, it notes a doubt."""
        options = self._one_direction(layer, options, everything)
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

    def _one_direction(
        self, layer: Layer, options: list[_Candidate], everything: list[list[_Candidate]]
    ) -> list[_Candidate]:
        """Where a transposed convolution is stored otherwise than a plain one, its name decides.

        A name that says nothing is a plain one's, unless the model has transposed ones too.
        """
        turned = [option for option in options if option.is_transposed]
        plain = [option for option in options if not option.is_transposed]
        if not turned or not plain or turned[0].values == plain[0].values:
            return options
        if re.search(turned[0].kind.hint, layer.module, re.I):
            return [self._guess(layer, turned[0], options)]
        has_transposed = any(all(option.is_transposed for option in own) for own in everything)
        if has_transposed and "conv" not in layer.module.rpartition(".")[2].lower():
            return [plain[0], *turned]
        self._guess(layer, plain[0], [plain[0], *turned])
        return plain

    def _guess(self, layer: Layer, taken: _Candidate, options: list[_Candidate]) -> _Candidate:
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

    def _is_depthwise(
        self, option: _Candidate, everything: list[list[_Candidate]], hinted: bool
    ) -> bool:
        """With one input channel per filter, a convolution is depthwise or reads a grey image.

        Both hold the same bytes in different shapes, so a mistake here cannot load.
        """
        if self._source.channels_last:  # there, any kernel's shape could be a depthwise one's
            return hinted
        convolutions = [own[0] for own in everything if "conv" in own[0].kind.name]
        return hinted or convolutions[0].roles["weight"].sources != option.roles["weight"].sources

    def _after_flatten(self, layers: list[Layer], chosen: list[_Candidate]) -> list[_Candidate]:
        """A flattened image lists its values by channel in one framework, by pixel in the other."""
        widths = [option.output_channels for option in chosen if "conv" in option.kind.name]
        linear = [option.weight for option in chosen if option.kind.name == "linear"]
        result = []
        for layer, option in zip(layers, chosen):
            if option.kind.name == "linear":
                name = next(iter(layer.names.values()))
                if channels := self._flags.value_for("flatten", name, self._values[name]):
                    option = self._reading_an_image(name, option, channels)
                else:
                    self._doubt_image(name, option.weight, widths, linear)
            result.append(option)
        return result

    def _reading_an_image(self, name: str, option: _Candidate, channels: str) -> _Candidate:
        """A linear layer with its columns in the target's order of a flattened image."""
        inputs = option.weight[1]
        if not channels.isdecimal() or not int(channels) or inputs % int(channels):
            raise UsageError(
                f"--flatten: '{name}' has {inputs} inputs, not a multiple of {channels}."
            )
        reorder = ReorderPixels(1, int(channels), self._target.channels_last)
        roles = {**option.roles, "weight": option.roles["weight"].then(reorder)}
        return self._option(option.kind, roles) or option

    def _doubt_image(
        self, name: str, weight: Shape, widths: list[int], linear: list[Shape]
    ) -> None:
        """Ask about a linear layer that could read a convolution's image, and nothing else.

        `widths` are the convolutions' output channels, and `linear` all linear layers' shapes.
        """
        outputs, inputs = weight
        fitting = [width for width in widths if 1 < width < inputs and inputs % width == 0]
        if not fitting:
            return
        readers = sum(shape[1] == inputs for shape in linear)
        makers = sum(shape[0] == inputs for shape in linear)
        if outputs == inputs and readers == 1:
            makers -= 1  # a layer does not feed itself
        reads_a_layer, reads_a_pooled_image = readers <= makers, inputs == widths[-1]
        value = self._values[name]
        is_settled = name in self._known and not self._known[name].may_flatten
        is_settled = is_settled or self._flags.matches("transpose", name, value)
        if not (reads_a_layer or reads_a_pooled_image or is_settled):
            question = f"reading a flattened image of {fitting[-1]} channels or not"
            flags = (f"--flatten {{}}={fitting[-1]}", "--flatten {}=1")
            self._doubts.append(Doubt(name, value.tensor.shape, question, flags))

    def _doubt_squares(
        self, layers: list[Layer], chosen: list[_Candidate], loose: list[str]
    ) -> None:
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

    def _add(self, layer: Layer, option: _Candidate) -> None:
        """Plan one layer's tensors, and pair it for the forward check."""
        draft, target = self._draft, self._target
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
            if index:  # only the convention's part holds slots; a module's name may hold braces
                cut = len(name) - len(pattern)
                name = name[:cut] + patterns.render(name[cut:], index)
            names.append(name)
            draft.add(names[-1], value)
        written = {source for _, _, value in option.outputs for source in value.sources}
        for role, value in option.roles.items():
            if not written.issuperset(value.sources):
                draft.drop(value, option.kind.role(role).reason)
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
        draft.layers.append(LayerPair(option.kind.name, Probe(whence), Probe(where), tuple(names)))

    def _drop_copies(self, layer: Layer, option: _Candidate) -> None:
        """A framework may list each recurrent weight under two names."""
        reading = next(r for r in layer.readings if r.kind == option.kind)
        used = {source for value in option.roles.values() for source in value.sources}
        for below, (rule, index) in reading.members.items():
            value = self._values[layer.names[below]]
            if not used.issuperset(value.sources):
                original = option.roles[patterns.render(rule.roles[0], index)]
                self._draft.equalities.append(Equality(original, value))
                self._draft.drop(value, f"a copy of {original.sources[0]}")

    def _add_loose(self, name: str) -> None:
        """A tensor in no layer keeps its values, which is safe only if it has no orientation."""
        value = self._values[name]
        module, leaf = split_leaf(name)
        if len(value.tensor.shape) > 1 and (stated := self._flags.value_for("kind", name, value)):
            raise MappingError(
                f"--kind: '{name}' ({boxes.show(value.tensor.shape)}) does not fit a {stated} "
                f"layer of {self._source.name}."
            )
        has_orientation = sum(size > 1 for size in value.tensor.shape) > 1
        if (
            has_orientation
            and not self._is_bare(name)
            and not self._flags.matches("transpose", name, value)
        ):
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
            question = (
                f"in no {self._target.title} layer; --like TEMPLATE finds its place in one of "
                "your own"
            )
            self._doubts.append(Doubt(name, value.tensor.shape, question, ()))
        self._draft.add(self._target.join(self._target.spelled(module), leaf), value)
