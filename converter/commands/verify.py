"""`verify`: check an output against the plan that made it, or that would have."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

from ..checkpoint.pipelines import Pipeline, find_pipeline, is_local_pipeline
from ..checkpoint.weights import Weights, open_counterpart
from ..common.errors import ConverterError, MappingError, SourceError, UsageError
from ..common.names import unwrapped
from ..common.records import Json
from ..common.remarks import Remark, for_output, limited_check
from ..common.text import plural
from ..formats import known_formats
from ..frameworks import own_process
from ..live_models.findings import Finding
from ..options import Options, Trait
from ..planning.identifying import identify
from ..planning.layouts.match import Match
from ..planning.layouts.translation import as_planned
from ..planning.plan import Plan
from ..planning.request import Inputs
from ..porting.by_running.explaining import ModelsDiffer
from ..reports.pipelines import joined_verifications
from ..reports.verification import Verification
from ..tensors.values import tensors_of
from ..verification.expectation import Expectation, expect, tensors_in
from ..verification.graph_levels import GraphLevels
from ..verification.levels import Levels, LiveLevels, TensorLevels, verdict_of
from ..verification.references.reference import Reference
from ..verification.results import FAILED, LEVELS, Outcome, Verdict, not_run
from . import references
from .check_requests import check_request
from .idle_options import idle_options
from .port_by_running import learnt_plan, save_tensors
from .prepare import Settled, has_both_models, learns, open_inputs, plan_for, settled, target_of

_SAME_FLAGS = (
    "If DST was converted with flags that change the plan, pass the same flags, or --plan with the "
    "file that `convert --save-plan` wrote."
)
_TO_RECORD = " Flags that choose the source go to `record`."


def verify(src: str | None, dst: str | None, options: Options) -> Verification:
    """Check DST against a saved plan, or the one that `convert` makes with these flags."""
    if options.save_plan is not None:
        raise UsageError(
            "--save-plan is for `convert`.", "Add --dry-run there to write only the plan."
        )
    if options.stream:
        raise UsageError("--stream is for `convert`.", "A check needs all of the source at once.")
    src, dst, options = _sides(src, dst, options)
    check_request(options)
    if reference := references.opened(options):
        options = references.with_flags_of(reference, options)
    given = settled(options, dst) if options.plan else Settled(options)
    if src is None:
        assert reference
        return _without_source(reference, dst, given)
    if is_local_pipeline(dst) and not options.select and (pipeline := find_pipeline(src)):
        return verify_pipeline(pipeline, dst, options)
    return verify_opened(open_inputs(src, given.options), src, dst, given, reference)


def verify_pipeline(pipeline: Pipeline, dst: str, options: Options) -> Verification:
    """Check each model of the pipeline DST against the source's."""
    from .pipeline_sources import opened_models, options_for_components

    given, parts = Settled(options_for_components(pipeline, options)), {}
    for name, source in opened_models(pipeline, given.options).items():
        model = f"{dst.rstrip('/')}/{name}"
        parts[name] = verify_opened(Inputs(source), source.checkpoint.label, model, given)
    return joined_verifications(parts, pipeline.path, dst)


def verify_opened(
    inputs: Inputs, src: str, dst: str, given: Settled, reference: Reference | None = None
) -> Verification:
    """Check DST against a source that is open."""
    options = given.options
    result = open_counterpart(dst, options.select)
    if _is_live(dst, options) and learns(options):  # it would agree under any mapping of names
        return _by_learning(inputs, src, result, dst, options)
    try:
        expected = _expectation(inputs, result, given)
    except (MappingError, SourceError) as question:
        if learns(options):
            return _by_learning(inputs, src, result, dst, options)
        if isinstance(question, MappingError) and not options.plan:
            question.remedy = f"{question.remedy}\n{_SAME_FLAGS}".strip()
        raise
    verdict = _verdict(expected, inputs.source, result, dst, options, reference)
    forward = verdict.levels["forward"]
    is_wrong = any(verdict.levels[level].findings for level in LEVELS[:3])
    if is_wrong and learns(options):  # DST may be right, and the files' mapping wrong
        with suppress(ConverterError):
            report = _by_learning(inputs, src, result, dst, options)
            learnt = report["levels"]["forward"]
            is_right = all(report["levels"][level]["status"] != FAILED for level in LEVELS[:3])
            if is_right or (forward.findings and not forward.details.get("layers")):
                return report
            verdict = _with_differences(verdict, learnt.get("differences", ()))
    elif forward.details.get("first_divergence") and has_both_models(options):
        with suppress(ConverterError):  # the search takes no flag that states a mapping
            free = Options.of(options.changes(Trait.LEARN))
            report = _by_learning(inputs, src, result, dst, replace(free, level="forward"))
            verdict = _with_differences(verdict, report["levels"]["forward"].get("differences", ()))
    _require_no_package(verdict, dst, options)
    verdict = _with_advice(verdict, options, "\n".join([*expected.unplanned, _SAME_FLAGS]))
    return _report(verdict, expected.plan, src, inputs.source, dst, result, options)


