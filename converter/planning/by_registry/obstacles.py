"""Reasons why two libraries' models may compute otherwise, though their weights agree."""

from __future__ import annotations

from ...common.records import Config
from ...registry.layouts import Variant
from ...registry.model_options import about_unknown_keys, options_of, unknown_keys
from .match import Match


def obstacles(match: Match, target: Variant, known: Config, trusted: tuple[str, ...]) -> list[str]:
    """Why the target's model may not compute what the source's does."""
    source, settings, reasons = match.variant, match.settings, []
    if match.foreign:
        reasons.append(
            f"The config names the type '{match.foreign:.60}', which has not been judged to "
            f"compute what {source.architecture.name} does."
        )
    libraries = [(v.layout.document.get("model"), v.choices) for v in (source, target)]
    if libraries[0] == libraries[1] and (libraries[0][0] or source.layout is target.layout):
        return reasons
    if not source.stores_like(target):
        reasons += [
            f"No setting makes {target} compute the same: {reason}."
            for condition, reason in target.document.section("no_parity_when").items()
            if match.holds(condition)
        ]
    for own, other in zip(options_of(source, settings), options_of(target, settings)):
        value = known[own.name]
        if not other.can_be(value, known):
            reasons.append(
                f"{target} cannot express {own.name} = {value}, so its model computes otherwise."
            )
        elif not own.can_be(value, known):
            reasons.append(
                f"The model of {source} does not obey {own.name} = {value}, but that of {target} "
                "does, so the two compute otherwise."
            )
    unknown = unknown_keys(source, match.config, settings, known)
    return reasons + about_unknown_keys(unknown, "The config", trusted)
