"""How long a sequence must be before a model's window, or its rotary scaling, changes anything."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..common.names import is_library, matches
from ..planning.plan import Plan
from ..registry.model_options import config_words, options_of
from ..tensors import tree
from .live_model import Side
from .request import ModelRequest

Numbers = Iterable[tuple[str, Any]]  # settings, by the last level of their names
MOST_TOKENS = 9000  # past Llama 3's range of 8,192; a user may ask for more
_REACHED = 12  # by the usual batches
_UNDECLARED = 131  # for a user's own code, which may have a window that no name shows
_POSITIONS = re.compile(r"(^|[._/])(pos(ition(al|s)?)?|wpe|pe)([._/]|emb|$)", re.IGNORECASE)


class Reach(NamedTuple):
    """A length, and what it reaches."""

    length: int
    what: str  # "" where nothing is known to need it


def reaches(plan: Plan, request: ModelRequest, sides: Iterable[Side] = ()) -> list[Reach]:
    """The longest first. Those `sides` that no layout describes are asked what they declare."""
    if request.sequence_length is not None:
        length = request.sequence_length
        return [Reach(length, f"the {length:,} tokens of --sequence-length")] if length else []
    if request.inputs or request.input_shape:
        return []
    words = config_words()["reaches"]
    numbers = list(_settings(plan, request))
    for side in sides:
        if side.place and not side.variant:
            globs = [glob for word in words.values() for glob in word]
            numbers += side.ask("declared", globs=globs)["numbers"]
    most = min([*_among(numbers, words["positions"]), *_table_rows(plan)], default=1 << 30)
    found = {size: "window" for size in _among(numbers, words["windows"]) if size + 2 < most}
    found.update(dict.fromkeys(_rotary_ranges(numbers, most), "rotary range"))
    listed = [
        Reach(_past(size, most), f"the {what} of {size:,} tokens")
        for size, what in found.items()
        if size >= _REACHED
    ]
    if request.source_model and not is_library(request.source_model) and most > 2 * _REACHED:
        listed.append(Reach(min(_UNDECLARED, most - 2), ""))
    return sorted(listed, reverse=True)


def _past(size: int, most: int) -> int:
    """Enough tokens more that their absence shows. A scaled range may end past `most`."""
    length = size + max(8, size // 16)
    return min(length, most) if size < most else length


def _settings(plan: Plan, request: ModelRequest) -> Iterator[tuple[str, Any]]:
    """The registry's options that matter for this model; or else whatever its config says."""
    if known := plan.known:
        for option in options_of(known.source, known.settings()):
            if option.matters(known.options) or "position" in option.name:
                yield option.name, known.options[option.name]
        yield "max_position_embeddings", known.settings().get("positions")
        return
    config = request.arguments.config
    for path, value in tree.leaves(dict(config)):
        is_off = path[-1:] == ("sliding_window",) and config.get("use_sliding_window") is False
        if path and not is_off:
            is_rotary = len(path) > 1 and "rope" in str(path[0]) and path[-1] in ("type", "factor")
            yield f"rope_{path[-1]}" if is_rotary else str(path[-1]), value


def _among(numbers: Numbers, globs: list[str]) -> list[int]:
    return [
        value
        for name, value in numbers
        if type(value) is int and value > 0 and any(matches(name, glob) for glob in globs)
    ]


def _table_rows(plan: Plan) -> list[int]:
    """On a GPU, a position past the end of its table would end the process."""
    if plan.known:
        return []
    shapes = (v.tensor.shape for n, v in plan.parity.source_values.items() if _POSITIONS.search(n))
    return [max(shape[:-1]) for shape in shapes if len(shape) > 1]


def _rotary_ranges(numbers: Numbers, most: int) -> list[int]:
    """The length that a model was trained on, where its rotary angles are scaled beyond that."""
    named = dict(numbers)
    if stated := _among(numbers, config_words()["reaches"]["rotary"]):
        return stated
    kind, factor = named.get("rope_type") or "default", named.get("rope_factor")
    if kind == "default" or not _among(numbers, config_words()["reaches"]["positions"]):
        return []
    is_stretched = kind == "linear" and isinstance(factor, (int, float)) and factor > 1
    return [int(most / factor) if factor and is_stretched else most]
