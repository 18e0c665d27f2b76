"""Holds a whole batch to the rule of `engine.ownership`, before any of it runs."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ..core.errors import ConverterError, UsageError, listed
from ..core.names import is_url
from ..core.stamps import present
from ..engine import report_files
from ..engine.destination import Destination
from ..engine.ownership import Footprint, as_path, clashes
from ..formats import registry
from . import places
from .discovery import Finder
from .items import PATH_OPTIONS, Item
from .state import NAME, State

# These name no other file. Anything else may, as an index or an ONNX model does.
_SELF_CONTAINED = (".pt", ".pth", ".bin", ".safetensors", ".pdparams", ".h5", ".keras", ".npz",
                   ".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz")  # fmt: skip


def refuse_clashes(
    items: list[Item],
    named: Sequence[str],
    reports: Sequence[str],
    force: bool,
    finder: Finder,
    state: State,
) -> None:
    """`named` is what the user listed: a manifest, globs or folders."""
    writers: dict[str, Item] = {}
    problems = []
    for item in items:
        if (first := writers.setdefault(places.normal(item.destination), item)) is not item:
            problems.append(f"{item.destination}: from both {first.source} and {item.source}")
    outputs = [_footprint(item) for item in writers.values()]
    outputs += [*report_files.footprints(reports), Footprint.of_file(state.path(NAME), NAME)]
    inputs = {path for item in items for path in _named_by(item)} | set(named)
    if force or any(item.options.force for item in items):  # or nothing but our own can go
        ours = {as_path(path) for item in items for path in state.own_files(item)}
        ours |= {as_path(path) for path in reports if report_files.is_report(path)}
        sources = {item.found for item in items}
        files = {path for found in sources for path in finder.files_of(found)}
        files = {path for file in files for path in places.stamps(file)}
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
    path = as_path(item.destination) + "/" * item.destination.endswith("/")
    options = item.options
    try:
        if options.like and not options.to and not registry.suffix_tells(path):
            from ..engine.templates import with_format

            options = with_format(path, options)
        return Destination(path, options).footprint(label)
    except ConverterError:  # the item's own conversion says what is wrong
        return Footprint.of_file(path, label)


def _named_by(item: Item) -> Iterator[str]:
    yield item.found.place
    for name in PATH_OPTIONS:
        if path := getattr(item.options, name):
            yield path.rpartition(":")[0] if name.endswith("_model") else path
    if os.path.lexists(item.options.mapping):
        yield item.options.mapping


def _opened_with(source: str) -> set[str]:
    from ..formats.opening import open_checkpoint

    is_remote_folder = is_url(source) and not source.endswith((".json", ".onnx"))
    if source.lower().endswith(_SELF_CONTAINED) or is_remote_folder:
        return set()
    with suppress(ConverterError):
        return present(open_checkpoint(source, index_only=True)[0].reads)
    return set()
