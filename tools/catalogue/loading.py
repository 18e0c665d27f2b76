"""Records how transformers renames and joins a file's tensors as it loads them."""

from __future__ import annotations

import multiprocessing
from contextlib import suppress
from typing import Any

from transformers import conversion_mapping, core_model_loading

from .libraries import LIBRARIES, on_meta

_PLAIN = ("WeightRenaming", "PrefixChange", "WeightConverter")
_ACTIONS = {
    (): "rename",
    ("MergeModulelist",): "stack",
    ("MergeModulelist", "Concatenate"): "stack",
    ("Chunk",): "split",
}


def _step(transform: Any) -> dict[str, Any]:
    """Return one of the library's transforms as `converter.registry.loading.Step` has it."""
    operations = [
        operation
        for operation in getattr(transform, "operations", ())
        # This one only mends a shape that does not fit, and an update follows the shape.
        if not (isinstance(operation, core_model_loading.Transpose) and operation.check_dims)
    ]
    action = _ACTIONS.get(tuple(type(operation).__name__ for operation in operations), "other")
    is_counted = any(getattr(operation, "num_shards_attribute", None) for operation in operations)
    step = {
        "action": action if type(transform).__name__ in _PLAIN and not is_counted else "other",
        "sources": [_as_matched(pattern) for pattern in transform.source_patterns],
        "targets": transform.target_patterns,
    }
    if action in ("stack", "split"):
        step["axis"] = operations[-1].dim
    if transform.scope_prefix is not None:
        scope = f"{transform.scope_prefix}.".lstrip(".")
        step["scopes"] = [f"{transform.base_model_prefix}.{scope}".lstrip("."), scope]
    return step


def _as_matched(pattern: str) -> str:
    """The library reads `*.` as an expert's number, and ends a match at the end of a word."""
    return pattern.replace("*.", r".*\.") + r"(?!\w)" * pattern[-1].isalnum()


def _of_type(model_type: str) -> dict[str, Any]:
    """Return the distinct lists of steps that the type's classes have."""
    lists, is_transposed = [], False
    for model_class, build in LIBRARIES["transformers"].builders(model_type):
        find = conversion_mapping.get_checkpoint_conversion_mapping
        transforms = find(model_class.__name__) or find(model_type) or []
        with suppress(Exception):  # a built model adds the steps of its towers
            model = on_meta(build)
            transforms = conversion_mapping.get_model_conversion_mapping(model, add_legacy=False)
            is_transposed |= any(getattr(module, "is_transposed", 0) for module in model.modules())
        if (steps := [_step(transform) for transform in transforms]) and steps not in lists:
            lists.append(steps)
    fields = {"classes": lists, "has_transposed_experts": is_transposed}
    return {key: value for key, value in fields.items() if value}


def loading_by_type() -> dict[str, Any]:
    """Return the steps that every type has, and each type's own."""
    names = sorted(LIBRARIES["transformers"].types())
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=40) as pool:
        types = {name: steps for name, steps in zip(names, pool.imap(_of_type, names)) if steps}
    shared = conversion_mapping.get_checkpoint_conversion_mapping("legacy")
    return {"shared": [_step(transform) for transform in shared], "types": types}
