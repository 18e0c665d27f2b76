"""`--like`: the output gets exactly the template's names, shapes and dtypes."""

from __future__ import annotations

import re
from functools import cached_property

from ...checkpoint.views import bfloat16
from ...checkpoint.weights import Weights
from ...common.errors import MappingError, UsageError, listed, nearest
from ...common.names import NUMBER, globs_for, matches, unwrapped
from ...common.text import flag
from ...registry import conventions, words
from ...tensors import boxes
from ...tensors.dtypes import DType
from ...tensors.operations import (
    CastExactly,
    CutRows,
    KeepBuffer,
    PadRows,
    ReadTemplate,
    Reinit,
    Resize,
    Tie,
)
from ...tensors.tensor import Tensor
from ...tensors.values import Value, stored_values
from ..by_registry.recognition import Match
from ..by_registry.translation import as_planned
from ..discarding import MERGE_FIRST, WRITE_A_MAPPING, changes_a_weight, counterparts
from ..draft import Draft
from ..guessing import likely_conventions, lookalikes
from ..plan import Equality
from ..request import Casting, TemplateFit
from .model import Model


class Template:
    """A fresh save of the target's model."""

    def __init__(
        self, opened: Weights, fit: TemplateFit, casting: Casting, usual: str | None
    ) -> None:
        """`usual` is the output format's convention, for a template that does not tell its own."""
        checkpoint = self.checkpoint = opened.checkpoint
        stored_by = checkpoint.convention or checkpoint.usual_convention
        tensors = self.tensors = bfloat16.restored_tensors(opened.readable(), stored_by)
        self._casting = casting
        # Where layers are numbered, the framework goes by their stored paths.
        names = (
            {} if conventions.numbers_layers(checkpoint.convention) else checkpoint.readable_names
        )
        weights = {n: t for n, t in tensors.items() if n not in checkpoint.training_state}
        self.values = dict(
            zip(
                unwrapped([names.get(n, n) for n in weights]),
                stored_values(weights).values(),
            )
        )
        likely = (
            [checkpoint.convention] if checkpoint.convention else likely_conventions(self.values)
        )
        if checkpoint.usual_convention in likely:
            usual = checkpoint.usual_convention
        expected = usual or conventions.reference()
        fitting = [name for name in likely if conventions.alike(name, expected)]
        self.convention = conventions.convention(next(iter(fitting or likely), expected))
        is_told = bool(usual or checkpoint.assumed_convention)
        self._rivals = [] if is_told else lookalikes(likely[1:])
        self.reinit = self._named_by("reinit", fit.reinit)
        self.resize = self._named_by("resize", fit.resize)

    @cached_property
    def model(self) -> Model:
        return Model(self.checkpoint, self.values, self.convention, is_template=True)

    def _named_by(self, option: str, globs: tuple[str, ...]) -> set[str]:
        found: set[str] = set()
        for glob in globs:
            hits = {
                name
                for name in self.values
                if any(matches(own, glob) for own in self._spellings(name))
            }
            if not hits:
                raise UsageError(
                    f"--{option} {glob} matches no tensor of the template.",
                    f"{nearest(glob, self.values)}`weightferry inspect` lists the names.",
                )
            found |= hits
        return found

    def _spellings(self, name: str) -> list[str]:
        value = self.values[name]
        names = [name, value.sources[0], self.checkpoint.own_names.get(value.tensor, name)]
        return [*names, *(re.sub(r"(/vars)?[./][^./]*$", "", own) for own in names)]

    def conform(self, draft: Draft, match: Match | None = None) -> None:
        """`match` is the template as the registry reads it, where the registry made the draft."""
        readable = {value.sources[0]: name for name, value in self.values.items()}
        spelled = self._inner_spellings()
        if match and draft.known:
            planned_names = as_planned(match, draft.known, draft.outputs)
            spelled = {readable[v.sources[0]]: name for name, v in planned_names.items()}
        made, draft.outputs = draft.outputs, {}
        ignored = {match.values[name].sources[0] for name in match.ignored} if match else ()
        stored: dict[str, str] = {}
        problems = []
        lacking: dict[str, str] = {}  # the tensors that get no value, by their readable names
        for name, tensor in self.tensors.items():
            if (original := self.checkpoint.copies.get(name, name)) is None:
                raise MappingError(
                    f"{self.checkpoint.label}: '{name}' is a copy of one of several equal "
                    "variables, and nothing tells which.",
                    "Give the model's layers names, or use a .weights.h5 as the template.",
                )
            own = readable.get(original, "")
            first = self.model.ties.get(own, own)
            planned = next(
                (n for n in (spelled.get(own), own, spelled.get(first), first) if n in made), ""
            )
            value = made.get(planned)
            stored.setdefault(planned, name)
            if own != first and value and (tied := made.get(spelled.get(first, first))):
                if tied is not value and tied.tensor.identity != value.tensor.identity:
                    draft.equalities.append(Equality(tied, value))
                value = tied.then(Tie())
            if own in self.reinit or first in self.reinit:
                draft.outputs[name] = Value.read(Reinit(name), tensor)
            elif value is None and (not own or words.is_buffer(own, tensor) or name in ignored):
                draft.outputs[name] = Value.read(KeepBuffer(name), tensor)
            elif value is None:
                lacking[own] = name
            elif value.tensor.shape != tensor.shape and not value.tensor.count == tensor.count == 1:
                if own in self.resize and _differing_axis(value.tensor, tensor) is not None:
                    draft.outputs[name] = self._resized(name, value, tensor)
                else:
                    problems.append(_about_shapes(name, own, value.tensor, tensor))
            else:
                draft.outputs[name] = self._typed(name, value.reshaped(tensor.shape), tensor.dtype)
        problems += self._about_unpaired(lacking, self._extras(draft, made, stored))
        if problems:
            raise MappingError(
                f"The template {self.checkpoint.label} does not fit ({draft.description}):\n"
                f"{listed(problems)}",
                "Check that it is the same model, or pass those flags.",
            )
        draft.convention = self.convention.name
        if self._rivals:
            raise MappingError(
                f"{self.checkpoint.label}: it does not say which framework stored it, and its "
                f"shapes fit {self.convention.name} and {self._rivals[0]}.",
                "Save the template with its framework, or write that framework's format.",
            )
        resized = {n for n, v in draft.outputs.items() if v.has(Resize)}
        if self.resize and not resized:
            draft.warnings.append("--resize has no effect: the shapes are the same already.")
        draft.layers = [
            pair._replace(tensors=tuple(stored.get(name, name) for name in pair.tensors))
            for pair in draft.layers
            if not (self.reinit | (self.resize if resized else set())).intersection(pair.tensors)
        ]
        if kept := [n for n, v in draft.outputs.items() if v.is_default and v.tensor.count > 1]:
            draft.notes.append(f"These buffers keep the template's values: {', '.join(kept):.200}.")

    def _inner_spellings(self) -> dict[str, str]:
        """Keras 2 counts a recurrent layer's cells, which the convention does not."""
        return {
            name: self.convention.join(layer.module, below)
            for layer in (self.model.layers if self.convention.channels_last else ())
            for below, name in layer.names.items()
        }

    def _resized(self, name: str, value: Value, wanted: Tensor) -> Value:
        """The first rows are the source's, and any further ones the template's."""
        axis = _differing_axis(value.tensor, wanted) or 0
        own, size = value.tensor.shape[axis], wanted.shape[axis]
        if own > size:
            return self._typed(name, value.then(CutRows(axis, size)), wanted.dtype)
        fresh = Value.read(ReadTemplate(name), wanted)
        return Value.made(PadRows(axis, own), self._typed(name, value, wanted.dtype), fresh)

    def _typed(self, name: str, value: Value, wanted: DType) -> Value:
        """In the template's dtype, unless --dtype will give floats another."""
        own = value.tensor.dtype
        if own == wanted or (self._casting.dtype and own.is_float):
            return value
        if own.is_float and wanted.is_float:
            return value.cast(wanted, name, self._casting.allow_overflow)
        try:
            return value.then(CastExactly(own, wanted, name))
        except ValueError:
            raise MappingError(
                f"'{name}' is {wanted} in the template, which cannot hold the source's {own} "
                "values.",
                f"Pass {flag('reinit', name)}, or save the template with the source's type.",
            ) from None

    def _extras(
        self, draft: Draft, made: dict[str, Value], stored: dict[str, str]
    ) -> dict[str, int]:
        """The sizes of the source's tensors that have no place. Those that need none go."""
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
        sizes = {own: self.tensors[name].count for own, name in lacking.items()}
        problems = []
        for option, text, own, other, among in (
            ("reinit", "the source has nothing for it", sizes, extras, self.values),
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


def _differing_axis(first: Tensor, second: Tensor) -> int | None:
    """The one axis on which two shapes differ, if there is just one."""
    axes = [axis for axis, (a, b) in enumerate(zip(first.shape, second.shape)) if a != b]
    return axes[0] if len(axes) == 1 and len(first.shape) == len(second.shape) else None


def _about_shapes(name: str, own: str, given: Tensor, wanted: Tensor) -> str:
    shapes = (
        f"{name}: it is {boxes.show(wanted.shape)}, but the source gives {boxes.show(given.shape)}"
    )
    if given.count == wanted.count:
        return f"{shapes}; {WRITE_A_MAPPING}"
    if _differing_axis(given, wanted) is None:
        return f"{shapes}; {flag('reinit', own)}"
    return (
        f"{shapes} (another number of classes?); {flag('resize', own)}  or  {flag('reinit', own)}"
    )
