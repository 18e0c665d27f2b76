"""Reads a saved plan, and binds it to the files at hand if they fit."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, get_args

from ...checkpoint.views import bfloat16
from ...checkpoint.weights import Weights
from ...common import limits
from ...common.errors import MappingError, UsageError, listed
from ...common.records import Json, frozen
from ...common.remarks import Remark
from ...formats.checkpoint import Checkpoint
from ...registry import conventions
from ...registry.index import Registry
from ...registry.known_model import KnownModel
from ...registry.layouts import Variant
from ...registry.settings import KnownSettings
from ...registry.storage_recipes import Recipe
from ...tensors.differences import are_equal
from ...tensors.dtypes import DTYPES
from ...tensors.operations import Origin
from ...tensors.tensor import Tensor
from ...tensors.values import Value
from ..plan import Equality, LayerPair, Losses, Method, Pairing, Parity, Plan, Probe
from ..request import Inputs
from . import fit, remarks
from .steps import Decoder
from .writing import FORMAT_VERSION, KIND

_AGAIN = "Save it again with `convert --save-plan`."
# What JSON of the wrong form raises on its way into our records.
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


class SavedPlan:
    """A plan's file. It is data: nothing in it is imported or run."""

    def __init__(self, path: str) -> None:
        self.path, self._document = path, _parsed(path)
        self._place = "command"  # what is being read, for a message
        with self.checked():
            self.command: Json = dict(self._document["command"])

    @contextmanager
    def checked(self) -> Iterator[None]:
        """Turn any error from a damaged or wrongly edited file into one that names the place."""
        try:
            yield
        except _MALFORMED as error:
            plain = type(error) is ValueError
            problem = f"{error!s:.200}" if plain else "a field is missing or has the wrong type"
            raise MappingError(
                f"{self.path}: the plan is damaged at {self._place}: {problem}.", _AGAIN
            ) from None

    def bound_to(self, inputs: Inputs, registry: Registry) -> Plan:
        """Return the plan, reading from these files. Raises if they do not fit it."""
        files: dict[Origin, Weights | None] = {
            "source": inputs.source, "mask": inputs.masks, "template": inputs.template,
        }  # fmt: skip
        opened = {origin: weights for origin, weights in files.items() if weights}
        with self.checked():
            self._require_fit(opened)
            self._decoder = Decoder(
                {origin: _tensors(origin, weights) for origin, weights in opened.items()}
            )
            plan = self._plan(inputs.source.checkpoint, registry)
            self._require_all_accounted_for(plan, inputs.source)
            self._require_ties(plan, inputs.source.checkpoint.label)
        return plan

    def _section(self, key: str) -> Any:
        self._place = f"'{key}'"
        return self._document[key]

    def _require_fit(self, opened: Mapping[Origin, Weights]) -> None:
        for origin, weights in opened.items():
            checkpoint = weights.checkpoint
            found = fit.misfits(weights, self._section("files")[origin])
            if origin == "source":
                if (settings := self._section("settings")) is not None:
                    found += fit.config_misfits(checkpoint.config, settings)
                if checkpoint.part and self._section("method") != "none":
                    found.append(checkpoint.part)
            if found:
                raise self._misfit(checkpoint.label, found)

    def _misfit(self, label: str, found: list[str]) -> MappingError:
        return MappingError(
            f"{label}: it does not fit the plan {self.path}:\n{listed(found)}",
            "A plan is for checkpoints of the same names, shapes and dtypes. Convert this one with "
            "its own flags, and --save-plan.",
        )

    def _require_ties(self, plan: Plan, label: str) -> None:
        found = [
            f"'{second.sources[0]}' differs from '{first.sources[0]}', but the plan has them tied"
            for first, second, _ in plan.taken_as_tied
            if not are_equal(first.tensor, second.tensor)
        ]
        if found:
            raise self._misfit(label, found)

    def _require_all_accounted_for(self, plan: Plan, source: Weights) -> None:
        self._place = "'outputs'"
        tensors = source.selection.tensors
        used = {name for value in plan.outputs.values() for name in value.sources}
        if lost := [
            name for name in tensors if name not in used and name not in plan.losses.dropped
        ]:
            raise ValueError(f"'{lost[0]}' is neither written nor dropped")
        stored = sum(tensor.nbytes for tensor in tensors.values())
        limits.check_expansion(self.path, stored, plan.nbytes)

    def _plan(self, source: Checkpoint, registry: Registry) -> Plan:
        """Build the plan from the file's sections."""
        section = self._section
        if section("method") not in get_args(Method):
            raise ValueError("it is unknown")
        convention, dtype = section("convention"), section("dtype")
        return Plan(
            section("method"),
            str(section("description")),
            convention and conventions.convention(convention).name,
            outputs=frozen({n: self._output(n, entry) for n, entry in section("outputs").items()}),
            losses=Losses(
                _texts_by_name(section("dropped")),
                frozenset(map(str, section("dropped_by_user"))),
                tuple(map(str, section("discarded"))),
            ),
            equalities=tuple(map(self._equality, section("equalities"))),
            taken_as_tied=tuple(map(self._equality, section("ties"))),
            layer_names=_texts_by_name(section("layer_names")),
            models=frozen(
                {tuple(path): _texts_by_name(names) for path, names in section("models")}
            ),
            dtype=None if dtype is None else DTYPES[dtype],
            quantised=str(section("quantised")),
            known=section("known") and _known(section("known"), source, registry),
            parity=self._parity(section("parity")),
            pairing=Pairing(**{key: frozen(value) for key, value in section("pairing").items()}),
            remarks=self._remarks(),
        )

    def _remarks(self) -> tuple[Remark, ...]:
        if "remarks" in self._document:
            return tuple(map(remarks.restored, self._section("remarks")))
        return remarks.from_texts(self._section("notes"), self._section("warnings"))

    def _output(self, name: str, entry: Json) -> Value:
        self._place = f"the output '{name}'"
        value = self._decoder.value(entry["from"])
        if not name or [value.tensor.dtype.name, [*value.tensor.shape]] != [
            entry["dtype"],
            entry["shape"],
        ]:
            raise ValueError(f"its operations give {value.tensor!r}, which is not what it says")
        return value

    def _equality(self, entry: Json) -> Equality:
        first, second = (self._decoder.value(entry[side]) for side in ("first", "second"))
        if not first.sources or not second.sources:
            raise ValueError("it compares what is not the source's")
        return Equality(first, second, bool(entry["is_read"]))

    def _parity(self, entry: Json) -> Parity:
        """Restore what the forward check needs."""
        values = {name: self._decoder.value(step) for name, step in entry["source_values"].items()}
        layers = (
            LayerPair(
                str(layer["kind"]),
                _probe(layer["source"]),
                _probe(layer["target"]),
                tuple(map(str, layer["tensors"])),
            )
            for layer in entry["layers"]
        )
        convention = entry["source_convention"]
        return Parity(
            convention and conventions.convention(convention).name,
            frozen(values),
            tuple(layers),
            frozenset(map(str, entry["second_names"])),
            tuple(
                (int(source_at), int(target_at))
                for source_at, target_at in entry.get("outputs", ())
            ),
        )


