"""Resolves the pairs that the user states with --pair."""

from collections.abc import Collection

from ..common.errors import UsageError, nearest
from ..common.names import Rename


def named_pairs(
    old: str, new: str, sources: Collection[str], targets: Collection[str], target_side: str
) -> list[tuple[str, str]]:
    """Return each source and target that `--pair OLD=NEW` names. Raises if either is unknown."""
    try:
        rename = Rename(old, new)
    except ValueError as error:
        raise UsageError(f"--pair {old}={new}: {error}.") from None
    globbed = [(name, rename(name)) for name in sources if "*" in old and rename.hits(name)]
    if pairs := [(source, target) for source, target in globbed if target in targets]:
        return pairs
    for name, known, side in ((old, sources, "source"), (new, targets, target_side)):
        if name not in known:
            raise UsageError(
                f"--pair {old}={new}: the {side} has no layer '{name}'.",
                f"{nearest(name, known)}`weightferry inspect` lists the names.",
            )
    return [(old, new)]
