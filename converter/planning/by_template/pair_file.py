"""A mapping file of pairs: what `mappings infer` writes, and `--mapping` reads back."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

from ...common.errors import MappingError, listed
from ...common.names import split_leaf
from ...common.records import Json
from ...common.remarks import Code, Remark
from ...registry import conventions, documents, patterns
from ...registry.sections import Section
from ..block_numbers import with_slots
from .model import Model
from .pairs import Pair, Port, Question, split_address
from .units import PARAMETER, RECURRENT, split_role

_DETAILS = [field.name for field in fields(Pair)][2:]
BY_ORDER = "only the order of the layers pairs it"
_PLAIN = Pair("", "", "")


class PairFile:
    """Each entry says which layer becomes which, with slots for block numbers."""

    def __init__(self, document: Section, label: str) -> None:
        self.label, self.entries = label, document["pairs"]
        self.source = conventions.convention(document["source"])
        self.target = conventions.convention(document["target"])
        self.has_parts = bool(document.get("parts"))
        for entry in self.entries:
            if "to" in entry:
                conventions.kind(entry["kind"])
                if missing := set(patterns.slots(entry["to"])) - set(
                    patterns.slots(entry.get("from", ""))
                ):
                    raise entry.error("to", f"'from' gives no value for {{{missing.pop()}}}.")

    def doubts(self) -> list[str]:
        """The lines that the user has yet to settle."""
        return [f"{e.where('doubt')}: {e['doubt']}" for e in self.entries if "doubt" in e]

    def port(self, source: Model) -> Port:
        """The pairs for this source. Raises while a doubt remains."""
        if doubts := self.doubts():
            raise MappingError(
                f"{self.label}: it still has doubts:\n{listed(doubts)}",
                "Correct each pair if it is wrong, and delete its `doubt` line.",
            )
        names = [*source.by_module, *source.values]
        port = Port()
        order = {name: at for at, name in enumerate(source.values)}
        order.update(
            (layer.module, order[next(iter(layer.names.values()))]) for layer in source.layers
        )
        table: patterns.Table[int] = patterns.Table()
        for number, entry in enumerate(self.entries):
            table.add(split_address(entry.get("from", "\0"))[0], number)
        found = sorted(
            (order[name], number, name, index)
            for name in dict.fromkeys(names)
            for number, index in table.find(name)
        )
        used = set()
        for _, number, name, index in found:
            entry = self.entries[number]
            if "drop" in entry and name in source.values:
                port.dropped[name] = (
                    entry["drop"] if isinstance(entry["drop"], str) else f"by {entry.place}"
                )
            elif "to" in entry and name in (
                source.values if entry["kind"] == PARAMETER else source.by_module
            ):
                port.pairs += _pairs(entry, index, source)
            else:
                continue
            used.add(number)
        port.remarks = [
            Remark(
                Code.IDLE_FLAG,
                f"{entry.place}: '{entry['from']}' matches nothing.",
                [entry["from"]],
            )
            for number, entry in enumerate(self.entries)
            if number not in used and "from" in entry
        ]
        return port


def _pairs(entry: Section, index: patterns.Index, source: Model) -> list[Pair]:
    """One entry's pairs: one for each part, if it names a whole composite layer."""
    stated = {key: entry[key] for key in _DETAILS if key in entry}
    details: Json = {
        key: tuple(own) if isinstance(own, list) else own for key, own in stated.items()
    }
    pair = Pair(
        patterns.render(entry["from"], index), patterns.render(entry["to"], index), **details
    )
    layer = source.by_module.get(pair.source)
    if layer is None or pair.kind not in ("attention", *RECURRENT):
        return [pair]
    members = (m for r in layer.readings if r.kind.name == pair.kind for m in r.members.values())
    roles = [patterns.render(role, (("n", 0), *at)) for rule, at in members for role in rule.roles]
    kind = "linear" if pair.kind == "attention" else pair.kind
    return [
        replace(pair, source=f"{pair.source}[{part}]", target=f"{pair.target}[{part}]", kind=kind)
        for part in dict.fromkeys(split_role(role)[0] for role in roles)
    ] or [pair]


