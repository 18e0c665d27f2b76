"""Maps a model that no registry knows, layer by layer, and asks where that is not certain."""

from collections import Counter
from collections.abc import Mapping

from ...checkpoint.weights import Weights
from ...common import questions
from ...common.errors import MappingError
from ...common.names import split_leaf
from ...common.remarks import Code, Remark
from ...common.text import first_few, flag
from ...registry import patterns
from ...registry.conventions import Convention, kind
from ...registry.patterns import Index
from ...tensors import boxes
from ...tensors.values import Value
from ..doubts import Doubt, open_doubts
from ..draft import Draft
from ..flags import Flags
from ..plan import Equality, LayerPair, Probe
from .candidates import Candidate, Candidates
from .file_evidence import FileEvidence, are_numbered
from .images import Images
from .kind_choice import KindChoice
from .layer_finder import KnownLayer, Layer, default_settings, find_layers


class Numbering:
    """Names for a target that stores a layer under its class and a count, in order of creation."""

    def __init__(self, target: Convention, draft: Draft, places: Mapping[str, str]) -> None:
        """Start counting. `places` are the source's `numbered_places`."""
        self._classes, self._draft, self._places = target.classes, draft, places
        self._counts: Counter[str] = Counter()

    def next(self, kind: str, module: str, label: str, two_way: bool) -> str:
        """Return the path of one more layer of this kind, which the source has as `module`."""
        place = self._places.get(module.partition("/")[0], "layers")
        path = place  # a wrapper holds one layer, which has no number
        if place.endswith("layers"):
            path += f"/{self._classes[kind][1 if two_way else 0]}"
        count, self._counts[path] = self._counts[path], self._counts[path] + 1
        path += f"_{count}" if count else ""
        self._draft.layer_names[path] = label
        return path


