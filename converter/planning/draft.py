"""A plan while it is being made. Only `planning` sees it."""

from __future__ import annotations

from collections.abc import Mapping

from ..common.records import frozen
from ..common.remarks import Code, Remark
from ..registry.known_model import KnownModel
from ..tensors.values import Value, add_value
from .plan import Equality, LayerPair, Losses, Method, Pairing, Parity, Plan

BY_DROP = "by --drop"


class Draft:
    """Collects what the planners decide. `Plan` says what each field means."""

    def __init__(
        self, method: Method = "none", description: str = "", convention: str | None = None
    ) -> None:
        self.method, self.description, self.convention = method, description, convention
        self.outputs: dict[str, Value] = {}
        self.dropped: dict[str, str] = {}
        self.dropped_by_user: set[str] = set()
        self.made_by_model: set[str] = set()  # dropped tensors that no training changes
        self.equalities: list[Equality] = []
        self.taken_as_tied: list[Equality] = []
        self.layers: list[LayerPair] = []
        self.layer_names: dict[str, str] = {}
        self.models: dict[tuple[str, ...], Mapping[str, str]] = {}
        self.known: KnownModel | None = None
        self.catalogued: tuple[str, ...] = ()
        self.parity = Parity()  # without its layers, which grow apart
        self.pairing = Pairing()
        self.asked_settings: set[str] = set()
        self.remarks: list[Remark] = []

    def remark(self, code: Code, text: str, *subjects: str) -> None:
        """Add a remark that needs no remedy."""
        self.remarks.append(Remark(code, text, subjects))

    def add(self, name: str, value: Value) -> None:
        """Plan one output tensor. No name may be planned twice."""
        add_value(self.outputs, name, value)

    def drop(self, value: Value, reason: str) -> None:
        """Leave out the stored tensors behind a value."""
        self.dropped.update(dict.fromkeys(value.sources, reason))

    def include(self, other: Draft) -> None:
        """Take over what was planned for another part of the source."""
        for name, value in other.outputs.items():
            self.add(name, value)
        self.dropped.update(other.dropped)
        self.made_by_model |= other.made_by_model
        self.equalities += other.equalities
        self.taken_as_tied += other.taken_as_tied
        self.layers += other.layers
        self.remarks += other.remarks

    def frozen(self) -> Plan:
        """Return the draft as an immutable plan."""
        parity = self.parity._replace(
            source_values=frozen(self.parity.source_values), layers=tuple(self.layers)
        )
        return Plan(
            self.method,
            self.description,
            self.convention,
            outputs=frozen(self.outputs),
            losses=Losses(frozen(self.dropped), frozenset(self.dropped_by_user)),
            equalities=tuple(self.equalities),
            taken_as_tied=tuple(self.taken_as_tied),
            layer_names=frozen(self.layer_names),
            models=frozen(self.models),
            known=self.known,
            catalogued=self.catalogued,
            parity=parity,
            pairing=self.pairing,
            remarks=tuple(self.remarks),
        )
