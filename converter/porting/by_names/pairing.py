"""From two models to a port: stated pairs first, then the assignment, then what is left."""

from collections.abc import Collection, Hashable
from dataclasses import replace

from ...common.errors import UsageError
from ...common.remarks import Code, Remark
from ...planning.flags import Flags
from ...planning.layers.model import FileModel
from ...planning.links.pairs import PARAMETER
from ...registry import conventions, words
from ..stated_pairs import named_pairs
from . import assignment, leftovers, questions
from .arrangement import Arrangement
from .assignment import ORDER, STATED, Partners
from .inference import Inference
from .splitting import split_fused
from .units import NamedUnit, loose_unit, units_of


def infer(
    source: FileModel,
    target: FileModel,
    flags: Flags,
    reinit: Collection[str],
    resize: Collection[str],
) -> Inference:
    """Pair two models' layers. `reinit` and `resize` are the template's exempt tensors."""
    return _Pairer(source, target, flags, reinit).infer(resize)


class _Pairer:
    """Holds the units of both models. Layers may be broken into tensors as it goes."""

    def __init__(
        self, source: FileModel, target: FileModel, flags: Flags, reinit: Collection[str]
    ) -> None:
        self._source, self._target, self._flags, self._reinit = source, target, flags, reinit
        whole = [self._as_stated(unit) for unit in units_of(source)], units_of(target)
        conventions_ = source.convention.name, target.convention.name
        self._sources, self._targets = split_fused(*whole, conventions_)
        self._spare = {u for u in self._sources if all(name in source.ties for name in u.names)}
        self._spare.update(u for u in self._targets if all(name in reinit for name in u.names))

    def _as_stated(self, unit: NamedUnit) -> NamedUnit:
        stated = self._flags.value_for("kind", unit.names[0], self._source.values[unit.names[0]])
        if not stated or unit.part:
            return unit
        if (kind := conventions.kind(stated).name) not in unit.kinds:
            raise UsageError(f"--kind: {questions.described(unit)} does not fit a {kind} layer.")
        return replace(unit, kinds={kind: unit.kinds[kind]})

    def _content(self, unit: NamedUnit) -> Hashable:
        return unit.part, *(self._source.ties.get(name, name) for name in unit.names)

    def _match(self, sources: list[NamedUnit], targets: list[NamedUnit]) -> list[Partners]:
        return assignment.match(sources, targets, self._content, self._spare)

    def infer(self, resize: Collection[str]) -> Inference:
        """Pair all that can be paired, and ask about the rest."""
        matches = self._stated()
        self._spare.update(pair.source for pair in matches)  # a tied layer serves twice
        stated = {pair.target for pair in matches}
        matches += self._match(self._sources, [u for u in self._targets if u not in stated])
        matches += self._second_round(matches)
        matches += self._resized(matches, resize)
        inference = Inference()
        matches += self._tied_outputs(matches, inference)
        inference.names = {*_addresses(self._sources), *_addresses(self._targets)}
        sources, targets = self._left(matches)
        for unit in sources:
            if leftovers.is_buffer(unit, self._source):
                inference.dropped[unit.module] = "a buffer that the template does not list"
        leftovers.settle(
            [u for u in sources if u not in self._spare and u.module not in inference.dropped],
            [u for u in targets if not leftovers.is_buffer(u, self._target)],
            self._sources,
            self._reinit,
            [loose_unit(self._target, name, 0) for name in self._target.ties],
            inference,
        )
        matches.sort(key=lambda pair: pair.target.position)
        inference.pairs = Arrangement(self._source, self._target, self._flags, inference).pairs(
            matches
        )
        inference.questions += questions.about_rivals(matches)
        all_sources = set(self._sources)
        for pair in matches:
            if (
                pair.unpaired_rival
                and not inference.unpaired
                and not leftovers.is_buffer(pair.source, self._source)
            ):
                inference.questions.append(
                    questions.about_unpaired_rival(pair, pair.unpaired_rival, all_sources)
                )
            inference.bases[str(pair.target)] = pair.basis
            if pair.basis == ORDER and not pair.rivals:
                inference.by_order.append(str(pair.target))
        guessed = set(inference.by_order)
        inference.order_questions = questions.about_rivals(
            [
                replace(pair, rivals=pair.by_order if str(pair.target) in guessed else [])
                for pair in matches
            ]
        )
        return inference

    def _left(self, matches: list[Partners]) -> tuple[list[NamedUnit], list[NamedUnit]]:
        taken = [{str(pair.source) for pair in matches}, {str(pair.target) for pair in matches}]
        sources, targets = (
            [unit for unit in units if str(unit) not in side_taken]
            for units, side_taken in zip((self._sources, self._targets), taken)
        )
        return sources, targets

    def _second_round(self, matches: list[Partners]) -> list[Partners]:
        """Pair layers whose extra bias is reinitialised, and then layers with loose tensors."""
        sources, targets = self._left(matches)
        if not sources or not targets:
            return []
        lenient = [
            leftovers.without_bias(u) for u in targets if u.names[1:] and u.names[1] in self._reinit
        ]
        found = self._match(sources, lenient)
        for is_source in (True, False):
            sources, targets = self._left(matches + found)
            layers, opposite = (sources, targets) if is_source else (targets, sources)
            model = self._source if is_source else self._target
            loose = [unit for unit in opposite if PARAMETER in unit.kinds]
            pieces = leftovers.exploded(layers, model) if loose else []
            self._spare.update(
                u for u in pieces if u.module in (model.ties if is_source else self._reinit)
            )
            more = self._match(*((pieces, loose) if is_source else (loose, pieces)))
            met = {pair.source.module if is_source else pair.target.module for pair in more}
            units = self._sources if is_source else self._targets
            for unit in [
                u for u in layers if PARAMETER not in u.kinds and met.intersection(u.names)
            ]:
                units.remove(unit)
                units += [piece for piece in pieces if piece.module in unit.names]
            found += more
        return found

    def _resized(self, matches: list[Partners], resize: Collection[str]) -> list[Partners]:
        sources, targets = self._left(matches)
        units = (leftovers.resized(unit, sources) for unit in targets if unit.names[0] in resize)
        return self._match(sources, list(filter(None, units))) if resize else []

    def _tied_outputs(self, matches: list[Partners], inference: Inference) -> list[Partners]:
        """Pair output layers with the embedding, where the source's config says they are tied."""
        config = self._source.checkpoint.config
        if "model_type" not in config or config.get("tie_word_embeddings") is False:
            return []
        found = []
        sources, targets = self._left(matches)
        for target in targets:
            tables = {self._content(u): u for u in leftovers.tables_for(target, self._sources)}
            is_open = any(
                sorted(u.shape) == sorted(target.shape) for u in sources if u not in self._spare
            )
            if len(tables) != 1 or is_open or target in self._spare:
                continue
            table = next(iter(tables.values()))
            if words.is_output_layer(target.label) and config.get("vocab_size") == table.shape[0]:
                text = f"{target} is tied to {table}, as the source's config says."
                inference.remarks.append(Remark(Code.MAPPING, text, [str(target)]))
                found.append(Partners(*self._comparable(table, table.names[0], target, ""), STATED))
        return found

    def _comparable(
        self, source: NamedUnit, source_name: str, target: NamedUnit, target_name: str
    ) -> tuple[NamedUnit, NamedUnit]:
        """Return two units that can pair. A layer that meets a loose tensor is broken up."""
        if (PARAMETER in source.kinds) == (PARAMETER in target.kinds) or source.part or target.part:
            return source, target
        if PARAMETER in source.kinds:
            return source, self._piece(target, target_name, self._targets, self._target)
        return self._piece(source, source_name, self._sources, self._source), target

    def _piece(
        self, layer: NamedUnit, name: str, units: list[NamedUnit], model: FileModel
    ) -> NamedUnit:
        pieces = leftovers.exploded([layer], model)
        if units is self._sources and len(pieces) == 1:
            self._spare.update([layer, *pieces])  # an embedding may serve as a layer as well
            return pieces[0]
        if layer in units:
            units.remove(layer)
            units += pieces
        name = name if name in layer.names else layer.names[0]
        return next(unit for unit in units if unit.module == name and PARAMETER in unit.kinds)

    def _stated(self) -> list[Partners]:
        """Return the pairs that --pair gives."""
        stated = self._flags.answers.pair
        sources, targets = (
            _addresses(units) if stated else {} for units in (self._sources, self._targets)
        )
        found: dict[NamedUnit, NamedUnit] = {}
        for old, new in stated:
            for source_name, target_name in named_pairs(old, new, sources, targets, "template"):
                units = [
                    self._comparable(a, source_name, b, target_name)
                    for a, b in zip(sources[source_name], targets[target_name])
                ]
                if len(sources[source_name]) != len(targets[target_name]) or not all(
                    a.signature & b.signature for a, b in units
                ):
                    raise UsageError(
                        f"--pair {old}={new}: {questions.described(sources[source_name][0])} "
                        f"does not fit {questions.described(targets[target_name][0])}."
                    )
                found.update((target, source) for source, target in units)
        return [Partners(source, target, STATED) for target, source in found.items()]


def _addresses(units: list[NamedUnit]) -> dict[str, list[NamedUnit]]:
    """Return the units by each name that --pair may use: a layer's, a tensor's or a label."""
    found: dict[str, list[NamedUnit]] = {}
    for unit in units:
        for name in dict.fromkeys([str(unit), unit.module, *unit.names]):
            found.setdefault(name, []).append(unit)
    return {unit.label: [unit] for unit in units} | found
