"""Says where two models first differ, and what in their code is the likely cause."""

from collections.abc import Sequence

from ...common.errors import MappingError, listed
from ...common.text import first_few, flag, plural
from ...tensors import boxes
from ..leftovers import likely_holders
from .fingerprints import Fingerprint
from .trail import Miss, Step, Trail
from .units import LayerCall, Traced, Unit
from .watched import ModelPair

_AGREEING = 4  # so many agreeing layers in a row show that a doubtful step before them was right
_SHOWN = 6  # pairs that an error lists
_LEFT_BEHIND = 6  # an unpaired layer that ran more layers ago than this is no likely cause
_SAME = 1e-4  # a gap between fingerprints that only rounding explains
_SLIGHT = 0.02  # a gap that an approximation, such as tanh for GELU, explains
COMPARE_THEM = "Nothing is written. Compare the two models' code at that place."


class ModelsDiffer(MappingError):
    """No mapping makes the two models compute the same."""


def difference(trail: Trail, pair: ModelPair) -> ModelsDiffer:
    """Return the error for a trail that does not reach the outputs."""
    at, source = _first_doubt(trail), pair.source.traced
    if reuse := _about_reuse(trail.steps[:at], source, pair.target.traced):
        place, cause = reuse
    elif at < len(trail.steps):
        place, cause = _at_step(trail.steps[at], trail, at, source)
    else:
        name = trail.ending.differing if trail.ending else ""
        place, cause = f"the output {name}".strip(), _at_the_output(trail, source)
    problem = f"The two models first differ at {place}: {cause}."
    return ModelsDiffer(f"{problem}\n{paired_so_far(trail.steps[:at])}", COMPARE_THEM)


def other_epsilon(steps: Sequence[Step]) -> ModelsDiffer | None:
    """Return an error if two paired norms state different epsilons, or else None."""
    for at, (choice, option, *_) in enumerate(steps):
        for source in option.sources[:1] if option else ():
            if cause := _about_epsilons(source, choice.unit):
                problem = f"The two models first differ at {_place(source, choice.unit)}: {cause}."
                return ModelsDiffer(f"{problem}\n{paired_so_far(steps[:at])}", COMPARE_THEM)
    return None


def _about_epsilons(source: Unit, target: Unit) -> str:
    source_epsilon, target_epsilon = source.owner.epsilon, target.owner.epsilon
    if source_epsilon and target_epsilon and abs(source_epsilon / target_epsilon - 1) > 1e-3:
        return f"another epsilon: {source_epsilon:g} against {target_epsilon:g}"
    return ""


def paired_so_far(steps: Sequence[Step]) -> str:
    """Return the last few pairs as text, for an error."""
    pairs = [
        f"{' + '.join(map(str, step.option.sources))} -> {step.choice.unit}"
        for step in steps
        if step.option and step.option.sources
    ]
    if not pairs:
        return "Nothing is paired before it."
    more = ["..."] if len(pairs) > _SHOWN else []
    return f"Paired so far ({plural(len(pairs), 'layer')}):\n{listed([*more, *pairs[-_SHOWN:]])}"


def _first_doubt(trail: Trail) -> int:
    """Return the first step at which the models differ. A later branch may briefly agree."""
    steps, end = trail.steps, trail.progress // 2
    for at, step in enumerate(steps[:end]):
        after = steps[at + 1 : at + 1 + _AGREEING]
        is_doubtful = step.is_blind or (step.gap is None and _missed_its_own(step))
        if is_doubtful and sum(later.gap is not None for later in after) < _AGREEING:
            return at
    doubts = (
        at
        for at, step in enumerate(steps[end:], end)
        if step.option is None or step.is_blind or _missed_its_own(step)
    )
    return next(doubts, len(steps))


def _missed_its_own(step: Step) -> Miss | None:
    return step.miss if step.miss and step.miss.option.has_input else None


def _taken(steps: Sequence[Step]) -> set[Unit]:
    return {source for step in steps if step.option for source in step.option.sources}