def _is_live(dst: str, options: Options) -> bool:
    """Return whether DST is only a save of the weights that a live model has."""
    held = own_process.held_for(options.target_model or "")
    return held is not None and held.saved_as == dst


def _with_differences(verdict: Verdict, differences: Sequence[Json]) -> Verdict:
    """Return the verdict with every place at which the models' code differs, if they failed."""
    forward = verdict.levels["forward"]
    if not (differences and forward.findings):
        return verdict
    forward = forward._replace(details={**forward.details, "differences": differences})
    return verdict._replace(levels={**verdict.levels, "forward": forward})


def _require_no_package(verdict: Verdict, dst: str, options: Options) -> None:
    """A model that its framework saved whole has names that no plan foresees."""
    findings = verdict.levels["weights"].findings
    is_package = known_formats.is_a_package(dst)
    if is_package and not options.target_model and any("missing" in f.problem for f in findings):
        raise UsageError(
            f"{dst}: it is a model saved whole, under other names than the source's plan gives.",
            "Check it as it is written, with `convert --verify`, or pass --target-model.",
        )


def _sides(src: str | None, dst: str | None, options: Options) -> tuple[str | None, str, Options]:
    """Return SRC, DST and the options. SRC is None where a reference takes its place."""
    if src and dst and src.lower().endswith(references.SUFFIX) and options.reference in (None, src):
        return None, dst, replace(options, reference=src)
    if options.reference is not None and (dst is None) != (src is None):
        return None, dst or src or "", options
    if src is None or dst is None:
        raise UsageError(
            "verify needs SRC and DST.", "Or pass --reference FILE.wfref, and DST alone."
        )
    return src, dst, options


def _with_advice(verdict: Verdict, options: Options, advice: str) -> Verdict:
    """Return the verdict with `advice` on wrong tensors, unless they have a remedy or a plan."""
    weights = verdict.levels["weights"]
    if options.plan or not weights.findings or weights.remedy is not None:
        return verdict
    return verdict._replace(levels={**verdict.levels, "weights": weights._replace(remedy=advice)})


def _without_source(reference: Reference, dst: str, given: Settled) -> Verification:
    """Check DST against a reference, trying each plan that may have made it."""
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
    _, verdict, plan = min(failed, key=lambda attempt: attempt[0])
    verdict = _with_advice(verdict, options, _SAME_FLAGS + _TO_RECORD)
    return _report(verdict, plan, label, inputs.source, dst, result, options)


def _expectations(
    reference: Reference, inputs: Inputs, result: Weights, given: Settled
) -> Iterator[Expectation]:
    """Yield DST's possible plans: the files' mapping, then ports with DST as the template."""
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
        question.remedy = f"{question.remedy}\n{_SAME_FLAGS}{_TO_RECORD}".strip()
        raise question


def _by_learning(
    inputs: Inputs, src: str, result: Weights, dst: str, options: Options
) -> Verification:
    """Check DST against the mapping that the two models show, with DST as their template."""
    with ExitStack() as stack:
        inputs = inputs._replace(template=inputs.template or result)
        try:
            planned = learnt_plan(inputs, target_of(result.checkpoint, options), options, stack)
        except ModelsDiffer as failure:
            save_tensors(failure, options)
            return _of_different_models(failure, src, inputs.source, dst, result)
        report = verify_conversion(planned.plan, src, inputs.source, dst, options)
    forward = report["levels"]["forward"]
    if forward["findings"] and planned.lesson and (near_miss := planned.lesson.near_miss):
        save_tensors(near_miss, options)
        forward["differences"] = near_miss.differences
    return report


