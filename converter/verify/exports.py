"""A verification as JUnit XML, Markdown, and a page of HTML that needs no other file."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from html import escape
from typing import Any
from xml.etree import ElementTree

from ..core.names import printable
from ..core.report import Report
from .results import FAILED, NOT_RUN, describe


def junit(report: Report) -> str:
    statuses = [result["status"] for result in report["levels"].values()]
    counts = {
        "tests": len(statuses),
        "failures": statuses.count(FAILED),
        "errors": 0,
        "skipped": statuses.count(NOT_RUN),
    }
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", {"name": "weightferry verify", **{k: str(v) for k, v in counts.items()}}
    )
    for level, result in report["levels"].items():
        case = ElementTree.SubElement(
            suite, "testcase", name=level, classname=printable(report["destination"])
        )
        summary = printable(result["summary"])
        if tag := {FAILED: "failure", NOT_RUN: "skipped"}.get(result["status"]):
            detail = "\n".join(map(describe, result["findings"])) or result.get("remedy", "")
            ElementTree.SubElement(case, tag, message=summary).text = printable(detail)
        else:
            ElementTree.SubElement(case, "system-out").text = summary
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def _plain(text: str) -> str:
    """Text that Markdown will show as it is."""
    inert = re.sub(
        r"([\\`*\[\]|#~@]|(?<!\w)_|_(?!\w))", r"\\\1", printable(text).replace("\n", " ")
    )
    return escape(inert, quote=False)


def markdown(report: Report) -> str:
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
        *(
            f"- {_plain(describe(found))}"
            for r in report["levels"].values()
            for found in r["findings"][:20]
        ),
    ]
    return "\n".join(lines) + "\n"


def _text(text: str) -> str:
    return escape(printable(text))


def _plot(layers: list[dict[str, Any]]) -> str:
    """Error by layer on a logarithmic axis, from 1e-9 to 10."""

    def height(error: float) -> float:
        return 10 + 24 * (1 - min(1, max(-9, math.log10(error) if error > 0 else -9)))

    parts = [
        f'<line x1="50" x2="890" y1="{height(10.0**power):.0f}" y2="{height(10.0**power):.0f}" '
        'stroke="#8884"/>'
        f'<text x="44" y="{height(10.0**power) + 4:.0f}" text-anchor="end">1e{power}</text>'
        for power in range(-9, 2)
    ]
    places = [50 + 840 * (at + 0.5) / len(layers) for at in range(len(layers))]
    limits = [height(layer["tolerance"]) for layer in layers]
    points = " ".join(
        f"{x:.1f},{y:.1f}" for x, y in zip([50, *places, 890], [limits[0], *limits, limits[-1]])
    )
    parts.append(
        f'<polyline points="{points}" fill="none" stroke="#c60" stroke-dasharray="6 4"/>'
        f'<text x="890" y="{limits[-1] - 5:.1f}" text-anchor="end">tolerance</text>'
        '<text x="470" y="275" text-anchor="middle">layers, in the order that the source runs '
        "them</text>"
    )
    for place, layer in zip(places, layers):
        parts.append(
            f'<circle cx="{place:.1f}" cy="{height(layer["error"]):.1f}" r="3" '
            f'fill="{"#27a" if layer["ok"] else "#d22"}"><title>{_text(layer["layer"])}: '
            f"{layer['error']:.2e}</title></circle>"
        )
    return (
        '<svg viewBox="0 0 900 285" role="img" aria-label="Error by layer" font-size="12" '
        f'fill="currentColor">{"".join(parts)}</svg>'
    )


def _table(heads: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [
        "".join(f"<th>{head}</th>" for head in heads),
        *("".join(f"<td>{_text(cell)}</td>" for cell in row) for row in rows),
    ]
    return "<table>" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"


def html(report: Report) -> str:
    levels, forward = report["levels"], report["levels"]["forward"]
    body = [
        f'<h1 class="{"ok" if report["ok"] else "bad"}">{report.verdict}</h1>',
        f"<p>{_text(report['source'])} to {_text(report['destination'])}<br>Mapping: "
        f"{_text(report['mapping'])}</p>",
        _table(
            ("Level", "Result", ""),
            (
                (name, r["status"], f"{r['summary']} {r.get('remedy', '')}")
                for name, r in levels.items()
            ),
        ),
        "<ul>"
        + "".join(
            f"<li>{_text(describe(f))}</li>" for r in levels.values() for f in r["findings"][:200]
        )
        + "</ul>",
    ]
    if layers := forward.get("layers"):
        rows = (
            (e["layer"], e["target"], f"{e['error']:.2e}", "" if e["ok"] else "diverges")
            for e in layers
        )
        body += [
            "<h2>Error by layer</h2><p>The largest difference, as a share of the layer's largest "
            "value.</p>",
            _plot(layers),
            _table(("Source", "Target", "Error", ""), rows),
        ]
    style = (
        ":root{color-scheme:light dark}body{font:15px system-ui;max-width:60rem;margin:2rem "
        "auto;padding:0 1rem}"
        "table{border-collapse:collapse}td,th{text-align:left;padding:.2rem .8rem .2rem "
        "0;border-bottom:1px solid #8884;"
        "vertical-align:top}td:first-child,td:nth-child(2){white-space:nowrap}h1{font-size:1.4rem}.ok{color:#184}.bad{color:#d22}"
    )
    head = (
        '<meta charset="utf-8"><meta name="viewport" '
        'content="width=device-width"><title>weightferry verify</title>'
    )
    return (
        f'<!doctype html>\n<html lang="en">{head}<style>{style}</style>\n'
        + "\n".join(body)
        + "\n</html>\n"
    )
