"""`verify`: check an output against the plan that made it, or that would have."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from ..checkpoint.selection import AmbiguousSelection
from ..checkpoint.weights import Weights, open_counterpart
from ..common.errors import ConverterError, MappingError, SourceError, UsageError
from ..common.lazy import on_first_use
from ..common.names import unwrapped
from ..common.remarks import Remark, for_output, limited_check
from ..formats import registry
from ..options import Options
from ..planning.by_registry.translation import as_planned
from ..planning.plan import Plan
from ..planning.recogniser import identify
from ..planning.request import Inputs, Target
from ..reports.verification import Verification
from ..tensors.values import tensors_of
from ..verification.expectation import Expectation, expect, tensors_in
from ..verification.graph_levels import GraphLevels
from ..verification.levels import Levels, TensorLevels, verdict_of
from ..verification.references.reference import Reference
from ..verification.results import Verdict
from . import missing_flags, references
from .check_requests import check_request
from .idle_options import idle_options
from .prepare import Settled, learns, open_inputs, plan_for, settled, target_of

if TYPE_CHECKING:
    from . import learning
else:  # only a check with both models needs the search
    learning = on_first_use("converter.commands.learning")

_SAME_FLAGS = (
    "If DST was converted with flags that change the plan, pass the same ones, or the plan that "
    "`convert --save-plan F` wrote, with --plan F. Those that choose the source go to `record`."
)


def verify(src: str | None, dst: str | None, options: Options) -> Verification:
    """With no saved plan, it plans as `convert` would with the same flags."""
    if options.save_plan is not None:
        raise UsageError(
            "--save-plan is for `convert`.", "Add --dry-run there to write only the plan."
        )
    src, dst, options = _sides(src, dst, options)
    check_request(options)
    if reference := references.opened(options):
        options = references.with_flags_of(reference, options)
    given = settled(options, dst) if options.plan else Settled(options)
    if src is None:
        assert reference
        return _without_source(reference, dst, given)
    options = given.options
    try:
        inputs = open_inputs(src, options)
    except AmbiguousSelection as question:
        _add_advice(question, src, dst, options)
        raise
    result = open_counterpart(dst, options.select)
    try:
        expected = _expectation(inputs, result, given)
    except (MappingError, SourceError) as question:
        if learns(options):
            return _by_learning(inputs, src, result, dst, options)
        _add_advice(question, src, dst, options)
        raise
    verdict = _verdict(expected, inputs.source, result, dst, options, reference)
    if not verdict.ok and learns(options):  # DST may be right, and the files' mapping wrong
        with suppress(ConverterError):
            if report := _by_learning(inputs, src, result, dst, options):
                return report
    if _may_lack_flags(verdict) and not options.plan:
        verdict = _advised(verdict, missing_flags.advice(src, result, options))
    return _report(verdict, expected.plan, src, inputs.source, dst, result, options)


def _sides(src: str | None, dst: str | None, options: Options) -> tuple[str | None, str, Options]:
    """A reference takes the place of SRC, whether it is named there or by its flag."""
    if src and dst and src.lower().endswith(references.SUFFIX) and options.reference in (None, src):
        return None, dst, replace(options, reference=src)
    if options.reference is not None and (dst is None) != (src is None):
        return None, dst or src or "", options
    if src is None or dst is None:
        raise UsageError(
            "verify needs SRC and DST.", "Or pass --reference FILE.wfref, and DST alone."
        )
    return src, dst, options


def _may_lack_flags(verdict: Verdict) -> bool:
    """No flag explains what is wrong with a tokenizer or with labels, which have a remedy."""
    weights = verdict.levels["weights"]
    return bool(weights.findings) and weights.remedy is None


def _advised(verdict: Verdict, remedy: str) -> Verdict:
    weights = verdict.levels["weights"]._replace(remedy=remedy)
    return verdict._replace(levels={**verdict.levels, "weights": weights})


def _without_source(reference: Reference, dst: str, given: Settled) -> Verification:
    """Each plan that DST may have been made by is tried, until one passes."""
    label, options = reference.source.checkpoint.label, given.options
    planning = replace(options, source_model=None)  # nothing can be learnt without it
    inputs = open_inputs(reference.source, planning)
    result = open_counterpart(dst, options.select)
    failed: list[tuple[int, Verdict, Plan]] = []
    for expected in _expectations(reference, inputs, result, given._replace(options=planning)):
        verdict = _verdict(expected, inputs.source, result, dst, options, reference)
        if verdict.ok:
            return _report(verdict, expected.plan, label, inputs.source, dst, result, options)
        failed.append((len(verdict.levels["weights"].findings), verdict, expected.plan))
    _, verdict, plan = min(failed, key=lambda own: own[0])
    if _may_lack_flags(verdict) and not options.plan:
        verdict = _advised(verdict, _SAME_FLAGS)
    return _report(verdict, plan, label, inputs.source, dst, result, options)


def _expectations(
    reference: Reference, inputs: Inputs, result: Weights, given: Settled
) -> Iterator[Expectation]:
    """By the files' own mapping; then, where the user's model can prove it, as a port."""
    options, question, count = given.options, None, 0
    try:
        yield _expectation(inputs, result, given)
        count += 1
    except (MappingError, SourceError) as error:
        question = error
    if learns(replace(options, source_model="recorded")) and not options.like:
        target = target_of(result.checkpoint, options)
        for flags in references.ways_to_pair(reference, result, options):
            with suppress(ConverterError):
                plan = plan_for(inputs._replace(template=result), target, Settled(flags))
                yield _as_it_is(plan, result)
                count += 1
    if question and not count:
        question.remedy = f"{question.remedy}\n{_SAME_FLAGS}".strip()
        raise question


def _by_learning(
    inputs: Inputs, src: str, result: Weights, dst: str, options: Options
) -> Verification:
    """Check DST against the mapping that the two models show, with DST as their template."""
    with ExitStack() as stack:
        inputs = inputs._replace(template=inputs.template or result)
        plan = learning.learnt_plan(
            inputs, target_of(result.checkpoint, options), options, stack
        ).plan
        return verify_conversion(plan, src, inputs.source, dst, options)


def verify_conversion(
    plan: Plan, src: str, source: Weights, dst: str, options: Options
) -> Verification:
    """Check what a conversion has just written, against its own plan."""
    result = open_counterpart(dst, options.select)
    expected, reference = _as_it_is(plan, result), references.opened(options)
    verdict = _verdict(expected, source, result, dst, options, reference)
    return _report(verdict, plan, src, source, dst, result, options)


def _add_advice(question: ConverterError, src: str, dst: str, options: Options) -> None:
    """Planning stopped to ask what the conversion must have been told."""
    if options.plan:
        return
    is_about_the_file = isinstance(question, SourceError)  # which may simply be damaged
    advise = missing_flags.exact_advice if is_about_the_file else missing_flags.advice
    with suppress(ConverterError):
        advice = advise(src, open_counterpart(dst, options.select), options)
        question.remedy = f"{question.remedy}\n{advice}".strip()


def _as_it_is(plan: Plan, result: Weights) -> Expectation:
    is_graph = registry.by_name(result.checkpoint.format).exported_by
    return expect(plan, result, {} if is_graph else tensors_in(result))


def _expectation(inputs: Inputs, result: Weights, given: Settled) -> Expectation:
    """DST may be somebody else's work, in a layout that is not our default, or in a wrapper."""
    options, target = given.options, target_of(result.checkpoint, given.options)
    if given.saved or registry.by_name(result.checkpoint.format).exported_by:
        return _as_it_is(plan_for(inputs, target, given), result)
    actual = tensors_in(result)
    attempts, failure = [], None
    try:
        attempts.append(expect(plan_for(inputs, target, given), result, actual))
        if not attempts[0].misses:
            return attempts[0]
    except ConverterError as error:
        failure = error
    if options.mapping != "none" and not options.layout and not options.like:
        attempts += _in_its_own_layouts(inputs, result, target, options)
    if options.mapping == "auto" and not options.layout and not options.like:
        with suppress(ConverterError):  # it may have kept the source's names
            by_kinds = plan_for(inputs, target, Settled(replace(options, mapping="kinds")))
            if not (attempt := expect(by_kinds, result, actual)).misses:
                return attempt
    if failure and not attempts:
        raise failure
    bare = dict(zip(unwrapped(list(actual)), actual.values()))
    if len(bare) == len(actual):
        attempts.append(expect(attempts[0].plan, result, bare))
    return min(attempts, key=lambda attempt: len(attempt.misses))


