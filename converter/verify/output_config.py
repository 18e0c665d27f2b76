"""The config that an output carries, held against what its source computes with."""

from __future__ import annotations

import json
from typing import Any

from ..core.checkpoint import Checkpoint
from ..core.errors import MappingError
from ..mapping import behaviour
from ..mapping.behaviour import ABSENT, lookup
from ..mapping.configs import model_config, trial_settings
from ..mapping.layouts import Variant
from ..mapping.plan import Plan
from .results import finding

_NAME = "config.json"


def carried_config(source: Checkpoint, result: Checkpoint) -> dict[str, Any] | None:
    """None where DST has none of its own: beside a lone file, a config may be any model's."""
    homes = [getattr(own.folder, "path", own.label) for own in (source, result)]
    if not result.owns_folder or not result.folder or homes[0] == homes[1]:
        return None
    return result.config if result.folder.file(_NAME) else None


def check_config(
    plan: Plan, source: Checkpoint, result: Checkpoint, trusted: tuple[str, ...]
) -> list[dict[str, str]]:
    """Findings on DST's config. A key that only it has and nobody knows bars the forward level."""
    if (config := carried_config(source, result)) is None:
        return []
    if result.invalid_config:
        is_copy = source.invalid_config and not plan.target
        return [] if is_copy else [finding(_NAME, result.invalid_config.partition(": ")[2])]
    target = plan.target
    if not (target and plan.source and target.document.get("writes_config")):
        wrong = _against_source(source.config, config)
    else:
        wrong = _against_plan(plan, target, config)
        if plan.source.layout is target.layout:
            unknown = behaviour.unknown_keys(target, plan.config, plan.settings, plan.options)
            wrong |= _against_source({key: lookup(plan.config, key) for key in unknown}, config)
        added = behaviour.unknown_keys(target, config, plan.settings, plan.options)
        added = [key for key in added if lookup(config, key) != lookup(plan.config, key)]
        reasons = behaviour.about_unknown_keys(added, "The output's config", trusted)
        plan.no_parity = " ".join(filter(None, [plan.no_parity, *reasons]))
    return [
        finding(_NAME, f"{key} is {_shown(have)}, but the source's model has {_shown(want)}")
        for key, (have, want) in wrong.items()
    ]


def _shown(value: Any) -> str:
    return "missing" if value is ABSENT else f"{json.dumps(value, default=str):.80}"


def _against_source(source: dict[str, Any], config: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """With no knowledge of the model, each setting must simply be the source's."""
    return {
        key: (lookup(config, key), want)
        for key, want in source.items()
        if lookup(config, key) != want
        and (key == "model_type" or not behaviour.is_harmless(key, want))
    }


def _against_plan(
    plan: Plan, target: Variant, config: dict[str, Any]
) -> dict[str, tuple[Any, Any]]:
    wrong = _wrong_sizes(plan, target, config)
    read: dict[str, Any] = {}
    for option in behaviour.options_of(target, plan.settings):
        have = read[option.name] = option.read(config, read)
        want = plan.options[option.name]
        matters = any(option.matters(known) for known in (plan.options, plan.options | read))
        is_expressible = option.can_be(want, plan.options)
        if have != want and matters and is_expressible and not option.is_implied:
            wrong[option.keys(plan.options)[0]] = have, want
    return wrong


def _wrong_sizes(plan: Plan, target: Variant, config: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    architecture, settings = target.architecture.document, plan.settings
    keys = {**architecture.section("config_keys"), **target.document.section("reads_config")}
    wanted = {key: settings.get(name) for key, name in keys.items()}
    with trial_settings(plan, target):
        try:
            written = model_config(plan, target)
        except MappingError:
            written = {}
    wanted.update({key: written.get(key) for key in target.document.section("config")})
    wrong = {
        key: (have, want)
        for key, want in wanted.items()
        if (have := lookup(config, key)) not in (ABSENT, None, want) and want is not None
    }
    if config.get("model_type") in architecture.get("model_types", ()) and "model_type" not in keys:
        wrong.pop("model_type", None)
    elif "model_type" in written and config.get("model_type") not in (None, written["model_type"]):
        wrong["model_type"] = config["model_type"], written["model_type"]
    classes = config.get("architectures")
    expected = [written.get("architectures"), plan.config.get("architectures")]
    if target.architecture.other_class(config) and expected[0] and classes not in expected:
        wrong["architectures"] = classes, expected[0]
    # Left out, these would be the library's defaults, which no shape would show to be wrong.
    for name, default in architecture.section("trial").items():
        own = [key for key in keys if keys[key] == name]
        is_unsaid = all(lookup(config, key) in (ABSENT, None) for key in own)
        if own and is_unsaid and settings.get(name) not in (None, default):
            wrong[own[0]] = ABSENT, settings[name]
    return wrong