class ByConvention:
    """Plans layer by layer. `known` is what the registry or the catalogue says of some tensors."""

    def __init__(
        self,
        values: dict[str, Value],
        source: Convention,
        target: Convention,
        flags: Flags,
        known: Mapping[str, KnownLayer],
        weights: Weights | None = None,
    ) -> None:
        self._values, self._source, self._target, self._flags = values, source, target, flags
        self._known, self._weights = known, weights
        self._draft = Draft(
            "conventions", f"conventions, {source.name} to {target.name}", target.name
        )
        self._settings = default_settings(flags.settings)
        self._draft.asked_settings = self._settings.asked
        self._numbering = Numbering(
            target, self._draft, weights.checkpoint.numbered_places if weights else {}
        )
        self._candidates = Candidates(values, target, self._settings)
        self._declared = self._declared_kinds()
        self._doubts: list[Doubt] = []

    def _declared_kinds(self) -> dict[str, frozenset[str]]:
        """Return the known kinds by tensor. --kind overrides the catalogue."""
        declared = {name: known.kinds for name, known in self._known.items()}
        if not self._flags.has("kind"):
            return declared
        for name, value in self._values.items():
            if not self._is_bare(name) and (stated := self._flags.value_for("kind", name, value)):
                declared[name] = frozenset({kind(stated).name})
        return declared

    def _is_bare(self, name: str) -> bool:
        return name in self._known and not self._known[name].kinds

    def plan(self) -> Draft:
        """Plan every layer. Raises one error with all the open questions."""
        bare = dict.fromkeys(filter(self._is_bare, self._values)) if self._known else {}
        in_layers = self._values
        if bare:
            in_layers = {name: value for name, value in self._values.items() if name not in bare}
        layers, loose = find_layers(in_layers, self._source, self._declared)
        source = FileEvidence(self._values, self._source, layers, self._declared, self._weights)
        choice = KindChoice(source, list(map(self._options_of, layers)), self._target, self._flags)
        chosen = []
        for layer, option in zip(layers, choice.chosen()):
            if option:
                chosen.append((layer, option))
            else:
                loose += layer.names.values()
        self._doubts += choice.doubts
        if self._source.channels_last != self._target.channels_last:
            images = Images(
                chosen, source, self._known, choice.other_widths, self._flags, self._candidates
            )
            chosen = images.reordered()
            self._add_image_doubts(images.doubts)
        self._doubt_squares(chosen, loose)
        for layer, option in chosen:
            self._add(layer, option)
        for name in [*loose, *bare]:
            self._add_loose(name)
        if self._doubts:
            raise open_doubts(
                [*self._doubts, *choice.directions], self._draft.description, self._values
            )
        self._draft.remarks += choice.remarks()
        used_kinds = {option.kind.name for _, option in chosen}
        for start, caveat in {**self._source.caveats, **self._target.caveats}.items():
            if kinds := sorted(name for name in used_kinds if name.startswith(start)):
                self._draft.remark(Code.TARGET_MODEL, caveat, *kinds)
        if self._target.classes:
            self._draft.remarks.append(self._about_order(source, chosen))
        return self._draft

    def _add_image_doubts(self, doubts: list[Doubt]) -> None:
        """Add them. --transpose would answer such a doubt too, so it is not offered beside one."""
        names = {doubt.name for doubt in doubts}
        for at, doubt in enumerate(self._doubts):
            if doubt.name in names and doubt.flags[0] == "--transpose {}":
                self._doubts[at] = doubt._replace(flags=("--kind {}=linear", *doubt.flags[1:]))
        self._doubts += doubts

    def _about_order(self, source: FileEvidence, chosen: list[tuple[Layer, Candidate]]) -> Remark:
        """Return the remark for a target that tells its layers apart by their order."""
        rule = f"{self._target.title} matches these layers by class and order alone"
        alike: dict[object, list[str]] = {}
        for layer, option in chosen if not source.is_ordered else ():
            key = self._target.classes[option.kind.name][0], *option.shapes
            alike.setdefault(key, []).append(layer.module)
        unordered = [name for names in alike.values() if not are_numbered(names) for name in names]
        if not unordered:
            advice = "it must have created them in the source's order"
            return Remark(
                Code.TARGET_MODEL, f"{rule}: {advice}. Check with `verify --level forward`."
            )
        text = (
            f"{rule}, and the source's file does not show the order of {first_few(unordered, 4)}."
        )
        remedy = (
            "Pass --like with a fresh save of the target's model, or write a .h5, which has names."
        )
        return Remark(Code.GUESSED_ORDER, text, unordered, remedy)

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

    def _doubt_squares(self, chosen: list[tuple[Layer, Candidate]], loose: list[str]) -> None:
        """Ask about square linear layers, if some other matrices are stored transposed."""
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
        for layer, option in chosen:
            name = layer.first_name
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
                    numbered[index] = self._numbering.next(
                        option.kind.name, layer.module, label, two_way
                    )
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
            stored = self._values[name].sources[0]
            parts = self._weights.checkpoint.part_names if self._weights else {}
            whence = parts.get(stored, stored).removesuffix(f"/{below}")  # a part has no output
        source = Probe(whence)
        probe = source if where == whence else Probe(where)
        draft.layers.append(LayerPair(option.kind.name, source, probe, tuple(names)))

    def _add_loose(self, name: str) -> None:
        """Plan a tensor that is in no layer, and ask about it if the order of its axes matters."""
        value = self._values[name]
        module, leaf = split_leaf(name)
        if len(value.tensor.shape) > 1 and (stated := self._flags.value_for("kind", name, value)):
            raise MappingError(
                f"--kind: '{name}' ({boxes.show(value.tensor.shape)}) does not fit a {stated} "
                f"layer of {self._source.name}."
            )
        if (
            boxes.has_orientation(value.tensor.shape)
            and not self._is_bare(name)
            and not self._flags.matches("transpose", name, value)
        ):
            flags = ("--keep {}", "--transpose {}")
            if (rank := len(value.tensor.shape)) > 2:
                usual = boxes.kernel_order(rank, self._target.channels_last)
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
