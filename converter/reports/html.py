"""A verification as a page of HTML that needs no other file."""

import math
from collections.abc import Iterable, Sequence
from html import escape

from ..common.names import printable
from ..common.records import Json
from ..common.report import Report
from ..live_models.differences import described_spot, grouped, headline
from .levels import findings_of, influence_of, range_of

_PAGE = """
:root { color-scheme: light dark }
body { font: 15px system-ui; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
"""
# In a notebook, these must leave the rest of the page alone.
_STYLE = """
.weightferry h1 { font-size: 1.4rem }
.weightferry h3 { font-size: 1rem; overflow-wrap: anywhere }
.weightferry table { border-collapse: collapse }
.weightferry :is(td, th) { text-align: left; vertical-align: top; padding: .2rem .8rem .2rem 0 }
.weightferry :is(td, th) { border-bottom: 1px solid #8884 }
.weightferry td:is(:first-child, :nth-child(2)) { white-space: nowrap }
.weightferry .sides { display: grid; grid-template-columns: 1fr 1fr; gap: 1rem }
.weightferry :is(pre, .sides) { white-space: pre-wrap; overflow-wrap: anywhere }
.weightferry .ok { color: #184 }
.weightferry .bad { color: #d22 }
"""


def _text(text: str) -> str:
    return escape(printable(text))


def _plot(layers: list[Json], order: str) -> str:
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
        f'<text x="470" y="275" text-anchor="middle">{order}</text>'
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


def _losses(losses: Json) -> str:
    """Both models' losses by step."""
    lowest, highest = range_of(losses)
    parts = [
        f'<text x="64" y="{y}" text-anchor="end">{loss:.4g}</text>'
        for y, loss in ((24, highest), (244, lowest))
    ]
    styles = {"source": 'stroke="#27a"', "target": 'stroke="#c60" stroke-dasharray="6 6"'}
    for row, (side, series) in enumerate(losses.items()):
        points = " ".join(
            f"{70 + 820 * step / (len(series) - 1):.1f},"
            f"{240 - 220 * (loss - lowest) / (highest - lowest or 1):.1f}"
            for step, loss in enumerate(series)
            if math.isfinite(loss)
        )
        y = 20 + 18 * row
        parts.append(
            f'<polyline points="{points}" fill="none" stroke-width="2" {styles[side]}/>'
            f'<line x1="800" x2="840" y1="{y}" y2="{y}" stroke-width="2" {styles[side]}/>'
            f'<text x="846" y="{y + 4}">{side}</text>'
        )
    steps = len(losses["source"]) - 1
    parts.append(f'<text x="480" y="270" text-anchor="middle">steps, from 0 to {steps}</text>')
    return (
        '<svg viewBox="0 0 900 280" role="img" aria-label="Loss by step" font-size="12" '
        f'fill="currentColor">{"".join(parts)}</svg>'
    )


def _differences(differences: Sequence[Json]) -> list[str]:
    parts = ["<h2>Where the models differ</h2>"] if differences else []
    for first, *others in grouped(differences):
        sides = []
        for side in ("source", "target"):
            spot = first[side]
            code = "\n".join(f"{line['place']}  {line['code']}" for line in spot["operations"])
            after = f"After {_text(spot['after'] or 'the input')} it runs:" if code else ""
            lines = "\n".join(map(_text, code.splitlines()))
            title = f"<b>{side}</b> {_text(described_spot(spot))}"
            sides.append(f"<div>{title}<br>{after}<pre>{lines}</pre></div>")
        parts.append(f'<h3>{_text(headline(first))}</h3><div class="sides">{"".join(sides)}</div>')
        if others:
            names = _text(", ".join(other["name"] for other in others))
            parts.append(f"<p>The same holds at {names}.</p>")
    return parts


def _training(backward: Json) -> list[str]:
    parts = []
    if losses := backward.get("losses"):
        parts += ["<h2>Loss by step</h2>", _losses(losses)]
    if gradients := backward.get("gradients"):
        plotted = [
            {**row, "layer": row["tensor"], "ok": row["status"] in ("agrees", "noisy")}
            for row in gradients
            if row["tolerance"]
        ]
        rows = (
            (r["tensor"], r["status"], f"{r['error']:.2e}")
            for r in (*gradients, *backward["buffers"])
        )
        parts += [
            "<h2>Error of the gradients</h2><p>As a share of each one's root mean square.</p>",
            _plot(plotted, "tensors, from the outputs backward") if plotted else "",
            _table(("Tensor", "", "Error"), rows),
        ]
    return parts


def _wrapped(body: Iterable[str]) -> str:
    return f'<style>{_STYLE}</style><div class="weightferry">\n' + "\n".join(body) + "\n</div>"


def _page(content: str) -> str:
    head = (
        '<meta charset="utf-8"><meta name="viewport" '
        'content="width=device-width"><title>weightferry</title>'
    )
    return f'<!doctype html>\n<html lang="en">{head}<style>{_PAGE}</style>\n{content}\n</html>\n'


def html(report: Report) -> str:
    """The whole page for a verification, or for a conversion with or without one."""
    checked = report if report.get("verification") is None else report["verification"]
    return _page(fragment(checked) if "levels" in checked else report._repr_html_())


def html_of_differences(differences: Sequence[Json]) -> str:
    """The page for two models that no mapping makes agree."""
    return _page(
        _wrapped(['<h1 class="bad">The two models differ.</h1>', *_differences(differences)])
    )


def fragment(report: Report) -> str:
    """A verification, for a page or a notebook."""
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
    said = [
        *(text for level in levels.values() for text in level.get("remarks", ())),
        *influence_of(forward, 200),
    ]
    body += [f"<p>{'<br>'.join(map(_text, said))}</p>"] if said else []
    body += _differences(forward.get("differences", ()))
    body += _training(levels.get("backward", {}))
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
            _plot(layers, "layers, in the order that the source runs them"),
            _table(("Source", "Target", "Error", ""), rows),
        ]
    return _wrapped(body)
