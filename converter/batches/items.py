"""From what the user named to the list of conversions, with their outputs."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..common.errors import ConverterError, UsageError
from ..common.names import as_hub_url
from ..common.records import Json
from ..common.remarks import Remark
from ..formats import known_formats
from ..formats.file_names import stem_of
from ..options import Options, Trait, names_with
from ..storage import locations
from . import manifest
from .discovery import Finder, FoundSource

PATH_OPTIONS = names_with(Trait.INPUT_FILE)


@dataclass
class Item:
    """One conversion of a batch."""

    found: FoundSource
    destination: str
    options: Options

    @property
    def source(self) -> str:
        """The path or URL that it reads."""
        return self.found.path


class Gathered(NamedTuple):
    """All that a batch is to do."""

    items: list[Item]
    home: str  # the folder of the batch's record
    remarks: list[Remark]


def gather(
    inputs: Sequence[str], out: str | None, flags: Mapping[str, Any], finder: Finder
) -> Gathered:
    """`flags` override a manifest's defaults."""
    if not inputs:
        raise UsageError("There is nothing to convert.", "Name a manifest, a glob or a folder.")
    if not any(map(manifest.is_manifest, inputs)):
        if not out or not flags.get("to"):
            raise UsageError(
                "Globs and folders need --out DIR and --to FORMAT.", "Or write a manifest."
            )
        searched = [finder.find(pattern) for pattern in inputs]
        base = _common([warnings for _, warnings in searched])
        found = dict.fromkeys(
            item
            for items, found_items in searched
            for item in _not_outputs(items, found_items, out)
        )
        items = [
            item
            for discovered in found
            for item in _items(discovered, base, out, None, dict(flags))
        ]
        return Gathered(items, out, [])
    if len(inputs) > 1:
        raise UsageError("A manifest must be the only input.", "List the other sources in it.")
    return _from_manifest(inputs[0], out, flags, finder)


def _not_outputs(found: list[FoundSource], base: str, out: str) -> list[FoundSource]:
    if not locations.is_inside(out, base):
        return found
    return [item for item in found if not locations.is_inside(item.place + "/x", out)]


def _common(folders: list[str]) -> str:
    base = locations.normal(folders[0])
    while not all(locations.is_inside(f"{folder}/x", base) for folder in folders):
        if base == os.path.dirname(base) or base.endswith(":"):
            raise UsageError("The sources share no folder.", "List them in a manifest.")
        base = os.path.dirname(base)
    return base


def _from_manifest(
    path: str, out: str | None, flags: Mapping[str, Any], finder: Finder
) -> Gathered:
    """An entry's own fields come before the flags, and those before the manifest's defaults."""
    listing, home = manifest.read(path), os.path.dirname(path)
    out = out or (locations.located(home, listing.out) if listing.out else home or ".")
    defaults = {**_with_paths(listing.defaults, home), **flags}
    items: list[Item] = []
    counts: dict[object, int] = {}
    for entry in listing.entries:
        counts[entry.values.get("source")] = counts.get(entry.values.get("source"), 0) + 1
    for place, item_values in listing.entries:
        values = {**defaults, **_with_paths(item_values, home)}
        try:
            if "source" not in values:
                raise UsageError("it names no source.")
            source, destination = (
                locations.located(home, as_hub_url(str(values.pop("source")))),
                values.pop("destination", None),
            )
            if destination is not None:
                destination = locations.located(out, str(destination))
                if "to" not in item_values and known_formats.suffix_tells(destination):
                    values.pop("to", None)
            is_glob = bool(re.search(r"[*?[]", source)) and not os.path.lexists(source)
            found, base = (
                finder.find(source)
                if is_glob
                else (
                    [FoundSource(source.rstrip("/"), None, bool(finder.entries(source)))],
                    os.path.dirname(source),
                )
            )
            base = home or "." if locations.is_inside(source, home or ".") else base or "."
            for one in _not_outputs(found, base, out) if is_glob else found:
                items += _items(
                    one, base, out, destination, values, counts[item_values["source"]] > 1
                )
        except ConverterError as error:
            raise type(error)(f"{place}: {error.problem}", error.remedy) from None
    return Gathered(items, out, listing.remarks)


def _with_paths(values: Json, home: str) -> Json:
    result = dict(values)
    for name in values.keys() & {*PATH_OPTIONS, "mapping", "save_plan"}:
        if isinstance(values[name], (list, tuple)):
            result[name] = [locations.located(home, str(given_path)) for given_path in values[name]]
            continue
        path = locations.located(home, str(values[name]))
        is_module = name.endswith("_model") and ".py:" not in path
        if not is_module and (name != "mapping" or os.path.lexists(path)):
            result[name] = path
    return result


def _items(
    found: FoundSource,
    base: str,
    out: str,
    destination: str | None,
    values: Json,
    has_siblings: bool = False,
) -> Iterator[Item]:
    """An item for each format that one source is to be written in."""
    given = values.get("to") or []
    words = [given] if isinstance(given, str) else given
    targets = [to for word in words for to in re.split(r"[\s,;]+", str(word)) if to]
    values = {
        **values,
        "select": "/".join(filter(None, (found.select, values.get("select")))) or None,
    }
    if not targets and not destination:
        raise UsageError("it names no format to write.", "Add `to`, or pass --to FORMAT.")
    if os.path.isdir(references := str(values.get("reference") or "")):
        values["reference"] = os.path.join(references, f"{_stem(found, base)}.wfref")
    for to in targets or [""]:
        options = Options.of({**values, "to": to or None})
        if to:
            known_formats.by_name(to)
        path = destination or locations.join(
            out, _output_name(found, base, to, options, has_siblings or len(targets) > 1)
        )
        yield Item(found, path, options)


def _stem(found: FoundSource, base: str) -> str:
    """A source's path below the folder that was searched, with no suffix."""
    path = locations.relative(found.place, base)
    return path if found.is_folder else stem_of(path)


def _output_name(
    found: FoundSource, base: str, to: str, options: Options, has_siblings: bool
) -> str:
    stem = _stem(found, base)
    name = f"{stem}/" if options.write_model else known_formats.output_name(stem, to, options.like)
    # Two folder formats would otherwise share one name.
    return f"{stem}-{to.lower()}/" if has_siblings and name.endswith("/") else name
