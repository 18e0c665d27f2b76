"""The links that give a unit of the target its tensors, for each way of drawing on the source's."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from ...planning.links.link import ZEROS, Link
from ...tensors.boxes import Shape
from ..axes import Facing, Pattern, flat
from ..fusion import WHOLE, Fusion
from .styles import PLAIN, Style
from .units import BIAS, MEAN, VARIANCE, WEIGHT, Unit

Way: TypeAlias = tuple[Link, ...]
_NEUTRAL = {WEIGHT: 1.0, BIAS: 0.0, MEAN: 0.0, VARIANCE: 1.0}


def filled(target: Unit, role: str, value: float | None = None) -> Link:
    """Return a link that fills a tensor the source lacks with a neutral value."""
    value = _NEUTRAL[role] if value is None else value
    return Link(target.names[role], fill=value, shape=target.shapes[role])


def _by_rows(link: Link, facings: tuple[Facing, Facing], fusion: Fusion, style: Style) -> Link:
    source, target = facings
    link = link._replace(read=source.read, write=target.write.text, sizes=target.write.sizes)
    if fusion.is_joined and style.kind == "rotary":
        return style.applied_to_parts(fusion.applied(link), target.columns > 1)
    return style.applied(fusion.applied(link), target.rows, target.columns > 1)


def bias_link(
    target: Unit, sources: Sequence[Unit], fusion: Fusion = WHOLE, style: Style = PLAIN
) -> Link:
    """Return the link for a bias. A recurrent cell may add or stack its two biases."""
    first, wanted = sources[0], target.count(BIAS)
    names = tuple(source.names.get(BIAS, ZEROS) for source in sources)
    link = Link(target.names[BIAS], names)
    shapes = [source.shapes[BIAS] for source in sources if source.count(BIAS)]
    if first.twin and target.twin and not fusion.rows:
        stacked = next(
            (cell_unit for cell_unit in (first, first.twin) if cell_unit.count(BIAS) == 2 * wanted),
            None,
        )
        if stacked:
            link, shapes = link._replace(sources=(stacked.names[BIAS],)), [stacked.shapes[BIAS]]
            fusion = Fusion((wanted, wanted), part=int(stacked is not first))
        elif first.count(BIAS) and first.twin.count(BIAS) and not target.twin.count(BIAS):
            link = link._replace(sources=(*names, first.twin.names[BIAS]), gates=style.gates)
            if wanted == first.count(BIAS):
                return link._replace(combine="add")
            return link._replace(combine="join", write="(2 a) -> 2 a")
    if not shapes:
        return filled(target, BIAS)
    return _by_rows(link, (flat(shapes[0]), flat(target.shapes[BIAS])), fusion, style)


def by_rows(
    target: Unit,
    sources: Sequence[Unit],
    facings: tuple[Facing, Facing],
    fusion: Fusion = WHOLE,
    style: Style = PLAIN,
) -> Way:
    """Return the links that split, join or reorder the rows of the source matrices."""
    link = Link(target.name, tuple(source.name for source in sources))
    weight = _by_rows(link, facings, fusion, style)
    return (weight, bias_link(target, sources, fusion, style)) if target.count(BIAS) else (weight,)


def by_axes(target: Unit, source: Unit, moved: Pattern) -> Way:
    """Return the links that rearrange the axes of the source's matrix or kernel."""
    weight = Link(target.name, (source.name,), write=moved.text, sizes=moved.sizes)
    return (weight, bias_link(target, [source])) if target.count(BIAS) else (weight,)


def mirrored(make: Callable[[], Way], target: Unit, axes: Shape) -> Way:
    """Return the links of `make`, with the weight reversed along these axes."""
    return tuple(
        link._replace(reversed=axes) if link.to == target.name else link for link in make()
    )


def by_roles(target: Unit, source: Unit, moved: Pattern, style: Style = PLAIN) -> Way:
    """Return the links for a norm, whose tensors all move alike."""
    links = []
    for role, name in target.names.items():
        if role not in source.names:
            links.append(filled(target, role))
        elif style == PLAIN:
            links.append(Link(name, (source.names[role],), write=moved.text, sizes=moved.sizes))
        else:
            facings = flat(source.shapes[role]), flat(target.shapes[role])
            links.append(_by_rows(Link(name, (source.names[role],)), facings, WHOLE, style))
    return tuple(links)


def absorbing(way: Way, target: Unit, bias: str) -> Way:
    """Return the links with a bias that the target lacks subtracted from the norm's mean."""
    return tuple(
        link._replace(sources=(*link.sources, bias), combine="subtract")
        if link.to == target.names[MEAN]
        else link
        for link in way
    )


def neutral_norm(target: Unit, bias: str | None) -> Way:
    """Return the links for a batch norm that only adds `bias`, as the source has folded it."""
    links = {role: filled(target, role) for role in target.names}
    links[VARIANCE] = filled(target, VARIANCE, 1 - (target.owner.epsilon or 0))
    if bias and BIAS in links:
        links[BIAS] = Link(target.names[BIAS], (bias,))
    return tuple(links.values())


def folding(target: Unit, source: Unit, norm: Unit, moves: Sequence[Pattern]) -> Iterator[Way]:
    """Yield the links that fold a batch norm into the layer before it."""
    epsilon, names = norm.owner.epsilon or 0.0, norm.names
    scaling = names[WEIGHT], names[VARIANCE]
    shifting = (*scaling, names[MEAN], names[BIAS], source.names.get(BIAS, ZEROS))
    bias = Link(target.names[BIAS], shifting, combine="fold_bias", epsilon=epsilon)
    for axis in (at for at, size in enumerate(source.shape) if size == norm.count(MEAN)):
        weight = Link(target.name, (source.name, *scaling), combine="fold_weight", axis=axis)
        for moved in moves:
            yield weight._replace(write=moved.text, sizes=moved.sizes, epsilon=epsilon), bias


def with_bias(make: Callable[[], Way], target: Unit, bias: Unit) -> Way:
    """Return the links of `make`, with a loose parameter of the source as the bias."""
    link = Link(target.names[BIAS], (bias.name,))
    return make()[0], _by_rows(link, (flat(bias.shape), flat(target.shapes[BIAS])), WHOLE, PLAIN)
