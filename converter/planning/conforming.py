"""`--like`: the output gets exactly the template's names, shapes and dtypes."""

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
    """Give the draft the template's names, shapes and dtypes. `match` is its layout."""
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
        """Replace the draft's outputs. Raises one error that lists everything that does not fit."""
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
        """Return the value of one of the template's tensors, or note why there is none."""
        template, readable = self._template, self._readable_name(name)
        first = template.model.ties.get(readable, readable)
        value = self._planned(name, readable, first)
        if readable in template.reinit or first in template.reinit:
            return Value.read(Reinit(name), tensor)
        if value is None:
            if not readable or words.is_buffer(readable, tensor) or name in self._ignored:
                return Value.read(KeepBuffer(name), tensor)
            self._lacking[readable] = name
            return None
        if value.tensor.shape == tensor.shape or value.tensor.count == tensor.count == 1:
            return self._typed(name, value.reshaped(tensor.shape), tensor.dtype)
        if (
            readable in template.resize
            and len(differing_axes(value.tensor.shape, tensor.shape)) == 1
        ):
            return self._resized(name, value, tensor)
        self._problems.append(_about_shapes(name, readable, value.tensor, tensor))
        return None

    def _readable_name(self, name: str) -> str:
        """Return the readable name of a template's tensor, or "" for training state."""
        checkpoint = self._template.checkpoint
        original = checkpoint.copies.get(name, name)
        if original is None:
            raise MappingError(
                f"{checkpoint.label}: '{name}' is a copy of one of several equal variables, and "
                "nothing tells which.",
                "Give the model's layers names, or use a .weights.h5 as the template.",
            )
        return self._readable.get(original, "")

    def _planned(self, name: str, readable: str, first: str) -> Value | None:
        """Return the value planned as `readable`, or as `first`, to which it is tied."""
        made, spelled = self._made, self._spelled
        spellings = (spelled.get(readable), readable, spelled.get(first), first)
        planned = next((spelling for spelling in spellings if spelling in made), "")
        self._stored.setdefault(planned, name)
        value, tied = made.get(planned), made.get(spelled.get(first, first))
        if readable == first or value is None or tied is None:
            return value
        if tied.tensor.identity != value.tensor.identity:
            self._draft.equalities.append(Equality(tied, value))
        return tied.then(Tie())

    def _keep_comparable_layers(self) -> None:
        """Leave reinitialised and resized layers out of the forward check."""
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
        """Return the convention's name for each tensor, without Keras 2's cell counts."""
        return {
            name: self._template.convention.join(layer.module, below)
            for layer in (
                self._template.model.layers if self._template.convention.channels_last else ()
            )
            for below, name in layer.names.items()
        }

    def _resized(self, name: str, value: Value, wanted: Tensor) -> Value:
        """Cut a value to the template's rows, or pad it with the template's last rows."""
        (axis,) = differing_axes(value.tensor.shape, wanted.shape)
        source_size, size = value.tensor.shape[axis], wanted.shape[axis]
        if source_size > size:
            return self._typed(name, value.then(CutRows(axis, size)), wanted.dtype)
        fresh = Value.read(ReadTemplate(name), wanted)
        return Value.made(PadRows(axis, source_size), self._typed(name, value, wanted.dtype), fresh)

    def _typed(self, name: str, value: Value, wanted: DType) -> Value:
        """Cast a value to the template's dtype, unless --dtype decides that of floats."""
        given = value.tensor.dtype
        if given == wanted or (self._template.casting.dtype and given.is_float):
            return value
        if given.is_float and wanted.is_float:
            return value.cast(wanted, name, self._template.casting.allow_overflow)
        try:
            return value.then(CastExactly(given, wanted, name))
        except ValueError:
            raise MappingError(
                f"'{name}' is {wanted} in the template, which cannot hold the source's {given} "
                "values.",
                f"Pass {flag('reinit', name)}, or save the template with the source's type.",
            ) from None

    def _extras(self) -> dict[str, int]:
        """Drop what needs no place in the template, and return the sizes of the other extras."""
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
        """Describe unpaired tensors. Advise discarding only where no tensor has that size."""
        sizes = {readable: self._template.tensors[name].count for readable, name in lacking.items()}
        problems = []
        for option, text, unpaired, other, among in (
            ("reinit", "the source has nothing for it", sizes, extras, self._template.values),
            ("drop", "the template has no place for it", extras, sizes, ()),
        ):
            alike = counterparts(unpaired, other)
            groups: dict[tuple[str, bool], list[str]] = {}
            for name in unpaired:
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


def _about_shapes(name: str, readable: str, given: Tensor, wanted: Tensor) -> str:
    shapes = (
        f"{name}: it is {boxes.show(wanted.shape)}, but the source gives {boxes.show(given.shape)}"
    )
    if given.count == wanted.count:
        return f"{shapes}; {WRITE_A_MAPPING}"
    if len(differing_axes(given.shape, wanted.shape)) != 1:
        return f"{shapes}; {flag('reinit', readable)}"
    resize, reinit = flag("resize", readable), flag("reinit", readable)
    return f"{shapes} (another number of classes?); {resize}  or  {reinit}"
