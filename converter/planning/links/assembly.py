"""Turns links into a plan."""

from collections.abc import Sequence

from ...common.errors import MappingError, listed
from ...common.remarks import Code, Remark
from ...common.text import first_few
from ..discarding import drop_advice
from ..draft import Draft
from .link import Link, Port, value_of


def assemble(port: Port) -> Draft:
    """Plan each link's tensor. Raises if a link does not fit, or a source tensor is left over."""
    draft = Draft(port.method, port.description, port.convention)
    for link in port.links:
        place = link.place or port.description
        try:
            draft.add(link.to, value_of(link, port.values))
        except KeyError as error:
            raise MappingError(
                f"{place}: '{link.to}' needs {error}, which the source lacks."
            ) from None
        except (ValueError, TypeError, IndexError) as error:
            problem = f"'{link.to}' cannot be made of {', '.join(link.sources)}: {error}."
            raise MappingError(f"{place}: {problem}", "Correct that entry.") from None
    for name, reason in port.dropped.items():
        draft.drop(port.values[name], reason)
    _require_all_placed(port, draft)
    draft.equalities, draft.layers = port.equalities, port.layers
    draft.parity, draft.pairing = port.parity, port.pairing
    draft.asked_settings = port.asked_settings
    draft.remarks = [*_about_parts_left(port.links), *port.remarks]
    return draft


def _about_parts_left(links: Sequence[Link]) -> list[Remark]:
    left: dict[str, set[int]] = {}
    for link in (link for link in links if link.shares and not link.order):
        left.setdefault(link.sources[0], set(range(len(link.shares)))).discard(link.part)
    lost = [f"part {part + 1} of '{name}'" for name, parts in left.items() for part in parts]
    return (
        [Remark(Code.LEFT_OUT, f"Nothing is made of {first_few(lost, 3)}.", lost)] if lost else []
    )


def _require_all_placed(port: Port, draft: Draft) -> None:
    """Raise if a source tensor is neither used nor dropped."""
    placed = {name for value in draft.outputs.values() for name in value.sources}
    placed |= draft.dropped.keys()
    unplaced = [name for name, value in port.values.items() if value.sources[0] not in placed]
    if left := [*port.unused_parts, *unplaced]:
        verb, entry = ("paired with", "pair") if port.is_by_layers else ("made of", "link")
        raise MappingError(
            f"{port.description}: nothing is {verb}:\n{listed(left)}",
            f"Add a {entry} for each. " + drop_advice(left, "--drop leaves one out."),
        )
