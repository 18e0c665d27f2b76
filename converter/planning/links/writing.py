"""Writes a mapping file of links or pairs. One entry with slots stands for all alike blocks."""

import json
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from math import inf
from typing import Any

from ...common.lazy import yaml
from ...common.names import NUMBER
from ...common.records import Json
from ...registry import documents, patterns
from .links_file import key_of
from .pairs import split_address

COMMENT = "#"  # the key under which an entry holds its comment
_NAMING = ("to", "from", "beside", "same_as")  # the keys whose values are names


def mapping_text(
    command: str, header: Json, key: str, entries: list[Json], source_names: Iterable[str]
) -> str:
    """Return the file's text. A link takes one line. A pair takes a line for each of its keys."""
    text = (
        f"# Made by `weightferry mappings {command}`. Use it as `convert SRC DST --mapping FILE`.\n"
    )
    text += _as_yaml({"version": documents.FORMAT_VERSION, **header}, is_inline=False)
    text += f"{key}:\n" if entries else f"{key}: []\n"
    for entry in _folded(entries, source_names):
        if comment := entry.pop(COMMENT, ""):
            text += f"  # {comment}\n"
        text += "  - " + textwrap.indent(_as_yaml(entry, key == "links"), "    ").lstrip()
    return text


def _as_yaml(entry: Json, is_inline: bool) -> str:
    """Return a mapping as YAML, with no folded lines, so that a user can delete a key's line."""

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: object) -> bool:
            return True

        def represent_sequence(self, tag: str, sequence: Any, flow_style: Any = None) -> Any:
            return super().represent_sequence(tag, sequence, flow_style=True)

    return yaml.dump(entry, None, Dumper, default_flow_style=is_inline, sort_keys=False, width=inf)


def _folded(entries: list[Json], source_names: Iterable[str]) -> list[Json]:
    """Replace entries by one with slots, wherever that one stands for exactly those entries."""
    waiting = {json.dumps(entry): at for at, entry in enumerate(entries)}
    by_mask: dict[str, list[str]] = {}
    for name in dict.fromkeys(source_names):
        by_mask.setdefault(patterns.mask_of(name), []).append(name)
    folded: dict[int, Json] = {}
    tried: set[str] = set()
    for entry in reversed(entries):  # a first block's name may lack its number
        fitting: list[tuple[Json, set[str]]] = []
        for general in _general_forms(entry) if json.dumps(entry) in waiting else ():
            if json.dumps(general) not in tried:
                tried.add(json.dumps(general))
                cases = {json.dumps(case) for case in _cases_of(general, by_mask)}
                if len(cases) > 1 and cases <= waiting.keys():
                    fitting.append((general, cases))
        if fitting:
            # An offset that adds no case ties two numbers by chance, as in `lin2` and `vars/0`.
            general, cases = min(fitting, key=lambda fit: (-len(fit[1]), str(fit[0]).count("+")))
            folded[min(waiting.pop(case) for case in cases)] = general
    folded.update((at, entries[at]) for at in waiting.values())
    return [folded[at] for at in sorted(folded)]


def _cases_of(general: Json, by_mask: Mapping[str, list[str]]) -> Iterator[Json]:
    """Yield the entries that one with slots stands for, given the source's names by their masks."""
    table: patterns.Table[None] = patterns.Table()
    table.add(split_address(key_of(general))[0], None)
    for mask in table.masks:
        for name in by_mask.get(mask, ()):
            for _, index in table.find(name):
                yield _renamed(general, partial(patterns.render, index=index))


def _general_forms(entry: Json) -> Iterator[Json]:
    """Yield the entry with slots for its block numbers, with as many slots as possible first."""
    names: list[str] = []
    for key in entry.keys() & _NAMING:
        names += filter(None, [entry[key]] if isinstance(entry[key], str) else entry[key])
    layers = [split_address(name)[0] for name in names]
    for most in (5, 3, 2, 1) if key_of(entry) else ():
        slotted = _with_slots(layers, most)
        for spelled in (slotted, [name.replace("_{i}", "{_i}") for name in slotted]):
            new = {name: new + name[len(old) :] for name, old, new in zip(names, layers, spelled)}
            yield _renamed(entry, {"": "", **new}.__getitem__)


def _renamed(entry: Json, rename: Callable[[str], str]) -> Json:
    """Return a copy of the entry in which each name has been passed through `rename`."""
    result = dict(entry)
    for key in entry.keys() & _NAMING:
        names = entry[key]
        result[key] = rename(names) if isinstance(names, str) else list(map(rename, names))
    return result


def _with_slots(names: Sequence[str], most: int) -> list[str]:
    """Replace block numbers by slots, as in `blocks.{i}.fc1` and `layer{i+1}/dense`."""
    pieces = [NUMBER.split(name) for name in names]
    for letter, spots in zip("ijklm"[:most], zip(*map(_block_numbers, pieces))):
        numbers = [int(split_name[at]) for split_name, at in zip(pieces, spots)]
        for split_name, at, number in zip(pieces, spots, numbers):
            offset = number - min(numbers)
            split_name[at] = f"{{{letter}+{offset}}}" if offset else f"{{{letter}}}"
    return ["".join(piece) for piece in pieces]


def _block_numbers(pieces: list[str]) -> list[int]:
    """Return the places of the numbers that count blocks, and are no part of a word."""
    found = []
    for at in range(1, len(pieces), 2):
        before, number, after = pieces[at - 1 : at + 2]
        is_index = not after and before[-1:] in (".", "/", "")
        if number == str(int(number)) and (after[:1] in (".", "/") or is_index):
            found.append(at)
    return found
