"""Runs the target once, and gives each of its units values just before it needs them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from ...common.errors import RunnerError
from ...common.records import Json, frozen
from ...live_models.fingerprints import smallest_gap
from ...live_models.output_pairs import OutputRule
from ...planning.links.link import Link
from .donors import Donors
from .linking import Way
from .options import decision_for
from .outputs import Outputs
from .trail import Decision, Miss, Option, Step, Trail
from .units import LayerCall, Unit
from .watched import ModelPair

_MOST_TRIALS = 40  # calls of one layer with trial weights, in one run
_TRIALS_ON_STRANGE_INPUT = 2  # where the source never computed that input, so no weights will fit
_MOST_BLIND = 8  # steps in a row that may be taken with no evidence


class Forced(NamedTuple):
    """The option to take at the first step that is open."""

    step: Step  # as an earlier run took it
    option: int
    is_blind: bool = False
    wishes: Mapping[Unit, Unit] = frozen({})  # the sources that later units try first


class Follower:
    """Makes runs of the target on one batch."""

    _keeps_journal = False

    def __init__(self, pair: ModelPair, skipped: Collection[str], rule: OutputRule) -> None:
        """Prepare the runs. `skipped` are the target's tensors that need no decision."""
        self._pair, self._target, self._skipped = pair, pair.target.traced, skipped
        self._donors = Donors(pair.source.traced)
        self._outputs = Outputs(pair, rule, skipped)
        # Code may look at a layer's weight, as for its dtype, before it calls the layer.
        self._quiet = {n for u in self._target.units if u.calls for n in u.names.values()}
        self._pending: list[Link] = []
        self._handed: dict[str, str] = {}  # files for the layer at which the run waits
        self._is_idle: dict[str, bool] = {}  # by a tensor's name, once that has been tested

    def say(self, text: str) -> None:
        """Tell the user how far the work has got, if it has been silent for a while."""
        self._pair.progress.say(text)

    def is_idle(self, unit: Unit) -> bool:
        """Return whether the target uses a unit to no effect. Later runs then leave it alone.

        PaddleNLP's BERT, for one, computes its pooler whatever its head is.
        """
        names = unit.names.values()
        if unit.name not in self._is_idle:
            self._is_idle.update(dict.fromkeys(names, self._pair.outputs_fed_by(names) == set()))
        return self._is_idle[unit.name]

    def run(self, steps: Sequence[Step], forced: Forced | None, tolerance: float) -> Trail:
        """Take these steps again, and then the likeliest ones for as long as the models agree."""
        trail = Trail(tolerance)
        for step in steps:
            trail.add(step)
        target = self._pair.target
        target.put(self._pair.tensors_for(link for step in steps for link in step.way))
        wanted = self._target.holders.keys() - {link.to for step in steps for link in step.way}
        wanted -= {*self._skipped, *(name for name, is_idle in self._is_idle.items() if is_idle)}
        handed: dict[int, Json] = {}
        for step in filter(lambda step: step.handed, steps):
            handed.setdefault(self._target.number_of(step.choice.unit), {}).update(
                step.handed or {}
            )
        event = target.follow(sorted(wanted), sorted(self._quiet), handed, self._keeps_journal)
        try:
            while "end" not in event:
                for unit in self._units_at(event, wanted):
                    first = forced if len(trail.steps) == len(steps) else None
                    wished = (forced.wishes if forced else {}).get(
                        unit, self._pair.wishes.get(unit)
                    )
                    self.say(f"Pairing layers: {len(trail.steps)} done, at {unit}.")
                    trail.add(self._decide(unit, event, trail, first, wished))
                    if trail.steps[-1].option is None:
                        return trail
                    wanted -= set(unit.names.values())
                event, self._handed = self._answer("go on"), {}
        finally:
            self._pending, self._handed = [], {}
            with suppress(RunnerError):
                target.stop()
        # A new head gives other outputs, so then the last layer that is paired must agree.
        ends_early = bool(self._skipped) and trail.progress == 2 * len(trail.steps)
        trail.ending = self._outputs.compare(trail.tolerance, may_be_new=ends_early)
        self._at_the_end(trail, event)
        return trail

    def _at_the_end(self, trail: Trail, event: Json) -> None:
        """Do nothing. A subclass may look at the outputs."""

    def _units_at(self, event: Json, wanted: set[str]) -> list[Unit]:
        """Return the units that an event is about to use, without those that have values."""
        if "read" in event:
            units = [self._target.holders[event["read"]]]
        else:
            units = self._target.by_owner[event["owner"]]
        found: list[Unit] = []
        for unit in units:
            roles = [role for role, name in unit.names.items() if name in wanted]
            found += [unit] if len(roles) == len(unit.names) else map(unit.only, roles)
        return found

    def _answer(self, order: str, **more: Any) -> Json:
        links, self._pending = self._pending, []
        return self._pair.target.answer(order, self._pair.tensors_for(links), **self._handed | more)

    def _decide(
        self,
        unit: Unit,
        event: Json,
        trail: Trail,
        forced: Forced | None,
        wished: Unit | None,
    ) -> Step:
        if forced:
            earlier = forced.step
            step = Step(earlier.choice, None, (), earlier.refuted, earlier.miss)
            if forced.is_blind:
                return self._blindly(step, earlier.choice.options[forced.option])
            return self._first_that_holds(step, [forced.option], trail)
        call = LayerCall.of(event) if "owner" in event else None
        choice = decision_for(unit, call, trail, self._donors, self._target, wished)
        step = Step(choice, None, (), set())
        places = list(range(len(choice.options)))
        if wished:
            places.sort(key=lambda at: choice.options[at].sources != (wished,))
        step = self._first_that_holds(step, places, trail)
        if step.option is None and choice.options and self._may_go_blind(choice, trail):
            return self._blindly(step, choice.options[0])
        return step

    def _may_go_blind(self, choice: Decision, trail: Trail) -> bool:
        """Return whether to take an option on no evidence, in case later layers agree again."""
        since = trail.steps[trail.progress // 2 :]
        earlier = trail.habits.get(choice.context)
        has_helped = earlier is not None and earlier.is_blind
        return len(since) < _MOST_BLIND and (has_helped or any(step.is_blind for step in since))

    def _blindly(self, step: Step, option: Option) -> Step:
        way = next(iter(option.ways()), ())
        self._pending += way
        return step._replace(option=option if way else None, way=way, is_blind=True)

    def _first_that_holds(self, step: Step, places: Iterable[int], trail: Trail) -> Step:
        """Take the first option that gives the expected output, or that nothing can refute yet."""
        choice = step.choice
        is_table = bool(choice.call and choice.call.input and not choice.call.input.is_float)
        is_familiar = is_table or choice.input_gap <= trail.tolerance
        trials = _MOST_TRIALS if is_familiar else _TRIALS_ON_STRANGE_INPUT
        failed = set()
        for at in places:
            option = choice.options[at]
            if not option.expected:
                if _is_plausible(option, choice) and (way := self._usable(option.ways())):
                    self._pending += way
                    return step._replace(option=option, way=way)
            # The order of a layer's rows does not show in its own output.
            elif (outcome := (frozenset(option.sources), option.expected)) not in failed:
                for way in islice(option.ways(), max(trials, 0)):
                    trials -= 1
                    miss = self._try(way, option)
                    if miss and miss.gap <= trail.tolerance:
                        return step._replace(option=option, way=way, gap=miss.gap)
                    if miss and (step.miss is None or miss.gap < step.miss.gap):
                        step = step._replace(miss=miss)
                failed.add(outcome)
            step.refuted.add(at)
        return step

    def _usable(self, ways: Iterable[Way]) -> Way:
        return next(filter(self._pair.fits, ways), ())

    def _try(self, way: Way, option: Option) -> Miss | None:
        """Call the layer with these values."""
        if not self._pair.fits(way):
            return None
        self._pending += way
        outputs = LayerCall.of(self._answer("try")).outputs
        return Miss(smallest_gap(outputs, option.expected), option, outputs, way)


def _is_plausible(option: Option, choice: Decision) -> bool:
    """Return False if both layers' inputs are visible and differ."""
    is_hidden = choice.call is None or not choice.unit.is_alone
    in_sight = all(source.is_seen and not source.is_table for source in option.sources)
    return option.has_input or is_hidden or not in_sight or not option.sources
