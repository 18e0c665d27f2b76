"""Writes the parity table from a test run's log: `python tests/integration/parity_table.py LOG`."""

import json
import sys
from pathlib import Path

from converter.registry.index import Registry

INTRODUCTION = """\
# Parity results

Generated from test results on a 2-core AMD EPYC with no GPU, by:

```sh
WEIGHTFERRY_PARITY_LOG=parity.jsonl pytest -m 'judged or hub'
python tests/integration/parity_table.py parity.jsonl
```

An error is the largest difference at any compared layer, as a share of that layer's largest value.
Both models compute in float32. An error of zero means that the judge is also the source's library,
so only names and strict loading are tested. flowvision's iresnet has ReLU; one with PReLU has no
judge.
"""


def judge(result):
    return " on ".join(
        dict.fromkeys(filter(None, (result["judge"]["library"], result["judge"]["framework"])))
    )


results = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
lines = [
    INTRODUCTION,
    "## Published weights",
    "",
    "| model | layout | judge | largest error | at the output |",
    "|---|---|---|---|---|",
]
for r in results:
    if "published" in r:
        lines.append(
            f"| {r['published']} | {r['layout']} | {judge(r)} | {r['error']:.1e} | "
            f"{r['last']['error']:.1e} |"
        )
lines += [
    "", "## Every layout", "",
    "Small models with every parameter and buffer random. Each is converted to the layout and "
    "back, and",
    "each time both models are loaded strictly and run. A layout's "
    "[`agreement`](mapping-language.md#configs-and-folders) settings apply.",
    "llama.cpp's and Megatron Core's errors are those of the logits, in one direction.",
    "", "| architecture | layout | heads run | judge | largest error |", "|---|---|---|---|---|",
]  # fmt: skip
registry = Registry()
for architecture in registry.names():
    for layout in registry.layouts(architecture):
        own = [
            r
            for r in results
            if (r.get("architecture"), r["layout"]) == (architecture, layout.name)
        ]
        heads = {r["model"].partition(".")[2] for r in own}
        ran = f"all {len(heads)}" if heads == set(layout.heads) else ", ".join(sorted(heads))
        outcome = (
            f"{ran} | {judge(own[0])} | {max(r['error'] for r in own):.1e}"
            if own
            else "none | **unjudged** | -"
        )
        lines.append(f"| {architecture} | {layout.name} | {outcome} |")
(Path(__file__).parents[2] / "docs/parity.md").write_text("\n".join(lines) + "\n")
