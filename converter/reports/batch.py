"""A batch's report: as a table, as JUnit XML, and as CSV."""

import csv
import io
import re

from ..common.names import printable
from ..common.report import Report
from ..common.text import byte_size, table
from ..writing.report_files import CSV_COLUMNS
from .junit import Case, junit_xml

DONE, SKIPPED, FAILED, PLANNED = "done", "skipped", "failed", "planned"
_SHOWN = 40  # of each status, failures aside


class Batch(Report):
    """A row for each item. Long runs of items that went well are cut short."""

    def lines(self) -> list[str]:
        rows, rest = [], []
        for status, count in self["counts"].items():
            with_status = [item for item in self["items"] if item["status"] == status]
            shown = with_status if status in (FAILED, PLANNED) else with_status[:_SHOWN]
            rows += [
                [status, i["source"], i["destination"], " ".join(i["reason"].split())]
                for i in shown
            ]
            if count > len(shown):
                rest.append(f"... and {count - len(shown):,} more {status}")
        counts = ", ".join(f"{count:,} {status}" for status, count in self["counts"].items())
        timing = "nothing was written" if self["dry_run"] else f"in {self['seconds']:.1f} s"
        return [
            *table([["status", "source", "output", "reason"], *rows], ""),
            *rest,
            *self.note_lines(),
            f"{counts} ({byte_size(self['bytes'])}; {timing})",
        ]

    def to_junit(self) -> str:
        """A test for each item."""
        cases = []
        for item in self["items"]:
            case = Case(
                item["source"], item["destination"], "passed", seconds=round(item["seconds"], 3)
            )
            if item["status"] != DONE:
                reason = item["reason"] or item["status"]
                case = case._replace(
                    result="failed" if item["status"] == FAILED else "skipped",
                    message=reason.partition("\n")[0],
                    detail=reason,
                )
            cases.append(case)
        return junit_xml("weightferry batch", cases)

    def to_csv(self) -> str:
        """With a byte order mark, without which Excel does not read UTF-8."""
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(CSV_COLUMNS)
        for item in self["items"]:
            cells = [*(item[word] for word in CSV_COLUMNS[:4]), " ".join(item["warnings"])]
            writer.writerow([*map(_as_text, cells), item["bytes"], f"{item['seconds']:.3f}", ""])
        return "\ufeff" + text.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet would run `=cmd|...`, and turn `1e5` or `3/4` into a number or a date."""
    cell = printable(cell)
    return f"'{cell}" if re.match(r"\s*[=+\-@]|[\d\s./:eE+-]+$|(?i:true|false)$", cell) else cell
