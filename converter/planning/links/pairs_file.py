"""A mapping file of pairs: what `mappings infer` writes, and `--mapping` reads back."""

from dataclasses import fields, replace

from ...common.errors import MappingError, listed
from ...common.records import Json
from ...common.remarks import Code, Remark
from ...registry import conventions, patterns
from ...registry.sections import Section
from ..flags import Flags, stated_divisor
from ..layers.model import FileModel
from .link import Port
from .pairs import PARAMETER, RECURRENT, Pair, add_pairs, split_address, split_role

PAIR_DETAILS = [field.name for field in fields(Pair)][2:]


class PairsFile:
    """A pairs file. Each entry says which layer becomes which, with slots for block numbers."""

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
        """Return the lines that the user has yet to settle."""
        return [f"{e.where('doubt')}: {e['doubt']}" for e in self.entries if "doubt" in e]

    def port(self, source: FileModel, flags: Flags) -> Port:
        """Return the links that the pairs give for this source. Raises while a doubt remains."""
        if doubts := self.doubts():
            raise MappingError(
                f"{self.label}: it still has doubts:\n{listed(doubts)}",
                "Correct each pair if it is wrong, and delete its `doubt` line.",
            )
        if not conventions.alike(self.source.name, source.convention.name):
            raise MappingError(
                f"{self.label}: it maps from {self.source.name}, but the source is "
                f"{source.convention.name}'s.",
                "Infer a mapping for this source, or pass --source-convention.",
            )
        port, pairs = Port("file", self.label, self.target.name, source.values), []
        order = {name: at for at, name in enumerate(source.values)}
        order.update((layer.module, order[layer.first_name]) for layer in source.layers)
        table: patterns.Table[int] = patterns.Table()
        for number, entry in enumerate(self.entries):
            table.add(split_address(entry.get("from", "\0"))[0], number)
        found = sorted((order[n], number, n, at) for n in order for number, at in table.find(n))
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
                pairs += _pairs(entry, index, source)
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
        if source.convention.channels_last != self.target.channels_last:
            pairs = _with_stated_images(pairs, source, flags)
        add_pairs(port, pairs, source, self.target)
        return port


def _pairs(entry: Section, index: patterns.Index, source: FileModel) -> list[Pair]:
    """Return an entry's pair, or one for each part if it names a composite layer."""
    stated = {key: entry[key] for key in PAIR_DETAILS if key in entry}
    details: Json = {
        key: tuple(value) if isinstance(value, list) else value for key, value in stated.items()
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


def _with_stated_images(pairs: list[Pair], source: FileModel, flags: Flags) -> list[Pair]:
    """Apply --flatten over a file's pairs, to a layer and to the norms that go with it."""
    stated: dict[int, int] = {}
    followed: dict[tuple[int, int], int] = {}  # by an image's size and its channels in the file
    sizes = {}
    for at, pair in enumerate(pairs):
        layer = source.by_module.get(pair.source)
        if layer is None or not (pair.kind == "linear" or "norm" in pair.kind):
            continue
        name = next(iter(layer.names.values()))
        shape = source.values[name].tensor.shape
        sizes[at] = shape[0 if source.convention.turns("linear") else -1]
        if text := flags.value_for("flatten", name, source.values[name]):
            stated[at] = stated_divisor("flatten", text, pair.source, sizes[at])
            followed[sizes[at], pair.flatten] = stated[at]
    for at, size in sizes.items():
        pair = pairs[at]
        if pair.kind != "linear" and pair.flatten > 1 and (size, pair.flatten) in followed:
            stated.setdefault(at, followed[size, pair.flatten])
    return [replace(pair, flatten=stated.get(at, pair.flatten)) for at, pair in enumerate(pairs)]
