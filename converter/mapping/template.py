"""`--like`: the output gets exactly the template's names, shapes and dtypes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property

from ..core import boxes, views
from ..core.checkpoint import Checkpoint
from ..core.computed import Cast
from ..core.errors import MappingError, UsageError, listed, nearest
from ..core.names import matches, unwrapped
from ..core.options import Options
from ..core.tensor import InMemory, Tensor
from . import conventions
from .by_convention import likely_conventions
from .by_registry import as_planned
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
        fitting = [name for name in likely if conventions.alike(name, usual or "torch")]
        self.convention = conventions.convention(next(iter(fitting or likely), usual or "torch"))
        self._may_be_paddles = not usual and "paddle" in likely[1:]
        self.reinit = self._reinitialised()

    @cached_property
    def model(self) -> Model:
        return Model(self.checkpoint, self.values, self.convention, is_template=True)

    def _reinitialised(self) -> set[str]:
        found: set[str] = set()
        for glob in self._options.reinit:
            hits = {
                name
                for name in self.values
                if any(matches(own, glob) for own in self._spellings(name))
            }
            if not hits:
                raise UsageError(
                    f"--reinit {glob} matches no tensor of the template.",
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
        for name, tensor in self.tensors.items():
            own = readable.get(name, "")
            first = self.model.ties.get(own, own)
            planned = next(
                (n for n in (spelled.get(own), own, spelled.get(first), first) if n in made), ""
            )
            value = made.get(planned)
            stored.setdefault(planned, name)
            if own != first and value and (original := made.get(spelled.get(first, first))):
                if original is not value and original.tensor.identity != value.tensor.identity:
                    plan.equalities.append(Equality(original, value))
                value = original.then(original.tensor, "tie")
            if own in self.reinit or first in self.reinit:
                plan.outputs[name] = Value(tensor, (), ("reinit",))
            elif value is None and (not own or words.is_buffer(own, tensor) or name in ignored):
                plan.outputs[name] = Value(tensor, (), ("default",))
            elif value is None:
                problems.append(f"{name}: the source has nothing for it; {flag('reinit', own)}")
            elif value.tensor.shape != tensor.shape and not value.tensor.count == tensor.count == 1:
                shapes = (
                    f"{boxes.show(tensor.shape)}, but the source gives "
                    f"{boxes.show(value.tensor.shape)}"
                )
                problems.append(
                    f"{name}: it is {shapes} (another number of classes?); {flag('reinit', own)}"
                )
            else:
                plan.outputs[name] = self._typed(name, value, tensor)
        problems += self._account_for_extras(plan, made, stored)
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
        plan.layers = [
            pair._replace(tensors=tuple(stored.get(name, name) for name in pair.tensors))
            for pair in plan.layers
            if not self.reinit.intersection(pair.tensors)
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

    def _typed(self, name: str, value: Value, wanted: Tensor) -> Value:
        tensor = views.reshape(value.tensor, wanted.shape)
        if tensor.dtype == wanted.dtype or (self._options.dtype and tensor.dtype.is_float):
            return value._replace(tensor=tensor)
        if tensor.dtype.is_float and wanted.dtype.is_float:
            return value.then(
                Cast(tensor, wanted.dtype, name, self._options.allow_overflow), "cast"
            )
        values = tensor.numpy()
        if not (values == (cast := values.astype(wanted.dtype.numpy))).all():
            raise MappingError(
                f"'{name}' is {wanted.dtype} in the template, which cannot hold the source's "
                f"{tensor.dtype} values.",
                f"Pass {flag('reinit', name)}, or save the template with the source's type.",
            )
        return value.then(InMemory(cast), "cast")

    def _account_for_extras(
        self, plan: Plan, made: dict[str, Value], stored: dict[str, str]
    ) -> list[str]:
        used = {source for value in plan.outputs.values() for source in value.sources}
        held = {value.tensor.identity for name, value in made.items() if name in stored}
        problems = []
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
                problems.append(
                    f"{value.sources[0]}: the template has no place for it; "
                    f"{flag('drop', value.sources[0])}"
                )
        return problems
