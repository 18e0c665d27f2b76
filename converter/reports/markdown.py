"""A verification as Markdown, for a CI job's summary."""

import re
from html import escape

from ..common.names import printable
from ..common.report import Report
from ..live_models.differences import headline
from .levels import findings_of, influence_of


def _plain(text: str) -> str:
    """Text that Markdown will show as it is."""
    inert = re.sub(
        r"([\\`*\[\]|#~@]|(?<!\w)_|_(?!\w))", r"\\\1", printable(text).replace("\n", " ")
    )
    return escape(inert, quote=False)


def markdown(report: Report) -> str:
    """The verdict, a table of the levels, and the first findings."""
    forward = report["levels"]["forward"]
    lines = [
        f"### {report.verdict}",
        "",
        f"{_plain(report['source'])} to {_plain(report['destination'])}; mapping: "
        f"{_plain(report['mapping'])}",
        "",
        "| level | result | |",
        "|---|---|---|",
        *(
            f"| {level} | {r['status']} | {_plain(r['summary'] + ' ' + r.get('remedy', ''))}|"
            for level, r in report["levels"].items()
        ),
        "",
        *(f"- {_plain(found)}" for r in report["levels"].values() for found in findings_of(r)[:20]),
        *(f"- {_plain(headline(place))}" for place in forward.get("differences", ())[:20]),
        *(
            f"- {_plain(text)}"
            for text in [*forward.get("remarks", ()), *influence_of(forward, 20)]
        ),
    ]
    return "\n".join(lines) + "\n"
