"""The config and tokenizer files of a folder output."""

from __future__ import annotations

import json
from typing import Any

from ..core.blobs import Blob, Bytes
from ..core.dtypes import parse_cast_target
from ..core.options import Options
from ..formats.model_folder import COMPANIONS
from ..mapping.configs import model_config
from ..mapping.plan import Plan
from ..mapping.settings import MissingSetting
from .destination import Destination
from .opened import Opened


def companions_of(
    source: Opened, plan: Plan, destination: Destination, options: Options
) -> dict[str, Blob]:
    if not destination.is_folder or destination.format.name == "oneflow-snapshot":
        return {}
    checkpoint, found = source.checkpoint, {}
    # Beside a lone file they may be another model's, unless its config fits the weights.
    if checkpoint.folder and (checkpoint.is_folder or plan.config):
        found = {name: blob for name in COMPANIONS if (blob := checkpoint.folder.file(name))}
    own = checkpoint.config if "config.json" in found else {}
    config = dict(_new_config(plan, destination, has_own=bool(own)) or own)
    if destination.is_hub and not config:
        plan.warnings.append(
            "No config.json is written: the source has none, and none can be made."
        )
    if options.dtype:
        name = parse_cast_target(options.dtype).name
        config.update({key: name for key in ("dtype", "torch_dtype") if key in config})
    if config != own:
        found["config.json"] = Bytes(json.dumps(config, indent=2).encode() + b"\n", "config.json")
    return found


def _new_config(plan: Plan, destination: Destination, has_own: bool) -> dict[str, Any] | None:
    """Where the target's library wants a config, and the source's will not do."""
    source, target = plan.source, plan.target
    if (
        not (source and target and target.document.get("writes_config"))
        or destination.format.is_folder
    ):
        return None
    if has_own and (str(source), source.head) == (str(target), target.head):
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
            "No config lay beside the source. The one written has the right sizes, and the "
            "library's defaults for what weights do not show (activation, epsilon)."
        )
    return config
