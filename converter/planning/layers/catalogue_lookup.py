"""What the catalogue says of each tensor of one model, as far as its shapes agree."""

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

from ...common.names import split_leaf
from ...common.records import Config
from ...formats.config_claims import source_convention
from ...registry import catalogue, conventions, words
from ...registry.catalogue import BARE
from ...registry.conventions import Convention
from ...registry.model_options import lookup
from ...tensors.boxes import Shape
from ...tensors.operations import Tie
from ...tensors.values import Value
from ..flags import Flags
from . import catalogue_placing
from .catalogue_placing import Hit, Placement
from .layer_finder import KnownLayer

# Where another library's model has the same names, it has these kinds under them too. A matrix that
# is bare in one library is often a linear layer in another.
_PORTABLE = frozenset({"linear", "embedding", "transposed_linear"})


class Catalogued(NamedTuple):
    """The catalogue's part in one plan."""

    layers: Mapping[str, KnownLayer]  # by tensor
    labels: tuple[str, ...] = ()  # of the entries that were used
    is_by_names: bool = False  # no config named them
    ties: Mapping[str, str] = {}  # tensors that the source leaves out, and their originals


def consult(values: Mapping[str, Value], config: Config, source: Convention) -> Catalogued:
    """Look a model up in the catalogue: by its config, or else by names and shapes."""
    patterns = catalogue.patterns_of(values)
    examples = dict(zip(reversed(patterns), reversed(list(values))))
    names, shapes = list(examples), _Shapes(values, source)
    placements = [found for found in catalogue_placing.by_config(config, names) if found]
    is_by_names = 2 * len({name for found in placements for name in found}) <= len(names)
    if is_by_names:
        placements = catalogue_placing.by_names(names)
        misfits = [
            sum(not shapes.allowed(examples[name], hit.kinds) for name, hit in found.items())
            for found in placements
        ]
        placements = catalogue_placing.best(placements, misfits)
    named_in = source_convention(config)
    named_in = named_in if named_in and named_in in conventions.names() else source.name
    is_native = conventions.alike(named_in, conventions.reference())
    hits, layers = _merged(placements), {}
    for name, pattern in zip(values, patterns) if hits else ():
        if hit := hits.get(pattern):
            kinds = shapes.allowed(name, hit.kinds)
            if hit.entry.multiplying and _multiplies(name, hit):
                kinds = frozenset(kind.removeprefix("depthwise_") for kind in kinds)
            if is_by_names and "transposed_linear" in kinds and not shapes.lie_transposed(hits):
                continue  # many rewrite such a model with plain linear layers, under its names
            if not is_native and (kinds - _PORTABLE or shapes.may_be_tied(name, kinds)):
                continue
            if kinds and (kinds <= BARE or kinds.isdisjoint(BARE)):
                layers[name] = _known(hit, kinds, values[name])
        elif words.is_buffer(name, values[name].tensor):
            layers[name] = KnownLayer(frozenset())  # an earlier release of the library saved it
    labels = tuple(dict.fromkeys(hit.entry.label for found in placements for hit in found.values()))
    ties = _omitted_ties(config, values) if is_native and not is_by_names else {}
    return Catalogued(layers, labels if layers else (), is_by_names, ties)


def _multiplies(name: str, hit: Hit) -> bool:
    layer = f".{split_leaf(name)[0]}"
    return any(layer.endswith(f".{multiplying}") for multiplying in hit.entry.multiplying)


def _merged(placements: Iterable[Placement]) -> Placement:
    """Merge placements. Where entries disagree, a tensor may have any of their kinds."""
    merged: Placement = {}
    for found in placements:
        for name, hit in found.items():
            first = merged.get(name, hit)
            merged[name] = first._replace(kinds=first.kinds | hit.kinds)
    return merged