def _of_different_models(
    failure: ModelsDiffer, src: str, source: Weights, dst: str, result: Weights
) -> Verification:
    """Return the report for two models that no mapping makes agree."""
    places = len(failure.differences)
    problem = f"their code differs in {plural(places, 'place')}" if places else failure.problem
    findings, details = (
        [Finding("(the models)", problem.rstrip("."))],
        {"differences": failure.differences},
    )
    forward = Outcome(
        "the models differ, whatever their weights",
        findings,
        details,
        None if places else failure.remedy,
    )
    levels = {
        **dict.fromkeys(LEVELS[:2], not_run("no mapping makes the models agree")),
        "forward": forward,
    }
    report = Verification.of(Verdict(levels, ()), src, dst, "none was found")
    report.add_remarks(source.remarks())
    report.reads = source.checkpoint.reads | result.checkpoint.reads
    return report


def verify_conversion(
    plan: Plan, src: str, source: Weights, dst: str, options: Options
) -> Verification:
    """Check what a conversion has just written, against its own plan."""
    result = open_counterpart(dst, options.select)
    expected, reference = _as_it_is(plan, result), references.opened(options)
    verdict = _verdict(expected, source, result, dst, options, reference)
    return _report(verdict, plan, src, source, dst, result, options)


def _as_it_is(plan: Plan, result: Weights) -> Expectation:
    is_graph = known_formats.by_name(result.checkpoint.format).exported_by
    return expect(plan, result, {} if is_graph else tensors_in(result))


def _expectation(inputs: Inputs, result: Weights, given: Settled) -> Expectation:
    """Return the first candidate's plan that has DST's names, or else the one that comes nearest.

    If the user's own flags give no plan and no layout does either, their error is raised.
    """
    target = target_of(result.checkpoint, given.options)
    if given.saved or known_formats.by_name(result.checkpoint.format).exported_by:
        return _as_it_is(plan_for(inputs, target, given), result)
    actual = tensors_in(result)
    attempts, errors, unplanned = list[Expectation](), list[ConverterError](), []
    for options, layout, is_folder in _candidates(result, given.options, target.is_folder):
        try:
            plan = plan_for(inputs, target._replace(is_folder=is_folder), Settled(options))
        except ConverterError as error:
            errors.append(error)
            if layout:
                unplanned.append(f"DST has the names of {layout.variant}, but: {error}")
            continue
        tensors = actual
        if layout and plan.known:
            tensors = tensors_of(as_planned(layout, plan.known, plan.outputs))
        attempt = expect(plan, result, tensors)
        if not attempt.misses:
            return attempt
        if options is given.options or (layout and plan.known):
            attempts.append(attempt)
    if not attempts:
        raise errors[0]
    bare = dict(zip(unwrapped(list(actual)), actual.values()))  # DST may be in a wrapper
    if len(bare) == len(actual):
        attempts.append(expect(attempts[0].plan, result, bare))
    return min(attempts, key=lambda attempt: len(attempt.misses))._replace(unplanned=unplanned)


def _candidates(
    result: Weights, options: Options, is_folder: bool
) -> Iterator[tuple[Options, Match | None, bool]]:
    """Yield how DST may have been made: the options, DST's layout, and whether as a folder."""
    yield options, None, is_folder
    if options.layout or options.like or options.mapping == "none":
        return
    if options.mapping == "auto":  # it may have kept the source's names
        yield replace(options, mapping="kinds"), None, is_folder
    for match in identify(result.checkpoint, tensors_in(result)):
        keeps_head = is_folder and match.variant.head != "base"
        yield replace(options, layout=str(match.variant.layout)), match, keeps_head


def _verdict(
    expected: Expectation,
    source: Weights,
    result: Weights,
    dst: str,
    options: Options,
    reference: Reference | None,
) -> Verdict:
    request = check_request(options, source.checkpoint, result.checkpoint)._replace(
        reference=reference
    )
    framework = known_formats.by_name(result.checkpoint.format).exported_by
    has_source_model = options.source_model or reference or expected.plan.known or framework
    if options.target_model and not has_source_model:
        from .source_model import source_model_of

        with suppress(ConverterError):  # the forward level then says which flag it lacks
            plan, model = source_model_of(Inputs(source), options)
            models = request.models._replace(source_model=model)
            request = request._replace(models=models, source_plan=plan)
    levels: Levels
    if framework:
        levels = GraphLevels(
            expected.plan, source.checkpoint, result.checkpoint, framework, request
        )
    else:
        kind = LiveLevels if _is_live(dst, options) else TensorLevels
        levels = kind(expected, source.checkpoint, result.checkpoint, request)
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
    """Return the report of a verdict, with the remarks on the source and the options."""
    runs_forward = check_request(options).runs_forward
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
