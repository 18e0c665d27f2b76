"""Runs the levels in turn, and never lets one that did not run read as a pass."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial

from ..common.errors import ConverterError, NotInstalledError
from ..common.limits import FREE_EXPANSION
from ..common.parallel import in_background
from ..common.records import frozen
from ..common.remarks import DIFFERING, SETTLED_BY_RUNNING, Code, Remark
from ..formats.checkpoint import Checkpoint
from ..formats.folder_settings import generation_in, settings_in
from ..frameworks.processes import Refused
from ..live_models.findings import CannotRun, Finding, NotEnoughMemory
from ..live_models.live_model import Side, source_side, target_side
from ..live_models.placement import require_a_gpu
from ..live_models.trials import Observed
from ..planning.plan import Plan
from ..registry import conventions
from ..registry.settings import MissingSetting
from . import forward_level, load_level
from .config_check import check_config
from .expectation import Expectation
from .folder_check import check_folder, has_its_own_folder
from .library_load import folder_of, with_library
from .results import FAILED, LEVELS, CheckRequest, Outcome, Verdict, not_run
from .training.backward_level import check_backward
from .usage import OpenedFolder
from .weights_by_reference import against_reference
from .weights_level import check_weights

OTHER_FILES = "the files beside the weights are not the source's"


class Levels:
    """The checks of one output."""

    obstacles: Sequence[Remark] = ()  # why the two libraries' models cannot agree

    @contextmanager
    def getting_ready(self, runs_forward: bool) -> Iterator[None]:
        """Meanwhile, do in the background what the levels after `weights` will need."""
        yield

    def weights(self) -> Outcome:
        """Check that the output holds, bit for bit, what the plan makes of the source."""
        raise NotImplementedError

    def load(self) -> Outcome:
        """Check that the output's framework reads it with its own loader."""
        raise NotImplementedError

    def forward(self) -> Outcome:
        """Check that the two models compute the same."""
        raise NotImplementedError

    def backward(self) -> Outcome:
        """Check that they train alike."""
        raise CannotRun("A graph cannot be trained, so it has no backward level.")


def verdict_of(levels: Levels, request: CheckRequest, remarks: Sequence[Remark]) -> Verdict:
    """Run the levels. One that cannot run raises only if it was asked for and none failed.

    `remarks` are the conversion's. If one says that the models differ, `forward` fails unasked.
    """
    differences = [remark for remark in remarks if remark.code in DIFFERING]
    runs_the_target = request.models.target_model and request.asked_level and request.runs_forward
    if runs_the_target:
        differences = [remark for remark in differences if remark.code not in SETTLED_BY_RUNNING]
    if request.asked_level == "weights":
        return _in_turn(levels, request, differences)
    with levels.getting_ready(request.runs_forward and not differences):
        return _in_turn(levels, request, differences)


def _in_turn(levels: Levels, request: CheckRequest, differences: list[Remark]) -> Verdict:
    asked = request.asked_level
    outcomes: dict[str, Outcome] = {}
    for level, check in zip(LEVELS, (levels.weights, levels.load, levels.forward)):
        if level == "forward" and differences:
            outcomes[level] = _known_to_differ(differences)
            continue
        if asked and LEVELS.index(level) > LEVELS.index(asked):
            outcomes[level] = not_run("it was not asked for", f"Pass --level {level}.")
            continue
        has_failed = any(outcome.status == FAILED for outcome in outcomes.values())
        is_needed = level == asked or (level == "forward" and asked == "backward")
        outcomes[level] = _attempt(check, is_needed, has_failed)
    if asked == "backward":
        may_run = outcomes["forward"].has_run and Verdict(outcomes, ()).ok
        outcomes[asked] = levels.backward() if may_run else not_run("the others must pass first")
    if not any(outcome.has_run for outcome in outcomes.values()):
        load = outcomes["load"]
        raise NotInstalledError(f"No level can run: {load.summary}", load.remedy or "")
    if request.models.needs_gpu and not outcomes["forward"].has_run:
        require_a_gpu(request.models.device)
    return Verdict(frozen(outcomes), levels.obstacles)


