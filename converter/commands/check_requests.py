"""Splits from `Options` the records of the steps that run models, which few conversions have."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from ..common.errors import UsageError
from ..live_models.request import ModelRequest
from ..options import Options
from ..verification.results import LEVELS, CheckRequest

_DEVICES = ("auto", "cpu", "cuda")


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