def _next_in(source: Traced, taken: set[Unit]) -> Unit | None:
    """Return the source's first layer that has given nothing yet, unless it ran long ago."""
    last = max((unit.time or 0 for unit in taken), default=0)
    passed = {*taken, *source.buffers}
    waiting = [unit for unit in source.units if unit.calls and unit not in passed]
    waiting = [unit for unit in waiting if (unit.time or 0) > last - _LEFT_BEHIND]
    return min(waiting, key=lambda unit: unit.time or 0, default=None)


def _about_reuse(steps: Sequence[Step], source: Traced, target: Traced) -> tuple[str, str] | None:
    """Return a place and a cause if the target reuses weights where the source has new ones."""
    waiting = _next_in(source, _taken(steps))
    if waiting is None:
        return None
    source_units, target_units = (
        [unit for unit in model.units if unit.calls and unit.size == waiting.size]
        for model in (source, target)
    )
    given = {link.to for step in steps for link in step.way}
    if len({unit.name for unit in source_units}) <= len({unit.name for unit in target_units}):
        return None
    for reused in target_units:
        uses = sum(len(other.calls) for other in target_units if other.name == reused.name)
        if uses > 1 and given.issuperset(other.name for other in target_units):
            return str(waiting), f"it has weights of its own, but the target ties it to {reused}"
    return None


def _place(source: Unit | None, target: Unit) -> str:
    if source is None:
        return f"the target's {target}"
    return str(source) if str(source) == str(target) else f"{source} ({target} in the target)"


def _at_step(step: Step, trail: Trail, at: int, source: Traced) -> tuple[str, str]:
    unit, call = step.choice.unit, step.choice.call
    if (miss := _missed_its_own(step)) and miss.option.sources:
        return _place(miss.option.sources[0], unit), _with_same_input(miss, unit)
    taken = _taken(trail.steps[:at])
    waiting = _next_in(source, taken)
    is_familiar = step.choice.input_gap <= trail.tolerance
    fitting = _fitting(unit, source, taken)
    # A port that lacks an activation reads a value that the source computes too, just before it.
    partner = next((u for u in fitting if u.calls and not _reads(u, call, trail.tolerance)), None)
    if not call or not call.input or not waiting or (is_familiar and not partner):
        return _place(None, unit), _without_partner(step, trail, source, fitting)
    options = (
        option
        for option in step.choice.options
        if option.sources and option.sources[0] not in taken
    )
    likely = next((option.sources[0] for option in options), partner or waiting)
    if not likely.calls or likely.calls[0].input is None:
        return _place(likely, unit), "what enters it is nothing that the source computes"
    source_call = likely.calls[0]
    assert source_call.input is not None
    cause = "another activation, scale or other operation before it"
    if factor := _factor(source_call.input, call.input):
        who = "a dropout" if taken else "preprocessing"
        cause = f"a scale of {factor:.4g} before it in the target, such as {who} may apply"
    elif side := _side_with_a_relu(source_call.input, call.input):
        cause = f"an activation before it: only the {side} applies `relu`"
    elif not taken:
        cause = "another preprocessing of the input"
    elif sorted(source_call.input.shape) != sorted(call.input.shape):
        shapes = f"{boxes.show(source_call.input.shape)} against {boxes.show(call.input.shape)}"
        cause = f"another padding, stride or pooling before it ({shapes})"
    elif source_call.input.gap(call.input) < _SLIGHT and _runs(
        "gelu", *source_call.passed, *call.passed
    ):
        cause = "another activation before it: the exact GELU against its tanh approximation"
    elif len(call.input.shape) > 3 and _runs("pool", *source_call.passed, *call.passed):
        cause = "another pooling, or its padding, before it"
    elif source_call.input.gap(call.input) < _SLIGHT / 2:
        cause = "a slight change before it, such as the exact GELU against its tanh approximation"
    if lost := _without_place(trail.steps[:at][-_LEFT_BEHIND:], trail):
        cause += f", or {lost[-1]}, for which the target has no place"
    if waiting is not likely and (waiting.time or 0) < (likely.time or 0):
        cause += f", or {waiting}, which only the source has used by then"
    steps = _between(source_call.passed, call.passed)
    return _place(likely, unit), f"what enters it differs; the likely cause is {cause}{steps}"


def _fitting(unit: Unit, source: Traced, taken: set[Unit]) -> list[Unit]:
    """Return the source's unpaired units that may hold this unit's values."""
    left = [unit for unit in source.units if unit not in taken and unit not in source.buffers]
    left.sort(key=lambda other: (other.time is None, other.time))
    left = [other for other in left if other.time or other.size == unit.size]
    return likely_holders([unit], left).get(unit, [])


