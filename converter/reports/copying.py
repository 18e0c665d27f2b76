"""The report of `copy_weights`."""

from __future__ import annotations

from typing import Any

from ..common.report import Report
from ..common.text import plural
from ..planning.plan import Plan


class Copy(Report):
    """Which tensors each of the target's was made of."""

    variables: Any = None  # not in the JSON: those of a model that holds none itself, as in Linen

    @classmethod
    def of(cls, source: str, target: str, plan: Plan, variables: Any) -> Copy:
        """The report, as yet with no notes and no warnings."""
        tensors = {
            name: {"from": list(value.sources), "operations": value.words}
            for name, value in plan.outputs.items()
        }
        report = cls(source=source, destination=target, mapping=plan.description, tensors=tensors)
        report["dropped"], report.variables = dict(plan.losses.dropped), variables
        return report

    def lines(self) -> list[str]:
        count = plural(len(self["tensors"]), "tensor")
        return [
            f"Copied {count} from {self['source']} into {self['destination']}",
            f"Mapping: {self['mapping']}",
            *(f"Dropped {name}: {why}" for name, why in list(self["dropped"].items())[:5]),
            *self.note_lines(),
        ]
