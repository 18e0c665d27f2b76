"""`--like`: the output gets exactly the template's names, shapes and dtypes."""

from __future__ import annotations

from ..common.errors import MappingError, listed
from ..common.names import NUMBER, globs_for
from ..common.remarks import Code
from ..common.text import flag
from ..registry import words
from ..tensors import boxes
from ..tensors.boxes import differing_axes
from ..tensors.dtypes import DType
from ..tensors.operations import (
    CastExactly,
    CutRows,
    KeepBuffer,
    PadRows,
    ReadTemplate,
    Reinit,
    Resize,
    Tie,
)
from ..tensors.tensor import Tensor
from ..tensors.values import Value
from .discarding import MERGE_FIRST, WRITE_A_MAPPING, changes_a_weight, counterparts
from .draft import Draft
from .layouts.match import Match
from .layouts.translation import as_planned
from .plan import Equality
from .template import Template


def conform(draft: Draft, template: Template, match: Match | None = None) -> None:
    """`match` is the template as the registry reads it, where the registry made the plan."""
    _Conforming(draft, template, match).run()


class _Conforming:
    """Gives each of the template's tensors the value that was planned for it."""

    def __init__(self, draft: Draft, template: Template, match: Match | None) -> None:
        self._draft, self._template = draft, template
        self._made = draft.outputs  # as they were planned
        self._readable = {value.sources[0]: name for name, value in template.values.items()}
        self._spelled = self._inner_spellings()  # the plan's name for each readable one
        self._ignored: set[str] = set()
        if match and draft.known:
            planned = as_planned(match, draft.known, draft.outputs)
            self._spelled = {self._readable[v.sources[0]]: name for name, v in planned.items()}
            self._ignored = {match.values[name].sources[0] for name in match.ignored}
        self._stored: dict[str, str] = {}  # the template's name for each planned one
        self._lacking: dict[str, str] = {}  # the tensors that get no value, by their readable names
        self._problems: list[str] = []

    def run(self) -> None:
        """Raises with all that does not fit."""
        draft, template = self._draft, self._template
        draft.outputs = {}
        for name, tensor in template.tensors.items():
            if (value := self._output(name, tensor)) is not None:
                draft.outputs[name] = value
        problems = self._problems + self._about_unpaired(self._lacking, self._extras())
        if problems:
            raise MappingError(
                f"The template {template.checkpoint.label} does not fit ({draft.description}):\n"
                f"{listed(problems)}",
                "Check that it is the same model, or pass those flags.",
            )
        if template.rivals:
            raise MappingError(
                f"{template.checkpoint.label}: it does not say which framework stored it, and its "
                f"shapes fit {template.convention.name} and {template.rivals[0]}.",
                "Save the template with its framework, or write that framework's format.",
            )
        draft.convention = template.convention.name
        self._keep_comparable_layers()
        if kept := [n for n, v in draft.outputs.items() if v.is_default and v.tensor.count > 1]:
            text = f"These buffers keep the template's values: {', '.join(kept):.200}."
            draft.remark(Code.MAPPING, text, *kept)

    def _output(self, name: str, tensor: Tensor) -> Value | None:
        """The value for one of the template's tensors. Where there is none, it notes why."""
        template, own = self._template, self._readable_name(name)
        first = template.model.ties.get(own, own)
        value = self._planned(name, own, first)
        if own in template.reinit or first in template.reinit:
            return Value.read(Reinit(name), tensor)
        if value is None:
            if not own or words.is_buffer(own, tensor) or name in self._ignored:
                return Value.read(KeepBuffer(name), tensor)
            self._lacking[own] = name
            return None
        if value.tensor.shape == tensor.shape or value.tensor.count == tensor.count == 1:
            return self._typed(name, value.reshaped(tensor.shape), tensor.dtype)
        if own in template.resize and len(differing_axes(value.tensor.shape, tensor.shape)) == 1:
            return self._resized(name, value, tensor)
        self._problems.append(_about_shapes(name, own, value.tensor, tensor))
        return None

    def _readable_name(self, name: str) -> str:
        """Of a stored tensor, or of the one that it is a copy of. Training state has none."""
        checkpoint = self._template.checkpoint
        original = checkpoint.copies.get(name, name)
        if original is None:
            raise MappingError(
                f"{checkpoint.label}: '{name}' is a copy of one of several equal variables, and "
                "nothing tells which.",
                "Give the model's layers names, or use a .weights.h5 as the template.",
            )
        return self._readable.get(original, "")

    def _planned(self, name: str, own: str, first: str) -> Value | None:
        """What was planned as `own`, or as `first`, to which the template ties it."""
        made, spelled = self._made, self._spelled
        spellings = (spelled.get(own), own, spelled.get(first), first)
        planned = next((spelling for spelling in spellings if spelling in made), "")
        self._stored.setdefault(planned, name)
        value, tied = made.get(planned), made.get(spelled.get(first, first))
        if own == first or value is None or tied is None:
            return value
        if tied.tensor.identity != value.tensor.identity:
            self._draft.equalities.append(Equality(tied, value))
        return tied.then(Tie())

    def _keep_comparable_layers(self) -> None:
        """A layer with fresh values, or with other rows, cannot agree with the source's."""
        draft, template = self._draft, self._template
        changed = set(template.reinit)
        if any(value.has(Resize) for value in draft.outputs.values()):
            changed |= template.resize
        elif template.resize:
            text = "--resize has no effect: the shapes are the same already."
            draft.remark(Code.IDLE_FLAG, text, "--resize")
        draft.layers = [
            pair._replace(tensors=tuple(self._stored.get(name, name) for name in pair.tensors))
            for pair in draft.layers
            if changed.isdisjoint(pair.tensors)
        ]

    def _inner_spellings(self) -> dict[str, str]:
        """Keras 2 counts a recurrent layer's cells, which the convention does not."""
        return {
            name: self._template.convention.join(layer.module, below)
            for layer in (
                self._template.model.layers if self._template.convention.channels_last else ()
            )
            for below, name in layer.names.items()
        }

    def _resized(self, name: str, value: Value, wanted: Tensor) -> Value:
        """The first rows are the source's, and any further ones the template's."""
        (axis,) = differing_axes(value.tensor.shape, wanted.shape)
        own, size = value.tensor.shape[axis], wanted.shape[axis]
        if own > size:
            return self._typed(name, value.then(CutRows(axis, size)), wanted.dtype)
        fresh = Value.read(ReadTemplate(name), wanted)
        return Value.made(PadRows(axis, own), self._typed(name, value, wanted.dtype), fresh)

    def _typed(self, name: str, value: Value, wanted: DType) -> Value:
        """In the template's dtype, unless --dtype will give floats another."""
        own = value.tensor.dtype
        if own == wanted or (self._template.casting.dtype and own.is_float):
            return value
        if own.is_float and wanted.is_float:
            return value.cast(wanted, name, self._template.casting.allow_overflow)
        try:
            return value.then(CastExactly(own, wanted, name))
        except ValueError:
            raise MappingError(
                f"'{name}' is {wanted} in the template, which cannot hold the source's {own} "
                "values.",
                f"Pass {flag('reinit', name)}, or save the template with the source's type.",
            ) from None

    def _extras(self) -> dict[str, int]:
        """The sizes of the source's tensors that have no place. Those that need none go."""
        draft, made, stored = self._draft, self._made, self._stored
        used = {source for value in draft.outputs.values() for source in value.sources}
        held = {value.tensor.identity for name, value in made.items() if name in stored}
        extras = {}
        for name, value in made.items():
            if name in stored and not used.issuperset(value.sources):
                draft.drop(value, "replaced, by --reinit")
            elif name in stored or not value.sources:
                continue
            elif value.tensor.identity in held or words.is_buffer(name, value.tensor):
                lost = [source for source in value.sources if source not in used]
                draft.dropped.update(
                    dict.fromkeys(lost, "a tied tensor or a buffer that the template does not list")
                )
            else:
                extras[value.sources[0]] = value.tensor.count
        return extras

    def _about_unpaired(self, lacking: dict[str, str], extras: dict[str, int]) -> list[str]:
        """A flag that discards is offered only where the other side has nothing of that size."""
        sizes = {own: self._template.tensors[name].count for own, name in lacking.items()}
        problems = []
        for option, text, own, other, among in (
            ("reinit", "the source has nothing for it", sizes, extras, self._template.values),
            ("drop", "the template has no place for it", extras, sizes, ()),
        ):
            alike = counterparts(own, other)
            groups: dict[tuple[str, bool], list[str]] = {}
            for name in own:
                groups.setdefault((NUMBER.sub("#", name), name in alike), []).append(name)
            for names in groups.values():
                advice = " ".join(flag(option, glob) for glob in globs_for(names, among))
                if names[0] in alike:
                    advice = f"{alike[names[0]][0]} may hold the same values, so {WRITE_A_MAPPING}"
                elif option == "drop" and changes_a_weight(names[0]):
                    advice = MERGE_FIRST
                more = f" and {len(names) - 1} like it" if names[1:] else ""
                problems.append(f"{lacking.get(names[0], names[0])}{more}: {text}; {advice}")
        return problems


def _about_shapes(name: str, own: str, given: Tensor, wanted: Tensor) -> str:
    shapes = (
        f"{name}: it is {boxes.show(wanted.shape)}, but the source gives {boxes.show(given.shape)}"
    )
    if given.count == wanted.count:
        return f"{shapes}; {WRITE_A_MAPPING}"
    if len(differing_axes(given.shape, wanted.shape)) != 1:
        return f"{shapes}; {flag('reinit', own)}"
    return (
        f"{shapes} (another number of classes?); {flag('resize', own)}  or  {flag('reinit', own)}"
    )
