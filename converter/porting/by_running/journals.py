"""What each model did around a layer, from the journals that their runs keep."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ...common.lazy import Array, np
from ...common.records import Json
from ...live_models.differences import Spot
from ...live_models.fingerprints import Fingerprint
from .units import Traced, Unit
from .watched import Watched

_MOST_OPERATIONS = 60
_EARLIER_CALLS = 8  # whose tensors a cause may start from


class KeptCall(NamedTuple):
    """One call of a layer of the source, with its tensors in files."""

    number: int  # among the run's calls
    owner: int
    input: Json  # its fingerprint, and its `file`; None if it gets no tensor
    outputs: Sequence[Json]
    entries: int  # of the journal, up to its own

    def values(self) -> Array:
        """Return its input."""
        values: Array = np.load(self.input["file"])
        return values


class KeptRun:
    """A run of the source that has kept its journal and its layers' tensors."""

    def __init__(self, source: Watched) -> None:
        reply, self._traced = source.record_in_full(), source.traced
        self.journal: Sequence[Json] = reply["journal"]
        events = (event for event in reply["events"] if "owner" in event)
        self.calls = [
            KeptCall(number, *(event[key] for key in KeptCall._fields[1:]))
            for number, event in enumerate(events)
        ]

    def call_of(self, unit: Unit, reading: Fingerprint | None = None) -> KeptCall | None:
        """Return a unit's first call, or the one whose input is nearest to `reading`."""
        owner = self._traced.number_of(unit)
        calls = [call for call in self.calls if call.input and call.owner == owner]
        if reading:
            calls.sort(key=lambda call: Fingerprint.of(call.input).gap(reading))
        return next(iter(calls), None)

    def before(self, call: KeptCall | None) -> list[Array]:
        """Return the outputs and inputs of the calls before one, or before the end, last first."""
        earlier = self.calls[: call.number if call else None][::-1][:_EARLIER_CALLS]
        seen = (
            tensor for call in earlier for tensor in (next(iter(call.outputs), None), call.input)
        )
        return [np.load(tensor["file"]) if tensor else np.zeros(0) for tensor in seen]


def spot_in(
    journal: Sequence[Json], model: Traced, unit: Unit | None, agreed: Collection[int]
) -> Spot:
    """Describe the last call of a unit's layer in a journal, or with None the journal's end.

    `agreed` are the owners of the layers that agreed.
    """
    owners = [entry.get("owner") for entry in journal]
    end, own = len(journal), {}
    if unit and model.number_of(unit) in owners:
        end -= 1 + owners[::-1].index(model.number_of(unit))
        own = journal[end]
    start = max((at for at, owner in enumerate(owners[:end]) if owner in agreed), default=-1)
    lines = dict.fromkeys((entry["place"], entry["code"]) for entry in journal[start + 1 : end])
    operations = [{"place": place, "code": code} for place, code in lines if code.strip("()[],")]
    after = model.by_owner[owners[start] or 0][:1] if start >= 0 else []
    return Spot(
        str(unit or ""),
        own.get("place") or next((line["place"] for line in operations[::-1] if not unit), ""),
        own.get("made_at", ""),
        after="".join(map(str, after)),
        operations=operations[-_MOST_OPERATIONS:],
    )
