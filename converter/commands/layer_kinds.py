"""Plans `--mapping kinds` for a traced model, whose layers answer what the files leave open."""

import fnmatch
import glob
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ..codegen.images import flattened_images
from ..common.errors import MappingError, UsageError
from ..common.remarks import Code
from ..frameworks.child.traces import Trace
from ..options import Options
from ..planning.layers.guessing import guess_convention
from ..planning.plan import Plan
from ..planning.refusals import checked_view
from ..planning.request import Inputs, Target
from ..registry import conventions
from ..registry.conventions import Convention
from ..tensors.operations import Reverse, Tie, Transpose
from ..tensors.values import Value
from .prepare import Settled, plan_for
from .requests import planning_request

_KINDS = {
    "Linear": "linear", "Embedding": "embedding",
    "LayerNorm": "layer_norm", "GroupNorm": "group_norm", "PReLU": "prelu", "RMSNorm": "rms_norm",
    **{f"Conv{rank}d": f"conv{rank}d" for rank in (1, 2, 3)},
    **{f"ConvTranspose{rank}d": f"conv_transpose{rank}d" for rank in (1, 2, 3)},
    **{f"InstanceNorm{rank}d": "instance_norm" for rank in (1, 2, 3)},
}  # fmt: skip
_TOLD_BY_NAMES = re.compile("BatchNorm|(LSTM|GRU|RNN)$|MultiheadAttention|NonDynamically")
# The parts of a norm or a mask, and packed attention.
_OF_ANOTHER_FORM = r"parametrizations|\.weight_([guv]|orig|mask)\b|in_proj_"
_DIRECTIONS = ("weight_v", "original1")  # the part of a weight norm with the weight's shape
_GUESSES = (Code.GUESSED_KIND, Code.LIKELY_KIND)
_MOST_TRIED = 40  # more flags are not tried one by one, since each try is a whole plan


class _Flag(NamedTuple):
    """One answer to what the files leave open."""

    option: str
    word: str


_NO_IMAGES = (_Flag("flatten", "*=1"), _Flag("unflatten", "*=1"))  # later flags override these


def plan_by_kinds(
    trace: Trace,
    loaded: dict[str, Value],
    inputs: Inputs,
    target: Target,
    options: Options,
    kept_layers: Collection[str],
) -> tuple[Plan, Options]:
    """Return the plan, and the options that give it: with as few further flags as it takes."""
    kinds, untouched = _live_kinds(trace, loaded, kept_layers)
    if not (options.source_convention or _is_taken_as_traced(inputs, target, options)):
        options = replace(options, source_convention=conventions.reference())
    convention = conventions.convention(target.convention or "")

    def with_flags(flags: list[_Flag]) -> Options:
        changes: dict[str, Any] = {flag.option: getattr(options, flag.option) for flag in flags}
        for option, word in reversed(flags):
            changes[option] = (word, *changes[option])
        return replace(options, **changes)

    def is_right(flags: list[_Flag]) -> bool:
        with suppress(MappingError, UsageError):
            plan = plan_for(inputs, target, Settled(with_flags(flags)))
            is_guessed = any(remark.code in _GUESSES for remark in plan.remarks)
            return not is_guessed and _agrees(plan, convention, kinds, untouched)
        return False

    if is_right([]):
        return plan_for(inputs, target, Settled(options)), options
    flags = [
        _Flag("kind", f"{name}={kind}") if kind else _Flag("keep", name)
        for name, kind in _as_globs(kinds).items()
    ]
    images: list[_Flag] = []
    try:
        plan_for(inputs, target, Settled(with_flags(flags)))
    except MappingError as error:
        # Only where it is asked for, or a later checkpoint could silently lack the answer.
        asked = repr(error.questions)
        images = [
            flag for flag in _about_images(trace, loaded) if flag.word.rpartition("=")[0] in asked
        ]
        flags = [*_NO_IMAGES * convention.channels_last, *images, *flags]
    flags = _fewest(flags, images, is_right)
    return plan_for(inputs, target, Settled(with_flags(flags))), with_flags(flags)


