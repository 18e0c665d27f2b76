"""Holds a whole batch to the rule of `writing.ownership`, before any of it runs."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ..checkpoint.opening import open_checkpoint
from ..commands.prepare import settled
from ..commands.requests import output_request
from ..common.errors import ConverterError, UsageError, listed
from ..common.names import is_url
from ..common.stamps import present
from ..formats.file_names import SELF_CONTAINED
from ..storage import locations
from ..writing import report_files
from ..writing.destination import Destination
from ..writing.ownership import Footprint, as_path, clashes
from .discovery import Finder
from .items import PATH_OPTIONS, Item
from .record import NAME, BatchRecord


def refuse_clashes(
    items: list[Item],
    named: Sequence[str],
    reports: Sequence[str],
    force: bool,
    finder: Finder,
    state: BatchRecord,
) -> None:
    """`named` is what the user listed: a manifest, globs or folders."""
    writers: dict[str, Item] = {}
    problems = []
    for item in items:
        if (first := writers.setdefault(locations.normal(item.destination), item)) is not item:
            problems.append(f"{item.destination}: from both {first.source} and {item.source}")
    outputs = [_footprint(item) for item in writers.values()]
    plans = [item.options.save_plan for item in items]
    outputs += [Footprint.of_file(path, f"the plan {path}") for path in plans if path]
    outputs += [*report_files.footprints(reports), Footprint.of_file(state.path(NAME), NAME)]
    inputs = {path for item in items for path in _named_by(item)} | set(named)
    if force or any(item.options.force for item in items):  # or nothing but our own can go
        ours = {as_path(path) for item in items for path in state.own_files(item)}
        ours |= {as_path(path) for path in reports if report_files.is_report(path)}
        sources = {item.found for item in items}
        files = {path for found in sources for path in finder.files_of(found)}
        files = {path for file in files for path in locations.stamps(file)}
        files |= {path for source in inputs - set(named) for path in _opened_with(source)}
        inputs |= {path for path in files if as_path(path) not in ours}
    if problems := problems + clashes(outputs, inputs):
        raise UsageError(
            f"Some outputs would replace a source or one another, so nothing was converted:\n"
            f"{listed(problems)}",
            "Narrow the inputs, pick another --out or name for the report, or give each item a "
            "`destination` in a manifest.",
        )
    report_files.check_reports(reports, (), force)


def _footprint(item: Item) -> Footprint:
    label = f"{item.destination} (from {item.source})"
    path = as_path(item.destination)
    if item.destination.endswith("/"):  # it asks for a folder
        path += "/"
    try:
        options = settled(item.options, path).options
        return Destination(path, output_request(options)).footprint(label)
    except ConverterError:  # the item's own conversion says what is wrong
        return Footprint.of_file(path, label)


def _named_by(item: Item) -> Iterator[str]:
    yield item.found.place
    for name in PATH_OPTIONS:
        for path in item.options.each(name):
            yield path.rpartition(":")[0] if name.endswith("_model") else path
    if os.path.lexists(item.options.mapping):
        yield item.options.mapping


def _opened_with(source: str) -> set[str]:

    is_remote_folder = is_url(source) and not source.endswith((".json", ".onnx"))
    if source.lower().endswith(SELF_CONTAINED) or is_remote_folder:
        return set()
    with suppress(ConverterError):
        return present(open_checkpoint(source, index_only=True)[0].reads)
    return set()
