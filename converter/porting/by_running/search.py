"""Finds the decisions with which the target computes what the source does.

A run goes on for as long as its layers' values are the source's. Where it stops, some earlier
choice between siblings, or of an order of rows, was wrong. Changes to the last choices are tried,
cheapest first, until a run gets further. Later blocks then choose alike, so a deep model needs no
more runs than a shallow one.
"""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from math import log10, prod
from typing import NamedTuple

from ...frameworks.processes import Refused
from ...live_models.differences import Difference
from .debugging import Debugger
from .explaining import ModelsDiffer, differ
from .following import Follower, Forced
from .siblings import reorderings
from .trail import Step, Trail

# Gaps between two fingerprints, as shares of the values.
_ROUNDING = 3e-5  # float32's rounding in a first layer, and so the tolerance that a run starts with
_NEAR = 0.03  # a gap that another epsilon or approximation explains, and no wrong weight
_PROVABLE = 1e-3  # a larger gap would fail the proof
_WIDENING = 8  # the tolerance after a near miss is this many times its gap, which grows with depth

# Limits on the effort at one place.
_MOST_RUNS = 300
_FIRST_RUNS = 12  # before the tensors themselves are looked at, which may settle it
_MOST_WORK = 12_000  # in calls of a small layer, each of which takes about a millisecond
_PRODUCTS = 20_000_000  # multiplications that take as long as one such call
_RUNS_AFTER_A_MISS = 60  # a near miss has most likely shown a real difference already
_SUSPECTS = 48  # how many steps before the last agreement may be changed
_MOST_DOUBTED = 8  # guesses that are tested for having no effect, each at the cost of two runs

# Costs order the changes, on the scale of `situation.py`, where about 1 is rare.
_LEAST_COST = 0.05  # of any change, so that none is free
_MOST_COST = 5.0  # a dearer series of changes is not tried
_BLIND = 2.5  # for an option that no evidence supports
_TENFOLD_GAP = 1.0  # added after a change that widened the gap tenfold; taken off if it narrowed it
_FAR = 0.03  # for each input that has agreed since a choice between siblings
_FAR_REORDERED = 0.5  # the same for an order of rows, whose faults show within two layers
_LATE = 0.15  # for each step after the last agreement, where the first one is the likeliest fault
_ONE_MORE = 0.2  # for a further change, so that many cheap ones do not crowd out a dearer one


class SearchResult(NamedTuple):
    """The best trail, and the first at which the models differed by more than rounding."""

    trail: Trail
    first_miss: Trail | None


class _Change(NamedTuple):
    """A run that is yet to be made. The first two fields order the queue."""

    cost: float
    number: int
    steps: Sequence[Step]
    forced: Forced


class _Effort(NamedTuple):
    """The limits of the search at one place."""

    fixed: int  # the first steps, which stay as they are
    tolerance: float
    runs: int
    may_go_blind: bool


class Followers(NamedTuple):
    """The two ways to run the target on one batch."""

    quick: Follower
    debugger: Debugger


