"""States what was learnt as the entries of a links file, which needs no template."""

import re
from collections.abc import Iterator, Mapping

from ...common.names import split_leaf
from ...common.records import Config, Json
from ...planning.links.link import Link
from ...planning.links.links_file import key_of
from ...planning.links.writing import mapping_text
from ...planning.template import Template
from ...tensors.tensor import Tensor
from ...tensors.values import Value
from .learnt import Learnt, content_of

_STEPS = (
    "reversed",
    "blocks",
    "block_order",
    "block_axis",
    "read",
    "skip",
    "gates",
    "combine",
    "reorder",
    "reordered_parts",
    "write",
    "norm_part",
    "norm_axis",
    "axis",
    "epsilon",
)


def links_text(
    learnt: Learnt, values: Mapping[str, Value], template: Template, source: str, config: Config
) -> tuple[str, list[str]]:
    """Return the links file's text, and the tensors that only a template could give."""
    values = learnt.source_values(values)
    maker = _EntryMaker(learnt, values, template, config)
    entries = list(maker.entries())
    header = {"source": source, "target": template.convention.name, "outputs": learnt.outputs}
    sizes = {"sizes": maker.sizes} if maker.sizes else {}
    return mapping_text("learn", {**header, **sizes}, "links", entries, values), maker.left_out


class _EntryMaker:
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
        """Yield an entry for each of the target's tensors, and then for each dropped one."""
        for name, value in self._template.values.items():
            link = self._links.get(name) or self._links.get(self._template.model.ties.get(name, ""))
            if link and link.sources:
                yield self._made(name, link)
            elif (
                fill := link.fill if link and link.shape else content_of(value.tensor)
            ) is not None:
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
        sizes = {size_name: self._size(size_name, size) for size_name, size in link.sizes}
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
        for source in sources:
            if source in self._learnt.folded_axes:
                entry["folded_axis"] = self._learnt.folded_axes[source]
        if sizes or isinstance(entry.get("shares"), str):
            entry["learnt_on"] = self._values[key_of(entry)].tensor.shape
        return {**entry, "unproved": True} if link.to in self._learnt.unproved else entry

    def _size(self, kind: str, value: int | str) -> str:
        """Return the name of this number under `sizes`, adding it if it is new."""
        stem = kind if kind in ("channels", "shares", "pairs") else "heads"
        alike = [name for name in self.sizes if name.startswith(stem)]
        if known := [name for name in alike if self.sizes[name]["value"] == value]:
            return known[0]
        name = f"{stem}_{len(alike) + 1}" if alike else stem
        keys = [key for key, stated in self._config.items() if "head" in key and stated == value]
        is_told = stem == "heads" and any("heads" in key or key == "n_head" for key in keys)
        self.sizes[name] = {"value": value, **({"config": tuple(keys)} if is_told else {})}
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
