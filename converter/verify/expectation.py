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
from ..formats import registry
from ..mapping.plan import Plan
from ..mapping.planner import Target, identify
from ..mapping.recognition import Match


class Expectation(NamedTuple):
    plan: Plan
    actual: dict[str, Tensor]  # DST's tensors, under the plan's spelling of their names
    spare: dict[str, str]  # what DST may hold or lack without harm, and why


def expect(source: Opened, result: Opened, options: Options) -> Expectation:
    checkpoint, actual = result.checkpoint, dict(result.readable())
    format = registry.by_name(checkpoint.format)
    convention = "keras3" if checkpoint.convention == "keras3" else format.convention
    is_hub = (options.to or "").lower() in registry.HUB_SPELLINGS
    target = Target(convention, "transformers" if is_hub else None, format.name != "safetensors")
    attempts: list[Expectation] = []
    failure: ConverterError | None = None
    try:
        attempts.append(_expectation(plan_for(source, target, options), actual, result))
        if not _misses(attempts[0]):
            return attempts[0]
    except ConverterError as error:
        failure = error
    if options.mapping != "none" and not options.layout:
        for match in identify(checkpoint, actual):
            try:
                plan = plan_for(source, target, replace(options, layout=str(match.variant.layout)))
                attempts.append(_expectation(plan, _respelled(match, plan), result))
            except ConverterError:
                continue
    if attempts and len(bare := dict(zip(unwrapped(list(actual)), actual.values()))) == len(actual):
        attempts.append(_expectation(attempts[0].plan, bare, result))
    if failure and not attempts:
        raise failure
    return min(attempts, key=_misses)


def _respelled(match: Match, plan: Plan) -> dict[str, Tensor]:
    """DST's tensors with its prefix, scope and old spellings turned into the plan's."""
    assert plan.target is not None
    scoped = plan.target.scoped
    names = {name: match.variant.layout.respelled(name) for name in match.values}
    for name, binding, _ in match.found:
        if not binding.modules[0].in_head and names[name].startswith(match.prefix):
            moved = plan.prefix + names[name][len(match.prefix) :]
            names[name] = moved if scoped(moved) in plan.outputs else names[name]
    return {
        scoped(spelled): match.values[name].tensor
        for name, spelled in names.items()
        if name not in match.ignored or name in plan.outputs
    }


def _expectation(plan: Plan, actual: dict[str, Tensor], result: Opened) -> Expectation:
    spare = dict(result.checkpoint.training_state)
    spare.update(
        {
            name: reason
            for name, reason in plan.dropped.items()
            if reason != "by --drop" and name not in plan.outputs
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
