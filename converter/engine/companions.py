"""The config and tokenizer files of a folder output."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..core.blobs import Blob, Bytes
from ..core.checkpoint import Checkpoint
from ..core.dtypes import parse_cast_target
from ..core.errors import MappingError
from ..core.folders import Folder
from ..core.options import Options
from ..formats.model_folder import COMPANIONS, has_weights_suffix, module_folders
from ..mapping import behaviour
from ..mapping.configs import model_config
from ..mapping.plan import Plan
from ..mapping.settings import MissingSetting
from .destination import Destination
from .opened import Opened


@contextmanager
def naming_an_invalid_config(checkpoint: Checkpoint) -> Iterator[None]:
    """A setting may be missing only because the config cannot be read."""
    try:
        yield
    except MissingSetting as missing:
        if checkpoint.invalid_config:
            missing.problem += f" {checkpoint.invalid_config}."
            missing.remedy = f"Correct that file, or pass --set {missing.name}=VALUE."
        raise


def is_adapter(checkpoint: Checkpoint) -> bool:
    """Whether the weights are a PEFT adapter's, with its config beside them."""
    is_named = checkpoint.file_name.startswith("adapter_model")
    return is_named and bool(checkpoint.folder and checkpoint.folder.file("adapter_config.json"))


def companions_of(
    source: Opened, plan: Plan, destination: Destination, options: Options
) -> dict[str, Blob]:
    checkpoint, found = source.checkpoint, {}
    has_room = destination.is_folder and destination.format.name != "oneflow-snapshot"
    stages = {} if options.select else _later_stages(checkpoint, plan, has_room)
    if not has_room:
        if is_adapter(checkpoint):
            plan.warnings.append(
                "A single file has no place for adapter_config.json, without which the adapter "
                "cannot be loaded. Write a folder to keep it."
            )
        plan.notes += _settings_to_give(plan)
        return {}
    # Beside a lone file they may be another model's, unless its config fits the weights.
    if checkpoint.folder and (checkpoint.is_folder or plan.config or is_adapter(checkpoint)):
        found = {name: blob for name in COMPANIONS if (blob := checkpoint.folder.file(name))}
        if not stages and module_folders(checkpoint.folder):
            found.pop("modules.json")  # it would name what is not there
    found.update(stages)
    own = checkpoint.config if "config.json" in found else {}
    new = _new_config(plan, destination, has_own=bool(own))
    config = dict(new or own)
    if new is None and not (plan.target and plan.target.document.get("writes_config")):
        plan.notes += _settings_to_give(plan)
    if own and plan.method in ("conventions", "template") and plan.target is None:
        plan.notes.append("config.json is the source's own. The target may want other keys.")
    if destination.is_hub and not config and not is_adapter(checkpoint):
        why = "the source's is invalid" if checkpoint.invalid_config else "the source has none"
        copied = "config.json" in found and checkpoint.invalid_config
        plan.warnings += (
            [] if copied else [f"No config.json is written: {why}, and none can be made."]
        )
    if options.dtype:
        name = parse_cast_target(options.dtype).name
        config.update({key: name for key in ("dtype", "torch_dtype") if key in config})
    if config != own:
        found["config.json"] = Bytes(json.dumps(config, indent=2).encode() + b"\n", "config.json")
    return found


def _later_stages(checkpoint: Checkpoint, plan: Plan, has_room: bool) -> dict[str, Blob]:
    """A sentence-transformers model goes on after its trunk, in subfolders of its own."""
    folder = checkpoint.folder
    if folder is None or not checkpoint.is_folder:
        return {}
    files: dict[str, Blob] = {}
    for stage in module_folders(folder):
        if isinstance(inner := folder.child(stage), Folder):
            files.update({f"{stage}/{n}": b for n in inner.names() if (b := inner.file(n))})
    trained = sorted({name.partition("/")[0] for name in files if has_weights_suffix(name)})
    if trained and not (has_room and plan.convention in (None, "torch")):
        raise MappingError(
            f"{checkpoint.label}: the model goes on in {', '.join(trained)}, whose weights only a "
            "folder for sentence-transformers has a place for.",
            f"Write a folder with --to hf. Or convert each part apart: --select "
            f"{checkpoint.file_name} for the trunk, then --select {trained[0]}",
        )
    if files and not has_room:
        plan.notes.append("The settings of its pooling are left behind; a folder would keep them.")
    return files


def _settings_to_give(plan: Plan) -> list[str]:
    """Where no config is written, whoever builds the target's model has to know these."""
    if plan.target is None or plan.source is None or plan.source.layout is plan.target.layout:
        return []
    config: dict[str, Any] = {}
    for option in behaviour.options_of(plan.target, plan.settings):
        if option.own is not None and option.can_be(plan.options[option.name], plan.options):
            option.write(config, plan.options)
    shown = ", ".join(f"{key} = {json.dumps(value)}" for key, value in config.items())
    return [f"Build the target's model with {shown}."] if config else []


def _new_config(plan: Plan, destination: Destination, has_own: bool) -> dict[str, Any] | None:
    """Where the target's library wants a config, and the source's will not do."""
    source, target = plan.source, plan.target
    if (
        not (source and target and target.document.get("writes_config"))
        or destination.format.is_folder
    ):
        return None
    is_changed = plan.settings.given.keys() - {"head"} or any(
        plan.settings.measured.get(name, value) != value
        for name, value in plan.settings.configured.items()
        if name not in ("tied", "labels")
    )
    if has_own and not is_changed and (str(source), source.head) == (str(target), target.head):
        return None
    try:
        config = model_config(plan, target)
    except MissingSetting as missing:
        if destination.is_hub:
            raise
        plan.notes.append(f"To get a config.json as well, pass --set {missing.name}=VALUE.")
        return None
    if not plan.config:
        plan.warnings.append(
            "No usable config lay beside the source. The one written has the right sizes, and the "
            "library's defaults for what weights do not show (activation, epsilon)."
        )
    return config
