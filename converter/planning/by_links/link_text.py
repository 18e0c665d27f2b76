"""Writes what was learnt as a mapping file that stands alone, with its blocks' numbers folded."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence

from ...common.lazy import np
from ...common.names import split_leaf
from ...common.records import Config, Json
from ...registry import documents, patterns
from ...tensors.tensor import Tensor
from ...tensors.values import Value
from ..block_numbers import with_slots
from ..by_template.pair_file import scalar
from ..by_template.template import Template
from .link_file import key_of, sources_of
from .links import Learnt, Link

_NAMING = ("to", "beside", "same_as")  # the keys that hold one name each
_STEPS = (
    "reversed",
    "read",
    "skip",
    "gates",
    "combine",
    "reorder",
    "reordered_parts",
    "write",
    "axis",
    "epsilon",
)


def written(
    learnt: Learnt, values: Mapping[str, Value], template: Template, source: str, config: Config
) -> tuple[str, list[str]]:
    """The file's text, and the target's tensors that it cannot make without a template."""
    writer = _Writer(learnt, values, template, config)
    entries = list(writer.entries())
    lines = [
        "# Made by `weightferry mappings learn`. Use it as `convert SRC DST --mapping FILE`.",
        f"version: {documents.FORMAT_VERSION}",
        f"source: {source}",
        f"target: {template.convention.name}",
        f"outputs: {json.dumps(learnt.outputs)}",
    ]
    if writer.sizes:
        lines += ["sizes:", *(f"  {name}: {_flow(own)}" for name, own in writer.sizes.items())]
    lines += ["links:", *(f"  - {_flow(entry)}" for entry in _folded(entries, list(values)))]
    return "\n".join(lines) + "\n", writer.left_out


def _flow(entry: Json) -> str:
    def shown(value: object) -> str:
        if isinstance(value, float):  # YAML takes 1e-05 for text
            return np.format_float_positional(value, trim="0")
        is_plain = isinstance(value, str) and not re.search(r"[{}\[\],]", value)
        return scalar(value) if is_plain else json.dumps(value)

    return "{" + ", ".join(f"{key}: {shown(value)}" for key, value in entry.items()) + "}"


class _Writer:
    """Makes an entry for each tensor, and collects the sizes that they name."""

    def __init__(
        self, learnt: Learnt, values: Mapping[str, Value], template: Template, config: Config
    ) -> None:
        self._learnt, self._values, self._template, self._config = learnt, values, template, config
        self.sizes: dict[str, Json] = {}
        self.left_out: list[str] = []
        self._links = {template.readable_names[link.to]: link for link in learnt.links}
        # A constant is found by a source tensor of its own layer, or of one around it.
        self._besides: dict[str, str] = {}
        for name, link in self._links.items():
            while name and any(link.sources):
                name = split_leaf(name)[0]
                self._besides.setdefault(name, next(filter(None, link.sources)))

    def entries(self) -> Iterator[Json]:
        """The target's tensors in its own order, and then what is dropped."""
        for name, value in self._template.values.items():
            link = self._links.get(name) or self._links.get(self._template.model.ties.get(name, ""))
            if link and link.sources:
                yield self._made(name, link)
            elif (fill := link.fill if link and link.shape else _content(value.tensor)) is not None:
                yield self._constant(name, value.tensor, fill)
            else:
                self.left_out.append(name)
        for name, reason in self._learnt.unused.items():
            original = self._learnt.copies.get(name)
            yield (
                {"from": name, "drop": "a copy", "same_as": original}
                if original
                else {"from": name, "drop": reason}
            )

    def _made(self, name: str, link: Link) -> Json:
        sources = list(link.sources)
        entry: Json = {"to": name, "from": sources if sources[1:] else sources[0]}
        sizes = {own: self._size(own, size) for own, size in link.sizes}
        if link.shares:
            is_even = len(set(link.shares)) == 1
            shares = (
                link.shares if is_even else self._size("shares", ",".join(map(str, link.shares)))
            )
            if link.order:
                entry.update(order=[part + 1 for part in link.order], shares=shares)
            else:
                entry.update(part=link.part + 1, shares=shares)
        entry.update({key: sizes[key] for key in ("groups", "new_groups") if key in sizes})
        for key in _STEPS:
            if value := getattr(link, key):
                is_pattern = key in ("read", "reorder", "write")
                entry[key] = (
                    re.sub(r"\w+", lambda m: sizes.get(m[0], m[0]), value) if is_pattern else value
                )
        if sizes or isinstance(entry.get("shares"), str):
            entry["learnt_on"] = self._values[key_of(entry)].tensor.shape
        return {**entry, "unproved": True} if link.to in self._learnt.unproved else entry

    def _size(self, kind: str, value: int | str) -> str:
        """The name under `sizes` of this number. Most kinds of size count heads."""
        stem = kind if kind in ("channels", "shares", "pairs") else "heads"
        alike = [name for name in self.sizes if name.startswith(stem)]
        if known := [name for name in alike if self.sizes[name]["value"] == value]:
            return known[0]
        name = f"{stem}_{len(alike) + 1}" if alike else stem
        keys = [key for key, own in self._config.items() if "head" in key and own == value]
        is_told = stem == "heads" and any("heads" in key or key == "n_head" for key in keys)
        self.sizes[name] = {"value": value, **({"config": keys} if is_told else {})}
        return name

    def _constant(self, name: str, tensor: Tensor, fill: float | str) -> Json:
        module = split_leaf(name)[0]
        while module not in self._besides:
            module = split_leaf(module)[0]
        beside = self._besides[module]
        entry: Json = {"to": name, "beside": beside, "fill": fill}
        if tensor.dtype.name != "float32":
            entry["dtype"] = tensor.dtype.name
        shape = self._values[beside].tensor.shape
        if len(tensor.shape) == 1 and shape.count(tensor.count) == 1:
            entry["axis"] = shape.index(tensor.count)
        elif tensor.shape:
            entry.update(shape=tensor.shape, learnt_on=shape)
        return entry


