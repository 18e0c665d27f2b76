"""Writes a plan as JSON, with a line for each tensor."""

import json
from typing import Any

from ...common.records import Json
from ...formats.checkpoint import Checkpoint
from ...registry.known_model import KnownModel
from ...registry.layouts import Variant
from ...tensors.values import Value
from ..plan import Equality, Parity, Plan, Probe
from ..request import Inputs
from . import fit, remarks
from .steps import encoded

KIND, FORMAT_VERSION = "weightferry plan", 1


def plan_text(plan: Plan, inputs: Inputs, command: Json) -> str:
    """Return a plan's JSON. `command` is stored for the command to run the plan again."""
    source = inputs.source
    files = {"source": source, "mask": inputs.masks, "template": inputs.template}
    document = {
        "kind": KIND,
        "version": FORMAT_VERSION,
        "method": plan.method,
        "description": plan.description,
        "convention": plan.convention,
        "command": command,
        "outputs": {name: _output(value) for name, value in plan.outputs.items()},
        "dropped": dict(plan.losses.dropped),
        "dropped_by_user": sorted(plan.losses.by_user),
        "discarded": plan.losses.trained,
        "equalities": [_equality(equality) for equality in plan.equalities],
        "ties": [_equality(tie) for tie in fit.ties_relied_on(plan, source.selection.tensors)],
        "layer_names": dict(plan.layer_names),
        "models": [[path, dict(names)] for path, names in plan.models.items()],
        "dtype": plan.dtype and plan.dtype.name,
        "quantised": plan.quantised,
        "pairing": {name: dict(value) for name, value in plan.pairing._asdict().items()},
        **remarks.stored(plan.remarks),
        "files": {origin: fit.described(weights) for origin, weights in files.items() if weights},
        "settings": fit.telling_settings(source.checkpoint.config)
        if plan.traits.reads_config
        else None,
        "known": plan.known and _known(plan.known, source.checkpoint),
        "parity": _parity(plan.parity),
    }
    return _laid_out(document, depth=0) + "\n"


def _output(value: Value) -> Json:
    tensor = value.tensor
    about = "; ".join(map(str, value.history)) or "as it is"
    return {
        "dtype": tensor.dtype.name,
        "shape": tensor.shape,
        "about": about,
        "from": encoded(value),
    }


def _equality(equality: Equality) -> Json:
    first, second, is_read = equality
    return {"first": encoded(first), "second": encoded(second), "is_read": is_read}


def _known(known: KnownModel, source: Checkpoint) -> Json:
    found = known.found
    is_the_sources = bool(known.config) and known.config == source.config
    return {
        "architecture": known.source.architecture.name,
        "source": _variant(known.source, known.source_prefix),
        "target": _variant(known.target, known.target_prefix),
        "config": None if is_the_sources else dict(known.config),
        "measured": dict(found.measured),
        "given": dict(found.given),
        "configured": dict(found.configured),
        "options": dict(found.options),
        "stated": sorted(found.stated),
        "shapes": dict(found.shapes),
    }


def _variant(variant: Variant, prefix: str) -> Json:
    choices = variant.choices
    return {
        "layout": variant.layout.name,
        "head": variant.head,
        "choices": choices,
        "prefix": prefix,
    }


def _parity(parity: Parity) -> Json:
    layers = [
        {"kind": kind, "source": _probe(source), "target": _probe(target), "tensors": tensors}
        for kind, source, target, tensors in parity.layers
    ]
    return {
        "source_convention": parity.source_convention,
        "second_names": sorted(parity.second_names),
        "source_values": {name: encoded(value) for name, value in parity.source_values.items()},
        "layers": layers,
        "outputs": parity.outputs,
    }


def _probe(probe: Probe) -> Json:
    if probe.parts == 1:
        return {"module": probe.module}
    fusion = {"groups": probe.recipe.groups, "shares": probe.recipe.shares}
    return {"module": probe.module, "part": probe.part, "parts": probe.parts, **fusion}


def _laid_out(node: Any, depth: int) -> str:
    """Format JSON with one line for each tensor or layer, so that plans can be diffed."""
    if isinstance(node, list) and node and isinstance(node[0], dict):
        entries, brackets = [json.dumps(entry) for entry in node], "[]"
    elif isinstance(node, dict) and node and not {"op", "from"} & node.keys():
        entries = [
            f"{json.dumps(key)}: {_laid_out(child, depth + 1)}" for key, child in node.items()
        ]
        brackets = "{}"
    else:
        return json.dumps(node)
    indent = "\n" + " " * depth
    return f"{brackets[0]}{indent} " + f",{indent} ".join(entries) + indent + brackets[1]
