"""Plans `--mapping kinds` for a traced model, whose layers answer what the files leave open."""

import fnmatch
import glob
import re
from contextlib import suppress
from dataclasses import replace

from ..common.errors import MappingError, UsageError
from ..common.remarks import Code
from ..frameworks.child.traces import Trace
from ..options import Options
from ..planning.layers.guessing import guess_convention
from ..planning.plan import Plan
from ..planning.refusals import checked_view
from ..planning.request import Inputs, Target
from ..registry import conventions
from ..tensors.operations import Tie, Transpose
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
_GUESSES = (Code.GUESSED_KIND, Code.LIKELY_KIND)
_MOST_TRIED = 80  # flags that are left out one by one


def plan_by_kinds(
    trace: Trace, loaded: dict[str, Value], inputs: Inputs, target: Target, options: Options
) -> tuple[Plan, Options]:
    """Return the plan, and the options that give it: with as few further flags as it takes."""
    kinds = _live_kinds(trace, loaded)
    if not (options.source_convention or _is_taken_as_traced(inputs, target, options)):
        options = replace(options, source_convention=conventions.reference())
    turns = conventions.convention(target.convention or "").turns("linear")

    def with_flags(stated: dict[str, str]) -> Options:
        kind = tuple(f"{name}={kind}" for name, kind in stated.items() if kind)
        keep = tuple(name for name, kind in stated.items() if not kind)
        return replace(options, kind=(*kind, *options.kind), keep=(*keep, *options.keep))

    def is_right(stated: dict[str, str]) -> bool:
        with suppress(MappingError, UsageError):
            plan = plan_for(inputs, target, Settled(with_flags(stated)))
            made = [own for own in plan.outputs.values() if own.sources and not own.has(Tie)]
            told = [own for own in made if kinds.get(own.sources[0]) in ("linear", "embedding")]
            are_turned = all(
                own.has(Transpose) == (turns and kinds[own.sources[0]] == "linear") for own in told
            )
            return are_turned and not any(remark.code in _GUESSES for remark in plan.remarks)
        return False

    stated = {} if is_right({}) else _as_globs(kinds)
    for name in list(stated)[:_MOST_TRIED]:
        fewer = {other: kind for other, kind in stated.items() if other != name}
        stated = fewer if is_right(fewer) else stated
    return plan_for(inputs, target, Settled(with_flags(stated))), with_flags(stated)


def _is_taken_as_traced(inputs: Inputs, target: Target, options: Options) -> bool:
    """A file that states no convention may have names, such as `gamma`, that suggest another."""
    view = checked_view(inputs, target, planning_request(options))
    guess = view.convention or guess_convention(view.checkpoint, view.values, False).convention
    return conventions.alike(guess or conventions.reference(), conventions.reference())


def _live_kinds(trace: Trace, loaded: dict[str, Value]) -> dict[str, str]:
    """Return the kind of each weight by its name in the file; "" for one that is in no layer."""
    kinds: dict[str, str] = {}
    for tensor in trace.tensors:
        for name in tensor.stored:
            path = max(tensor.paths, key=lambda path: (path == name, path.endswith(name)))
            owner, _, leaf = path.rpartition(".")
            module = trace.modules.get(owner)
            layer, stored = module.layer if module else "", loaded[name].sources
            is_told = _TOLD_BY_NAMES.search(layer) or re.search(_OF_ANOTHER_FORM, f"{path} {name}")
            if stored and layer in _KINDS and leaf == "weight" and not is_told:
                kinds[stored[0]] = _KINDS[layer]
            elif stored and not is_told and not (layer in _KINDS and leaf == "bias"):
                kinds[stored[0]] = ""
    return kinds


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