def _parsed(path: str) -> Json:
    """Read a plan's JSON. Raises unless it is a plan of a known version."""
    try:
        with open(path, "rb") as file:
            data = file.read(limits.HEADER.most + 1)
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: cannot read it: {getattr(error, 'strerror', error)}.") from None
    limits.HEADER.check(path, len(data))
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise MappingError(
            f"{path}: it is not a plan, since it is not JSON: {error}.", _AGAIN
        ) from None
    if not isinstance(document, dict) or document.get("kind") != KIND:
        raise MappingError(
            f"{path}: it is not a plan.",
            "A plan is what `convert --save-plan` writes, and not what --json prints.",
        )
    if (version := document.get("version")) != FORMAT_VERSION:
        raise MappingError(
            f"{path}: the plan's version {version!r:.20} is unknown.", "Upgrade weightferry."
        )
    return document


def _tensors(origin: Origin, weights: Weights) -> Mapping[str, Tensor]:
    """Return a file's tensors as the plan reads them. A template's bfloat16 is restored."""
    checkpoint, tensors = weights.checkpoint, weights.selection.tensors
    if origin != "template":
        return tensors
    return bfloat16.restored_tensors(tensors, checkpoint.convention or checkpoint.usual_convention)


def _texts_by_name(entries: Json) -> Mapping[str, str]:
    return frozen({name: str(value) for name, value in entries.items()})


def _probe(entry: Json) -> Probe:
    recipe = Recipe(groups=entry.get("groups", 1), shares=tuple(entry.get("shares", ())))
    part, parts = int(entry.get("part", 0)), int(entry.get("parts", 1))
    if not 0 <= part < parts <= 64:
        raise ValueError(f"a layer has no part {part} of {parts}")
    return Probe(str(entry["module"]), part, parts, recipe)


def _known(entry: Json, source: Checkpoint, registry: Registry) -> KnownModel:
    """Restore a recognised model, looking its layouts up in the current registry."""

    def variant(side: Json) -> Variant:
        layout = registry.layout(entry["architecture"], side["layout"])
        return layout.variant(side["head"], side["choices"])

    settings = (frozen(entry[key]) for key in ("measured", "given", "configured", "options"))
    measured, given, configured, options = settings
    shapes = {
        role: shape if shape is None else tuple(shape) for role, shape in entry["shapes"].items()
    }
    found = KnownSettings(
        measured, given, configured, options, frozenset(entry["stated"]), frozen(shapes)
    )
    source_variant, target_variant = variant(entry["source"]), variant(entry["target"])
    if lacking := source_variant.architecture.options.keys() - options.keys():
        raise ValueError(f"it does not say what the model's {min(lacking)} is")
    config = source.config if entry["config"] is None else entry["config"]
    prefixes = str(entry["source"]["prefix"]), str(entry["target"]["prefix"])
    return KnownModel(source_variant, target_variant, *prefixes, frozen(config), found)