def _known_to_differ(remarks: list[Remark]) -> Outcome:
    """Return a failure with no run, since short inputs could agree by chance."""
    findings = [Finding(remark.code.word, remark.text.rstrip(".")) for remark in remarks]
    remedy = "\n".join(dict.fromkeys(remark.remedy for remark in remarks))
    return Outcome("the models are known to differ, so they were not run", findings, remedy=remedy)


def obstacles_of(plan: Plan) -> list[Remark]:
    """Return the plan's remarks on settings that keep the two libraries' models from agreeing."""
    codes = (Code.LOST_SETTING, Code.UNKNOWN_SETTING)
    return [remark for remark in plan.remarks if remark.code in codes]


def _attempt(check: Callable[[], Outcome], is_asked: bool, has_failed: bool) -> Outcome:
    try:
        return check()
    except (NotInstalledError, MissingSetting, Refused) as error:
        if (is_asked or isinstance(error, NotEnoughMemory)) and not has_failed:
            raise
        if isinstance(error, Refused):
            return not_run(f"the model did not build or run: {error.cause:.300}", error.remedy)
        return not_run(error.problem, error.remedy)


def source_of(plan: Plan, request: CheckRequest) -> Side | Observed:
    """Return the source's model, or a reference's recording of it."""
    if request.reference:
        return request.reference.observed_for(plan)
    return source_side(request.source_plan or plan, request.models)


def folder_findings(
    plan: Plan, source: Checkpoint, result: Checkpoint, request: CheckRequest
) -> list[Finding]:
    """Return what is wrong with the files beside DST, if it has a folder of its own."""
    if not has_its_own_folder(source, result):
        return []
    reference = request.reference
    if reference and source is reference.source.checkpoint:
        return check_folder(plan, reference.settings, result)
    return check_folder(plan, settings_in(source.own_file, source.config), result)


