"""Splits from `Options` the records of the steps that run models, which few conversions have."""

import ast
import glob
import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..common.errors import UsageError
from ..common.records import Config, Json, frozen
from ..formats.checkpoint import Checkpoint
from ..formats.folder_settings import no_files
from ..formats.known_formats import BUILT_IN
from ..live_models.recognising import convention_of_model
from ..live_models.request import ModelArguments, ModelRequest, Trainer, TrainingRequest
from ..options import Options
from ..registry import conventions
from ..tensors.dtypes import COMPUTED, parse_cast_target
from ..verification.results import LEVELS, CheckRequest


def model_request(
    options: Options, source: Checkpoint | None = None, result: Checkpoint | None = None
) -> ModelRequest:
    """Return the options that say how to build, feed and compare the models."""
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,4})?", options.device):
        raise UsageError(
            f"--device {options.device}: it is unknown.", "Use one of auto, cpu, cuda, cuda:N."
        )
    length = options.sequence_length
    return ModelRequest(
        options.device,
        _reference("--source-model", options.source_model),
        _reference("--target-model", options.target_model),
        options.inputs,
        _shape(options.input_shape) if options.input_shape else None,
        _whole_number("seed", options.seed),
        options.number("rtol"),
        options.number("atol"),
        _arguments(options, source.config if source else {}),
        None if options.compute_dtype is None else _computed(options.compute_dtype),
        None if length is None else _whole_number("sequence-length", length),
        options.outputs,
        options.text,
        _files("image", options.image),
        _files("audio", options.audio),
        source.own_file if source else no_files,
        (_tag_of(source), _tag_of(result) or _convention_of(options.to)),
        options.save_tensors is not None,
        _training(options),
    )


def _tag_of(checkpoint: Checkpoint | None) -> str | None:
    return checkpoint.metadata.get("format") if checkpoint else None


def _convention_of(to: str | None) -> str | None:
    return next((known.convention for known in BUILT_IN if known.name == to), None)


def _training(options: Options) -> TrainingRequest:
    source, target = (
        Trainer(
            *(
                _reference(f"--{side}-{part}", getattr(options, f"{side}_{part}")) or ""
                for part in Trainer._fields
            )
        )
        for side in ("source", "target")
    )
    training = TrainingRequest(_whole_number("steps", options.steps or "0"), source, target)
    if (source.optimizer or target.optimizer) and not training.steps:
        raise UsageError("An optimizer needs --steps.", "Say for how many steps to train.")
    if training != TrainingRequest() and options.level not in (None, "backward"):
        raise UsageError("--steps and a loss are for --level backward.", "Leave out --level.")
    return training


def _files(flag: str, paths: tuple[str, ...]) -> tuple[str, ...]:
    """Return the files that a repeatable option names. A folder stands for those in it."""
    files: list[str] = []
    for path in paths:
        inside = sorted(glob.glob(os.path.join(glob.escape(path), "*")))
        if not (found := list(filter(os.path.isfile, [path, *inside]))):
            raise UsageError(f"--{flag}: there is no file {path}.")
        files += found
    return tuple(files)


def _whole_number(flag: str, text: str) -> int:
    if not text.isdecimal() or len(text) > 100:
        raise UsageError(f"--{flag} {text}: it must be a whole number.")
    return int(text)


def _computed(text: str) -> str:
    with suppress(UsageError):
        if (dtype := parse_cast_target(text)) in COMPUTED:
            return dtype.name
    names = ", ".join(computed.name for computed in COMPUTED)
    raise UsageError(f"--compute-dtype {text}: no model computes in that.", f"Use one of {names}.")


def source_convention(source: Checkpoint, options: Options) -> str:
    """Return the convention of the source's tensors, given that --source-model loads them."""
    stored_by = (options.source_convention or "").lower() or source.convention
    stored_by = stored_by or convention_of_model(options.source_model)
    return stored_by or source.usual_convention or conventions.reference()


def _arguments(options: Options, config: Config) -> ModelArguments:
    given: dict[str, Json] = {"": {}, "source": {}, "target": {}}
    for name, text in options.pairs("model_args"):
        side, _, argument = name.strip().rpartition(".")
        if side not in given or not argument.isidentifier():
            raise UsageError(
                f"--model-args {name}={text}: '{name}' is no argument's name.",
                "Write NAME=VALUE, source.NAME=VALUE or target.NAME=VALUE, once for each argument.",
            )
        given[side][argument] = _literal(text.strip())
    return ModelArguments(config, *map(frozen, given.values()))


def _literal(text: str) -> Any:
    """Parse a JSON or Python literal. Any other text is returned as it is."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return json.loads(json.dumps(parse(text)))
    return text


def check_request(
    options: Options, source: Checkpoint | None = None, result: Checkpoint | None = None
) -> CheckRequest:
    """For `verification`."""
    if options.level is not None:
        _require_one_of("level", options.level, LEVELS)
    return CheckRequest(options.level, model_request(options, source, result), options.harmless)


def _require_one_of(flag: str, value: str, known: Sequence[str]) -> None:
    if value not in known:
        raise UsageError(f"--{flag} {value}: it is unknown.", f"Use one of {', '.join(known)}.")


def _reference(flag: str, reference: str | None) -> str | None:
    if not reference:
        return None
    place, _, function = reference.rpartition(":")
    if not place or not re.sub(r"[.-]", "_", function).isidentifier():
        raise UsageError(
            f"{flag} {reference}: it names no function.", "Write FILE.py:FUNCTION, or LIBRARY:NAME."
        )
    if place.endswith(".py") and not os.path.isfile(place):
        raise UsageError(f"{flag}: there is no file {place}.")
    return reference


def _shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9]\d{0,5}([x,][1-9]\d{0,5}){0,5}", text):
        raise UsageError(f"--input-shape {text}: it is not a shape.", "Write it like 2x3x32x32.")
    return tuple(map(int, re.split("[x,]", text)))
