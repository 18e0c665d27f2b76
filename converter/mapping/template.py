"""`--like`: the output gets exactly the template's names, shapes and dtypes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property

from ..core import boxes, views
from ..core.checkpoint import Checkpoint
from ..core.computed import Cast, cast
from ..core.errors import MappingError, UsageError, listed, nearest
from ..core.names import NUMBER, globs_for, matches, unwrapped
from ..core.options import Options
from ..core.tensor import InMemory, Tensor
from . import bfloat16, conventions
from .by_convention import likely_conventions
from .by_registry import as_planned
from .discarding import MERGE_FIRST, WRITE_A_MAPPING, changes_a_weight, counterparts
from .inference import words
from .inference.model import Model
from .inference.questions import flag
from .plan import Equality, Plan, Value
from .recognition import Match


class Template:
    def __init__(
        self,
        checkpoint: Checkpoint,
        tensors: Mapping[str, Tensor],
        options: Options,
        usual: str | None,
    ) -> None:
        """`usual` is the output format's convention, for a template that does not tell its own."""
        if (checkpoint.convention or checkpoint.usual_convention) == "paddle":
            tensors = bfloat16.restored(tensors)
        self.checkpoint, self.tensors, self._options = checkpoint, tensors, options
        is_labelled = checkpoint.convention == "keras3"  # its paths are what Keras goes by
        names = {} if is_labelled else checkpoint.readable_names
        weights = {n: t for n, t in tensors.items() if n not in checkpoint.training_state}
        self.values = dict(
            zip(
                unwrapped([names.get(n, n) for n in weights]),
                (Value(t, (n,)) for n, t in weights.items()),
            )
        )
        likely = (
            [checkpoint.convention] if checkpoint.convention else likely_conventions(self.values)
        )
        if checkpoint.usual_convention in likely:
            usual = checkpoint.usual_convention
        fitting = [name for name in likely if conventions.alike(name, usual or "torch")]
        self.convention = conventions.convention(next(iter(fitting or likely), usual or "torch"))
        self._may_be_paddles = not usual and "paddle" in likely[1:]
        self.reinit, self.resize = self._named_by("reinit"), self._named_by("resize")

    @cached_property
    def model(self) -> Model:
        return Model(self.checkpoint, self.values, self.convention, is_template=True)

    def _named_by(self, option: str) -> set[str]:
        found: set[str] = set()
        for glob in getattr(self._options, option):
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

    def conform(self, plan: Plan, match: Match | None = None) -> None:
        """`match` is the template as the registry reads it, where the registry made the plan."""
        readable = {value.sources[0]: name for name, value in self.values.items()}
        spelled = self._inner_spellings()
        if match:
            spelled = {readable[v.sources[0]]: name for name, v in as_planned(match, plan).items()}
        made, plan.outputs = plan.outputs, {}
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
                    plan.equalities.append(Equality(tied, value))
                value = tied.then(tied.tensor, "tie")
            if own in self.reinit or first in self.reinit:
                plan.outputs[name] = Value(tensor, (), ("reinit",))
            elif value is None and (not own or words.is_buffer(own, tensor) or name in ignored):
                plan.outputs[name] = Value(tensor, (), ("default",))
            elif value is None:
                lacking[own] = name
            elif value.tensor.shape != tensor.shape and not value.tensor.count == tensor.count == 1:
                if own in self.resize and _differing_axis(value.tensor, tensor) is not None:
                    plan.outputs[name] = self._resized(name, value, tensor)
                else:
                    problems.append(_about_shapes(name, own, value.tensor, tensor))
            else:
                plan.outputs[name] = self._typed(name, value, tensor)
        problems += self._about_unpaired(lacking, self._extras(plan, made, stored))
        if problems:
            raise MappingError(
                f"The template {self.checkpoint.label} does not fit ({plan.description}):\n"
                f"{listed(problems)}",
                "Check that it is the same model, or pass those flags.",
            )
        plan.convention = self.convention.name
        if self._may_be_paddles and self.checkpoint.format != "safetensors":
            raise MappingError(
                f"{self.checkpoint.label}: it does not say which framework stored it, and its "
                "shapes fit torch and paddle.",
                "Save the template with its framework, or write that framework's format.",
            )
        resized = {n for n, v in plan.outputs.items() if {"cut rows", "pad rows"} & {*v.operations}}
        if self.resize and not resized:
            plan.warnings.append("--resize has no effect: the shapes are the same already.")
        plan.layers = [
            pair._replace(tensors=tuple(stored.get(name, name) for name in pair.tensors))
            for pair in plan.layers
            if not (self.reinit | (self.resize if resized else set())).intersection(pair.tensors)
        ]
        if kept := [
            n
            for n, v in plan.outputs.items()
            if v.operations == ("default",) and v.tensor.count > 1
        ]:
            plan.notes.append(f"These buffers keep the template's values: {', '.join(kept):.200}.")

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
        shared = views.narrow(wanted, axis, 0, min(own, size))
        kept = value.then(views.narrow(value.tensor, axis, 0, min(own, size)))
        kept = self._typed(name, kept, shared)
        if own > size:
            return kept.then(kept.tensor, "cut rows")
        rest = cast(views.narrow(wanted, axis, own, size - own), kept.tensor.dtype, name, True)
        return kept.then(views.concatenate([kept.tensor, rest], axis), "pad rows")

    def _typed(self, name: str, value: Value, wanted: Tensor) -> Value:
        tensor = views.reshape(value.tensor, wanted.shape)
        if tensor.dtype == wanted.dtype or (self._options.dtype and tensor.dtype.is_float):
            return value._replace(tensor=tensor)
        if tensor.dtype.is_float and wanted.dtype.is_float:
            return value.then(
                Cast(tensor, wanted.dtype, name, self._options.allow_overflow), "cast"
            )
        values = tensor.numpy()
        if not (values == (converted := values.astype(wanted.dtype.numpy))).all():
            raise MappingError(
                f"'{name}' is {wanted.dtype} in the template, which cannot hold the source's "
                f"{tensor.dtype} values.",
                f"Pass {flag('reinit', name)}, or save the template with the source's type.",
            )
        return value.then(InMemory(converted), "cast")

    def _extras(self, plan: Plan, made: dict[str, Value], stored: dict[str, str]) -> dict[str, int]:
        """The sizes of the source's tensors that have no place. Those that need none go."""
        used = {source for value in plan.outputs.values() for source in value.sources}
        held = {value.tensor.identity for name, value in made.items() if name in stored}
        extras = {}
        for name, value in made.items():
            if name in stored and not used.issuperset(value.sources):
                plan.drop(value, "replaced, by --reinit")
            elif name in stored or not value.sources:
                continue
            elif value.tensor.identity in held or words.is_buffer(name, value.tensor):
                lost = [source for source in value.sources if source not in used]
                plan.dropped.update(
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
