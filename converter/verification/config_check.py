"""The config that an output carries, held against what its source computes with."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from ..common.errors import MappingError
from ..common.records import Config, Json
from ..common.remarks import Remark
from ..formats.checkpoint import Checkpoint
from ..live_models.findings import Finding
from ..planning.plan import Plan
from ..registry import model_options, presets
from ..registry.known_model import KnownModel
from ..registry.libraries import library_of
from ..registry.model_options import ABSENT, lookup

_NAME = "config.json"
Mismatches: TypeAlias = dict[str, tuple[Any, Any]]  # by key: what it is, and what it ought to be


def lie_together(source: Checkpoint, result: Checkpoint) -> bool:
    """Return whether SRC and DST share a folder, whose small files are then the source's."""
    homes = [
        getattr(checkpoint.folder, "path", checkpoint.label) for checkpoint in (source, result)
    ]
    return homes[0] == homes[1]


def _carried_config(source: Checkpoint, result: Checkpoint) -> Config | None:
    """Return DST's config, or None if it has none of its own, as a lone file has not."""
    if not result.owns_folder or not result.folder or lie_together(source, result):
        return None
    return result.config if result.folder.file(_NAME) else None


class ConfigCheck(NamedTuple):
    """What was found in DST's config."""

    carried: Config | None = None  # the config itself, if DST has one of its own
    findings: Sequence[Finding] = ()
    obstacles: Sequence[Remark] = ()  # unknown keys that only it has, which prevent `forward`


def check_config(
    plan: Plan, source: Checkpoint, result: Checkpoint, trusted: tuple[str, ...]
) -> ConfigCheck:
    """Check DST's config against the source. `trusted` are the keys of --harmless."""
    config, known = _carried_config(source, result), plan.known
    obstacles: list[Remark] = []
    if config is None:
        return ConfigCheck()
    if result.invalid_config:
        return ConfigCheck(config, [Finding(_NAME, result.invalid_config.partition(": ")[2])])
    if presets.is_preset(config) and presets.is_preset(source.config):  # it was copied
        wrong = _against_source(source.config, config)
    elif known and presets.is_preset(config) and (library := library_of(known.target)):
        written = presets.config_of(library, known)
        wanted = {f"config.{key}": value for key, value in written["config"].items()}
        wrong = _against_source({**wanted, "class_name": written["class_name"]}, config)
    elif known and known.target.declared.writes_config:
        wrong = _against_plan(known, config)
        unknown = partial(
            model_options.unknown_keys, known.target, settings=known.settings(), known=known.options
        )
        if known.source.layout is known.target.layout:
            kept = {key: lookup(known.config, key) for key in unknown(known.config)}
            wrong |= _against_source(kept, config)
        added = [key for key in unknown(config) if lookup(config, key) != lookup(known.config, key)]
        obstacles = model_options.about_unknown_keys(added, "The output's config", trusted)
    else:
        wrong = _against_source(source.config, config)
    findings = [
        Finding(_NAME, f"{key} is {_shown(have)}, but the source's model has {_shown(want)}")
        for key, (have, want) in wrong.items()
    ]
    return ConfigCheck(config, findings, obstacles)


def _shown(value: Any) -> str:
    return "missing" if value is ABSENT else f"{json.dumps(value, default=str):.80}"


def _against_source(source: Config, config: Config) -> Mismatches:
    """Return the settings that differ from the source's, for a model that is not known."""
    return {
        key: (lookup(config, key), want)
        for key, want in source.items()
        if lookup(config, key) != want
        and (key == "model_type" or not model_options.is_harmless(key, want))
    }


def _against_plan(known: KnownModel, config: Config) -> Mismatches:
    wrong = _wrong_sizes(known, config)
    read: Json = {}
    for option in model_options.options_of(known.target, known.settings()):
        have = read[option.name] = option.read(config, read)
        want = option.to_write(known.options)
        matters = option.matters(known.options) or option.matters({**known.options, **read})
        matters |= have is None and want != known.options[option.name]  # it misreads a null
        is_expressible = option.can_be(known.options[option.name], known.options)
        if have != want and matters and is_expressible and not option.is_implied:
            wrong[option.keys(known.options)[0]] = have, want
    return wrong


def _wrong_sizes(known: KnownModel, config: Config) -> Mismatches:
    """Return the sizes, model type and class that a config states otherwise than the plan."""
    target, settings = known.target, known.settings()
    architecture = target.architecture.declared
    keys = {**architecture.config_keys, **target.declared.reads_config}
    wanted = {key: settings.get(name) for key, name in keys.items()}
    try:
        written = known.config_for(target, on_trial=True)
    except MappingError:
        written = {}
    wanted.update({key: written.get(key) for key in target.declared.config})
    wrong = {
        key: (have, want)
        for key, want in wanted.items()
        if (have := lookup(config, key)) not in (ABSENT, None, want) and want is not None
    }
    if config.get("model_type") in target.architecture.model_types and "model_type" not in keys:
        wrong.pop("model_type", None)
    elif "model_type" in written and config.get("model_type") not in (None, written["model_type"]):
        wrong["model_type"] = config["model_type"], written["model_type"]
    classes = config.get("architectures")
    expected = [written.get("architectures"), known.config.get("architectures")]
    if target.architecture.other_class(config) and expected[0] and classes not in expected:
        wrong["architectures"] = classes, expected[0]
    # Left out, these would be the library's defaults, which no shape would show to be wrong.
    for name, default in architecture.trial.items():
        config_keys = [key for key in keys if keys[key] == name]
        is_unsaid = all(lookup(config, key) in (ABSENT, None) for key in config_keys)
        if config_keys and is_unsaid and settings.get(name) not in (None, default):
            wrong[config_keys[0]] = ABSENT, settings[name]
    return wrong
