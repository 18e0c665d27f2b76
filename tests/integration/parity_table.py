"""Prints the parity tables of docs/measurements.md from a test run's log, which is the argument."""

import json
import sys
from collections import defaultdict
from pathlib import Path

from converter.registry.index import Registry


def ran_in(result):
    names = (result["judge"]["library"], result["judge"]["framework"])
    return " on ".join(dict.fromkeys(filter(None, names)))


results = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]

print("| published model | run in | largest error | at the output |\n|---|---|---|---|")
for result in results:
    if "published" in result:
        errors = f"{result['error']:.1e} | {result['last']['error']:.1e}"
        print(f"| {result['published']} | {ran_in(result)} | {errors} |")

by_library = defaultdict(list)
for result in results:
    if "architecture" in result:
        by_library[ran_in(result)].append(result)
print("\n| run in | layouts | largest error |\n|---|---|---|")
tested = set()
for library, runs in sorted(by_library.items()):
    layouts = {(run["architecture"], run["layout"]) for run in runs}
    tested |= layouts
    print(f"| {library} | {len(layouts)} | {max(run['error'] for run in runs):.1e} |")

registry = Registry()
untested = [
    f"{architecture}/{layout.name}"
    for architecture in registry.names()
    for layout in registry.layouts(architecture)
    if (architecture, layout.name) not in tested
]
print("\nUntested:", ", ".join(untested))
