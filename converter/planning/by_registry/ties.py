"""Whether a model's tied tensors, such as its embedding and its output layer, are tied here."""

from __future__ import annotations

from ...tensors.differences import looks_equal
from ..plan import Equality
from .match import Match


def settle_ties(match: Match) -> list[Equality]:
    """Set `tied` among the match's settings. Returns the pairs whose equality that rests on."""
    roles = match.roles
    pairs = [
        Equality(roles[original], roles[role])
        for role, original in match.variant.architecture.ties.items()
        if role in roles and original in roles
    ]
    is_tied = match.settings.configured.get("tied") is not False and all(
        looks_equal(pair.first.tensor, pair.second.tensor) for pair in pairs
    )
    match.settings.measured["tied"] = is_tied
    return pairs if is_tied else []
