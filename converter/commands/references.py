"""`--reference`: which flags a reference keeps, and how a port is paired with no source's model."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ..checkpoint.weights import Weights
from ..common.errors import SourceError, UsageError
from ..common.names import split_leaf, unwrapped
from ..common.records import Json
from ..options import Options, Trait, names_with
from ..registry import conventions
from ..registry.index import Registry
from ..verification.expectation import tensors_in
from ..verification.references.digests import Recorded, digest_of
from ..verification.references.reading import read_reference
from ..verification.references.reference import Reference

SUFFIX = ".wfref"


def kept_flags(options: Options) -> Json:
    """Return the flags of `record` that a later check must plan with too."""
    flags = options.changes(Trait.KEPT)
    if options.mapping not in Registry().names():
        flags.pop("mapping", None)
    return flags


def opened(options: Options) -> Reference | None:
    """Open the reference that the options name, or return None."""
    return None if options.reference is None else read_reference(options.reference)


def with_flags_of(reference: Reference, options: Options) -> Options:
    """Add the reference's flags to the options. The user's flags take precedence."""
    try:
        kept = reference.flags.keys() & names_with(Trait.KEPT)
        then = Options.of({name: reference.flags[name] for name in kept})
    except UsageError as error:
        raise SourceError(f"{options.reference}: the reference is damaged: {error}") from None
    if options.plan:
        return options
    given = {**kept_flags(then), **options.changes()}
    for name in ("set", "harmless"):
        given[name] = (*getattr(then, name), *getattr(options, name))
    return Options.of(given)


def ways_to_pair(reference: Reference, result: Weights, options: Options) -> Iterator[Options]:
    """Yield options that take DST as a template: by names and shapes, then by values too."""
    yield options
    if pairs := _layers_of_equal_values(reference, result):
        yield replace(options, pair=(*options.pair, *pairs))


def _layers_of_equal_values(reference: Reference, result: Weights) -> list[str]:
    """Return --pair values for the layers whose tensors occur in exactly one layer of DST."""
    holders: dict[tuple[int, int], set[str]] = defaultdict(set)
    tensors = reference.source.selection.tensors
    for layer, tensor in zip(_layers(reference.source, list(tensors)), tensors.values()):
        assert isinstance(tensor, Recorded)
        for digest in tensor.digests.values():
            holders[tensor.count, digest.total].add(layer)
    partners: dict[str, set[str]] = defaultdict(set)
    actual = tensors_in(result)
    for layer, tensor in zip(_layers(result, list(actual)), actual.values()):
        if len(found := holders[tensor.count, digest_of(tensor).total]) == 1:
            partners[min(found)].add(layer)
    taken = [layer for layers in partners.values() for layer in layers]
    return [
        f"{layer}={min(layers)}"
        for layer, layers in partners.items()
        if layer and len(layers) == 1 and min(layers) and taken.count(min(layers)) == 1
    ]


def _layers(weights: Weights, names: list[str]) -> list[str]:
    """Return the layer of each tensor, as --pair names it."""
    checkpoint = weights.checkpoint
    readable = (
        {} if conventions.numbers_layers(checkpoint.convention) else checkpoint.readable_names
    )
    bare = unwrapped([readable.get(name, name) for name in names])
    return [split_leaf(name)[0].removesuffix("/vars") for name in bare]
