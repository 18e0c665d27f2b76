"""The places at which two models differ, as records, as JSON and as text."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from ..common.lazy import Array
from ..common.records import Json, frozen
from ..common.text import first_few
from ..tensors import boxes
from ..tensors.boxes import Shape

_SHOWN_PLACES, _SHOWN_OPERATIONS = 12, 8


class Spot(NamedTuple):
    """One model's side of a difference."""

    layer: str = ""  # "" where that model has none, and for an output
    place: str = ""  # the file and line that call the layer
    made_at: str = ""  # those that make it
    shape: Shape | None = None  # of the tensor that differs
    after: str = ""  # the last layer that agreed
    operations: Sequence[Json] = ()  # since that one, each with its `place` and `code`


class Difference(NamedTuple):
    """One place."""

    kind: Literal["before", "inside", "unpaired", "output"]  # where, with respect to its layer
    name: str
    problem: str
    source: Spot = Spot()
    target: Spot = Spot()
    error: float | None = None  # the largest difference, as a share of the largest value
    cause: str = ""  # one that was tested
    clues: Sequence[str] = ()  # facts that nothing has shown to be the cause
    tensors: Mapping[str, Array] = frozen({})  # by side, if the user asked to keep them

    def as_json(self) -> Json:
        """As reports list it."""
        fields = {name: value for name, value in self._asdict().items() if name != "tensors"}
        return {**fields, "source": self.source._asdict(), "target": self.target._asdict()}


def headline(difference: Json) -> str:
    """Return a difference in one line, starting with its place."""
    error = difference["error"]
    size = "" if error is None else f", by {error:.2g} of its largest value"
    cause = f" Tested cause: {difference['cause']}." if difference["cause"] else ""
    clues = "".join(f" {clue[0].upper()}{clue[1:]}." for clue in difference["clues"])
    return f"{difference['name']}: {difference['problem']}{size}.{cause}{clues}"


def described_spot(spot: Json) -> str:
    """Return one side's layer, shape and lines."""
    shape = "" if spot["shape"] is None else boxes.show(spot["shape"])
    made = f"made at {spot['made_at']}" if spot["made_at"] not in ("", spot["place"]) else ""
    return ", ".join(filter(None, (spot["layer"], shape, spot["place"], made)))


def grouped(differences: Sequence[Json]) -> list[list[Json]]:
    """Return the differences in groups that have the same cause, or else the same lines of code."""
    groups: dict[object, list[Json]] = {}
    for difference in differences:
        spots = difference["source"], difference["target"]
        places = tuple((spot["place"], spot["made_at"]) for spot in spots)
        lines = places if any(places[1]) else id(difference)
        key = difference["kind"], difference["cause"] or lines
        groups.setdefault(key, []).append(difference)
    return list(groups.values())


def lines_of(differences: Sequence[Json]) -> list[str]:
    """Return the text that lists the differences."""
    lines, groups = [], grouped(differences)
    for number, (first, *others) in enumerate(groups[:_SHOWN_PLACES]):
        start = "They also differ at" if number else "The two models first differ at"
        lines.append(f"{start} {headline(first)}")
        for side in ("source", "target"):
            lines += _side_lines(side, first[side])
        if others:
            names = first_few([other["name"] for other in others], 3)
            lines.append(f"  The same holds at {names}.")
    if more := sum(map(len, groups[_SHOWN_PLACES:])):
        lines.append(f"... and {more} more places, which --json and --html list.")
    return lines


def _side_lines(side: str, spot: Json) -> list[str]:
    if not (described := described_spot(spot)):
        return []
    operations = spot["operations"]
    since = f"; after {spot['after'] or 'the input'} it runs:" if operations else ""
    shown = [f"{operation['place']}  {operation['code']}".strip() for operation in operations]
    if len(shown) > _SHOWN_OPERATIONS:
        shown[2 : 3 - _SHOWN_OPERATIONS] = ["..."]
    return [f"  {side}: {described}{since}", *(f"    {line}" for line in shown)]