def search(
    followers: Followers, allowed: float, settled: Sequence[Step] = (), hopeless: str = ""
) -> SearchResult:
    """Search for a run that agrees to the end. `allowed` is the user's tolerance, or 0.

    `hopeless` is where an earlier search gave up, which is then worth little effort.
    """
    follower, tolerance, first_miss = followers.quick, _ROUNDING, None
    best = follower.run(settled, None, tolerance)
    while not best.is_complete:
        last = best.steps[-1] if best.steps else None
        if last and last.option is None and follower.is_idle(last.choice.unit):
            best = follower.run(best.steps[:-1], None, tolerance)
            continue
        gap = _gap_at_end(best)
        is_near = best.tolerance < gap < _NEAR
        if not (is_near and _has_other_epsilon(best)):
            runs = _RUNS_AFTER_A_MISS if first_miss else _MOST_RUNS
            runs = min(runs, _FIRST_RUNS) if stopping_place(best) == hopeless else runs
            effort = _Effort(len(settled), tolerance, runs, may_go_blind=not is_near)
            if better := _further(followers, best, effort):
                best = better
                continue
        if not is_near or gap > max(allowed, _PROVABLE):
            break
        # The rest can still be paired. Whether the gap matters is for the proof to say.
        first_miss, tolerance = first_miss or best, min(_WIDENING * gap, _NEAR)
        best = follower.run(best.steps[: max(best.progress // 2, len(settled))], None, tolerance)
    if best.is_complete:
        best.steps = _without_idle_guesses(follower, best, len(settled))
    return SearchResult(best, first_miss)


def stopping_place(trail: Trail) -> str:
    """Return the tensor at which a trail goes wrong, or a word for the outputs."""
    return next((step.choice.unit.name for step in trail.steps[trail.first_doubt() :]), "outputs")


def differences(followers: Followers, trail: Trail, settled: int, is_brief: bool) -> ModelsDiffer:
    """Go on from a trail that stops, and return the error that lists every place that differs."""
    debugger, fixed, note = followers.debugger, settled, ""
    debugger.start_listing()
    paired = trail.steps[: trail.first_doubt(settled)]
    try:
        while not (trail.is_complete or debugger.has_ended):
            if debugger.is_late:
                note = (
                    f"The layers from {stopping_place(trail)} on were not compared, to save time."
                )
                break
            trail = debugger.go_past(trail, fixed, _ROUNDING)
            fixed = max(
                [fixed, *(n + 1 for n, s in enumerate(trail.steps) if s.handed is not None)]
            )
            unexplained = sum(not found.cause for found in debugger.found)
            runs = _FIRST_RUNS if is_brief else max(_MOST_RUNS >> unexplained, _FIRST_RUNS)
            effort = _Effort(fixed, _ROUNDING, runs, may_go_blind=False)
            while not (trail.is_complete or debugger.has_ended or trail.is_explained):
                if debugger.is_late or not (better := _further(followers, trail, effort)):
                    break
                trail = better
    except Refused as refusal:
        if not debugger.found:
            raise
        cause = refusal.cause.splitlines()[0]
        note = f"Later places are unknown, since the target fails there: {cause:.200}"
    nothing = Difference("output", "the output", "no pair of outputs agrees")
    return differ(debugger.found or [nothing], paired, note)


def _without_idle_guesses(follower: Follower, trail: Trail, settled: int) -> list[Step]:
    """Return the steps without the guesses for idle units, which would fit any source."""
    uses = Counter(source for step in trail.steps if step.option for source in step.option.sources)
    doubted = [
        step.choice.unit
        for step in trail.steps[settled:]
        if step.option and step.gap is None and step.option.fusion.part is None
        if step.is_blind
        or any(uses[source] > 1 and not source.is_stack for source in step.option.sources)
    ]
    idle = {unit for unit in doubted[-_MOST_DOUBTED:] if follower.is_idle(unit)}
    return [step for step in trail.steps if step.choice.unit not in idle]


def _gap_at_end(trail: Trail) -> float:
    """Return the gap at the first value that should have agreed."""
    for step in trail.steps[trail.progress // 2 :]:
        if step.miss and step.choice.input_gap <= trail.tolerance:
            return step.miss.gap
        if step.option is None:
            return min(step.choice.input_gap, step.miss.gap if step.miss else 1.0)
    return trail.ending.gap if trail.ending else 1.0


def _has_other_epsilon(trail: Trail) -> bool:
    for step in trail.steps[trail.progress // 2 :][:1]:
        if step.miss and step.miss.option.has_input and step.miss.option.sources:
            return step.miss.option.sources[0].owner.epsilon != step.choice.unit.owner.epsilon
    return False


def _has_other_size(trail: Trail, fixed: int) -> bool:
    doubted = trail.steps[trail.first_doubt(fixed) :]
    return any(step.gives_another_size and step.gap is None for step in doubted)


def _affordable(steps: Sequence[Step]) -> int:
    """Return how many runs as far as these steps one place is worth.

    It goes by their work and not by the clock, so that every machine finds the same.
    """
    products = 0
    for step in steps:
        unit = step.choice.unit
        for call in () if unit.is_norm or unit.is_table else unit.calls:
            shape = call.outputs[0].shape if call.outputs else ()
            rows = max({*shape[1:2], *shape[-1:]} & {*unit.shape}, default=prod(shape) or 1)
            products += unit.size * prod(shape) // rows
    return max(int(_MOST_WORK / (len(steps) + products / _PRODUCTS + 1)), 2 * _FIRST_RUNS)


def _further(followers: Followers, best: Trail, effort: _Effort) -> Trail | None:
    """Try changes to the last steps of `best`, and return the first trail that gets further."""
    (follower, debugger), (fixed, tolerance, runs, may_go_blind) = followers, effort
    queue: list[_Change] = []
    numbers, end = count(), best.progress // 2

    def add_changes(trail: Trail, start: int, spent: float) -> None:
        for at in range(max(start, end - _SUSPECTS), len(trail.steps)):
            distance = _distance(trail.steps, at, end)
            for cost, forced in _changes(trail.steps[at], distance, may_go_blind and not spent):
                if spent + cost <= _MOST_COST:
                    change = _Change(spent + cost, next(numbers), trail.steps[:at], forced)
                    heapq.heappush(queue, change)

    add_changes(best, fixed, 0)
    for cost, at, forced in reorderings(best.steps, max(fixed, end - _SUSPECTS)):
        far = _FAR * _distance(best.steps, at, end)
        heapq.heappush(queue, _Change(cost + max(far, 0), next(numbers), best.steps[:at], forced))

    def try_changes(count: int) -> Trail | None:
        for _ in range(count):
            while queue and _is_refuted(queue[0].forced):
                heapq.heappop(queue)
            if not queue or debugger.is_late:
                break
            change = heapq.heappop(queue)
            follower.say(f"The models differ at {stopping_place(best)}; trying other pairings.")
            trail = follower.run(change.steps, change.forced, tolerance)
            if trail.is_complete or trail.progress > best.progress:
                return trail
            spent = max(change.cost + _setback(trail, best) + _ONE_MORE, 0.01)
            add_changes(trail, len(change.steps) + 1, spent)
        return None

    runs = 0 if _has_other_size(best, fixed) else min(runs, _affordable(best.steps))
    if better := try_changes(min(runs, _FIRST_RUNS)):
        return better
    looked = debugger.look(best, fixed, tolerance)
    if looked.is_complete or looked.progress > best.progress:
        return looked
    if not looked.is_explained and (better := try_changes(runs - _FIRST_RUNS)):
        return better
    if may_go_blind:  # the runs may have been used up before its turn came
        for change in sorted(change for change in queue if change.forced.is_blind)[:2]:
            trail = follower.run(change.steps, change.forced, tolerance)
            if trail.is_complete or trail.progress > best.progress:
                return trail
    return None


def _setback(trail: Trail, best: Trail) -> float:
    """Return the cost added after a change, by how much it widened or narrowed the gap."""
    if trail.progress < best.progress:
        return 2 * _TENFOLD_GAP
    ratio = min(_gap_at_end(trail) or 1, 1) / min(_gap_at_end(best) or 1, 1)
    return _TENFOLD_GAP * min(max(log10(ratio), -1), 2)


def _is_refuted(forced: Forced) -> bool:
    return not forced.is_blind and forced.option in forced.step.refuted


def _distance(steps: Sequence[Step], at: int, end: int) -> int:
    """Count the inputs that agreed from step `at` on. Steps after `end` count as negative."""
    if at >= end:
        return end - at
    return len({(choice.call and choice.call.input) or choice.unit for choice, *_ in steps[at:end]})


def _changes(step: Step, distance: int, may_go_blind: bool) -> Iterator[tuple[float, Forced]]:
    """Yield the other options at a step, with costs that grow with its `distance`."""
    options, taken = step.choice.options, step.option
    if taken is None:
        for at in range(min(2, len(options)) if may_go_blind else 0):
            yield _BLIND + at, Forced(step, at, is_blind=True)
        return
    for at, option in enumerate(options):
        is_same_source = option.sources[:1] == taken.sources[:1]
        if option is taken or (step.gap is not None and not (option.has_input or is_same_source)):
            continue
        # A wrong sibling may show only where branches meet, but a wrong order of rows shows soon.
        is_reordered = option.style != taken.style or option.fusion.order != taken.fusion.order
        far = _FAR_REORDERED * (distance - 2) if is_reordered else _FAR * distance
        late = -_LATE * distance
        yield max(option.cost - taken.cost, _LEAST_COST) + max(far, late, 0), Forced(step, at)
