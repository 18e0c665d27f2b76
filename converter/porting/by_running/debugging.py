"""Follows the target past the places where it differs, by handing it the source's values there."""

import time
from collections.abc import Collection, Hashable, Iterator, Sequence
from itertools import islice

from ...common.lazy import Array, np
from ...common.records import Json
from ...frameworks.child.fingerprints import fingerprint
from ...live_models.differences import Difference, Spot
from ...live_models.fingerprints import Fingerprint, smallest_gap
from ...live_models.output_pairs import OutputRule, name_of
from ...planning.links.link import Link
from ...tensors import boxes
from . import causes, explaining
from .following import Follower, Forced
from .journals import KeptCall, KeptRun, spot_in
from .layouts import laid_out_like, likeness, moved_blocks
from .linking import Way
from .operations import ACTIVATIONS
from .options import own_values
from .trail import Miss, Option, Step, Trail
from .units import BIAS, LayerCall, Unit
from .watched import ModelPair, Watched

_CANDIDATES = 4  # layers of the source whose inputs are compared with a strange one
_ALIKE = 0.5  # a correlation that shows which of them it is meant to be
_SETTLING = 3  # layers that show, by agreeing, that the run is back in step with the source
_MOST_SECONDS = 20  # for listing the places after the first
_NEAR = 1e-3  # a gap that shows the weights to lie the right way round


