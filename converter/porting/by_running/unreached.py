"""What no run settled: tensors that a model never used, or that the other has no place for."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from ...common.names import NUMBER
from ...common.remarks import Code, Remark
from ...common.text import first_few, flag
from ...planning.discarding import WRITE_A_MAPPING
from ...planning.links.link import Link
from ...registry import words
from ...tensors import boxes
from ...tensors.differences import are_equal
from ...tensors.tensor import Tensor
from ..leftovers import likely_holders
from .donors import Donors
from .experts import like_other_experts, masked
from .linking import filled
from .namesakes import StatedPair, namesakes
from .options import guesses
from .trail import Step
from .units import Traced, Unit
from .watched import ModelPair

GUESSED = "no output depended on them, so they are paired by their shapes and their order"
NAMED = "no output depended on them, so they are paired by their names, or by --pair"
_BY_NUMBER = "no input reached them, so they are paired by their experts' numbers"
_PARTLY = "no input reached some of their experts, which are placed by their numbers"
_FRESH = "no run reached them, and the source has nothing for them, so they stay fresh"
_BUFFER = "no run read them, and nothing trains them, so they stay as the target makes them"
_IDLE = "no output depends on them, and the source has nothing for them, so they get zeros or ones"
_NEVER_USED = "the source never uses it, and the target has no place for it"
_NO_PLACE = "the target has no place for it, and its outputs agree without it"


class Unreached:
    """Finds a link for each tensor of the target that had no effect, and why it is not proved."""

    def __init__(
        self, pair: ModelPair, links: Sequence[Link], stated: Mapping[str, StatedPair]
    ) -> None:
        """Find the source's free units. `links` are those that are already settled."""
        self._pair, self._stated = pair, stated
        self._source, self._target = pair.source.traced, pair.target.traced
        self._settled = {link.to: link for link in links}
        used = {name for link in links for name in link.sources}
        self.free = [unit for unit in self._source.units if used.isdisjoint(unit.names.values())]
        self._donors = Donors(self._source)
        self._usual = {masked(link.to): masked(link.sources[0]) for link in links if link.sources}

    def links(self, skipped: Collection[str]) -> dict[Link, str]:
        """Return a link for each open tensor, with why it is unproved. Names precede guesses."""
        found: dict[Link, str] = {}
        waiting = list(self._open_units(skipped))
        for find in (self._by_name, self._by_number, self._by_guess, self._without_source):
            for unit in list(waiting):
                if links_found := find(unit):
                    found.update(links_found)
                    waiting.remove(unit)
        return found

    def _open_units(self, skipped: Collection[str]) -> Iterator[Unit]:
        done = {*self._settled, *skipped}
        for whole in self._target.units:
            roles = [role for role, name in whole.names.items() if name not in done]
            yield from [whole] if len(roles) == len(whole.names) else map(whole.only, roles)
            done.update(whole.names.values())

    def _by_name(self, unit: Unit) -> dict[Link, str]:
        return self._from_one_of(namesakes(unit, self.free, self._stated), unit, NAMED)

    def _by_number(self, unit: Unit) -> dict[Link, str]:
        """Pair an expert that no token chose in the way that the other experts were paired."""
        if sliced := like_other_experts(unit, self._source, self._target, self._settled):
            return dict.fromkeys(sliced, _BY_NUMBER)
        usual, numbers = self._usual.get(masked(unit.name)), NUMBER.findall(unit.name)
        alike = [source for source in self.free if masked(source.name) == usual]
        fellows = [
            source for source in alike if _numbered_alike(NUMBER.findall(source.name), numbers)
        ]
        return self._from_one_of(fellows if len(fellows) == 1 else [], unit, _BY_NUMBER)

    def _by_guess(self, unit: Unit) -> dict[Link, str]:
        if unit.name in self._stated or namesakes(unit, self.free, {}):  # of another size
            return {}
        return self._from_one_of(
            sorted(self.free, key=lambda source: source.time or 0), unit, GUESSED
        )

    def _without_source(self, unit: Unit) -> dict[Link, str]:
        # A library's class may always hold a parameter for pretraining, such as a mask token.
        is_spare = self._pair.target.side.is_a_librarys and not unit.is_a_layer
        is_trained = not set(unit.names.values()).isdisjoint(unit.owner.trained)
        if (unit.time or (is_spare and is_trained)) and unit not in self._target.buffers:
            scale = None if unit.is_norm and len(unit.names) > 1 else 0.0
            return {filled(unit, role, scale): _IDLE for role in unit.names}
        reason = _FRESH if is_trained or unit.is_a_layer else _BUFFER  # a layer may be frozen
        return {Link(name): reason for name in unit.names.values()}

    def _from_one_of(self, pool: list[Unit], unit: Unit, reason: str) -> dict[Link, str]:
        pool = [source for source in pool if source.size == unit.size]
        for source, way in guesses(unit, pool, self._donors, self._target):
            if self._pair.fits(way):
                self.free.remove(source)
                return dict.fromkeys(way, reason)
        return {}

    def remarks(self, unproved: Mapping[Link, str]) -> Iterator[Remark]:
        """Yield the remarks that stop a conversion over guessed pairs, and over random values."""
        layers: dict[str, dict[str, Link]] = {GUESSED: {}, _FRESH: {}}
        for link, reason in unproved.items():
            layers.get(reason, {}).setdefault(self._address(link.to, self._target), link)
        if guessed := layers[GUESSED]:
            pairs = [f"{self._address(v.sources[0], self._source)}={k}" for k, v in guessed.items()]
            yield Remark(
                Code.GUESSED_ORDER,
                f"No run reached {first_few(list(guessed), 4)}, and no name tells their sources.",
                [link.to for link, reason in unproved.items() if reason == GUESSED],
                "Pass --inputs that reach them, give them the same names in both models, or state "
                f"each pair, as in {' '.join(flag('pair', pair) for pair in pairs[:4])}",
            )
        if fresh := layers[_FRESH]:
            units = [self._target.holders[link.to] for link in fresh.values()]
            yield Remark(
                Code.FRESH_WEIGHTS,
                f"No run reached {first_few(list(fresh), 4)}, and no layer of the source is paired "
                "with them, so they would keep their random values.",
                [link.to for link, reason in unproved.items() if reason == _FRESH],
                "\n".join(self._advice(unit) for unit in units[:4]),
            )

    def _advice(self, unit: Unit) -> str:
        address = unit.address
        if named := namesakes(unit, self.free, {}):
            shapes = (
                f"{boxes.show(named[0].shape)} in the source, and {boxes.show(unit.shape)} here"
            )
            return f"{address} is {shapes}. To keep its rows, pass {flag('resize', address)}"
        if fitting := likely_holders([unit], self.free).get(unit):
            names = first_few([source.address for source in fitting], 3)
            return f"The source's {names} may hold the values of {address}: {WRITE_A_MAPPING}."
        return f"If {address} is new, pass {flag('reinit', address)}"

    @staticmethod
    def _address(name: str, model: Traced) -> str:
        """Return a tensor's layer as a flag names it, or the tensor if it is in none."""
        return unit.address if (unit := model.holders.get(name)) else name


