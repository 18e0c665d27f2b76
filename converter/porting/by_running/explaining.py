"""The error for two models that differ, and the facts about a place that no test has confirmed."""

from collections.abc import Sequence

from ...common.errors import MappingError, listed
from ...common.text import first_few, flag, plural
from ...live_models.differences import Difference, lines_of
from ...tensors import boxes
from ..leftovers import likely_holders
from .trail import Step, Trail
from .units import Traced, Unit

_SHOWN = 6  # pairs that an error lists
_LEFT_BEHIND = 6  # an unpaired layer that ran more layers ago than this is no clue
COMPARE_THEM = "Nothing is written. Compare the two models' code there."


class ModelsDiffer(MappingError):
    """No mapping makes the two models compute the same."""

    places: Sequence[Difference] = ()


def differ(places: Sequence[Difference], steps: Sequence[Step], note: str = "") -> ModelsDiffer:
    """Return the error that lists these places. `steps` are those before the first."""
    differences = [found.as_json() for found in places]
    lines = [*lines_of(differences), note, paired_so_far(steps)]
    error = ModelsDiffer("\n".join(filter(None, lines)), COMPARE_THEM)
    error.places, error.differences = places, differences
    return error


def other_epsilon(steps: Sequence[Step]) -> ModelsDiffer | None:
    """Return an error if two paired norms state different epsilons, or else None."""
    for at, (choice, option, *_) in enumerate(steps):
        for source in option.sources[:1] if option else ():
            if "epsilon" in other_settings(source, choice.unit):
                stated = about_settings(source, choice.unit, ["epsilon"], "they state another")
                return differ(
                    [Difference("inside", place(source, choice.unit), stated)], steps[:at]
                )
    return None


def other_settings(source: Unit, target: Unit) -> list[str]:
    """Return the settings that two layers both state, with different values."""
    names = []
    for name, ours in source.owner.settings.items():
        theirs = target.owner.settings.get(name, ours)
        are_floats = isinstance(ours, float) and isinstance(theirs, float)
        if abs(ours - theirs) > 1e-3 * ours if are_floats else ours != theirs:
            names.append(name)
    return names


def about_settings(source: Unit, target: Unit, names: Sequence[str], start: str) -> str:
    """Return a clause that gives both layers' values of some settings."""
    clauses = []
    for name in names:
        values = (side.owner.settings[name] for side in (source, target))
        ours, theirs = (f"{value:g}" if isinstance(value, float) else value for value in values)
        clauses.append(f"{start} {name}, {ours} against {theirs}")
    return ", and ".join(clauses)


def with_layer_clues(difference: Difference, source: Unit, target: Unit) -> Difference:
    """Add what two layers that give other outputs for one input are seen to differ in."""
    lost = (name for role, name in source.names.items() if role not in target.names)
    clues = [_no_place(name) for name in lost if name not in difference.cause]
    if not difference.cause:
        if settings := other_settings(source, target):
            clues.append(about_settings(source, target, settings, "they state another"))
        clues.append(f"their classes are {source.owner.kind} and {target.owner.kind}")
    return difference._replace(clues=clues)


def _no_place(name: str) -> str:
    return f"the source has {name}, for which the target has no place"


def with_clues(
    difference: Difference, trail: Trail, models: tuple[Traced, Traced], partner: Unit | None
) -> Difference:
    """Add the weights that the source has used by then, and the target has not."""
    taken, clues = _taken(trail.steps), []
    if not taken and difference.kind == "before":
        clues.append("no layer has run yet, so this is the preprocessing of the input")
    if difference.cause:
        return difference._replace(clues=clues)
    if reuse := _about_reuse(trail.steps, *models):
        return difference._replace(name=reuse[0], problem=reuse[1], error=None)
    for name in _without_place(trail.steps[-_LEFT_BEHIND:], trail)[-1:]:
        clues.append(_no_place(name))
    waiting = _next_in(models[0], taken)
    if waiting and (partner is None or (waiting.time or 0) < (partner.time or 0)):
        clues.append(f"before it comes {waiting}, which only the source has used by then")
    return difference._replace(clues=clues)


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


def place(source: Unit, target: Unit) -> str:
    """Return the name of a pair of layers."""
    return str(source) if str(source) == str(target) else f"{source} ({target} in the target)"


def _fitting(unit: Unit, source: Traced, taken: set[Unit]) -> list[Unit]:
    """Return the source's unpaired units that may hold this unit's values."""
    left = [unit for unit in source.units if unit not in taken and unit not in source.buffers]
    left.sort(key=lambda other: (other.time is None, other.time))
    left = [other for other in left if other.time or other.size == unit.size]
    return likely_holders([unit], left).get(unit, [])


def _without_place(steps: Sequence[Step], trail: Trail) -> list[str]:
    """Return the tensors, such as biases, that these steps left behind in their sources."""
    sources = (source for step in steps if step.option for source in step.option.sources)
    return [name for source in sources for name in source.names.values() if name not in trail.used]


def without_partner(step: Step, trail: Trail, source: Traced, reader: Unit | None) -> str:
    """Return what to say of a unit of the target that no layer of the source can fill.

    `reader` is the source's layer that gets the same input, if there is one.
    """
    unit, fitting = step.choice.unit, _fitting(step.choice.unit, source, _taken(trail.steps))
    problem = f"the source has nothing that fits its {boxes.show(unit.shape)} values"
    if reader:
        shapes = " against ".join(boxes.show(side.shape) for side in (reader, unit))
        problem = f"they get the same input, but their weights do not fit each other ({shapes})"
    if fitting and reader:
        return problem
    if fitting:  # fresh values here would throw trained ones away
        names = first_few(list(map(str, fitting)), 3)
        return f"the source's {names} may hold its values, but the models do not agree with them"
    glob = unit.owner.module + "*" if unit.calls else unit.name
    return f"{problem}. If the layer is new, pass {flag('reinit', glob)}"