class Debugger(Follower):
    """A follower that looks at the tensors where a layer fails. `found` lists what it passed."""

    _keeps_journal = True

    def __init__(self, pair: ModelPair, skipped: Collection[str], rule: OutputRule) -> None:
        super().__init__(pair, skipped, rule)
        self._source = pair.source.traced
        sides = pair.source.side, pair.target.side
        self._channels = tuple(-1 if side.channels_last else 1 for side in sides)
        self._kept: KeptRun
        self.found: list[Difference] = []
        self.has_ended = False  # it has got past the outputs too
        self._may_pass = self._must_pass = False
        self._deadline = 0.0
        self._passed: set[Hashable] = set()  # contexts, since other blocks differ alike
        self._adrift_for = 0  # layers that must agree, since a difference could not be undone

    def start_listing(self) -> None:
        """Forget what was found, and start the clock."""
        self.found, self.has_ended, self._passed, self._adrift_for = [], False, set(), 0
        self._deadline = time.monotonic() + _MOST_SECONDS

    @property
    def is_late(self) -> bool:
        """Whether the list has a place, and has taken too long. No verdict depends on this."""
        return bool(self.found) and time.monotonic() > self._deadline

    def look(self, trail: Trail, fixed: int, tolerance: float) -> Trail:
        """Run again from where a trail went wrong, as far as the first real difference."""
        self._may_pass = self._must_pass = False
        return self._again(trail, fixed, tolerance)

    def go_past(self, trail: Trail, fixed: int, tolerance: float) -> Trail:
        """Run on past the place where a trail stops, and past each later one that is explained."""
        self._may_pass = self._must_pass = True
        return self._again(trail, fixed, tolerance)

    def _again(self, trail: Trail, fixed: int, tolerance: float) -> Trail:
        if not hasattr(self, "_kept"):
            self._kept = KeptRun(self._pair.source)
        return self.run(trail.steps[: trail.first_doubt(fixed)], None, tolerance)

    def _passes(self, difference: Difference, trail: Trail, context: Hashable) -> bool:
        """Return whether to go on after a difference, and note it if so."""
        shapes = [spot.shape or () for spot in (difference.source, difference.target)]
        has_other_size = min(map(len, shapes)) > 3 and sorted(shapes[0]) != sorted(shapes[1])
        is_explained = bool(difference.cause) or has_other_size
        is_inherited = self._is_inherited(difference)
        # What a layer does with the source's own input depends on no earlier choice.
        is_its_own = difference.kind in ("inside", "unpaired") and bool(difference.source.layer)
        is_clear = is_explained or is_inherited or is_its_own or context in self._passed
        if not (self._must_pass or (self._may_pass and is_clear and not self.is_late)):
            trail.is_explained = is_explained
            return False
        self._must_pass = False
        if not is_inherited:
            self._passed.add(context)
            self.found.append(difference)
        return True

    def _is_inherited(self, difference: Difference) -> bool:
        is_certain = difference.kind in ("inside", "unpaired") and difference.source.layer
        return self._adrift_for > 0 and not (is_certain or difference.cause)

    def _decide(
        self, unit: Unit, event: Json, trail: Trail, forced: Forced | None, wished: Unit | None
    ) -> Step:
        step = super()._decide(unit, event, trail, forced, wished)
        step = self._doubted(step) if self._may_pass else step
        if step.option:
            self._adrift_for -= self._adrift_for and step.gap is not None
            return step
        if not event.get("input"):
            return self._unpaired(step, trail, [])
        seen = self._answer("look")
        entering = np.load(self._handed.get("input") or seen["input"]["file"])
        if not _own_miss(step):
            partner = self._partner(step, trail, entering)
            is_alike = partner and self._likeness(partner[1], entering) > _ALIKE
            if not partner or (self._reader(step, trail) and not is_alike):
                return self._unpaired(step, trail, seen["journal"])
            if not self._hands_input(step, trail, partner, entering, seen["journal"]):
                return step
            event["input"], entering = partner[1].input, np.load(self._handed["input"])
            step = super()._decide(unit, event, trail, None, partner[0])
            if not step.option and not _own_miss(step):
                return self._adrift(step, next(iter(step.choice.options), None))
        if not step.option:
            step = self._in_another_order(step, trail, entering) or self._inside(
                step, trail, entering, seen["journal"]
            )
        return step._replace(handed=dict(self._handed)) if self._handed and step.option else step

    def _doubted(self, step: Step) -> Step:
        """Return a step as failed, if it was taken on no evidence although something is wrong."""
        unit, option = step.choice.unit, step.option
        if option is None or step.gap is not None:
            return step
        if step.missed_its_own and (self._must_pass or step.gives_another_size):
            return step._replace(option=None)
        if not unit.is_seen or len(self._target.siblings(unit)) != 1:
            return step
        if step.split_source and not self._source.stack_sizes:  # it is only narrower
            return Step(step.choice._replace(options=[]), None, (), set())
        if self._must_pass and step.lost_bias and option.has_input:
            return step._replace(option=None, miss=Miss(0.0, option, (), step.way))
        return step

    # The layer's input differs

    def _partner(self, step: Step, trail: Trail, entering: Array) -> tuple[Unit, KeptCall] | None:
        """Return the source's layer that a failing one stands for, by its input or its turn."""
        sources = (option.sources[0] for option in step.choice.options if option.sources)
        free = [source for source in dict.fromkeys(sources) if not trail.is_spent(source)]
        calls = [(unit, call) for unit in free if (call := self._kept.call_of(unit))]

        def rank(candidate: tuple[Unit, KeptCall]) -> float:
            alike = self._likeness(candidate[1], entering)
            return round(alike, 2) if alike > _ALIKE else 0

        return max(calls[:_CANDIDATES], key=rank, default=None)

    def _likeness(self, call: KeptCall, entering: Array) -> float:
        return likeness(self._as_the_targets(call.values(), entering), entering)

    def _hands_input(
        self,
        step: Step,
        trail: Trail,
        partner: tuple[Unit, KeptCall],
        entering: Array,
        journal: Sequence[Json],
    ) -> bool:
        (source, call), unit = partner, step.choice.unit
        expected = call.values()
        spots = self._spots(trail, (source, call), unit, journal)
        difference = self._compared(
            Difference("before", explaining.place(source, unit), "what enters it differs", *spots),
            (expected, entering),
            self._kept.before(call),
        )
        difference = explaining.with_clues(difference, trail, self._pair.traced, source)
        if not self._passes(difference, trail, step.choice.context):
            return False
        self._handed["input"] = self._pair.target.saved(self._as_the_targets(expected, entering))
        return True

    # Its input is the source's, and its output is not

    def _in_another_order(self, step: Step, trail: Trail, entering: Array) -> Step | None:
        """Return the step that undoes a concatenation in another order, if that is all it is."""
        miss = _own_miss(step)
        assert miss and step.choice.call
        call = self._kept.call_of(miss.option.sources[0], step.choice.call.input)
        expected = self._as_the_targets(call.values(), entering) if call else entering
        if entering.ndim < 2 or expected.shape != entering.shape:
            return None
        if blocks := moved_blocks(expected, entering):
            for way in islice(miss.option.ways(), _CANDIDATES):
                for moved in self._with_blocks(way, *blocks):
                    if (tried := self._try(moved, miss.option)) and tried.gap <= trail.tolerance:
                        return step._replace(
                            option=miss.option, way=moved, gap=tried.gap, miss=None
                        )
        return None

    def _with_blocks(self, way: Way, sizes: boxes.Shape, order: boxes.Shape) -> Iterator[Way]:
        """Yield the links with blocks moved: on an axis of the weight, or in all of a norm's."""

        def variants(link: Link) -> list[Link]:
            shape = self._pair.values[link.sources[0]].tensor.shape if any(link.sources[:1]) else ()
            moved = link._replace(blocks=sizes, block_order=order)
            return [moved._replace(block_axis=at) for at, n in enumerate(shape) if n == sum(sizes)]

        for weight in variants(way[0]):
            yield weight, *way[1:]
            yield weight, *(next(iter(variants(link)), link) for link in way[1:])

    def _inside(self, step: Step, trail: Trail, entering: Array, journal: Sequence[Json]) -> Step:
        miss, unit = _own_miss(step), step.choice.unit
        assert miss and step.choice.call
        option, source = miss.option, miss.option.sources[0]
        way = miss.way if miss.gap < _NEAR else self._usable(option.ways())
        self._pending += way
        made = [np.load(seen["file"]) for seen in self._answer("try", saves=True)["outputs"]]
        call = self._kept.call_of(source, step.choice.call.input)
        expected = [np.load(seen["file"]) for seen in call.outputs] if call else []
        spots = self._spots(trail, (source, call), unit, journal)
        problem = "with the same input it gives another output"
        difference = Difference("inside", explaining.place(source, unit), problem, *spots)
        is_comparable = made and expected and len(option.sources) == 1
        if is_comparable and call:
            difference = self._compared(difference, (expected[0], made[0]), [])
            cause = self._by_settings(source, unit, option, made[0], trail.tolerance)
            cause = cause or self._by_bias(source, unit, expected[0], made[0])
            cause = cause or self._by_input(call.values(), entering, expected[0], source)
            difference = difference._replace(cause=cause or difference.cause)
        difference = explaining.with_layer_clues(difference, source, unit)
        if not self._passes(difference, trail, step.choice.context):
            return step
        if is_comparable and (result := self._result_for(expected, made)) is not None:
            self._handed["output"] = self._pair.target.saved(result)
        self._adrift_for = _SETTLING * ("output" not in self._handed)
        return step._replace(option=option, way=way, handed={})

    def _result_for(self, expected: list[Array], made: list[Array]) -> Array | None:
        """Return the source's output as the target's layer would give it, activation and all."""
        if len(made) == 1:
            return self._as_the_targets(expected[0], made[0])
        name = causes.activation_between(*made)
        return ACTIVATIONS[name](self._as_the_targets(expected[0], made[0])) if name else None

    def _by_settings(
        self, source: Unit, unit: Unit, option: Option, made: Array, tolerance: float
    ) -> str:
        """Return the settings with which one side's layer gives what the other's does, or ""."""
        differing = explaining.other_settings(source, unit)
        for names in [*([name] for name in differing), differing][: 2 * len(differing)]:
            ours, theirs = ({n: side.owner.settings[n] for n in names} for side in (source, unit))
            outputs = LayerCall.of(self._answer("try", settings=ours)).outputs
            agrees = smallest_gap(outputs, option.expected) <= tolerance
            if not agrees and self._pair.source.side.runner is not self._pair.target.side.runner:
                outputs = _tried(self._pair.source, source, theirs)
                agrees = smallest_gap(outputs, [Fingerprint.of(fingerprint(made))]) <= tolerance
            if agrees:
                return explaining.about_settings(source, unit, names, "another")
        return ""

    def _by_bias(self, source: Unit, unit: Unit, expected: Array, made: Array) -> str:
        """Return the source's bias as the cause, if it is all that the target's output lacks."""
        if BIAS not in source.names or BIAS in unit.names:
            return ""
        name, made = source.names[BIAS], self._as_the_sources(made, expected)
        bias = self._pair.values[name].tensor.numpy().astype("f4").ravel()
        for axis in (1, -1) if made.shape == expected.shape and made.ndim > 1 else ():
            ours, theirs = np.moveaxis(expected, axis, -1), np.moveaxis(made, axis, -1)
            if ours.shape[-1] == bias.size and causes.fits(ours, theirs + bias):
                return f"the source adds {name}, for which the target has no place"
        return ""

    def _by_input(self, expected: Array, entering: Array, output: Array, source: Unit) -> str:
        """Return a cause that the layer shows when it is handed another input, or ""."""

        def on(values: Array) -> Array | None:
            reply = self._answer("try", input=self._pair.target.saved(values), saves=True)
            made = [np.load(seen["file"]) for seen in reply["outputs"][:1]]
            return self._as_the_sources(made[0], output) if made else None

        ordered = self._as_the_targets(expected, entering)
        if ordered.shape == entering.shape and causes.error_of(ordered, entering) > _NEAR:
            made = on(ordered)
            if made is not None and made.shape == output.shape and causes.fits(output, made):
                return "what enters it holds the same values in another order"
        first = 1 if self._channels[1] == -1 else 2
        axes = tuple(range(first, first + entering.ndim - 2))
        for shift in (1, -1) if "conv" in source.owner.kind.lower() and axes else ():
            made = on(np.roll(entering, shift, axes))
            if made is not None and causes.agree_inside(*map(self._channels_first, (output, made))):
                return "another padding: the target's windows lie one place further " + (
                    "on, as with 'same'" if shift > 0 else "back"
                )
        return ""

    # There is nothing to compare it with

    def _reader(self, step: Step, trail: Trail) -> Unit | None:
        """Return a free layer of the source that reads the same input, and is of the same sort."""
        unit = step.choice.unit
        donors = self._donors.of(unit, step.choice.call, trail)
        free = (donor.unit for donor in donors if donor.calls and not donor.is_spent)
        return next((other for other in free if other.is_norm == unit.is_norm), None)

    def _unpaired(self, step: Step, trail: Trail, journal: Sequence[Json]) -> Step:
        unit, reader = step.choice.unit, self._reader(step, trail)
        problem = explaining.without_partner(step, trail, self._source, reader)
        spots = Spot(), spot_in(journal, self._target, unit, self._agreed(trail)[1])
        name, option = f"the target's {unit}", own_values(unit)
        if reader:
            spots = self._spots(trail, (reader, self._kept.call_of(reader)), unit, journal)
            spots = spots[0]._replace(shape=reader.shape), spots[1]._replace(shape=unit.shape)
            name, option = explaining.place(reader, unit), option._replace(sources=(reader,))
        if not self._passes(Difference("unpaired", name, problem, *spots), trail, unit.shape):
            return step
        return self._adrift(step, option)

    def _adrift(self, step: Step, option: Option | None = None) -> Step:
        """Go on with any values. The next input that differs is then no news."""
        option = option if option and self._usable(option.ways()) else own_values(step.choice.unit)
        way = self._usable(option.ways())
        self._pending += way
        self._adrift_for = _SETTLING
        return step._replace(option=option, way=way, handed=dict(self._handed))

    # The outputs

    def _at_the_end(self, trail: Trail, event: Json) -> None:
        assert trail.ending
        source, target = self._pair.source, self._pair.target
        agreed, differences = self._agreed(trail), []
        spots = (
            spot_in(self._kept.journal, self._source, None, agreed[0]),
            spot_in(event["journal"], self._target, None, agreed[1]),
        )
        for at, other in trail.ending.differing:
            name = "the output" + f" {name_of(source.paths[at])}" * (source.paths != [(0,)])
            tensors = source.outputs()[at], target.outputs()[other]
            difference = Difference("output", name, "it differs", *spots)
            difference = self._compared(difference, tensors, self._kept.before(None))
            differences.append(explaining.with_clues(difference, trail, self._pair.traced, None))
        if differences and self._passes(differences[0], trail, "outputs"):
            self.found += [other for other in differences[1:] if not self._is_inherited(other)]
            self.has_ended = True

    # What the places share

    def _agreed(self, trail: Trail) -> tuple[set[int], set[int]]:
        """Return the owners whose layers have given the same values, in each model."""
        steps = [s for s in trail.steps if s.option and (s.gap is not None or s.handed is not None)]
        sources = (source for step in steps if step.option for source in step.option.sources)
        return (
            set(map(self._source.number_of, sources)),
            {self._target.number_of(step.choice.unit) for step in steps},
        )

    def _spots(
        self,
        trail: Trail,
        partner: tuple[Unit, KeptCall | None],
        unit: Unit,
        journal: Sequence[Json],
    ) -> tuple[Spot, Spot]:
        (source, call), agreed = partner, self._agreed(trail)
        before = self._kept.journal[: call.entries if call else 0]
        return (
            spot_in(before, self._source, source, agreed[0]),
            spot_in(journal, self._target, unit, agreed[1]),
        )

    def _compared(
        self, difference: Difference, tensors: tuple[Array, Array], earlier: Sequence[Array]
    ) -> Difference:
        """Return a difference with the shapes of its two tensors, their error and its cause."""
        source, target = tensors[0], self._as_the_sources(tensors[1], tensors[0])
        ours, theirs, *starts = map(self._channels_first, (source, target, *earlier))
        problem = difference.problem
        if source.shape != target.shape:
            problem += f" ({boxes.show(source.shape)} against {boxes.show(target.shape)})"
        return difference._replace(
            problem=problem,
            source=difference.source._replace(shape=source.shape),
            target=difference.target._replace(shape=tensors[1].shape),
            error=causes.error_of(source, target) if source.shape == target.shape else None,
            cause=causes.cause_before(ours, theirs, starts),
            tensors={"source": source, "target": target} if self._pair.keeps_tensors else {},
        )

    def _as_the_targets(self, values: Array, own: Array) -> Array:
        return laid_out_like(values, own, (self._channels[0], self._channels[1]))

    def _as_the_sources(self, values: Array, own: Array) -> Array:
        return laid_out_like(values, own, (self._channels[1], self._channels[0]))

    def _channels_first(self, values: Array) -> Array:
        return np.moveaxis(values, self._channels[0], 1) if values.ndim > 3 else values


def _own_miss(step: Step) -> Miss | None:
    """Return how a layer missed the output of a source that reads what it reads, if one does."""
    if step.miss and step.missed_its_own and step.miss.option.sources:
        return step.miss
    options = (o for o in step.choice.options if o.has_input and o.sources and o.expected)
    option = next(options, None)
    return option and Miss(1.0, option, (), ())


def _tried(model: Watched, unit: Unit, settings: Json) -> tuple[Fingerprint, ...]:
    """Return what a layer of a whole model gives with other settings."""
    try:
        model.follow([unit.name], [unit.name])
        return LayerCall.of(model.answer("try", settings=settings)).outputs
    finally:
        model.stop()
