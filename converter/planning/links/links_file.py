"""A mapping file of links: what `mappings learn` writes, and `--mapping` reads back."""

import re
from collections.abc import Mapping
from math import prod

from ...checkpoint.views import folding
from ...common.errors import MappingError
from ...common.records import Config
from ...common.remarks import Code, Remark
from ...common.text import flag
from ...registry import conventions, patterns
from ...registry.sections import Section
from ...tensors import boxes
from ...tensors.dtypes import DTYPES
from ...tensors.operations import Constant
from ...tensors.values import Value
from ..plan import Equality
from .link import Link, Port


def sources_of(entry: Config) -> list[str]:
    """Return the names under an entry's `from`, or the one that a constant is `beside`."""
    given = entry.get("from", entry.get("beside", ()))
    return [given] if isinstance(given, str) else list(given)


def key_of(entry: Config) -> str:
    """Return the source's tensor by which an entry is found."""
    return next(filter(None, sources_of(entry)), "")


class LinksFile:
    """A links file. Each entry says how one tensor is made, with slots for block numbers."""

    def __init__(self, document: Section, label: str) -> None:
        self.label, self._entries = label, document["links"]
        self.source = conventions.convention(document["source"]).name
        self.target = conventions.convention(document["target"]).name
        self.outputs = tuple((source, target) for source, target in document.get("outputs", ()))
        self.settings: Config = document.get("sizes", {})
        self._table: patterns.Table[int] = patterns.Table()
        for number, entry in enumerate(self._entries):
            known = set(patterns.slots(key_of(entry)))
            for name in (entry.get("to", ""), entry.get("same_as", ""), *sources_of(entry)):
                if missing := set(patterns.slots(name)) - known:
                    raise entry.error("to", f"its first source gives no {{{missing.pop()}}}.")
            self._table.add(key_of(entry), number)

    def port(self, values: Mapping[str, Value], given: Config, config: Config) -> Port:
        """Return the links for this source's blocks, with the sizes of --set and of its config."""
        values = {**values, **self._folded(values)}
        port = Port("flow", self.label, self.target, values, asked_settings=set(self.settings))
        used, constants = set(), []
        for name, value in values.items():
            for number, index in self._table.find(name):
                used.add(number)
                entry = self._entries[number]
                if "drop" in entry:
                    port.dropped[name] = entry["drop"]
                    if original := values.get(patterns.render(entry.get("same_as", ""), index)):
                        port.equalities.append(Equality(original, value))
                elif "fill" in entry:
                    to = patterns.render(entry["to"], index)
                    constants.append(Link.of(to, _constant(entry, value)))
                else:
                    sizes = _Sizes(self.settings, entry, value, given, config)
                    port.links.append(_link(entry, index, sizes))
        port.links += constants
        for number, entry in enumerate(self._entries):
            if number not in used and "drop" not in entry:
                problem = f"the source has no '{key_of(entry)}', so nothing gives '{entry['to']}'."
                remedy = "If the target's model lacks that too, delete the entry."
                raise entry.error("to", problem, remedy)
            if number in used and "unproved" in entry:
                text = f"{entry.place}: '{entry['to']}' is not proved."
                port.remarks.append(Remark(Code.UNPROVED, text, [entry["to"]]))
        return port

    def _folded(self, values: Mapping[str, Value]) -> dict[str, Value]:
        """Return the plain weights of the source's norms, along the axes that links state."""
        found = {}
        for dense, names in folding.norm_parts(values).items():
            for entry in self._entries:
                named = map(_unnumbered, sources_of(entry))
                if "folded_axis" in entry and _unnumbered(dense) in named:
                    parts = [values[name] for name in names]
                    found[dense] = folding.folded(parts, entry["folded_axis"])
        return found


def _unnumbered(name: str) -> str:
    return re.sub(r"\{\w+\}|\d+", "#", name)


def _is_as_learnt(entry: Section, source: Value) -> bool:
    return tuple(entry.get("learnt_on", source.tensor.shape)) == source.tensor.shape


def _constant(entry: Section, beside: Value) -> Value:
    """Return a `fill` entry's value, in its stated shape or as long as an axis of `beside`."""
    shape = tuple(entry.get("shape", ()))
    if "axis" in entry:
        shape = beside.tensor.shape[entry["axis"] :][:1]
    elif prod(shape) > 1 and not _is_as_learnt(entry, beside):
        raise entry.error("shape", "this model is of another size.", "Correct the shape.")
    return Value.made(Constant(DTYPES[entry.get("dtype", "float32")], shape, entry["fill"]))


class _Sizes:
    """Looks up a link's sizes. Another width needs --set or a config, since heads may differ."""

    def __init__(
        self, learnt: Config, entry: Section, source: Value, given: Config, config: Config
    ) -> None:
        self._learnt, self._entry, self._source = learnt, entry, source
        self._given, self._config = given, config

    def __getitem__(self, name: str) -> tuple[int, ...]:
        if name not in self._learnt:
            raise self._entry.error("to", f"`sizes` does not list '{name}'.")
        learnt = self._learnt[name]
        stated = {self._config.get(key) for key in learnt.get("config", ())} - {None}
        if name in self._given or len(stated) == 1:
            text = str(self._given[name] if name in self._given else stated.pop())
        elif _is_as_learnt(self._entry, self._source) and not stated:
            text = str(learnt["value"])
        else:
            raise MappingError(
                f"{self._entry.place}: '{name}' was {learnt['value']} in the model that this was "
                f"learnt on, but here '{self._source.sources[0]}' is "
                f"{boxes.show(self._source.tensor.shape)}, and no config tells it.",
                f"Pass {flag('set', name + '=VALUE')}.",
            )
        if not re.fullmatch(r"[1-9]\d{0,8}(,[1-9]\d{0,8})*", text):
            raise MappingError(f"The size '{name}' is '{text}'.", "It must be a whole number.")
        return tuple(map(int, text.split(",")))


def _link(entry: Section, index: patterns.Index, sizes: _Sizes) -> Link:
    read, reorder, write = (entry.get(key, "") for key in ("read", "reorder", "write"))
    names = dict.fromkeys(re.findall(r"[a-z]\w+", f"{read} {reorder} {write}"))
    named = [(name, sizes[name][0]) for name in names]
    named += [(key, sizes[entry[key]][0]) for key in ("groups", "new_groups") if key in entry]
    shares = entry.get("shares", ())
    return Link(
        patterns.render(entry["to"], index),
        tuple(patterns.render(name, index) for name in sources_of(entry)),
        read=read,
        skip=entry.get("skip", 0),
        part=entry.get("part", 1) - 1,
        order=tuple(part - 1 for part in entry.get("order", ())),
        shares=sizes[shares] if isinstance(shares, str) else tuple(shares),
        reversed=tuple(entry.get("reversed", ())),
        blocks=tuple(entry.get("blocks", ())),
        block_order=tuple(entry.get("block_order", ())),
        block_axis=entry.get("block_axis", 0),
        norm_part=entry.get("norm_part", ""),
        norm_axis=entry.get("norm_axis", 0),
        gates=tuple(entry.get("gates", ())),
        combine=entry.get("combine", ""),
        reorder=reorder,
        reordered_parts=entry.get("reordered_parts", 0),
        write=write,
        sizes=tuple(named),
        axis=entry.get("axis", 0),
        epsilon=entry.get("epsilon", 0.0),
        place=entry.place,
    )
