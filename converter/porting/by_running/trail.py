"""The decisions of one run of the target, in the order in which it needed them."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from ...live_models.fingerprints import Fingerprint
from ..fusion import WHOLE, Fusion
from .linking import Way
from .outputs import Ending
from .styles import PLAIN, Style
from .units import BIAS, LayerCall, Unit

_AGREEING = 4  # so many agreeing layers in a row show that a doubtful step before them was right
_MOST_NOISE = 1e-3  # the largest gap that rounding adds up to, in the deepest models


class Option(NamedTuple):
    """One answer to "where do this unit's values come from?".

    Its `ways` differ in what the layer's own output shows, such as the order of the axes. Options
    differ in what only later layers show, such as which of three siblings it is.
    """

    cost: float  # how unlikely it is
    habit: Hashable  # what the same answer would be in another block
    sources: tuple[Unit, ...]
    ways: Callable[[], Iterable[Way]]
    expected: tuple[Fingerprint, ...] = ()  # the layer's output, where the source's run shows it
    has_input: bool = False  # the sources read what the target's layer reads
    fusion: Fusion = WHOLE
    style: Style = PLAIN


class Decision(NamedTuple):
    """All that could be done for a unit. Choices of one `context` tend to be made alike."""

    unit: Unit
    call: LayerCall | None  # what entered its layer, if it is in one
    options: list[Option]
    context: Hashable
    input_gap: float  # to the nearest of the source's values


class Miss(NamedTuple):
    """A layer's output that was not the expected one."""

    gap: float
    option: Option
    outputs: tuple[Fingerprint, ...]
    way: Way


class Step(NamedTuple):
    """A choice as it was made. With no `option`, none would do, and the run ended there."""

    choice: Decision
    option: Option | None
    way: Way
    refuted: set[int]  # the places of options that failed; later runs add to it
    miss: Miss | None = None  # the nearest one
    gap: float | None = None  # of the layer's output, if that was as expected
    is_blind: bool = False  # taken though nothing spoke for it, in case later layers agree again
    # Where the models differ: the files of the source's values for its layer's input and output.
    handed: Mapping[str, str] | None = None

    @property
    def split_source(self) -> Unit | None:
        """The fused layer of which it takes a part, if it does."""
        is_a_part = self.option and self.option.fusion.part is not None
        return self.option.sources[0] if self.option and is_a_part else None

    @property
    def lost_bias(self) -> str | None:
        """The bias of its source, if its own layer has none."""
        has_none = (
            self.option and len(self.option.sources) == 1 and BIAS not in self.choice.unit.names
        )
        return self.option.sources[0].names.get(BIAS) if self.option and has_none else None

    @property
    def gives_another_size(self) -> bool:
        """Whether its layer gives an image of another size, which no weights could change."""
        if not (self.miss and self.missed_its_own and self.miss.outputs):
            return False
        expected, actual = self.miss.option.expected[0].shape, self.miss.outputs[0].shape
        return len(expected) == len(actual) > 3 and prod(expected) != prod(actual)

    @property
    def missed_its_own(self) -> bool:
        """Whether its layer got the input of a layer of the source, and gave another output."""
        return bool(self.miss and self.miss.option.has_input)


@dataclass
class Trail:
    """The steps so far, and what they have used of the source."""

    tolerance: float
    steps: list[Step] = field(default_factory=list)
    progress: int = 0  # twice the steps up to the last value that agreed; one less for an input
    habits: dict[Hashable, Step] = field(default_factory=dict)  # the last step of each context
    draws: dict[Unit, list[Option]] = field(default_factory=dict)
    taken_by: dict[str, Option] = field(default_factory=dict)  # by the name of the target's unit
    used: set[str] = field(default_factory=set)  # the source's tensors
    last_source: Unit | None = None
    ending: Ending | None = None  # if the run got as far as the outputs
    is_explained: bool = False  # a test has shown why it stops, so no other choice would help

    @property
    def is_complete(self) -> bool:
        """Whether the models agree to the end."""
        return self.ending is not None and self.ending.agrees

    @property
    def now(self) -> int:
        """How far the source's run has got: the time of the last source that was taken."""
        return (self.last_source.time or 0) if self.last_source else 0

    def first_doubt(self, start: int = 0) -> int:
        """Return the first step at which the models differ. A later branch may briefly agree."""
        steps, end = self.steps, max(self.progress // 2, start)
        for at, step in enumerate(steps[start : end + 1], start):
            if (whole := step.split_source) and not self.is_spent(whole) and at + _AGREEING >= end:
                return at
        for at in range(max(len(steps) - 2, start), len(steps)):
            if steps[at].lost_bias not in (None, *self.used) and at + 1 >= end:
                return at
        for at, step in enumerate(steps[start:end], start):
            after = steps[at + 1 : at + 1 + _AGREEING]
            is_doubtful = step.is_blind or (step.gap is None and step.missed_its_own)
            if is_doubtful and sum(later.gap is not None for later in after) < _AGREEING:
                return at
        doubts = (
            at
            for at, step in enumerate(steps[end:], end)
            if step.option is None or step.is_blind or step.missed_its_own
        )
        return next(doubts, len(steps))

    def add(self, step: Step) -> None:
        """Take a step, and let rounding noise that it showed widen the tolerance."""
        self.steps.append(step)
        if step.choice.input_gap <= self.tolerance:
            self.progress = 2 * len(self.steps) - 1
        if step.handed is not None:
            self.progress = 2 * len(self.steps)
        if step.gap is not None:
            self.progress = 2 * len(self.steps)
            self.tolerance = max(self.tolerance, min(10 * step.gap, _MOST_NOISE))
        if step.option:
            self.habits[step.choice.context] = step
            self.taken_by[step.choice.unit.name] = step.option
            self.used.update(name for link in step.way for name in link.sources)
            for source in step.option.sources:
                self.draws.setdefault(source, []).append(step.option)
                self.last_source = source if source.time else self.last_source

    def is_spent(self, source: Unit) -> bool:
        """Return whether a unit of the source has been given away, with all its parts."""
        draws = self.draws.get(source, [])
        if not draws:
            return source.name in self.used and not source.is_seen
        fusion = draws[0].fusion
        return fusion.part is None or len(draws) >= len(fusion.rows)