def _reads(unit: Unit, call: LayerCall | None, tolerance: float) -> bool:
    """Return whether a unit of the source first reads what this call of the target's does."""
    source_input, target_input = unit.calls[0].input if unit.calls else None, call and call.input
    return bool(source_input and target_input and source_input.gap(target_input) <= tolerance)


def _side_with_a_relu(source: Fingerprint, target: Fingerprint) -> str:
    for side, after, before in (("source", source, target), ("target", target, source)):
        if before.lowest < 0 and before.rectified().gap(after) < _SAME:
            return side
    return ""


def _without_place(steps: Sequence[Step], trail: Trail) -> list[str]:
    """Return the tensors, such as biases, that these steps left behind in their sources."""
    sources = (source for step in steps if step.option for source in step.option.sources)
    return [name for source in sources for name in source.names.values() if name not in trail.used]


def _factor(source: Fingerprint, target: Fingerprint) -> float | None:
    """Return the factor that turns one fingerprint into the other, if there is one."""
    factor = target.largest / (source.largest or 1)
    return (
        factor
        if abs(factor - 1) > _SLIGHT and factor and source.times(factor).gap(target) < _SAME
        else None
    )


def _runs(word: str, *steps: str) -> bool:
    return any(word in name.lower() for name in steps)


def _between(source: Sequence[str], target: Sequence[str]) -> str:
    lists = [
        [name for name in passed if "dropout" not in name.lower()][-4:]
        for passed in (source, target)
    ]
    if lists[0] == lists[1]:
        return ""
    first, second = (", ".join(names) or "no module" for names in lists)
    return f". Just before it, the source runs {first} and the target {second}"


def _with_same_input(miss: Miss, target: Unit) -> str:
    source = miss.option.sources[0]
    start = "with the same input it gives another output; the likely cause is"
    if epsilons := _about_epsilons(source, target):
        return f"{start} {epsilons}"
    if lost := [name for role, name in source.names.items() if role not in target.names]:
        return f"{start} {lost[0]}, for which the target has no place"
    shapes = [
        fingerprints[0].shape
        for fingerprints in (miss.option.expected, miss.outputs)
        if fingerprints
    ]
    if len(shapes) == 2 and sorted(shapes[0]) != sorted(shapes[1]):
        return f"{start} another padding or stride: {' against '.join(map(boxes.show, shapes))}"
    if len(target.shape) > 2 and not target.is_norm:
        return f"{start} another padding, or another dilation"
    if source.is_table:
        return f"{start} another scale, or a row that one side zeroes, as `padding_idx` does"
    kinds = f"{source.owner.kind} against {target.owner.kind}"
    return f"{start} another setting, or kind, of layer: {kinds}"


def _without_partner(step: Step, trail: Trail, source: Traced, fitting: list[Unit]) -> str:
    unit, call = step.choice.unit, step.choice.call
    if fitting:  # fresh values here would throw trained ones away
        names = first_few(list(map(str, fitting)), 3)
        return f"the source's {names} may hold its values, but the models do not agree with them"
    readers = [
        f"{reader} ({boxes.show(reader.shape)})"
        for reader in source.units
        if _reads(reader, call, trail.tolerance)
    ]
    there = f"; the same input goes to {', '.join(readers[:3])} there" if readers else ""
    return (
        f"the source has nothing that fits its {boxes.show(unit.shape)} values{there}. If the "
        f"layer is new, pass {flag('reinit', unit.owner.module + '*' if unit.calls else unit.name)}"
    )


def _at_the_output(trail: Trail, source: Traced) -> str:
    cause = "another activation or other operation after the last layer"
    if factor := trail.ending and trail.ending.factor:
        cause = f"a scale of {factor:.4g} in the target"
    elif lost := _without_place(trail.steps[-1:], trail):
        cause = f"{lost[-1]}, for which the target has no place"
    elif waiting := _next_in(source, _taken(trail.steps)):
        cause += f", or {waiting}, which only the source uses"
    return f"the likely cause is {cause}{_between(source.last_steps, trail.last_steps)}"
