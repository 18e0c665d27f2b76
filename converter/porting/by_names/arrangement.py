"""Settles each pair's layer kind, its orientation and the order of its rows, or asks about them."""

from collections.abc import Callable
from dataclasses import replace
from math import prod

from ...common.errors import UsageError
from ...common.names import split_leaf
from ...common.remarks import Code, Remark
from ...common.text import flag
from ...planning.flags import Flags, stated_divisor
from ...planning.layers.model import FileModel
from ...planning.links.pairs import PARAMETER, Pair, layer_kind
from ...registry import conventions, words
from ...tensors.boxes import Shape, squeezed
from ..axes import axis_orders, is_movement
from . import image_seams
from .assignment import Partners
from .image_seams import Seam
from .inference import Inference, PairingQuestion
from .questions import described
from .units import NamedUnit

_ONE_AFTER_THE_OTHER = Remark(
    Code.MAPPING, "Fused layers are taken to hold their parts one after the other."
)


class Arrangement:
    """Settles each pair from the shapes and the flags, or adds a question to the port."""

    def __init__(
        self, source: FileModel, target: FileModel, flags: Flags, inference: Inference
    ) -> None:
        self._source, self._target, self._flags, self._inference = source, target, flags, inference
        self._moves_channels = source.convention.channels_last != target.convention.channels_last
        self._is_alike = conventions.alike(source.convention.name, target.convention.name)

    def pairs(self, matches: list[Partners]) -> list[Pair]:
        """Return a complete pair for each two partners."""
        pairs = {match: self._pair(match) for match in matches}
        self._reorder_pixels(pairs)
        return list(pairs.values())

    def _said(self, name: str, unit: NamedUnit) -> str | None:
        return self._flags.value_for(name, unit.names[0], self._source.values[unit.names[0]])

    def _ask(self, match: Partners, text: str, answers: tuple[str, ...]) -> None:
        question = PairingQuestion(described(match.source), text, answers, (str(match.target),))
        self._inference.questions.append(question)

    def _pair(self, match: Partners) -> Pair:
        """Return the pair for two partners, as far as it does not depend on its neighbours."""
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

    def _stated_flip(self, unit: NamedUnit) -> bool | None:
        """Return True for --transpose, False for --keep, and None if the user says neither."""
        if self._said("transpose", unit):
            return True
        return False if self._said("keep", unit) else None

    def _kind(self, match: Partners) -> str:
        source, target = match.source, match.target
        kinds = [kind for kind, shapes in source.kinds.items() if target.kinds.get(kind) == shapes]
        if kinds != ["linear", "embedding"]:
            named = [k for k in kinds if "conv_transpose" in k and "up" in source.name.words]
            self._doubt_direction(match, (named or kinds)[0], kinds)
            return (named or kinds)[0]
        hints = {words.kind_hint(unit.label) for unit in (source, target)} - {None}
        if len(hints) == 1:
            return str(hints.pop())
        is_same = self._source.convention.turns("linear") == self._target.convention.turns("linear")
        if not is_same and len(set(source.shape)) == 1 and self._stated_flip(source) is None:
            answers = tuple(flag("kind", f"{source.module}={kind}") for kind in kinds)
            self._ask(match, "a linear layer or an embedding", answers)
        return "linear"

    def _doubt_direction(self, match: Partners, taken: str, kinds: list[str]) -> None:
        """Ask about a square convolution whose values depend on whether it is a transposed one."""
        rivals = [kind for kind in kinds if ("transpose" in kind) != ("transpose" in taken)]
        if not rivals or match.source.shape[0] != match.source.shape[1]:
            return
        sides = self._source.convention, self._target.convention
        stores_alike = {side.forms[taken][0] == side.forms[rivals[0]][0] for side in sides}
        if len(stores_alike) > 1 and "transpose" not in match.source.label.lower():
            answers = tuple(
                flag("kind", f"{match.source.module}={kind_name}")
                for kind_name in (taken, rivals[0])
            )
            text = "a plain or a transposed convolution"
            question = PairingQuestion(described(match.source), text, answers, (str(match.target),))
            self._inference.direction_questions.append(question)

    def _oriented(self, match: Partners, pair: Pair) -> Pair:
        """Apply --transpose or --keep to a matrix, or ask if its orientation is in doubt."""
        source, target = match.source, match.target
        if source.part or "/" in target.part:
            return pair
        name = source.names[0]
        turns = (self._source.convention.turns(pair.kind) != (name in self._source.turned)) != (
            self._target.convention.turns(pair.kind) != pair.flip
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
            self._ask(match, text, (flag("keep", name), flag("transpose", name)))
        return pair

    def _interleaved(self, match: Partners, pair: Pair) -> Pair:
        """Settle whether a fused layer's parts are stacked or alternate by head, or ask."""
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
            return _changed(pair, side, stated_divisor("fused", stated, source, source.shape[0]))
        if any(suspects):
            answers = tuple(flag("fused", f"{source.module}={heads}") for heads in ("1", "HEADS"))
            text = "the fused layer's parts lie one after the other, or alternate head by head"
            self._ask(match, text, answers)
        elif _ONE_AFTER_THE_OTHER not in self._inference.remarks:
            self._inference.remarks.append(_ONE_AFTER_THE_OTHER)
        return pair

    def _parameter(self, match: Partners) -> Pair:
        """Return the pair for a tensor in no layer, whose orientation no convention gives."""
        source, target = match.source, match.target
        source_shape = self._source.values[source.module].tensor.shape
        wanted = self._target.values[target.module].tensor.shape
        if prod(source_shape) != prod(wanted):  # it is to be resized
            return Pair(source.module, target.module, PARAMETER)
        if len(squeezed(source_shape)) > 1 and (
            len(source_shape) > 2 or self._said("axes", source)
        ):
            return self._reordered(match, source_shape, wanted)
        is_square = len(squeezed(source_shape)) == 2 and len(set(squeezed(source_shape))) == 1
        flip = squeezed(source_shape) != squeezed(wanted)
        if is_square:
            names = f"{source.module} {target.module}"
            is_known = "weight_hh" in names or "weight_ih" in names or self._lies_alike(match)
            if (stated := self._stated_flip(source)) is None and not is_known:
                answers = (flag("keep", source.module), flag("transpose", source.module))
                self._ask(match, "square, and in no layer that tells its way round", answers)
            flip = bool(stated)
        if target.module in self._target.turned:
            flip, wanted = not flip, wanted[::-1]
        made = squeezed(source_shape)[::-1] if flip else source_shape
        return Pair(
            source.module,
            target.module,
            PARAMETER,
            shape=None if made == wanted else wanted,
            flip=flip,
        )

    def _lies_alike(self, match: Partners) -> bool:
        """Return whether a loose tensor's axes have one order in both models, as a table's do."""
        units = match.source, match.target
        hints = {words.kind_hint(n) for u in units for n in (u.label, split_leaf(u.label)[0])}
        tensor = self._source.values[match.source.module].tensor
        if self._is_alike and len({split_leaf(unit.module)[1] for unit in units}) == 1:
            return True
        is_table = "embedding" in hints and (len(tensor.shape) < 4 or not self._moves_channels)
        return is_table or words.is_buffer(match.source.module, tensor)

    def _reordered(self, match: Partners, source_shape: Shape, wanted: Shape) -> Pair:
        """Return the pair for a loose tensor of three or more axes, asking if sizes repeat."""
        source, name = match.source, match.source.module
        direction = self._target.convention.channels_last if self._moves_channels else None
        orders = axis_orders(source_shape, wanted, direction) or [tuple(range(len(source_shape)))]
        unmoved = [axes for axes in orders if not is_movement(axes, source_shape)]
        # Between frameworks that put channels alike, a kernel or an image lies alike.
        is_plain = len(source_shape) > 3 and not self._moves_channels
        if stated := self._flags.axes_for(name, self._source.values[name]):
            if squeezed(tuple(source_shape[axis] for axis in stated)) != squeezed(wanted):
                raise UsageError(f"--axes: '{name}' would then not fit {described(match.target)}.")
            orders = [stated]
        elif unmoved and (self._said("keep", source) or is_plain or self._lies_alike(match)):
            orders = unmoved
        if len(orders) > 1:
            answers = tuple(flag("axes", f"{name}={','.join(map(str, o))}") for o in orders[:4])
            text = f"it is in no layer that tells which of its axes is which of {match.target}'s"
            self._ask(match, text, answers)
        axes = orders[0] if is_movement(orders[0], source_shape) else ()
        is_fitting = not orders[1:] and wanted == tuple(
            source_shape[a] for a in axes or range(len(source_shape))
        )
        return Pair(
            name, match.target.module, PARAMETER, shape=None if is_fitting else wanted, axes=axes
        )

    def _reorder_pixels(self, pairs: dict[Partners, Pair]) -> None:
        """Mark the layers that read or make a flattened image, and the norms beside them."""
        if not self._moves_channels:
            return
        kinds = {match: pair.kind for match, pair in pairs.items()}
        found = image_seams.seams(kinds, self._source, self._target)
        seams = {(seam.pair, seam.field): seam for seam in found}
        for match in [match for match in pairs if kinds[match] == "linear"]:
            for field, side in (("flatten", "in"), ("unflatten", "out")):
                if stated := self._said(field, match.source):
                    size = image_seams.width(match, "linear", side)
                    channels = stated_divisor(field, stated, match.source, size)
                    self._mark_image(pairs, kinds, Seam(match, field, [channels], is_shown=True))
                elif seam := seams.get((match, field)):
                    self._ask_about_image(seam, self._mark_image(pairs, kinds, seam))

    def _mark_image(
        self, pairs: dict[Partners, Pair], kinds: dict[Partners, str], seam: Seam
    ) -> list[Partners]:
        """Give a linear layer and its norms the image's channels. Returns those that got them."""
        match, field, channels = seam.pair, seam.field, seam.channels[0]
        norms, doubtful = image_seams.norms_at(match, field, kinds, self._source, self._target)
        if channels > 1 and seam.is_shown:
            for norm in doubtful:
                pairs[norm] = self._doubtful_norm(norm, pairs[norm], field, channels)
        for partners in (match, *norms):
            pairs[partners] = _changed(pairs[partners], field, channels)
        return [match, *norms]

    def _ask_about_image(self, seam: Seam, affected: list[Partners]) -> None:
        """Ask about a possible flattened image, or only note it if the Keras layers show it."""
        source, field, channels = seam.pair.source, seam.field, seam.channels[0]
        verb = "reads" if field == "flatten" else "makes"
        image = f"a flattened image of {channels} channels"
        answers = tuple(flag(field, f"{source.module}={count}") for count in (channels, 1))
        question = PairingQuestion(
            described(source),
            f"it {verb} {image}, or it does not",
            answers,
            tuple(str(partners.target) for partners in affected),
        )
        if not seam.is_shown:
            self._inference.questions.append(question)
            return
        showing = image_seams.with_channels_last(self._source, self._target).convention
        self._inference.presumed.append(question)
        text = (
            f"{source} {verb} {image}, as the {showing.title} model's layers show, so its rows are "
            f"reordered. If a model moves the channels itself, pass {answers[1]}"
        )
        self._inference.remarks.append(Remark(Code.MAPPING, text, [str(source)]))

    def _doubtful_norm(self, match: Partners, pair: Pair, field: str, channels: int) -> Pair:
        if stated := self._said(field, match.source):
            return _changed(
                pair, field, stated_divisor(field, stated, match.source, match.source.shape[0])
            )
        answers = tuple(flag(field, f"{match.source.module}={count}") for count in (channels, 1))
        text = "it normalises the flattened image, or something else of that size"
        self._ask(match, text, answers)
        return pair


def _changed(pair: Pair, field: str, value: int) -> Pair:
    change: Callable[..., Pair] = replace
    return change(pair, **{field: value})
