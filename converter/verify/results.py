"""The report of a verification."""

from __future__ import annotations

from typing import Any

from ..core.errors import NotInstalledError
from ..core.report import Report

LEVELS = ("weights", "load", "forward")
PASSED, FAILED, NOT_RUN = "passed", "failed", "not run"


class CannotRun(NotInstalledError):
    """A level lacks not a library, but a model, an input, or a file that is safe to load."""

    lacks_library = False


def finding(tensor: str, problem: str, cause: str = "") -> dict[str, str]:
    return {"tensor": tensor, "problem": problem, "cause": cause}


def outcome(findings: list[dict[str, str]], summary: str, **details: Any) -> dict[str, Any]:
    return {
        "status": FAILED if findings else PASSED,
        "summary": summary,
        "findings": findings,
        **details,
    }


def not_run(reason: str, remedy: str = "") -> dict[str, Any]:
    return {"status": NOT_RUN, "summary": reason, "findings": [], "remedy": remedy}


def describe(found: dict[str, str]) -> str:
    cause = f" Likely cause: {found['cause']}." if found["cause"] else ""
    return f"{found['tensor']}: {found['problem']}.{cause}"


class Verification(Report):
    @property
    def verdict(self) -> str:
        if not self["ok"]:
            failed = [
                level for level, result in self["levels"].items() if result["status"] == FAILED
            ]
            return f"FAILED at the level {' and '.join(failed)}."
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
            lines += [f"  {describe(found)}" for found in result["findings"][:20]]
            lines += (
                [f"  ... and {len(result['findings']) - 20} more"]
                if result["findings"][20:]
                else []
            )
            lines += [f"{'':17} {result['remedy']}"] if result.get("remedy") else []
        return [*lines, *self.remarks(), self.verdict]
