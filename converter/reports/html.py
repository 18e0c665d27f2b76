"""A verification as a page of HTML that needs no other file."""

import math
from collections.abc import Iterable
from html import escape

from ..common.names import printable
from ..common.records import Json
from ..common.report import Report
from .verification import findings_of, influence_of

_STYLE = """
:root { color-scheme: light dark }
body { font: 15px system-ui; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.4rem }
table { border-collapse: collapse }
td, th { text-align: left; vertical-align: top; padding: .2rem .8rem .2rem 0 }
td, th { border-bottom: 1px solid #8884 }
td:first-child, td:nth-child(2) { white-space: nowrap }
.ok { color: #184 }
.bad { color: #d22 }
"""


def _text(text: str) -> str:
    return escape(printable(text))


def _plot(layers: list[Json]) -> str:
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
    """The whole page."""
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
        + "".join(f"<li>{_text(f)}</li>" for r in levels.values() for f in findings_of(r)[:200])
        + "</ul>",
    ]
    said = [*forward.get("remarks", ()), *influence_of(forward, 200)]
    body += [f"<p>{'<br>'.join(map(_text, said))}</p>"] if said else []
    if layers := forward.get("layers"):
        rows = (
            (e["layer"], e["target"], f"{e['error']:.2e}", "" if e["ok"] else "diverges")
            for e in layers
        )
        measure = "The largest difference, as a share of the layer's largest value."
        if forward.get("tolerance", {}).get("on_average"):
            measure = "The root mean square of the differences, as a share of the layer's own."
        body += [
            f"<h2>Error by layer</h2><p>{measure}</p>",
            _plot(layers),
            _table(("Source", "Target", "Error", ""), rows),
        ]
    head = (
        '<meta charset="utf-8"><meta name="viewport" '
        'content="width=device-width"><title>weightferry verify</title>'
    )
    return (
        f'<!doctype html>\n<html lang="en">{head}<style>{_STYLE}</style>\n'
        + "\n".join(body)
        + "\n</html>\n"
    )