def written(port: Port, source: Model, target: Model) -> str:
    """The text of the file, with each open question as a `doubt` line."""
    has_parts = any(
        side.checkpoint.part_names or side.checkpoint.restore for side in (source, target)
    )
    remarks = dict.fromkeys(port.by_order, BY_ORDER)
    for question in (*port.presumed, *port.questions, *port.direction_questions):
        prefix = "#presumed: " if question in port.presumed else ""
        text = "other layers could take its place" if question.is_about_rivals else question.text
        for name in question.targets:  # one doubt must not hide another
            earlier = remarks.get(name, "#")
            if earlier.startswith("#"):
                remarks[name] = prefix + text
            elif not prefix:
                remarks[name] = f"{earlier}; and {text}"
    entries: list[Json] = []
    for pair, remark in _whole_layers([*port.pairs, *_ties(port.pairs, target)], remarks):
        details = {
            key: getattr(pair, key)
            for key in _DETAILS
            if getattr(pair, key) != getattr(_PLAIN, key)
        }
        entries.append({"from": pair.source, "to": pair.target, **details, "doubt": remark})
    entries += [{"from": name, "drop": reason} for name, reason in port.dropped.items()]
    entries += [
        {"from": n, "drop": True, "doubt": "the template has no place for it"}
        for n in port.left_over
    ]
    lines = [
        "# Made by `weightferry mappings infer`. Use it with `convert SRC DST --mapping "
        "THIS_FILE`.",
        f"version: {documents.FORMAT_VERSION}",
        *["parts: true"] * has_parts,
        f"source: {source.convention.name}",
        f"target: {target.convention.name}",
        "pairs:",
    ]
    lacking = [q for q in port.unpaired if q.subject.startswith("the template's")]
    entries += [{"doubt": f"{q.subject}: {q.text}{_answers(q)}"} for q in lacking]
    for entry in _folded(entries, source):
        doubt = entry.pop("doubt", "")
        comment = f"  # {doubt[1:]}" if doubt.startswith("#") else ""
        if doubt and not comment:
            entry["doubt"] = doubt
        for at, (key, value) in enumerate(entry.items()):
            lines.append(f"  {' ' if at else '-'} {key}: {scalar(value)}{'' if at else comment}")
    return "\n".join(lines) + ("\n" if entries else " []\n")


def _answers(question: Question) -> str:
    return f" ({' or '.join(question.answers)})" if question.answers else ""


def _ties(pairs: list[Pair], target: Model) -> Iterator[Pair]:
    """The template's second names for a layer, which a file must state since it stands alone."""
    by_target = {pair.target: pair for pair in pairs}
    for module, first in dict.fromkeys(
        (split_leaf(name)[0], split_leaf(original)[0]) for name, original in target.ties.items()
    ):
        names = target.by_module[first].names if first in target.by_module else {}
        is_whole = names and all(target.convention.join(module, n) in target.ties for n in names)
        if is_whole and first in by_target and module not in by_target:
            yield replace(by_target[first], target=module)


def scalar(value: Any) -> str:
    """A value as YAML, with no quotes where it needs none."""
    is_plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z_][\w./{}\[\]+,' -]*[\w}\]]", value)
    if is_plain and value.lower() not in ("yes", "no", "on", "off", "true", "false", "null"):
        return str(value)
    return json.dumps(value)


def _whole_layers(pairs: list[Pair], remarks: dict[str, str]) -> Iterator[tuple[Pair, str]]:
    """One entry for a composite layer whose parts all keep their places."""
    groups: dict[str, list[Pair]] = {}
    counts = Counter(split_address(pair.source)[0] for pair in pairs)
    for pair in pairs:
        groups.setdefault(split_address(pair.target)[0], []).append(pair)
    for target, group in groups.items():
        source, part = split_address(group[0].source)
        is_whole = (
            part
            and "/" not in part
            and counts[source] == len(group)
            and all(
                pair.source == f"{source}[{split_address(pair.target)[1]}]"
                and pair.target not in remarks
                and not pair.flip
                for pair in group
            )
        )
        if is_whole:
            kind = "attention" if part.isalpha() else group[0].kind
            yield replace(group[0], source=source, target=target, kind=kind), ""
        else:
            yield from ((pair, remarks.get(pair.target, "")) for pair in group)


def _folded(entries: list[Json], source: Model) -> Iterator[Json]:
    """Entries that differ only in their blocks' numbers become one, if it names nothing else."""
    groups: dict[object, list[Json]] = {}
    for entry in entries:
        folded = _with_slots(entry)
        groups.setdefault(json.dumps(folded), []).append(entry)
    table: patterns.Table[object] = patterns.Table()
    for key, group in groups.items():
        if len(group) > 1:
            table.add(split_address(_with_slots(group[0])["from"])[0], key)
    hits: dict[object, int] = {}
    for name in dict.fromkeys([*source.by_module, *source.values]):
        for key, _ in table.find(name):
            hits[key] = hits.get(key, 0) + 1
    for key, group in groups.items():
        yield from [_with_slots(group[0])] if hits.get(key) == len(group) > 1 else group


def _with_slots(entry: Json) -> Json:
    if "from" not in entry:
        return entry
    addresses = [split_address(entry[key]) for key in ("from", "to") if key in entry]
    modules = with_slots([module for module, _ in addresses])
    names = [own + (f"[{part}]" if part else "") for own, (_, part) in zip(modules, addresses)]
    return {**entry, **dict(zip(("from", "to"), names))}