def _fewest(
    flags: list[_Flag], needed: Collection[_Flag], is_right: Callable[[list[_Flag]], bool]
) -> list[_Flag]:
    """Leave out what changes nothing: all flags with one answer at once, and then single ones."""
    for group_of in (lambda flag: (flag.option, flag.word.partition("=")[2]), lambda flag: flag):
        groups = dict.fromkeys(group_of(flag) for flag in flags if flag not in needed)
        for group in groups if len(groups) <= _MOST_TRIED else ():
            fewer = [flag for flag in flags if flag in needed or group_of(flag) != group]
            flags = fewer if is_right(fewer) else flags
    return flags


def _agrees(
    plan: Plan, convention: Convention, kinds: dict[str, str], untouched: Collection[str]
) -> bool:
    """Return whether a plan stores each layer's weight as the live model's layer would have it."""
    planned = {name: pair.kind for pair in plan.parity.layers for name in pair.tensors}
    for name, value in plan.outputs.items():
        source = value.sources[0] if value.sources and not value.has(Tie) else ""
        if source in untouched and planned.get(name):
            return False
        if kind := kinds.get(source):
            rule = convention.forms[kind][0][0]
            is_turned = value.has(Transpose) == convention.turns(kind)
            is_reversed = value.has(Reverse) == bool(rule.recipe.reversed)
            is_a_scale = "norm" in kind or kind == "prelu"
            is_named = name.rpartition(".")[2] == rule.name or not planned.get(name)
            if not (is_named and (is_a_scale or (is_turned and is_reversed))):
                return False
    return True


def _about_images(trace: Trace, loaded: dict[str, Value]) -> list[_Flag]:
    """Return the flags for the linear layers that read a flattened image."""
    return [
        _Flag("flatten", f"{glob.escape(loaded[name].sources[0])}={image.channels}")
        for image in flattened_images(trace)
        for name in trace.tensors[image.weight].stored[:1]
    ]


def _is_taken_as_traced(inputs: Inputs, target: Target, options: Options) -> bool:
    """A file that states no convention may have names, such as `gamma`, that suggest another."""
    view = checked_view(inputs, target, planning_request(options))
    guess = view.convention or guess_convention(view.checkpoint, view.values, False).convention
    return conventions.alike(guess or conventions.reference(), conventions.reference())


def _live_kinds(
    trace: Trace, loaded: dict[str, Value], kept_layers: Collection[str]
) -> tuple[dict[str, str], set[str]]:
    """Return the kind of each weight by its name in the file; "" for one that is in no layer.

    Also returns the tensors of the layers that must stay as they are.
    """
    kinds: dict[str, str] = {}
    untouched: set[str] = set()
    for tensor in trace.tensors:
        for name in tensor.stored:
            path = max(tensor.paths, key=lambda path: (path == name, path.endswith(name)))
            owner, _, leaf = path.rpartition(".")
            module = trace.modules.get(owner.removesuffix(".parametrizations.weight"))
            layer, stored = module.layer if module else "", loaded[name].sources
            if layer.endswith("QuantizableLinear") and "MultiheadAttention" in kept_layers:
                layer = "Linear"
            is_told = _TOLD_BY_NAMES.search(layer) or re.search(_OF_ANOTHER_FORM, f"{path} {name}")
            if stored and layer in kept_layers:
                kinds[stored[0]] = ""
                untouched.add(stored[0])
            elif (stored and layer.startswith("Conv") and leaf in _DIRECTIONS) or (
                stored and layer in _KINDS and leaf == "weight" and not is_told
            ):
                kinds[stored[0]] = _KINDS[layer]
            elif stored and not is_told and not (layer in _KINDS and leaf == "bias"):
                kinds[stored[0]] = ""
    return kinds, untouched


def _as_globs(kinds: dict[str, str]) -> dict[str, str]:
    """Return one glob for the names that differ only in their numbers, where they have one kind."""
    groups: dict[str, dict[str, str]] = {}
    for name, kind in kinds.items():
        pattern = re.sub(r"(?<![^.])\d+(?=\.)", "*", glob.escape(name))
        groups.setdefault(pattern, {})[name] = kind
    globs: dict[str, str] = {}
    for pattern, named in groups.items():
        matched = {kinds[name] for name in fnmatch.filter(kinds, pattern)}
        if len(matched) == 1 and len(named) > 1:
            globs[pattern] = matched.pop()
        else:
            globs.update({glob.escape(name): kind for name, kind in named.items()})
    return globs