def _content(tensor: Tensor) -> float | str | None:
    """What a buffer holds, if a mapping file can say that."""
    values = tensor.numpy().astype("f8")
    if values.size and values.min() == values.max():
        return float(values.flat[0])
    return "range" if values.size and (values == np.arange(values.shape[-1])).all() else None


def _names(entry: Json) -> list[str]:
    sources = sources_of(entry) if "from" in entry else []
    return [*filter(None, sources), *(entry[key] for key in _NAMING if key in entry)]


def _renamed(entry: Json, names: Mapping[str, str]) -> Json:
    result = {k: names[own] if k in _NAMING else own for k, own in entry.items()}
    if "from" in entry:
        sources = [names.get(name, name) for name in sources_of(entry)]
        result["from"] = sources if sources[1:] else sources[0]
    return result


def _folded(entries: list[Json], source_names: Sequence[str]) -> list[Json]:
    """An entry with slots replaces all that it stands for, if it stands for nothing else."""
    waiting = {json.dumps(entry): at for at, entry in enumerate(entries)}
    by_mask: dict[str, list[str]] = {}
    for name in source_names:
        by_mask.setdefault(patterns.masks_of([name]).pop(), []).append(name)
    folded: dict[int, Json] = {}
    for entry in reversed(entries):  # a first block's name may lack its number
        for general in _general_forms(entry) if json.dumps(entry) in waiting else ():
            table: patterns.Table[None] = patterns.Table()
            table.add(key_of(general), None)
            masks = patterns.masks_of([key_of(entry), re.sub(r"\{_.\}", "", key_of(general))])
            hits = [
                at for mask in masks for name in by_mask.get(mask, ()) for _, at in table.find(name)
            ]
            cases = [
                json.dumps(_renamed(general, {n: patterns.render(n, at) for n in _names(general)}))
                for at in hits
            ]
            if len(cases) > 1 and all(case in waiting for case in cases):
                folded[min(waiting.pop(case) for case in set(cases))] = general
                break
    folded.update((at, entries[at]) for at in waiting.values())
    return [folded[at] for at in sorted(folded)]


def _general_forms(entry: Json) -> Iterator[Json]:
    """With as many slots as possible first."""
    names = _names(entry)
    for most in (3, 2, 1):
        slotted = with_slots(names, most)
        for own in (slotted, [name.replace("_{i}", "{_i}") for name in slotted]):
            yield _renamed(entry, dict(zip(names, own)))