class _Shapes:
    """Rules kinds out by the shapes of a layer's tensors."""

    def __init__(self, values: Mapping[str, Value], source: Convention) -> None:
        self._values = values
        self._is_reference = conventions.alike(source.name, conventions.reference())
        self._lie_transposed: bool | None = None

    @cached_property
    def _shapes(self) -> dict[str, Shape]:
        return {name: value.tensor.shape for name, value in self._values.items()}

    @cached_property
    def _embeddings(self) -> set[Shape]:
        return {shape for name, shape in self._shapes.items() if "emb" in name}

    def allowed(self, name: str, kinds: frozenset[str]) -> frozenset[str]:
        """Return the kinds that the shapes of the tensor's layer allow."""
        layer = split_leaf(name)[0]
        weight = self._shapes.get(f"{layer}.weight")
        if weight is None or not self._is_reference:
            return kinds
        return _fitting(kinds, weight, self._shapes.get(f"{layer}.bias"))

    def lie_transposed(self, hits: Placement) -> bool:
        """Return whether some bias shows that the linear layers really are stored transposed."""
        if self._lie_transposed is None:
            both = frozenset({"linear", "transposed_linear"})
            self._lie_transposed = any(
                self.allowed(name, both) == {"transposed_linear"}
                for name in self._shapes
                if catalogue.pattern_of(name) in hits
            )
        return self._lie_transposed

    def may_be_tied(self, name: str, kinds: frozenset[str]) -> bool:
        """Return whether an output layer may be stored like the embedding that it is tied to."""
        is_output = "linear" in kinds and words.is_output_layer(name)
        return is_output and self._shapes[name] in self._embeddings


@lru_cache(maxsize=1024)
def _fitting(kinds: frozenset[str], weight: Shape, bias: Shape | None) -> frozenset[str]:
    """Return the kinds that have such a weight and bias in the reference framework."""
    if weight[1:2] != (1,):  # another config gives the same layer fewer groups
        kinds = frozenset(kind.removeprefix("depthwise_") for kind in kinds)
    fitting = set(kinds & BARE)
    for kind in map(conventions.kind, kinds - BARE):
        sizes: dict[str, int] = {}
        if "weight" not in kind.roles or (
            kind.fits("weight", weight, sizes)
            and (bias is None or ("bias" in kind.roles and kind.fits("bias", bias, sizes)))
        ):
            fitting.add(kind.name)
    return frozenset(fitting)


def _known(hit: Hit, kinds: frozenset[str], value: Value) -> KnownLayer:
    heads = None
    if about := hit.entry.heads.get(hit.pattern):
        heads = lookup(hit.config, about.get("key", ""))
        if type(heads) is not int:
            heads = about["by_width"].get(str(min(value.tensor.shape, default=0)))
    return _shared(kinds, heads, hit.pattern in hit.entry.may_flatten)


@lru_cache(maxsize=256)
def _shared(kinds: frozenset[str], heads: int | None, may_flatten: bool) -> KnownLayer:
    return KnownLayer(kinds - BARE, heads, may_flatten)


def _omitted_ties(config: Config, values: Mapping[str, Value]) -> dict[str, str]:
    classes = config.get("architectures")
    entry = catalogue.entry("transformers", config.get("model_type"))
    if not entry or not isinstance(classes, list) or config.get("tie_word_embeddings") is False:
        return {}
    ties = entry.ties.get(str(classes[0]), {}) if classes else {}
    return {copy: first for copy, first in ties.items() if first in values and copy not in values}


def without_answered(found: Catalogued, values: Mapping[str, Value], flags: Flags) -> Catalogued:
    """Remove from the catalogue's findings the layers whose kind a flag states."""
    answered, layers = set(), found.layers
    if flags.answers_for_any:
        answered = {split_leaf(n)[0] for n, value in values.items() if flags.answers_for(n, value)}
        layers = {n: known for n, known in layers.items() if split_leaf(n)[0] not in answered}
    return found._replace(
        layers=layers,
        ties={
            copy: first
            for copy, first in found.ties.items()
            if split_leaf(first)[0] not in answered and not flags.excuses(copy)
        },
    )


def output_layers(
    found: Catalogued, values: Mapping[str, Value], config: Config
) -> dict[str, Value]:
    """Return the tied output layers, which cannot share an embedding once transposed."""
    entry = catalogue.entry("transformers", config.get("model_type"))
    restored = {}
    for copy, first in found.ties.items():
        layer = catalogue.pattern_of(split_leaf(copy)[0])
        if entry and entry.kinds.get(layer.removeprefix(entry.prefix)) == frozenset({"linear"}):
            restored[copy] = values[first].then(Tie())
    return restored