def _in_its_own_layouts(
    inputs: Inputs, result: Weights, target: Target, options: Options
) -> Iterator[Expectation]:
    """A plan for each layout that the registry takes DST to have."""
    for match in identify(result.checkpoint, tensors_in(result)):
        in_layout = Settled(replace(options, layout=str(match.variant.layout)))
        with suppress(ConverterError):
            is_folder = target.is_folder and match.variant.head != "base"  # it keeps its own head
            plan = plan_for(inputs, target._replace(is_folder=is_folder), in_layout)
            if plan.known:
                yield expect(plan, result, tensors_of(as_planned(match, plan.known, plan.outputs)))


def _verdict(
    expected: Expectation,
    source: Weights,
    result: Weights,
    dst: str,
    options: Options,
    reference: Reference | None,
) -> Verdict:
    request = check_request(options, source.checkpoint)._replace(reference=reference)
    levels: Levels
    if framework := registry.by_name(result.checkpoint.format).exported_by:
        levels = GraphLevels(
            expected.plan, source.checkpoint, result.checkpoint, framework, request
        )
    else:
        levels = TensorLevels(expected, source.checkpoint, result.checkpoint, request)
    return verdict_of(levels, request, _remarks(expected.plan, source, result))


def _remarks(plan: Plan, source: Weights, result: Weights) -> list[Remark]:
    """Return the remarks that stop such a conversion unless they are accepted."""
    has_config = result.checkpoint.owns_folder and bool(result.checkpoint.config)
    remarks = for_output([*source.remarks(), *plan.remarks], has_config)
    return [remark for remark in remarks if remark.severity == "stop"]


def _report(
    verdict: Verdict,
    plan: Plan,
    src: str,
    source: Weights,
    dst: str,
    result: Weights,
    options: Options,
) -> Verification:
    """The verdict, with what else the user should know."""
    runs_forward = check_request(options).asked_level in (None, "forward")
    report = Verification.of(verdict, src, dst, plan.description)
    report.add_remarks(
        [
            *source.remarks(options.expect_commit),
            *verdict.obstacles,
            *limited_check(verdict.remarks),
            *idle_options(options, runs_forward, runs_models=learns(options)),
        ]
    )
    report.reads = source.checkpoint.reads | result.checkpoint.reads
    return report
