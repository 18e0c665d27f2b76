"""What a pair of units still leaves open: its kind, which way round, and the order of its rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ...core.errors import UsageError
from ...core.names import split_leaf
from .. import conventions
from ..flags import Flags
from . import pixels, words
from .assembly import layer_kind
from .matching import Match
from .model import Model
from .pairs import Pair, Port, Question
from .questions import described, flag
from .units import PARAMETER, Unit, squeezed


class Details:
    def __init__(self, source: Model, target: Model, flags: Flags, port: Port) -> None:
        self._source, self._target, self._flags, self._port = source, target, flags, port
        self._is_alike = conventions.alike(source.convention.name, target.convention.name)

    def pairs(self, matches: list[Match]) -> list[Pair]:
        pairs = {match: self._pair(match) for match in matches}
        self._reorder_pixels(pairs)
        return list(pairs.values())

    def _said(self, name: str, unit: Unit) -> str | None:
        return self._flags.value_for(name, unit.names[0], self._source.values[unit.names[0]])

    def _ask(
        self, match: Match, text: str, answers: tuple[str, ...], *alternatives: dict[str, Any]
    ) -> None:
        question = Question(
            described(match.source), text, answers, (str(match.target),), alternatives
        )
        self._port.questions.append(question)

    def _pair(self, match: Match) -> Pair:
        source, target = match.source, match.target
        if PARAMETER in source.kinds:
            return self._parameter(match)
        kind = self._kind(match)
        pair = Pair(str(source), str(target), kind, flip=target.names[0] in self._target.turned)
        layer, whole = self._target.by_module[target.module], layer_kind(pair, target.part)
        reading = next(r for r in layer.readings if r.kind.name == whole)
        sizes = {
            name: n
            for name, n in target.sizes.get(whole, {}).items()
            if (name, n) != ("multiplier", 1)
        }
        pair = replace(
            pair, form=self._target.convention.forms[whole].index(reading.form), sizes=sizes
        )
        if kind in ("linear", "embedding"):
            pair = self._interleaved(match, self._oriented(match, pair))
        return pair

    def _stated_flip(self, unit: Unit) -> bool | None:
        return (
            True if self._said("transpose", unit) else False if self._said("keep", unit) else None
        )

    def _kind(self, match: Match) -> str:
        source, target = match.source, match.target
        kinds = [kind for kind, shapes in source.kinds.items() if target.kinds.get(kind) == shapes]
        if kinds != ["linear", "embedding"]:
            named = [k for k in kinds if "conv_transpose" in k and "up" in source.name.words]
            return (named or kinds)[0]
        hints = {words.kind_hint(unit.label) for unit in (source, target)} - {None}
        if len(hints) == 1:
            return str(hints.pop())
        is_same = _turns(self._source, "linear") == _turns(self._target, "linear")
        if not is_same and len(set(source.shape)) == 1 and self._stated_flip(source) is None:
            answers = tuple(flag("kind", f"{source.module}={kind}") for kind in kinds)
            self._ask(match, "a linear layer or an embedding", answers, {"kind": "embedding"})
        return "linear"

    def _oriented(self, match: Match, pair: Pair) -> Pair:
        source, target = match.source, match.target
        if source.part or "/" in target.part:
            return pair
        name = source.names[0]
        turns = (_turns(self._source, pair.kind) != (name in self._source.turned)) != (
            _turns(self._target, pair.kind) != pair.flip
        )
        is_square = len(set(source.shape)) == 1
        if (stated := self._stated_flip(source)) is not None and stated != turns:
            if not is_square:
                raise UsageError(
                    f"--{'transpose' if stated else 'keep'} matches '{name}', which would then not "
                    f"fit the template's {target}.",
                    "Narrow the glob.",
                )
            return replace(pair, flip=not pair.flip)
        unsure = [
            bool(model.turned) and unit.names[0] not in model.turned and not unit.part
            for model, unit in ((self._source, source), (self._target, target))
        ]
        is_open = stated is None and not self._said("kind", source) and unsure[0] != unsure[1]
        if is_open and is_square and pair.kind == "linear":
            text = "square, where other layers lie against their framework's convention"
            self._ask(
                match, text, (flag("keep", name), flag("transpose", name)), {"flip": not pair.flip}
            )
        return pair

    def _interleaved(self, match: Match, pair: Pair) -> Pair:
        """A fused layer's parts lie one after the other, or alternate head by head."""
        source, target = match.source, match.target
        pair = replace(pair, shares=source.shares or target.shares)
        suspects = [
            words.may_interleave(unit.module, model.convention.name) and not unit.part.isalpha()
            for model, unit in ((self._source, source), (self._target, target))
        ]
        is_split = ["/" in source.part, "/" in target.part]
        if not any(is_split):
            return pair
        side = (
            "target_heads"
            if not is_split[0] or (suspects[1] and not suspects[0])
            else "source_heads"
        )
        if stated := self._said("fused", source):
            return _changed(pair, side, _divisor("fused", stated, source, source.shape[0]))
        if any(suspects):
            answers = tuple(flag("fused", f"{source.module}={heads}") for heads in ("1", "HEADS"))
            counts = [n for n in range(2, min(source.shape[0], 129)) if source.shape[0] % n == 0]
            text = "the fused layer's parts lie one after the other, or alternate head by head"
            self._ask(match, text, answers, *({side: count} for count in counts))
        elif (
            note := "Fused layers are taken to hold their parts one after the other."
        ) not in self._port.notes:
            self._port.notes.append(note)
        return pair

    def _parameter(self, match: Match) -> Pair:
        source, target = match.source, match.target
        own = self._source.values[source.module].tensor.shape
        wanted = self._target.values[target.module].tensor.shape
        is_square = len(squeezed(own)) == 2 and len(set(squeezed(own))) == 1
        flip = squeezed(own) != squeezed(wanted)
        if is_square:
            names = f"{source.module} {target.module}"
            is_known = len(own) > 2 or "weight_hh" in names or "weight_ih" in names
            hints = {
                words.kind_hint(name)
                for unit in (source, target)
                for name in (unit.label, split_leaf(unit.label)[0])
            }
            is_known |= "embedding" in hints or words.is_buffer(
                source.module, self._source.values[source.module].tensor
            )
            is_known |= (
                self._is_alike and split_leaf(source.module)[1] == split_leaf(target.module)[1]
            )
            if (stated := self._stated_flip(source)) is None and not is_known:
                answers = (flag("keep", source.module), flag("transpose", source.module))
                self._ask(
                    match,
                    "square, and in no layer that tells its way round",
                    answers,
                    {"flip": True},
                )
            flip = bool(stated)
        if target.module in self._target.turned:
            flip, wanted = not flip, wanted[::-1]
        made = squeezed(own)[::-1] if flip else own
        return Pair(
            source.module,
            target.module,
            PARAMETER,
            shape=None if made == wanted else wanted,
            flip=flip,
        )

    def _reorder_pixels(self, pairs: dict[Match, Pair]) -> None:
        models = self._source, self._target
        if models[0].convention.channels_last == models[1].convention.channels_last:
            return
        kinds = {match: pair.kind for match, pair in pairs.items()}
        found = {(seam.pair, seam.field): seam for seam in pixels.seams(kinds, *models)}
        for match, field in [
            (m, f) for m in pairs if kinds[m] == "linear" for f in ("flatten", "unflatten")
        ]:
            seam, stated = found.get((match, field)), self._said(field, match.source)
            if not seam and not stated:
                continue
            size = pixels.width(match, "linear", "in" if field == "flatten" else "out")
            channels = (
                seam.channels[0]
                if seam and not stated
                else _divisor(field, stated or "", match.source, size)
            )
            affected = [match, *pixels.norms_at(match, field, kinds, *models)]
            for own in affected:
                pairs[own] = _changed(pairs[own], field, channels)
            if stated or not seam:
                continue
            verb = "reads" if field == "flatten" else "makes"
            image = f"a flattened image of {channels} channels"
            answers = tuple(
                flag(field, f"{match.source.module}={count}") for count in (channels, 1)
            )
            question = Question(
                described(match.source),
                f"it {verb} {image}, or it does not",
                answers,
                tuple(str(own.target) for own in affected),
                tuple({field: count} for count in (1, *seam.channels[1:])),
            )
            (self._port.presumed if seam.is_shown else self._port.questions).append(question)
            if seam.is_shown:
                self._port.notes.append(
                    f"{match.source} {verb} {image}, as the Keras model's layers show, so its rows "
                    f"are reordered. If a model moves the channels itself, pass {answers[1]}"
                )


def _changed(pair: Pair, field: str, value: int) -> Pair:
    change: Callable[..., Pair] = replace
    return change(pair, **{field: value})


def _turns(model: Model, kind: str) -> bool:
    return bool(model.convention.forms[kind][0][0].recipe.pattern)


def _divisor(name: str, text: str, unit: Unit, size: int) -> int:
    if not text.isdecimal() or not int(text) or size % int(text):
        raise UsageError(f"--{name}: '{unit}' has {size} rows there, which {text} does not divide.")
    return int(text)
