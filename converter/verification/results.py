"""What a verification is asked for, and what it found at each level."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..common.records import Config, frozen
from ..common.remarks import Remark
from ..live_models.findings import Finding
from ..live_models.request import ModelRequest, TrainingRequest
from ..planning.plan import Plan
from .references.reference import Reference

# A report has the last only if it was asked for.
LEVELS = ("weights", "load", "forward", "backward")
PASSED, FAILED, NOT_RUN = "passed", "failed", "not run"


class CheckRequest(NamedTuple):
    """What the user asks of a verification."""

    level: str | None = None  # None: as far as this machine can go
    models: ModelRequest = ModelRequest()
    harmless: tuple[str, ...] = ()  # keys of the config
    reference: Reference | None = None  # it stands in for the source's model
    source_plan: Plan | None = None  # it knows the source's model, where DST's own plan does not

    @property
    def asked_level(self) -> str | None:
        """The level that was asked for. Naming a model, inputs or a dtype implies `forward`."""
        models = self.models
        named = models.source_model, models.target_model, models.inputs, models.dtype
        samples = models.texts, models.images, models.sounds, models.outputs
        is_implied = any(named) or any(samples) or models.sequence_length
        if models.training != TrainingRequest():
            return self.level or "backward"
        return self.level or ("forward" if is_implied else None)

    @property
    def runs_forward(self) -> bool:
        """Whether the forward level is to run, if it can."""
        return self.asked_level not in ("weights", "load")


class Outcome(NamedTuple):
    """The result of one level. It passed if it ran and found nothing."""

    summary: str
    findings: Sequence[Finding] = ()
    details: Config = frozen({})  # further fields of the report
    remedy: str | None = None
    has_run: bool = True

    @property
    def status(self) -> str:
        """One of PASSED, FAILED and NOT_RUN."""
        if not self.has_run:
            return NOT_RUN
        return FAILED if self.findings else PASSED

    def also(self, findings: Sequence[Finding], but: str) -> Outcome:
        """Return the outcome with more findings, if there are any, and the clause `but`."""
        if not findings:
            return self
        summary = f"{self.summary}, but {but}"
        return self._replace(summary=summary, findings=[*findings, *self.findings])


def not_run(reason: str, remedy: str = "") -> Outcome:
    """Return the outcome of a level that could not run, or was not asked for."""
    return Outcome(reason, remedy=remedy, has_run=False)


class Verdict(NamedTuple):
    """The outcome of every level."""

    levels: Mapping[str, Outcome]
    obstacles: Sequence[Remark]  # why the two libraries' models cannot agree, if they cannot

    @property
    def reached(self) -> str:
        """The highest level that ran."""
        return [level for level, outcome in self.levels.items() if outcome.has_run][-1]

    @property
    def remarks(self) -> Sequence[str]:
        """The ways in which the models' runs fell short of what was asked or needed."""
        found = (
            text for level in self.levels.values() for text in level.details.get("remarks", ())
        )
        return list(dict.fromkeys(found))

    @property
    def ok(self) -> bool:
        """Whether every level that ran has passed."""
        return all(outcome.status != FAILED for outcome in self.levels.values())