def _numbered_alike(source: list[str], target: list[str]) -> bool:
    """Return whether two names have the same first two numbers, of block and expert."""
    return all(a == b for a, b in zip(source[:2], target[:2]))


def partly_reached(steps: Sequence[Step]) -> dict[str, str]:
    """Return the target's stacks that hold an expert which the source never ran."""
    return {
        link.to: _PARTLY
        for step in steps
        if step.option and any(source.time is None for source in step.option.sources)
        for link in step.way
    }


def unused(
    source: Traced, tensors: Mapping[str, Tensor], links: Sequence[Link], dropped: Collection[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the reason for dropping each unread source tensor, and the copies among them."""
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
    """Return the tensor that this one is tied to, or the embedding that it is a copy of."""
    if (first := source.first_names.get(name)) in used:
        return first
    tables: list[Unit] = [unit for unit in source.units if unit.is_table and unit.name in used]
    alike = (unit.name for unit in tables if unit.shape == tensors[name].shape)
    return next((table for table in alike if are_equal(tensors[table], tensors[name])), None)


def second_names(target: Traced, links: Sequence[Link]) -> Iterator[Link]:
    """Yield a link again for each further name that the target's file gives its tensor."""
    by_name = {link.to: link for link in links}
    for name, first in target.first_names.items():
        if name not in by_name and first in by_name:
            yield by_name[first]._replace(to=name)
