"""Runs the source's model on all that a check feeds it. A reference stores what comes of that."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from ..common.lazy import Array, np
from ..common.records import Json
from ..formats.folder_settings import generation_in
from ..frameworks.processes import Refused
from ..planning.plan import Plan
from ..tensors import boxes
from .findings import Finding
from .greedy import continuation
from .input_batches import (
    Batch,
    first_row,
    image_input,
    length_of,
    other_size,
    resized,
    with_images,
)
from .inputs import accepted_batches, at_the_real_size, is_given, vocabulary_of
from .live_model import Run, Side
from .placement import FreeMemory, Placer
from .reach import MOST_TOKENS, Reach, reaches
from .request import ModelRequest
from .samples import Samples
from .sampling import Sampler

Purpose: TypeAlias = Literal["usual", "length", "experts", "size", "sample", "given"]
_KEPT_TOKENS = 32  # about so many of a long sequence are compared
_WIDE = (32, 8)  # many short rows, so that a near tie spoils few tokens
_MOST_WIDE, _BLIND_WIDE = 12, 2  # batches for the experts; the second, where no routing is seen
_REDRAWS = 3


class Trial(NamedTuple):
    """One batch, and what the source's model made of it."""

    batch: Batch
    run: Run
    purpose: Purpose = "usual"
    reaches: str = ""  # as in "the window of 4,096 tokens", or "the sample picture"
    every: int = 1  # one token in so many is compared

    @property
    def mask(self) -> Array | None:
        """True for each token that is no padding."""
        mask = self.batch.get("attention_mask")
        return None if mask is None or self.every > 1 else mask.astype(bool)

    @property
    def is_a_sample(self) -> bool:
        """Whether it holds a real text, picture or sound: a built-in one, or the user's."""
        return self.purpose in ("sample", "given")

    @property
    def is_whole(self) -> bool:
        """Whether every token that it feeds is compared."""
        return self.every == 1 and (self.mask is None or bool(self.mask.all()))

    def described(self) -> Json:
        """As a report lists it."""
        shapes = {name: list(values.shape) for name, values in self.batch.items()}
        return {"purpose": self.purpose, "shapes": shapes, "reaches": self.reaches}


class Observed(NamedTuple):
    """All that a check needs of the source's model, which is no longer there."""

    described: Mapping[str, str]  # the report's fields
    trials: Sequence[Trial]
    is_own: bool  # no layout describes it
    channels_last: bool  # as its layers hold images
    takes_channels_last: bool
    findings: Sequence[Finding] = ()  # of its strict load
    remarks: Sequence[str] = ()
    is_a_librarys: bool = False  # a library's class decides what it returns
    samples: Samples = Samples()
    has_nested_outputs: bool = True  # False for a reference of version 1, which left them out


def observe(
    source: Side, layers: Sequence[str], request: ModelRequest, folder: str, target: Side | None
) -> Observed:
    """Build, load, run and free it. A `target` that is built has a say in the inputs."""

    def work(free_memory: FreeMemory) -> tuple[_Trials, list[Finding]]:
        trials = _Trials(source, layers, request, folder)
        batches, findings = accepted_batches(source.plan, source, request, folder, target)
        if not findings:
            trials.run(batches, free_memory, target)
        return trials, findings

    placer = Placer(source, request, work)
    trials, findings = placer.run()
    return Observed(
        placer.described,
        trials.done,
        not source.variant,
        source.convention.channels_last,
        source.takes_channels_last,
        findings,
        [*placer.remarks, *trials.remarks],
        source.is_a_librarys,
        trials.samples,
    )


def unreached(what: str, why: str) -> list[str]:
    """The remark for a long batch that was left out, unless nothing was known to need it."""
    return [f"No input reached past {what}: {why}."] if what else []


def reached_experts(runs: Sequence[Run]) -> list[Array]:
    """For each block that has experts, which of them got a token in any of these runs."""
    return [np.any(block, 0) for block in zip(*(run.experts for run in runs))]


def has_experts(plan: Plan) -> bool:
    """By the names of the source's tensors."""
    return any("expert" in name for name in plan.parity.source_values)


