"""Maps a model that no registry knows, layer by layer, and asks where that is not certain."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Mapping
from functools import cached_property

from ..common import questions
from ..common.errors import MappingError, UsageError
from ..common.names import split_leaf
from ..common.text import first_few, flag
from ..registry import patterns
from ..registry.conventions import Convention, kind
from ..registry.patterns import Index
from ..tensors import boxes
from ..tensors.boxes import Shape
from ..tensors.operations import ReorderPixels
from ..tensors.values import Value
from .candidates import Candidate, Candidates
from .doubts import Doubt, open_doubts
from .draft import Draft
from .flags import Flags
from .known_layers import KnownLayer
from .layer_finder import Layer, default_settings, find_layers
from .plan import Equality, LayerPair, Probe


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
        self._candidates = Candidates(values, target, self._settings)
        self._declared = self._declared_kinds()
        self._options: list[list[Candidate]] = []  # for each layer
        self._layers: list[Layer] = []
        self._doubts: list[Doubt] = []
        self._guesses: dict[tuple[str, str], list[str]] = {}  # layers, by their kind and its rival

    def _declared_kinds(self) -> dict[str, frozenset[str]]:
        """By tensor. What the user states comes first."""
        declared = {name: own.kinds for name, own in self._known.items()}
        if not self._flags.has("kind"):
            return declared
        for name, value in self._values.items():
            if not self._is_bare(name) and (stated := self._flags.value_for("kind", name, value)):
                declared[name] = frozenset({kind(stated).name})
        return declared

    def _is_bare(self, name: str) -> bool:
        return name in self._known and not self._known[name].kinds

    def plan(self) -> Draft:
        """Raises with every open question at once."""
        bare = dict.fromkeys(filter(self._is_bare, self._values)) if self._known else {}
        in_layers = self._values
        if bare:
            in_layers = {name: own for name, own in self._values.items() if name not in bare}
        layers, loose = find_layers(in_layers, self._source, self._declared)
        self._layers, self._options = layers, [self._options_of(layer) for layer in layers]
        chosen = [
            self._choose(layer, options) if options[1:] else options[0]
            for layer, options in zip(layers, self._options)
        ]
        if self._source.channels_last != self._target.channels_last:
            chosen = self._after_flatten(layers, chosen)
        self._doubt_squares(layers, chosen, loose)
        for layer, option in zip(layers, chosen):
            self._add(layer, option)
        for name in [*loose, *bare]:
            self._add_loose(name)
        if self._doubts:
            raise open_doubts(self._doubts, self._draft.description, self._values)
        for (taken, rival), modules in self._guesses.items():
            self._draft.notes.append(
                f"Guessed to be {taken} and not {rival}: {first_few(modules, 4)}. To "
                f"correct one, pass --kind {shlex.quote(f'{modules[0]}={rival}')}"
            )
        used_kinds = {option.kind.name for option in chosen}
        for start, caveat in {**self._source.caveats, **self._target.caveats}.items():
            if any(name.startswith(start) for name in used_kinds):
                self._draft.warnings.append(caveat)
        if self._target.classes:
            self._draft.warnings.append(
                f"{self._target.title} matches these layers by class and order alone: it must have "
                "created them in the source's order. Check with `verify --level forward`."
            )
        return self._draft

    def _options_of(self, layer: Layer) -> list[Candidate]:
        heads = None
        for name in layer.names.values():
            if name in self._known and self._known[name].heads:
                heads = self._known[name].heads
                break
        if not (found := self._candidates.of(layer, heads)):
            keep = flag("keep", f"{layer.module}*")
            raise MappingError(
                f"'{layer.module}' is a {layer.readings[0].kind.name} layer in a form that "
                f"{self._target.name} does not have.",
                f"Pass {keep} to carry it over as it is.",
            ).asking(questions.question(layer.module, "the target has no such layer", [keep]))
        return found

    @cached_property
    def _has_transposed(self) -> bool:
        """Whether some layer can only be a transposed convolution."""
        return any(all(option.is_transposed for option in own) for own in self._options)

    @cached_property
    def _first_convolution(self) -> Layer:
        pairs = zip(self._layers, self._options)
        return next(layer for layer, own in pairs if "conv" in own[0].kind.name)

    def _choose(self, layer: Layer, options: list[Candidate]) -> Candidate:
        """One of a layer's candidates. Where their values would differ, it notes a doubt."""
        options = self._one_direction(layer, options)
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
            is_depthwise = self._is_depthwise(layer, depthwise in hinted)
            others = [option for option in hinted if option is not depthwise]
            return self._guess(
                layer, depthwise if is_depthwise else (others or options)[0], options
            )
        flags = [f"--kind {{}}={option.kind.name}" for option in options]
        if len(value.tensor.shape) == 2 and not first.keeps_values:
            flags[0] = "--transpose {}"
            if options[1].keeps_values and options[1].names == list(layer.names):
                flags[1] = "--keep {}"
        kinds = tuple(option.kind.name.replace("_", " ") for option in options)
        self._doubts.append(
            Doubt(name, value.tensor.shape, " or ".join(kinds), tuple(flags), kinds)
        )
        return first

    def _one_direction(self, layer: Layer, options: list[Candidate]) -> list[Candidate]:
        """Where a transposed convolution is stored otherwise than a plain one, its name decides.

        A name that says nothing is a plain one's, unless the model has transposed ones too.
        """
        turned = [option for option in options if option.is_transposed]
        plain = [option for option in options if not option.is_transposed]
        if not turned or not plain or turned[0].values == plain[0].values:
            return options
        if re.search(turned[0].kind.hint, layer.module, re.I):
            return [self._guess(layer, turned[0], options)]
        if self._has_transposed and "conv" not in layer.module.rpartition(".")[2].lower():
            return [plain[0], *turned]
        self._guess(layer, plain[0], [plain[0], *turned])
        return plain

    def _guess(self, layer: Layer, taken: Candidate, options: list[Candidate]) -> Candidate:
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

    def _is_depthwise(self, layer: Layer, hinted: bool) -> bool:
        """With one input channel per filter, a convolution is depthwise or reads a grey image.

        Both hold the same bytes in different shapes, so a mistake here cannot load.
        """
        if self._source.channels_last:  # there, any kernel's shape could be a depthwise one's
            return hinted
        return hinted or layer is not self._first_convolution

    def _after_flatten(self, layers: list[Layer], chosen: list[Candidate]) -> list[Candidate]:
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

    def _reading_an_image(self, name: str, option: Candidate, channels: str) -> Candidate:
        """A linear layer with its columns in the target's order of a flattened image."""
        inputs = option.weight[1]
        if not channels.isdecimal() or not int(channels) or inputs % int(channels):
            raise UsageError(
                f"--flatten: '{name}' has {inputs} inputs, not a multiple of {channels}."
            )
        reorder = ReorderPixels(1, int(channels), self._target.channels_last)
        roles = {**option.roles, "weight": option.roles["weight"].then(reorder)}
        return self._candidates.with_roles(option, roles)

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
        self, layers: list[Layer], chosen: list[Candidate], loose: list[str]
    ) -> None:
        """If some matrices lie the other way round, a square one with its bias proves nothing."""
        alone = {name: self._values[name].tensor.shape for name in loose} | self._flags.kept_shapes
        biases = {split_leaf(n)[0]: s for n, s in alone.items() if split_leaf(n)[1] == "bias"}
        if not biases:
            return
        shapes = {name: value.tensor.shape for name, value in self._values.items()} | alone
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
                if not (self._declared.get(name) or self._flags.matches("transpose", name, value)):
                    question = "a linear layer or stored the other way round, as others here are"
                    self._doubts.append(
                        Doubt(name, option.weight, question, ("--kind {}=linear", "--keep {}"))
                    )

    def _add(self, layer: Layer, option: Candidate) -> None:
        """Plan one layer's tensors, and pair it for the forward check."""
        draft, target = self._draft, self._target
        module = target.spelled(layer.module)
        numbered: dict[Index, str] = {}
        members = {below: self._values[name] for below, name in layer.names.items()}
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
            if name == layer.names.get(pattern):
                name = layer.names[pattern]  # one copy of it will do
            names.append(name)
            draft.add(name, value.redone(members))
        for value, reason in option.unwritten:
            draft.drop(value.redone(members), reason)
        for role, below in option.copies:
            original = role.redone(members)
            draft.equalities.append(Equality(original, members[below]))
            draft.drop(members[below], f"a copy of {original.sources[0]}")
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
        source = Probe(whence)
        probe = source if where == whence else Probe(where)
        draft.layers.append(LayerPair(option.kind.name, source, probe, tuple(names)))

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
