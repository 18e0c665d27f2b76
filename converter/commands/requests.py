"""Splits `Options` into the small, parsed record that each step takes."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from ..common.errors import UsageError
from ..common.records import Json, frozen
from ..live_models.request import ModelRequest
from ..options import Options
from ..planning.request import Answers, Casting, MappingChoice, NameEdits, Request, TemplateFit
from ..registry.settings import parse_value
from ..tensors.dtypes import parse_cast_target
from ..verification.results import LEVELS, CheckRequest
from ..writing.destination import OutputRequest
from ..writing.jobs import OptimizerRequest

# What --set may say of an optimizer, since some frameworks' files hold none of it.
OPTIMIZER_SETTINGS = ("lr", "momentum", "nesterov", "weight_decay", "eps", "beta1", "beta2")
_DEVICES = ("auto", "cpu", "cuda")


def carries_optimizer(options: Options) -> bool:
    """Naming the optimizer's file asks for it too."""
    return bool(options.with_optimizer or options.optimizer)


def _settings(options: Options) -> Json:
    return {name.strip(): parse_value(value.strip()) for name, value in options.pairs("set")}


def planning_request(options: Options) -> Request:
    """For `planning`."""
    settings = _settings(options)
    if carries_optimizer(options):
        settings = {name: own for name, own in settings.items() if name not in OPTIMIZER_SETTINGS}
    choice = MappingChoice(
        options.mapping,
        options.layout,
        options.source_convention,
        frozen(settings),
        options.harmless,
    )
    renames = tuple(options.pairs("rename"))
    names = NameEdits(options.strip_prefix, renames, options.drop, options.add_prefix or "")
    with_values = {name: tuple(options.pairs(name)) for name in Answers._fields[2:]}
    answers = Answers(options.keep, options.transpose, **with_values)
    dtype = parse_cast_target(options.dtype) if options.dtype else None
    casting, fit = (
        Casting(dtype, options.allow_overflow),
        TemplateFit(options.reinit, options.resize),
    )
    return Request(choice, names, answers, casting, fit, folds=not options.no_fold)


def output_request(options: Options) -> OutputRequest:
    """For `writing`."""
    return OutputRequest(options.to, options.shard_bytes, options.fsync, carries_optimizer(options))


def optimizer_request(options: Options) -> OptimizerRequest | None:
    """For `writing`, if training state is to be carried."""
    if not carries_optimizer(options):
        return None
    given = {name: own for name, own in _settings(options).items() if name in OPTIMIZER_SETTINGS}
    for name, value in given.items():
        if isinstance(value, str):
            raise UsageError(f"--set {name}={value}: it must be a number, true or false.")
    return OptimizerRequest(options.optimizer, frozen(given))


def model_request(options: Options) -> ModelRequest:
    """For whichever step runs the models."""
    _require_one_of("device", options.device, _DEVICES)
    if not options.seed.isdecimal():
        raise UsageError(f"--seed {options.seed}: it must be a whole number.")
    return ModelRequest(
        options.device,
        _reference("--source-model", options.source_model),
        _reference("--target-model", options.target_model),
        options.inputs,
        _shape(options.input_shape) if options.input_shape else None,
        int(options.seed),
        options.number("rtol"),
        options.number("atol"),
    )


def check_request(options: Options) -> CheckRequest:
    """For `verification`."""
    if options.level is not None:
        _require_one_of("level", options.level, LEVELS)
    return CheckRequest(options.level, model_request(options), options.harmless)


def _require_one_of(flag: str, value: str, known: Sequence[str]) -> None:
    if value not in known:
        raise UsageError(f"--{flag} {value}: it is unknown.", f"Use one of {', '.join(known)}.")


def _reference(flag: str, reference: str | None) -> str | None:
    if not reference:
        return None
    place, _, function = reference.rpartition(":")
    if not place or not function.replace(".", "_").isidentifier():
        raise UsageError(f"{flag} {reference}: it names no function.", "Write FILE.py:FUNCTION.")
    if place.endswith(".py") and not os.path.isfile(place):
        raise UsageError(f"{flag}: there is no file {place}.")
    return reference


def _shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9]\d{0,5}([x,][1-9]\d{0,5}){0,5}", text):
        raise UsageError(f"--input-shape {text}: it is not a shape.", "Write it like 2x3x32x32.")
    return tuple(map(int, re.split("[x,]", text)))
