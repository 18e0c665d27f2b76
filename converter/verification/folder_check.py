"""Holds an output folder's labels, generation settings and preprocessing against its source's."""

import json
from collections.abc import Iterator
from typing import Any

from ..common.records import Config
from ..formats import folder_settings
from ..formats.checkpoint import Checkpoint
from ..formats.folder_settings import GENERATION_DEFAULTS, FolderSettings
from ..live_models.findings import Finding
from ..planning.plan import Plan
from ..registry import presets
from ..tensors.operations import Reinit, Resize
from .config_check import lie_together

_TOKENIZER, _CONFIG = "the tokenizer", "config.json"


def has_its_own_folder(source: Checkpoint, result: Checkpoint) -> bool:
    """Return whether DST has a folder of its own with a config, as a whole model does."""
    return not (lie_together(source, result) or result.embedded) and bool(result.own_file(_CONFIG))


def check_folder(plan: Plan, wanted: FolderSettings, result: Checkpoint) -> list[Finding]:
    """Return a finding for each of the source's settings that DST's folder changes or lacks."""
    if presets.is_preset(result.config):  # it has no place for any of them
        return []
    have = folder_settings.settings_in(result.own_file, result.config)
    known = plan.known
    has_new_rows = any(value.has((Reinit, Resize)) for value in plan.outputs.values())
    findings: list[Finding] = []
    if not has_new_rows and (not known or known.source.head == known.target.head):
        findings += _of_labels(wanted.labels, have.labels)
    if wanted.generation is not None:
        findings += _of_generation(wanted, have, result)
    findings += _of_chat_templates(wanted.chat_templates, have.chat_templates)
    findings += _changed("the preprocessor", wanted.preprocessing, have.preprocessing)
    for name in wanted.sentences.keys() & have.sentences.keys():
        findings += _changed(name, wanted.sentences[name], have.sentences[name])
    findings += _of_the_tokenizer(wanted, have, result)
    return findings


def _difference(subject: str, key: str, have: Any, want: Any) -> Finding:
    shown_have, shown_want = (
        f"{json.dumps(value, ensure_ascii=False):.80}" for value in (have, want)
    )
    return Finding(
        subject,
        f"{key} is {'missing' if have is None else shown_have}, but the source has {shown_want}",
    )


def _changed(subject: str, wanted: Config, have: Config) -> list[Finding]:
    if wanted and not have:
        return [Finding(subject, "the source has one, and the output none")]
    return [
        _difference(subject, key, have.get(key), want)
        for key, want in wanted.items()
        if want is not None and _as_sides(have.get(key)) != _as_sides(want)
    ]


def _as_sides(size: Any) -> Any:
    """Return a square's size as one number, as older files give it."""
    is_square = isinstance(size, dict) and size.keys() == {"height", "width"}
    return size["height"] if is_square and size["height"] == size["width"] else size


def _of_labels(wanted: Config, have: Config) -> Iterator[Finding]:
    """Yield the labels that differ. A config with no names has LABEL_0, LABEL_1 and so on."""
    expected, actual = (_as_dict(labels.get("id2label")) for labels in (wanted, have))
    for number in {**expected, **actual}:
        want, have_label = (labels.get(number, f"LABEL_{number}") for labels in (expected, actual))
        if have_label != want:
            yield _difference(_CONFIG, f"the label {number}", actual.get(number), want)
    expected, actual = (_as_dict(labels.get("label2id")) for labels in (wanted, have))
    for label, want in expected.items():
        if str(actual.get(label, want)) != str(want):
            yield _difference(_CONFIG, f"the id of the label {label}", actual[label], want)
    if (kind := wanted.get("problem_type")) not in (None, have.get("problem_type")):
        yield _difference(_CONFIG, "problem_type", have.get("problem_type"), kind)


def _as_dict(labels: Any) -> dict[str, Any]:
    entries = labels.items() if isinstance(labels, dict) else ()
    return {
        str(key): label for key, label in (enumerate(labels) if type(labels) is list else entries)
    }


def _of_generation(
    wanted: FolderSettings, have: FolderSettings, result: Checkpoint
) -> Iterator[Finding]:
    """Yield the generation settings that differ, after defaults and config.json's token ids."""
    subject = "generation_config.json" if result.own_file("generation_config.json") else _CONFIG
    expected = {**GENERATION_DEFAULTS, **wanted.token_ids, **_stated(wanted.generation)}
    actual = {**GENERATION_DEFAULTS, **have.token_ids, **_stated(have.generation)}
    for key in {**GENERATION_DEFAULTS, **_stated(wanted.generation)}:
        if actual.get(key) != expected[key]:
            yield _difference(
                subject, f"the generation setting {key}", actual.get(key), expected[key]
            )
    for key, want in wanted.token_ids.items():
        if have.token_ids.get(key, want) != want:
            yield _difference(_CONFIG, key, have.token_ids[key], want)


def _stated(settings: Config | None) -> Config:
    return {key: value for key, value in (settings or {}).items() if value is not None}


def _of_chat_templates(wanted: Config, have: Config) -> Iterator[Finding]:
    for name, want in wanted.items():
        subject = "the chat template" + ("" if name == "default" else f" '{name}'")
        if name not in have:
            yield Finding(subject, "the source has one, and the output none")
        elif str(have[name]).strip() != str(want).strip():
            yield Finding(subject, "it is not the source's")


def _of_the_tokenizer(
    wanted: FolderSettings, have: FolderSettings, result: Checkpoint
) -> Iterator[Finding]:
    """Yield the tokenizer's differences. Added tokens may follow the same vocabulary."""
    if wanted.vocabularies and not have.vocabularies:
        yield Finding(_TOKENIZER, "the source has one, and the output none")
    for key, have_value, want in _contradictions(wanted.tokenizer, have.tokenizer):
        yield _difference(_TOKENIZER, key, have_value, want)
    if set(have.vocabularies) <= set(wanted.vocabularies):
        return
    for name, kind, entries in folder_settings.vocabularies_in(result.own_file):
        known = [vocabulary for vocabulary in wanted.vocabularies if vocabulary.kind == kind]
        starts = (
            folder_settings.vocabulary_of(kind, entries[: vocabulary.size]) for vocabulary in known
        )
        if known and set(known).isdisjoint(starts):
            yield Finding(name, f"its {kind} are not the source's, or not in the source's order")


def _contradictions(wanted: Config, have: Config) -> Iterator[tuple[str, Any, Any]]:
    """Yield the keys that both state otherwise. Steps of two types may still do the same."""
    for key, want in wanted.items():
        have_value = have.get(key, want)
        if isinstance(want, dict) and isinstance(have_value, dict):
            if want.get("type") == have_value.get("type"):
                yield from ((f"{key}.{k}", a, b) for k, a, b in _contradictions(want, have_value))
        elif have_value != want and not isinstance(want, list) and None not in (have_value, want):
            yield key, have_value, want