class TensorLevels(Levels):
    """Checks an output in any format that holds the plan's tensors under their names."""

    def __init__(
        self, expected: Expectation, source: Checkpoint, result: Checkpoint, request: CheckRequest
    ) -> None:
        self._expected, self._source, self._result = expected, source, result
        self._request, self._models = request, request.models
        self._config = check_config(expected.plan, source, result, request.harmless)
        self.obstacles = [*obstacles_of(expected.plan), *self._config.obstacles]
        self._of_the_folder = folder_findings(expected.plan, source, result, request)
        self._wrong_tensors: Sequence[Finding] = ()
        self._opened: OpenedFolder | None = None
        self._forward: tuple[Side, Outcome]  # the target, and what that level found
        self._source_run: Future[Observed] | None = None  # if it has had a head start

    @contextmanager
    def getting_ready(self, runs_forward: bool) -> Iterator[None]:
        with ExitStack() as stack:
            with suppress(ConverterError):  # each level says for itself why it cannot run
                self._start_loader()
                if runs_forward:
                    plan, sides = self._expected.plan, self._sides
                    self._source_run = forward_level.head_start(plan, sides, self._models, stack)
            runs = [self._source_run] if self._source_run else []
            try:
                yield
            except KeyboardInterrupt:
                runs = []
                raise
            finally:
                wait(runs)

    def _start_loader(self) -> None:
        in_background(partial(load_level.runner_for, self._result))

    def weights(self) -> Outcome:
        try:
            self._expected.plan.check_equalities(self._source.label)
        except ConverterError as error:
            outcome = Outcome(
                "a tensor was lost", [Finding("(tied tensors)", error.problem.rstrip("."))]
            )
        else:
            if reference := self._request.reference:
                outcome = against_reference(self._expected, reference)
            else:
                outcome = check_weights(self._expected)
            outcome = outcome.also(self._config.findings, "the config is wrong")
        self._wrong_tensors = outcome.findings
        if self._of_the_folder and not outcome.findings:
            outcome = outcome._replace(remedy="Convert again, or correct those files.")
        return outcome.also(self._of_the_folder, OTHER_FILES)

    def load(self) -> Outcome:
        outcome = load_level.check_load(self._result)
        outcome = outcome.also(self._config.findings, "the config would build another model")
        known, config = self._expected.plan.known, self._config.carried
        if known and config:
            outcome = with_library(outcome, known, self._result, config)
        if loader := outcome.details.get("opened_with"):
            self._opened = OpenedFolder(
                folder_of(self._result),
                loader,
                generation_in(self._result.own_file, self._result.config),
            )
        return outcome

    @cached_property
    def _sides(self) -> tuple[Side | Observed, Side]:
        """The two models, not yet built. Raises CannotRun if there is none for a side."""
        (plan, actual, spare, _), models = self._expected, self._models
        source = source_of(plan, self._request)
        if self.obstacles and not models.target_model:
            remedies = [
                remark.remedy for remark in self.obstacles if remark.code is Code.UNKNOWN_SETTING
            ]
            raise CannotRun(
                " ".join(remark.text for remark in self.obstacles),
                "\n".join([*remedies, "Pass your own with --target-model FILE.py:FUNCTION."]),
            )
        held = {name: t for name, t in actual.items() if name in plan.outputs or name not in spare}
        held = {name: t for name, t in held.items() if name not in self._result.training_state}
        size = sum(tensor.nbytes for tensor in held.values())
        if self._request.reference and plan.nbytes > FREE_EXPANSION + 8 * size:
            # A reference's shapes cost its author nothing, and a model would be built by them.
            raise CannotRun("The reference is of a far larger model.")
        convention = self._result.convention or plan.convention
        return source, target_side(plan, models, convention, held, self._config.carried)

    def forward(self) -> Outcome:
        plan, models, (source, target) = self._expected.plan, self._models, self._sides
        causes = {found.tensor: found.cause or found.problem for found in self._wrong_tensors}
        sides = self._source_run.result() if self._source_run else source, target
        outcome = forward_level.check_forward(plan, sides, models, causes, opened=self._opened)
        self._forward = target, outcome
        if outcome.findings:
            return outcome
        # Short inputs may not show what a wrong setting changes.
        outcome = outcome.also(self._config.findings, "the config is wrong")
        outcome = outcome.also(self._of_the_folder, OTHER_FILES)
        if not outcome.findings:
            self._require_its_framework(target, outcome)
        return outcome

    def backward(self) -> Outcome:
        (target, forward), reference = self._forward, self._request.reference
        source = (
            reference.trained_for(target.plan)
            if reference
            else source_side(self._request.source_plan or target.plan, self._models)
        )
        unpaired = forward.details["unpaired_outputs"]["source"]
        return check_backward((source, target), self._models, unpaired)

    def _require_its_framework(self, target: Side, outcome: Outcome) -> None:
        """Raise if the target's model ran in another framework than the one that DST is for."""
        stored_by = self._result.convention
        needed = conventions.convention(stored_by).framework if stored_by else target.framework
        if needed != target.framework and target.variant and not target.variant.declared.runs_in:
            raise CannotRun(
                f"No library has this model in {needed}, so nothing ran there. {outcome.summary}, "
                f"which is no proof of an output for {needed}.",
                f"Pass your own model in {needed} with --target-model FILE.py:FUNCTION.",
            )


class LiveLevels(TensorLevels):
    """Checks a live model that has its weights already. Only what it computes counts."""

    def weights(self) -> Outcome:
        outcome = super().weights()  # its findings then serve as causes
        return not_run(f"only outputs count; {outcome.summary}") if outcome.findings else outcome

    def _start_loader(self) -> None:
        """It has no level `load`."""

    def load(self) -> Outcome:
        return not_run("the target is a live model, and no file")
