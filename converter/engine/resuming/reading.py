"""Finds the optimizer's state, the scheduler's position and the epoch of a source."""

from __future__ import annotations

import math
import os
import re
import struct
from collections.abc import Iterator
from typing import Any

from ...core import tree
from ...core.errors import MappingError, SourceError, listed
from ...core.names import unwrapped
from ...core.tensor import Tensor
from ...formats.opening import open_checkpoint
from ..opened import Opened
from . import numbering
from .state import POSITION, SLOTS, Group, Schedule, Training

_PADDLE_SLOT = re.compile(
    r"(.+?\.[a-z]+_\d+|.+)(?:_fp32_master_\d+)?_(velocity|moment1|moment2|moment2_max|beta[12]_pow_acc)_\d+"
)
_PLATEAU = ("best", "num_bad_epochs", "num_bad_steps", "cooldown_counter")
_SETTLED_STEPS = 100_000  # by then Adam's corrections are 1, and Paddle's powers have underflowed
_ONLY = "--with-optimizer carries the state of SGD, Adam and AdamW."


def _dicts(node: Any, path: tree.Path = ()) -> Iterator[tuple[tree.Path, dict[Any, Any]]]:
    if isinstance(node, dict):
        yield path, node
    for key, value in tree.children(node) if len(path) < 3 else ():
        yield from _dicts(value, (*path, key))


def _is_paddles(node: dict[Any, Any]) -> bool:
    return "LR_Scheduler" in node or any(
        isinstance(k, str) and _PADDLE_SLOT.fullmatch(k) for k in node
    )


def optimizers_in(root: Any) -> list[tuple[tree.Path, dict[Any, Any]]]:
    return [
        (path, node) for path, node in _dicts(root) if "param_groups" in node or _is_paddles(node)
    ]


def read_training(source: Opened, path: str | None, given: dict[str, Any]) -> Training:
    checkpoint, roots = source.checkpoint, [source.checkpoint.tree]
    stem = os.path.splitext(next(iter(checkpoint.paths), ""))[0]
    beside = [f"{stem}.pdopt", f"{stem}.pdstates"] if checkpoint.format == "paddle" else []
    for other in [path] if path else filter(os.path.isfile, beside):
        roots.append((opened := open_checkpoint(other)[0]).tree)
        checkpoint.reads.update(opened.reads)
    found = [entry for root in roots[bool(path) :] for entry in optimizers_in(root)]
    if not found:
        raise SourceError(
            f"{path or checkpoint.label}: it holds no optimizer state.",
            "If that was saved in another file, pass --optimizer FILE.",
        )
    results, errors = [], []
    for place, node in found:
        try:
            training = (
                _read_paddle(node, source, given)
                if _is_paddles(node)
                else _read_numbered(node, source)
            )
        except MappingError as error:
            errors.append(error)
            continue
        except (TypeError, LookupError, AttributeError, ValueError):
            raise SourceError(
                f"{checkpoint.label}: its optimizer state makes no sense.", _ONLY
            ) from None
        training.keys["optimizer"] = place[0] if len(place) == 1 else "optimizer"
        results.append(training)
    if len(results) > 1:
        raise MappingError(
            f"{checkpoint.label}: several optimizers fit the selected model:\n"
            f"{listed('/'.join(p) for p, _ in found)}",
            "Save the right one in a file of its own, and pass --optimizer FILE.",
        )
    if not results:
        raise errors[0]
    _read_position(results[0], roots)
    return results[0]


def _number(value: Any) -> Any:
    return value.numpy().item() if isinstance(value, Tensor) and value.count == 1 else value


def _read_numbered(node: dict[Any, Any], source: Opened) -> Training:
    tensors, label, state = source.selection.tensors, source.checkpoint.label, node["state"]
    is_oneflow = any("_options" in group for group in node["param_groups"])
    meanings = {word: slot for slot, word in SLOTS["oneflow" if is_oneflow else "torch"].items()}
    entries = [
        [state.get(number) or {} for number in group["params"]] for group in node["param_groups"]
    ]
    settings = [dict(group.get("_options", group)) for group in node["param_groups"]]
    unknown = {key for group in entries for entry in group for key in entry} - {*meanings, "step"}
    # RAdam's state has Adam's names, but it has no amsgrad.
    if unknown or any("amsgrad" not in own and "nesterov" not in own for own in settings):
        raise MappingError(
            f"{label}: its optimizer is of another kind "
            f"({', '.join(sorted(unknown)) or 'by its settings'}).",
            _ONLY,
        )
    if all("param_names" in own for own in settings):
        bare = dict(zip(unwrapped(list(tensors)), tensors)) | {name: name for name in tensors}
        listed_ = iter(unwrapped([name for own in settings for name in own["param_names"]]))
        names = [[bare.get(next(listed_), "") for _ in group] for group in entries]
        if any("" in group for group in names):
            raise MappingError(f"{label}: the optimizer's parameters are not the selected model's.")
    else:
        shapes = [
            [
                next(
                    (t.shape for k, t in entry.items() if k != "step" and isinstance(t, Tensor)),
                    None,
                )
                for entry in group
            ]
            for group in entries
        ]
        names = numbering.names_of(shapes, tensors, label)
    training = Training()
    if len(entries) > 1 and "param_names" not in settings[0]:
        training.warnings.append(
            "The optimizer's groups list no names, so each is taken to follow the model's order."
        )
    for own_names, group, own in zip(names, entries, settings):
        kept = {k: _number(v) for k, v in own.items() if k not in ("params", "param_names")}
        training.groups.append(Group(own_names, kept))
        for name, entry in zip(own_names, group):
            if slots := {meanings[k]: v for k, v in entry.items() if k != "step" and v is not None}:
                training.slots[name] = slots
                training.steps[name] = int(_number(entry.get("step", state.get("step", 0))))
    return training


