"""Settles the questions of a port by running both models, until they agree layer by layer."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import combinations, islice, permutations
from typing import NamedTuple

from ..common.errors import MappingError, listed
from ..live_models.findings import Finding
from ..live_models.inputs import accepted_batches
from ..live_models.layer_comparison import Compared, Comparer, Tolerance
from ..live_models.live_model import Run, Side, source_side
from ..live_models.request import ModelRequest
from ..planning.by_template.pairs import Pair, Port, Proposal, split_address
from ..tensors.operations import Reinit, Resize

_MOST_TRIALS = 400
# A wrong pair is off by about the size of its values; a different epsilon, by far less.
_TOLERANCE = 5e-3


class _Trial(NamedTuple):
    """One set of pairs, and how the two models ran with it."""

    pairs: list[Pair]
    runs: tuple[Run, Run]
    diverging: list[Compared]
    progress: float  # the source's calls before the first that diverges


def settle(proposal: Proposal, request: ModelRequest, insists: bool = True) -> Port:
    """The proposal's pairs, corrected until both models agree.

    `verify` does not insist that they agree, since it is about to report on just that.
    """
    with ExitStack() as stack:
        try:
            return _Search(proposal, request, stack).settled()
        except MappingError:
            if insists or proposal.port.questions:
                raise
            return proposal.port


class _Search:
    """Tries variants of the pairs, and keeps each one that lets the models agree for longer."""

    def __init__(self, proposal: Proposal, request: ModelRequest, stack: ExitStack) -> None:
        port, plan_of = proposal
        self._port, self._plan_of, self._trials = port, plan_of, 0
        self._unsure = {*port.by_order, *(t for q in port.questions for t in q.targets)}
        self._folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="weightferry-"))
        plan = plan_of(port)
        self._source = source_side(plan, request)
        self._target = Side("target", plan, request.target_model, plan.convention, {})
        for side in (self._source, self._target):
            stack.callback(side.close)
            side.build(request.device)
        batches, findings = accepted_batches(plan, self._source, request, self._folder)
        _require_loaded(findings)
        self._batch = batches[0]
        self._is_reinitialised = any(v.has((Reinit, Resize)) for v in plan.outputs.values())

    def _try(self, pairs: list[Pair]) -> _Trial:
        """Load the target's model by these pairs, and run both."""

        self._trials += 1
        plan = self._plan_of(replace(self._port, pairs=pairs))
        self._target.weights = plan.tensors
        _require_loaded(self._target.load(self._folder, self._batch))
        source, target = (
            side.run(
                self._folder,
                self._batch,
                [getattr(pair, side.name).module for pair in plan.parity.layers],
            )
            for side in (self._source, self._target)
        )
        moves = self._source.channels_last != self._target.channels_last
        compared = Comparer(plan, Tolerance(_TOLERANCE, _TOLERANCE, False), moves).compare(
            source, target, None, True
        )
        diverging = [c for c in compared if c.diverges and (c.pair or not self._is_reinitialised)]
        first = next(
            (c.source_call if c.pair else len(source.calls) for c in diverging), float("inf")
        )
        return _Trial(pairs, (source, target), diverging, first)

    def settled(self) -> Port:
        """The first pairs with which the models agree. Raises if there are none."""
        best = self._try(self._port.pairs)
        if best.diverging:
            best = max(best, self._try(self._as_run(best)), key=lambda trial: trial.progress)
        while best.diverging:
            trials = map(
                self._try, islice(self._variants(best), max(0, _MOST_TRIALS - self._trials))
            )
            if (better := next((t for t in trials if t.progress > best.progress), None)) is None:
                raise self._failure(best)
            best = better
        return self._verdict(best)

    def _verdict(self, best: _Trial) -> Port:
        """A question about a layer that never ran stays open."""
        port, ran = self._port, best.runs[0].calls
        idle = {
            pair.target
            for pair in best.pairs
            if (module := split_address(pair.source)[0]) in best.runs[0].classes
            and module not in ran
        }
        changed = sum(old != new for old, new in zip(port.pairs, best.pairs))
        note = (
            f"Both models were run, and agree layer by layer; that corrected {changed} of the "
            "pairs."
        )
        return replace(
            port,
            pairs=best.pairs,
            questions=[q for q in port.questions if idle.intersection(q.targets)],
            presumed=[],
            by_order=[target for target in port.by_order if target in idle],
            bases={
                t: "running" if t in self._unsure - idle else basis
                for t, basis in port.bases.items()
            },
            notes=[note],
        )

    def _calls(self, trial: _Trial, side: int) -> Callable[[str], float]:
        """When a layer first ran. One that was not seen counts as last."""
        first: dict[str, int] = {}
        for at, name in enumerate(trial.runs[side].calls):
            first.setdefault(name, at)

        def when(address: str) -> float:
            module, part = split_address(address)
            inner = (at for name, at in first.items() if part and name.startswith(f"{module}."))
            return first.get(module, next(inner, len(trial.runs[side].calls)))

        return when

    def _as_run(self, trial: _Trial) -> list[Pair]:
        """Paired by order of execution, and with the kinds that the layers' classes show."""
        pairs = {pair.target: pair for pair in trial.pairs}
        source_call, target_call = self._calls(trial, 0), self._calls(trial, 1)
        for members in self._port.classes.values():
            targets = sorted(
                self._unsure.intersection(members), key=lambda t: (target_call(t), members.index(t))
            )
            sources = sorted(
                (pairs[t].source for t in members if t in self._unsure), key=source_call
            )
            pairs.update({t: replace(pairs[t], source=s) for t, s in zip(targets, sources)})
        for question in self._port.questions:
            pair = pairs[question.targets[0]]
            is_embedding = "embed" in trial.runs[0].classes.get(pair.source, "").lower()
            if {"kind": "embedding"} in question.alternatives and is_embedding:
                pairs[pair.target] = replace(pair, kind="embedding")
        return list(pairs.values())

    def _variants(self, trial: _Trial) -> Iterator[list[Pair]]:
        """Other answers, nearest first, for what ran up to the layer that diverges."""
        when = self._calls(trial, 0)
        pairs = {pair.target: pair for pair in trial.pairs}

        def distance(target: str) -> float:
            return abs(trial.progress - when(pairs[target].source))

        changes: list[tuple[float, dict[str, Pair]]] = []
        for question in (*self._port.questions, *self._port.presumed):
            changes += [
                (
                    min(map(distance, question.targets)),
                    {t: replace(pairs[t], **change) for t in question.targets},
                )
                for change in question.alternatives
            ]
        # The parts of one fused layer are interleaved together.
        for _, change in changes:
            for pair in list(change.values()):
                for field, side in (("source_heads", "source"), ("target_heads", "target")):
                    module = split_address(getattr(pair, side))[0]
                    if getattr(pair, field) > 1:
                        for other in trial.pairs:
                            if split_address(getattr(other, side))[0] == module:
                                change[other.target] = replace(
                                    other, **{field: getattr(pair, field)}
                                )
        for members in self._port.classes.values():
            near = sorted(members, key=distance)[:12]
            orders = [*((list(two), list(two[::-1])) for two in combinations(near, 2))]
            orders += [(near[:4], list(order)) for order in permutations(near[:4])]
            for old, new in orders:
                moved = {
                    t: replace(pairs[t], source=pairs[o].source) for t, o in zip(old, new) if t != o
                }
                if moved:
                    changes.append((sum(map(distance, moved)), moved))
        changes.sort(key=lambda entry: entry[0])
        for change in {repr(sorted(change.items())): change for _, change in changes}.values():
            yield list({**pairs, **change}.values())

    def _failure(self, best: _Trial) -> MappingError:
        first = best.diverging[0]
        size = first.gap.problem or f"by {first.gap.error:.1e} of its largest value"
        return MappingError(
            f"None of the {self._trials} mappings that were tried makes the two models agree. "
            f"At best they first differ at {first.name}: {size}.",
            "Compare the two models' code up to that layer.",
        )


def _require_loaded(findings: list[Finding]) -> None:
    if findings:
        raise MappingError(
            f"A model does not fit its file:\n{listed(map(str, findings))}",
            "--source-model must build the source's model, and --target-model the template's.",
        )
