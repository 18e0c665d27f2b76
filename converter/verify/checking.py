"""Runs the levels in turn, and never lets one that did not run read as a pass."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..core.errors import ConverterError, NotInstalledError, UsageError
from ..core.options import Options
from ..core.selection import AmbiguousSelection
from ..engine.conversion import check_equalities
from ..engine.idle_options import idle_options
from ..engine.opened import Opened, open_weights, reads_of
from ..mapping.plan import Plan
from ..mapping.settings import MissingSetting
from .expectation import expect
from .output_config import carried_config, check_config
from .processes import Refused
from .results import FAILED, LEVELS, NOT_RUN, PASSED, Verification, finding, not_run, outcome
from .weights import check_weights

Level = Callable[[dict[str, Any]], dict[str, Any]]  # takes the results of the levels before it


def check_options(options: Options) -> None:
    """Before a conversion, so that a typing mistake does not wait for its end."""
    from .inputs import parse_shape
    from .models import check_reference

    for flag, value, known in (
        ("level", options.level, (*LEVELS, None)),
        ("device", options.device, ("auto", "cpu", "cuda")),
    ):
        if value not in known:
            raise UsageError(
                f"--{flag} {value}: it is unknown.", f"Use one of {', '.join(filter(None, known))}."
            )
    if not options.seed.isdecimal():
        raise UsageError(f"--seed {options.seed}: it must be a whole number.")
    for flag, reference in (
        ("--source-model", options.source_model),
        ("--target-model", options.target_model),
    ):
        if reference:
            check_reference(flag, reference)
    if options.input_shape:
        parse_shape(options.input_shape)
    options.number("rtol")
    options.number("atol")


def verify(src: str, dst: str, options: Options) -> Verification:
    check_options(options)
    source = open_weights(src, options.select)
    result = _open_result(dst, options.select)
    if result.checkpoint.format == "onnx":
        from .onnx_export import onnx_levels

        plan, checks = onnx_levels(source, dst, options)
    else:
        plan, checks = _levels(source, result, options)
    # Naming a model or its inputs asks for the forward level.
    asked = options.level or (
        "forward" if options.source_model or options.target_model or options.inputs else None
    )
    levels: dict[str, dict[str, Any]] = {}
    for level in LEVELS:
        if asked and LEVELS.index(level) > LEVELS.index(asked):
            levels[level] = not_run("it was not asked for", f"Pass --level {level}.")
        else:
            levels[level] = _attempt(checks[level], levels, is_required=level == asked)
    ran = [level for level in LEVELS if levels[level]["status"] != NOT_RUN]
    if not ran:
        raise NotInstalledError(
            f"No level can run: {levels['load']['summary']}", levels["load"]["remedy"]
        )
    if options.device == "cuda" and "forward" not in ran:
        _require_gpu()
    idle = idle_options(options, asked in (None, "forward"), runs_models=bool(options.like))
    report = Verification(
        ok=all(levels[level]["status"] == PASSED for level in ran),
        source=src,
        destination=dst,
        mapping=plan.description,
        level=ran[-1],
        levels=levels,
        notes=source.notes,
        warnings=[*source.warnings(options.expect_commit), *filter(None, [plan.no_parity]), *idle],
    )
    report.reads = source.checkpoint.reads | result.checkpoint.reads | reads_of(options)
    return report


def _open_result(dst: str, key: str | None) -> Opened:
    """--select is the source's. It applies to DST only where that too holds several models."""
    try:
        return open_weights(dst, "." if key == "." else None)
    except AmbiguousSelection:
        if key is None:
            raise
        return open_weights(dst, key)


def _attempt(check: Level, earlier: dict[str, Any], is_required: bool) -> dict[str, Any]:
    has_failed = any(result["status"] == FAILED for result in earlier.values())
    try:
        return check(earlier)
    except (NotInstalledError, MissingSetting, Refused) as error:
        if is_required and not has_failed:
            raise
        problem = (
            f"the model did not build or run: {error.cause:.300}"
            if isinstance(error, Refused)
            else error.problem
        )
        return not_run(problem, error.remedy)


def _levels(source: Opened, result: Opened, options: Options) -> tuple[Plan, dict[str, Level]]:
    plan, actual, spare = expect(source, result, options)
    of_config = check_config(plan, source.checkpoint, result.checkpoint, options.harmless)
    config = carried_config(source.checkpoint, result.checkpoint)

    def weights(earlier: dict[str, Any]) -> dict[str, Any]:
        try:
            check_equalities(plan, source.checkpoint.label)
        except ConverterError as error:
            return outcome(
                [finding("(tied tensors)", error.problem.rstrip("."))], "a tensor was lost"
            )
        checked = check_weights(plan.outputs, actual, spare)
        if of_config:
            summary = f"{checked['summary']}, but the config is wrong"
            return checked | outcome(of_config + checked["findings"], summary)
        return checked

    def load(earlier: dict[str, Any]) -> dict[str, Any]:
        from .loading import check_load

        loaded = check_load(result.checkpoint)
        if of_config:
            summary = f"{loaded['summary']}, but the config would build another model"
            return loaded | outcome(of_config + loaded["findings"], summary)
        return loaded

    def forward(earlier: dict[str, Any]) -> dict[str, Any]:
        from .forward import check_forward, source_side, target_side

        held = {name: t for name, t in actual.items() if name in plan.outputs or name not in spare}
        sides = (
            source_side(plan, options),
            target_side(plan, options, held, result.checkpoint, config),
        )
        causes = {f["tensor"]: f["cause"] or f["problem"] for f in earlier["weights"]["findings"]}
        checked = check_forward(plan, sides, options, causes)
        if of_config and not checked["findings"]:  # short inputs may not show it
            return checked | outcome(of_config, f"{checked['summary']}, but the config is wrong")
        return checked

    return plan, {"weights": weights, "load": load, "forward": forward}


def _require_gpu() -> None:
    from . import environments, processes
    from .forward import no_gpu

    for framework in environments.FRAMEWORKS:
        try:
            if processes.runner(framework).has_cuda:
                return
        except NotInstalledError:
            continue
    raise no_gpu("any installed framework")
