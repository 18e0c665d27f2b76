"""The report of a verification."""

from __future__ import annotations

from ..common.records import Json
from ..common.report import Report
from ..live_models.differences import lines_of
from ..verification.results import FAILED, NOT_RUN, Outcome, Verdict
from .html import fragment
from .junit import Case, junit_xml
from .levels import findings_of, influence_of, losses_of


def _fields(outcome: Outcome) -> Json:
    findings = [found._asdict() for found in outcome.findings]
    fields = {"status": outcome.status, "summary": outcome.summary, "findings": findings}
    if outcome.remedy is not None:
        fields["remedy"] = outcome.remedy
    return {**fields, **outcome.details}


class Verification(Report):
    """A line for each level, with what it found."""

    @classmethod
    def of(cls, verdict: Verdict, source: str, destination: str, mapping: str) -> Verification:
        """The report, as yet with no notes and no warnings."""
        return cls(
            ok=verdict.ok,
            source=source,
            destination=destination,
            mapping=mapping,
            level=verdict.reached,
            levels={level: _fields(outcome) for level, outcome in verdict.levels.items()},
        )

    @property
    def verdict(self) -> str:
        """One sentence, which never claims more than the levels that ran."""
        if not self["ok"]:
            failed = [
                level for level, result in self["levels"].items() if result["status"] == FAILED
            ]
            return f"FAILED at the level {' and '.join(failed)}."
        if self["level"] == "backward":
            return "Passed: both models compute the same, and train alike."
        if self["level"] == "forward":
            return "Passed: both models compute the same."
        return (
            f"Passed up to the level {self['level']}. Only forward, which did not run, can catch a "
            "wrong mapping."
        )

    def lines(self) -> list[str]:
        lines = []
        for level, result in self["levels"].items():
            status = result["status"].upper() if result["status"] == FAILED else result["status"]
            lines.append(f"{level:8} {status:8} {result['summary']}")
            findings = findings_of(result)
            lines += [f"  {found}" for found in findings[:20]]
            if findings[20:]:
                lines.append(f"  ... and {len(findings) - 20} more")
            lines += [f"  {line}" for line in lines_of(result.get("differences", ()))]
            more = [
                *influence_of(result, 5),
                *losses_of(result),
                *result.get("notes", ()),
                *result.get("remedy", "").splitlines(),
            ]
            lines += [f"{'':17} {line}" for line in more]
        return [*lines, *self.note_lines(), *self._frameworks(), self.verdict]

    def _repr_html_(self) -> str:
        return fragment(self)

    def _frameworks(self) -> list[str]:
        forward = self["levels"]["forward"]
        if "target" not in forward:
            return []
        ours, theirs = (forward[side]["framework"] for side in ("source", "target"))
        how = "was recorded" if "reference" in forward["source"] else "ran"
        return [f"The source's model {how} in {ours}, and the target's ran in {theirs}."]


def junit(report: Report) -> str:
    """A test for each level. One that did not run is skipped."""
    cases = []
    for name, level in report["levels"].items():
        detail = "\n".join(
            [*findings_of(level), *lines_of(level.get("differences", ())), level.get("remedy", "")]
        ).strip()
        result = "skipped" if level["status"] == NOT_RUN else level["status"]
        summary = "\n".join([level["summary"], *level.get("remarks", ()), *influence_of(level, 20)])
        cases.append(Case(report["destination"], name, result, summary, detail))
    return junit_xml("weightferry verify", cases)