class _Trials:
    """The usual batches, the samples, another size or a long row, and those for the experts."""

    def __init__(
        self, source: Side, layers: Sequence[str], request: ModelRequest, folder: str
    ) -> None:
        self._source, self._layers, self._request, self._folder = source, layers, request, folder
        self._random = np.random.default_rng([request.seed, 1])
        self.done: list[Trial] = []
        self.samples = Samples()
        self.remarks: list[str] = []

    def run(self, batches: list[Batch], free_memory: FreeMemory, target: Side | None) -> None:
        """Fill `done`."""
        plan, request = self._source.plan, self._request
        batches = at_the_real_size(batches, self._source, request, self._folder, target)
        self.done += [Trial(*self._steady(batch)) for batch in batches]
        are_given = is_given(request, self._source, target)
        self._add_samples(are_given)
        if image_input(batches[0]) and not are_given:
            self._add_other_size()
        if not length_of(batches[0]):
            if request.sequence_length:
                self.remarks.append("--sequence-length has no effect: the model takes no tokens.")
            return
        for reach in reaches(plan, request, filter(None, (self._source, target))):
            if not (why := self._add_long(reach, free_memory)):
                break
            self.remarks += unreached(reach.what, why)
        if has_experts(plan) and not are_given:
            self._add_wide()

    def _add_samples(self, are_given: bool) -> None:
        source, request, usual = self._source, self._request, self.done[0].batch
        sampler, row = Sampler(source, request, self._folder), first_row(usual)
        self.samples = sampler.prepare()
        for name, batch, is_the_users in sampler.batches(self.samples, usual):
            if are_given and not is_the_users:
                continue
            try:
                run = source.run(self._folder, batch, self._layers, keep_inputs=True)
            except Refused as refusal:
                if is_the_users:
                    raise
                self.remarks.append(f"The source's model refuses {name} ({refusal.cause:.200}).")
            else:
                self.done.append(Trial(batch, run, "given" if is_the_users else "sample", name))
        self.remarks += sampler.remarks
        texts = (trial_done.batch for trial_done in self.done if trial_done.is_a_sample)
        token_ids = generation_in(request.files, request.arguments.config)
        answer = continuation(source, next(texts, row), token_ids, self._folder)
        self.samples = self.samples._replace(continuation=answer)

    def _add_other_size(self) -> None:
        """Two programs may agree at one size alone, as by how they pool, pad or resize a table."""
        first, real = self.done[0], self._request.image_size
        size = first.batch[image_input(first.batch) or ""].shape[2:]
        if real and size != real:
            shown = boxes.show(real)
            self.remarks.append(f"A model refuses the preprocessor's size, {shown}.")
        batch = with_images(self._random, first_row(first.batch), other := other_size(size))
        try:
            run = self._source.run(self._folder, batch, self._layers, keep_inputs=True)
        except Refused:  # it takes one size
            return
        # A model that reshapes with -1 may take further pixels for further rows.
        rows = len(next(iter(first.batch.values())))
        if run.outputs and first.run.outputs:
            before, after = (
                compared_run.array("output 0").shape[:1] for compared_run in (first.run, run)
            )
            if before != (rows,) or after == (1,):
                self.done.append(Trial(batch, run, "size", f"pictures of {boxes.show(other)}"))

    def _like_the_first(self, shape: tuple[int, int]) -> Batch:
        vocabulary = vocabulary_of(self._source.plan, self._source)
        return resized(self._random, self.done[0].batch, vocabulary, shape)

    def _add_long(self, reach: Reach, free_memory: FreeMemory) -> str:
        """Gives the reason if it cannot be run."""
        length = reach.length
        if length > MOST_TOKENS and not self._request.sequence_length:
            return f"that takes --sequence-length {length}"
        if lack := free_memory.lack_for(length):
            return lack
        # A runner tells the axis of the tokens by its size, so no other axis may have that.
        sizes = {size for tensor in self._source.weights.values() for size in tensor.shape}
        while length > 2 * _KEPT_TOKENS and (length in sizes or length % 2 == 0):
            length -= 1
        every = length // _KEPT_TOKENS if length > 2 * _KEPT_TOKENS else 1
        try:
            batch, run = self._steady(self._like_the_first((1, length)), every)
        except Refused as refusal:
            return f"the source's model refuses {length:,} tokens ({refusal.cause:.200})"
        self.done.append(Trial(batch, run, "length", reach.what, every))
        return ""

    def _add_wide(self) -> None:
        shape = _WIDE[0], min(_WIDE[1], length_of(self.done[0].batch))
        for number in range(_MOST_WIDE):
            blocks = reached_experts(
                [trial_done.run for trial_done in self.done if trial_done.is_whole]
            )
            if all(map(np.all, blocks)) if blocks else number == _BLIND_WIDE:
                return
            try:
                self.done.append(Trial(*self._steady(self._like_the_first(shape)), "experts"))
            except Refused:  # its batches have a fixed shape; the report lists what that leaves
                return

    def _steady(self, batch: Batch, every: int = 1) -> tuple[Batch, Run]:
        """A row in which rounding alone might pick another expert is shifted, and run again."""
        name, length = next(iter(batch)), length_of(batch)
        redraws = _REDRAWS if length and not self._request.inputs else 0
        while True:
            run = self._source.run(self._folder, batch, self._layers, True, every)
            compared = [at for at in run.near_ties if redraws and (length - 1 - at) % every == 0]
            rows = sorted({at // length for at in compared if at < batch[name].size})
            if not rows:
                return batch, run
            tokens, redraws = batch[name].copy(), redraws - 1
            tokens[rows] = np.roll(tokens[rows], 1, axis=1)
            batch = {**batch, name: tokens}
