"""What no run settled: tensors that a model never used, or that the other has no place for."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from math import prod

from ..common.names import split_leaf
from ..common.remarks import Code, Remark
from ..common.text import first_few
from ..planning.by_links.links import Link
from ..registry import words
from ..tensors.differences import are_equal
from ..tensors.tensor import Tensor
from .candidates import Candidates
from .experts import like_its_fellows, masked
from .options import guesses
from .trail import Step
from .units import Traced, Unit
from .watched import Pair

_GUESSED = "no output depended on them, so they are paired by their shapes and their order"
_MATCHED = "no output depended on them, so they are paired by their shapes or their names"
_BY_NUMBER = "no input reached them, so they are paired by their experts' numbers"
_PARTLY = "no input reached some of their experts, which are placed by their numbers"
_FRESH = "no output depended on them, and the source has nothing for them, so they stay fresh"
_NEVER_USED = "the source never uses it, and the target has no place for it"
_NO_PLACE = "the target has no place for it, and its outputs agree without it"


def unreached(
    pair: Pair, steps: Sequence[Step], skipped: Collection[str]
) -> Iterator[tuple[Link, str]]:
    """A link for each tensor of the target that had no effect, with why it is not proved."""
    source, target = pair.source.traced, pair.target.traced
    links = {link.to: link for step in steps for link in step.way}
    done = {*links, *skipped}
    used = {name for step in steps for link in step.way for name in link.sources}
    candidates = Candidates(source)
    free = [unit for unit in source.units if used.isdisjoint(unit.names.values())]
    # An expert that no token chose is paired as the others were.
    usual = {masked(own.to): masked(own.sources[0]) for s in steps for own in s.way if own.sources}
    for whole in target.units:
        roles = [role for role, name in whole.names.items() if name not in done]
        for unit in [whole] if len(roles) == len(whole.names) else map(whole.only, roles):
            done.update(unit.names.values())
            if sliced := like_its_fellows(unit, source, target, links):
                yield from ((link, _BY_NUMBER) for link in sliced)
                continue
            pool = [own for own in free if prod(own.shape) == prod(unit.shape)]
            pool.sort(
                key=lambda own: (masked(own.name) != usual.get(masked(unit.name)), own.time or 0)
            )
            namesakes = [other for other in pool if _layer_name(other) == _layer_name(unit)]
            pool = namesakes or pool
            found = next(
                (own for own in guesses(unit, pool, candidates, target) if pair.fits(own[1])), None
            )
            if found:
                free.remove(found[0])
                has_rivals = any(
                    sorted(other.shape) == sorted(found[0].shape)
                    for other in pool
                    if other is not found[0]
                )
                yield from ((link, _GUESSED if has_rivals else _MATCHED) for link in found[1])
            else:
                yield from ((Link(name), _FRESH) for name in unit.names.values())


def _layer_name(unit: Unit) -> str:
    return split_leaf(unit.name)[0].replace("/", ".") or unit.name


def about_guesses(unproved: Mapping[str, str]) -> list[Remark]:
    """Return a remark on the unreached tensors for which several of the source's would fit."""
    if not (names := [name for name, reason in unproved.items() if reason is _GUESSED]):
        return []
    text = f"No run reached {first_few(names, 4)}, and only their order pairs them."
    remedy = "Pass --inputs that reach them, or give them the same names in both models."
    return [Remark(Code.GUESSED_ORDER, text, names, remedy)]


def partly_reached(steps: Sequence[Step]) -> dict[str, str]:
    """The target's stacks that hold an expert which the source never ran."""
    return {
        link.to: _PARTLY
        for step in steps
        if step.option and any(source.time is None for source in step.option.sources)
        for link in step.way
    }


def unused(
    source: Traced, tensors: Mapping[str, Tensor], links: Sequence[Link], dropped: Collection[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Why each tensor of the source that no link reads may go; and those that are copies."""
    used = dict.fromkeys(name for link in links for name in link.sources if name)
    ran = {name for unit in source.units if unit.time for name in unit.names.values()}
    reasons, copies = {}, {}
    for name, tensor in tensors.items():
        if name in used or name in dropped:
            continue
        if words.is_buffer(name, tensor):
            reasons[name] = "a buffer that the target makes itself"
        elif original := _original(name, source, tensors, used):
            reasons[name], copies[name] = f"tied to {original}", original
        else:
            reasons[name] = _NO_PLACE if name in ran else _NEVER_USED
    return reasons, copies


def _original(
    name: str, source: Traced, tensors: Mapping[str, Tensor], used: Collection[str]
) -> str | None:
    """The tensor that the model ties it to; or a table that an output layer is a copy of."""
    if (first := source.first_names.get(name)) in used:
        return first
    tables: list[Unit] = [unit for unit in source.units if unit.is_table and unit.name in used]
    alike = (unit.name for unit in tables if unit.shape == tensors[name].shape)
    return next((own for own in alike if are_equal(tensors[own], tensors[name])), None)


def second_names(target: Traced, links: Sequence[Link]) -> Iterator[Link]:
    """The same link again for each further name that the target's file gives a variable."""
    by_name = {link.to: link for link in links}
    for name, first in target.first_names.items():
        if name not in by_name and first in by_name:
            yield by_name[first]._replace(to=name)
