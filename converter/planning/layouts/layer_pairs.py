"""Which module of the source's model computes the same layer as which of the target's."""

from ...registry import patterns
from ...registry.layouts import Binding, Variant
from ...registry.patterns import Index
from ..plan import LayerPair, Probe
from .match import Match


class LayerPairs:
    """Collects the pairs while the target's tensors are planned."""

    def __init__(self, match: Match, target: Variant, target_prefix: str) -> None:
        self._target, self._prefix = target, target_prefix
        self._unpaired = {
            *match.variant.declared.unpaired,
            *target.declared.unpaired,
        }
        self._in_source: dict[tuple[str, Index], Probe] = {}
        for _, binding, index in match.found:
            if binding.stored_module:
                for part, module in enumerate(binding.modules):
                    probe = _probe(match.variant, binding, index, match.prefix, part)
                    self._in_source.setdefault((module.name, index), probe)
        self._pairs: dict[tuple[str, Index], LayerPair] = {}

    def add(self, binding: Binding, index: Index, name: str) -> None:
        """Record that the output tensor `name` belongs to the layers of this binding."""
        for part, module in enumerate(binding.modules):
            key = module.name, index
            if module.name in self._unpaired or key not in self._in_source:
                continue
            if pair := self._pairs.get(key):
                self._pairs[key] = pair._replace(tensors=(*pair.tensors, name))
            else:
                probe = _probe(self._target, binding, index, self._prefix, part)
                self._pairs[key] = LayerPair(module.kind.name, self._in_source[key], probe, (name,))

    @property
    def pairs(self) -> list[LayerPair]:
        """The layer pairs, in the target's order."""
        return list(self._pairs.values())


def _probe(variant: Variant, binding: Binding, index: Index, prefix: str, part: int) -> Probe:
    module = patterns.render(variant.prefixed(binding, binding.stored_module, prefix), index)
    return Probe(variant.scoped(module), part, len(binding.modules), binding.rule.recipe)
