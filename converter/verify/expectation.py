"""What DST ought to hold. It may be somebody else's work, in a layout that is not our default."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ..core.errors import ConverterError
from ..core.names import unwrapped
from ..core.options import Options
from ..core.tensor import Tensor
from ..engine.conversion import plan_for
from ..engine.opened import Opened
from ..engine.templates import with_template
from ..formats import registry
from ..mapping import bfloat16
from ..mapping.by_registry import as_planned
from ..mapping.flags import BY_DROP
from ..mapping.plan import Plan
from ..mapping.subject import Target, identify
from .refereeing import referee_for


class Expectation(NamedTuple):
    plan: Plan
    actual: dict[str, Tensor]  # DST's tensors, under the plan's spelling of their names
    spare: dict[str, str]  # what DST may hold or lack without harm, and why


def expect(source: Opened, result: Opened, options: Options) -> Expectation:
    checkpoint, actual = result.checkpoint, dict(result.readable())
    if (checkpoint.convention or checkpoint.usual_convention) == "paddle":
        actual = bfloat16.restored(actual)
    format = registry.by_name(checkpoint.format)
    convention = "keras3" if checkpoint.convention == "keras3" else format.convention
    is_hub = (options.to or "").lower() in registry.HUB_SPELLINGS
    target = Target(convention, "transformers" if is_hub else None, format.name != "safetensors")
    target = with_template(target, options, referee_for(options, insists=False))
    if target.template:
        source.checkpoint.reads.update(target.template.checkpoint.reads)
    attempts: list[Expectation] = []
    failure: ConverterError | None = None
    try:
        attempts.append(_expectation(plan_for(source, target, options), actual, result))
        if not _misses(attempts[0]):
            return attempts[0]
    except ConverterError as error:
        failure = error
    if options.mapping != "none" and not options.layout and not options.like:
        for match in identify(checkpoint, actual):
            try:
                plan = plan_for(source, target, replace(options, layout=str(match.variant.layout)))
                respelled = {name: v.tensor for name, v in as_planned(match, plan).items()}
                attempts.append(_expectation(plan, respelled, result))
            except ConverterError:
                continue
    if attempts and len(bare := dict(zip(unwrapped(list(actual)), actual.values()))) == len(actual):
        attempts.append(_expectation(attempts[0].plan, bare, result))
    if failure and not attempts:
        raise failure
    return min(attempts, key=_misses)


def _expectation(plan: Plan, actual: dict[str, Tensor], result: Opened) -> Expectation:
    spare = dict(result.checkpoint.training_state)
    spare.update(
        {
            name: reason
            for name, reason in plan.dropped.items()
            if reason != BY_DROP and name not in plan.outputs
        }
    )
    held = {value.tensor.identity for name, value in plan.outputs.items() if name in actual}
    spare.update(dict.fromkeys(plan.second_names, "a second name"))
    for name, value in plan.outputs.items():
        is_tie = (
            plan.target is not None and plan.settings.get("tied") and value.tensor.identity in held
        )
        if value.operations == ("default",) or is_tie or "tie" in value.operations:
            spare[name] = "a default, or a tied tensor"
    return Expectation(plan, actual, spare)


def _misses(expectation: Expectation) -> int:
    plan, actual, spare = expectation
    return len((plan.outputs.keys() ^ actual.keys()) - spare.keys())
