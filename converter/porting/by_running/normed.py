"""Weight norm and spectral norm. The search sees each such layer as one with a plain weight."""

from collections.abc import Iterator, Mapping, Sequence

from ...checkpoint.views import folding
from ...common.lazy import np
from ...common.names import split_leaf
from ...common.records import Json
from ...planning.links.link import Link, value_of
from ...tensors.boxes import squeezed
from ...tensors.tensor import Tensor
from ...tensors.values import Value, stored_values
from ..axes import Pattern, pattern


class Normed:
    """One model's normed weights, each of which goes by the name that a plain one would have."""

    def __init__(self, weights: Mapping[str, Tensor], described: Json, folds: bool) -> None:
        """`described` is what the runner says of its modules. Without `folds`, none counts."""
        self.stored = stored_values(weights)
        self.parts = folding.norm_parts(self.stored) if folds else {}
        self.plain_names = {part: name for name, parts in self.parts.items() for part in parts}
        owners = described["owners"]
        stated = {name: o["norm_axis"] for o in owners for name in o["variables"].values()}
        self.axes = {
            name: folding.norm_axis([self.stored[part] for part in parts], stated.get(parts[0]))
            for name, parts in self.parts.items()
        }
        self.values = folding.as_computed(self.stored, self.axes) if folds else self.stored

    def plainly(self, described: Json) -> Json:
        """Return a runner's description with a plain weight in place of each norm's parts."""
        owners = []
        for owner in described["owners"]:
            variables = {}
            for leaf, name in owner["variables"].items():
                plain = self.plain_names.get(name)
                variables[split_leaf(plain)[1] if plain else leaf] = plain or name
            trained = [self.plain_names.get(name, name) for name in owner["trained"]]
            owners.append({**owner, "variables": variables, "trained": trained})
        names = described["first_names"].items()
        first = {self.plain_names.get(a, a): self.plain_names.get(b, b) for a, b in names}
        return {"owners": owners, "first_names": first}

    def stored_names(self, names: Sequence[str]) -> list[str]:
        """Return the names with each plain weight's replaced by those of its parts."""
        return [part for name in names for part in self.parts.get(name, [name])]

    def derived(self, link: Link) -> list[Link]:
        """Return the links for the parts that make the weight which a link gives."""
        if link.to not in self.parts:
            return [link]
        first, *vectors = self.parts[link.to]
        if not link.sources:
            return [Link(name) for name in (first, *vectors)]
        ranks = {len(self.stored[name].tensor.shape) for name in (first, vectors[0])}
        length = "length" if len(ranks) == 1 else "flat_length"
        kinds = zip(vectors, ("left", "right") if vectors[1:] else (length,))
        along = link._replace(norm_axis=self.axes[link.to])
        return [link._replace(to=first), *(along._replace(to=n, norm_part=k) for n, k in kinds)]

    def tensors_for(self, name: str, tensor: Tensor) -> dict[str, Tensor]:
        """Return the stored tensors with which the model computes with this one."""
        values = {"it": Value.stored("it", tensor)}
        return {
            link.to: value_of(link, values).tensor for link in self.derived(Link(name, ("it",)))
        }


def stored_links(link: Link, source: Normed, target: Normed) -> list[Link]:
    """Return the links to the target's stored tensors. A norm's own parts are kept if they fit."""
    if link.to in target.parts and len(link.sources) == 1 and link.sources[0] in source.parts:
        carried = list(_part_by_part(link, source, target))
        if len(carried) == len(target.parts[link.to]) == len(source.parts[link.sources[0]]):
            parts = [value_of(part, source.stored) for part in carried]
            made = folding.folded(parts, target.axes[link.to]).tensor.numpy().astype("f4")
            wanted = value_of(link, source.values).tensor.numpy().astype("f4")
            if np.allclose(made, wanted, rtol=1e-5, atol=0):
                return carried
    return target.derived(link)


def _part_by_part(link: Link, source: Normed, target: Normed) -> Iterator[Link]:
    (first, *vectors), (to, *others) = source.parts[link.sources[0]], target.parts[link.to]
    yield link._replace(to=to, sources=(first,))
    for vector, other in zip(vectors, others):
        before, after = source.stored[vector].tensor, target.stored[other].tensor
        if before.count == after.count:
            order = tuple(range(len(squeezed(before.shape))))
            moved = pattern(before.shape, order, after.shape) or Pattern()
            yield Link(other, (vector,), write=moved.text, sizes=moved.sizes)