def _read_paddle(node: dict[Any, Any], source: Opened, given: dict[str, Any]) -> Training:
    tensors, label = source.selection.tensors, source.checkpoint.label
    meanings = {word: slot for slot, word in SLOTS["paddle"].items()}
    by_parameter: dict[str, dict[str, Tensor]] = {}
    for key, value in node.items():
        if isinstance(value, Tensor) and value.count:
            if not (match := _PADDLE_SLOT.fullmatch(key)):
                raise MappingError(f"{label}: its optimizer is of another kind ({key}).", _ONLY)
            by_parameter.setdefault(match[1], {})[match[2]] = value
    own_names = {
        name: source.checkpoint.own_names.get(tensor, "") for name, tensor in tensors.items()
    }
    if strays := by_parameter.keys() - own_names.values():
        raise MappingError(
            f"{label}: the optimizer holds state for {min(strays)}, which is no parameter of this "
            "model.",
            "Save the model and its optimizer in the same run, with paddle.save.",
        )
    training = Training(groups=[Group(numbering.parameters(tensors), {})])
    betas = given.get("beta1", 0.9), given.get("beta2", 0.999)
    for name, own in own_names.items():
        if state := by_parameter.get(own):
            training.slots[name] = {
                meanings[word]: t for word, t in state.items() if word in meanings
            }
            powers = [_number(state[f"beta{n}_pow_acc"]) for n in (1, 2) if "moment1" in state]
            training.steps[name] = _steps(powers, betas, label) if powers else 0
            training.groups[0].settings.update({"betas": betas} if powers else {})
    if "master_weights" in node:
        training.warnings.append("Paddle's float32 master weights are left out.")
    return training


def _steps(powers: list[float], betas: tuple[float, float], label: str) -> int:
    """Paddle counts no steps. It keeps each beta to the power of one more than their number."""
    counts = [
        math.log(power) / math.log(struct.unpack("f", struct.pack("f", beta))[0])
        for power, beta in zip(powers, betas)
        if 1e-36 < power < 1 and 0 < beta < 1
    ]
    if any(abs(count - round(counts[0])) > 0.01 + 1e-3 * count for count in counts):
        raise MappingError(
            f"{label}: Paddle's file does not hold Adam's betas, and its state does not fit "
            f"{betas[0]} and {betas[1]}.",
            "Pass --set beta1=VALUE --set beta2=VALUE.",
        )
    return round(counts[0]) - 1 if counts else _SETTLED_STEPS


def _read_position(training: Training, roots: list[Any]) -> None:
    for root in roots:
        for key, value in tree.children(root) if isinstance(root, dict) else ():
            if isinstance(value, (int, float, str)):
                training.plain[key] = value
    found = [
        (path, node)
        for root in roots
        for path, node in _dicts(root)
        if path and any(isinstance(node.get(word), int) for word in POSITION.values())
    ]
    if not found:
        return
    path, node = found[0]
    rates = (
        node.get("_last_lr") or [node["last_lr"]]
        if "last_lr" in node or node.get("_last_lr")
        else []
    )
    plateau = {key: _number(node[key]) for key in _PLATEAU if key in node}
    position = next(node[word] for word in POSITION.values() if word in node)
    training.schedule = Schedule(position, [float(_number(rate)) for rate in rates], plateau)
    training.keys["scheduler"] = (
        path[0] if len(path) == 1 and path[0] != "LR_Scheduler" else "scheduler"
    )
    if len(found) > 1:
        training.warnings.append(
            f"Of several schedulers, only the position of {'/'.join(path)} is carried. Step the "
            f"others to {position}."
        )
