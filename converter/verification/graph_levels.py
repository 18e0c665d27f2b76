"""The levels for an exported graph, which onnxruntime loads and runs."""

from ..formats.checkpoint import Checkpoint
from ..frameworks import processes
from ..frameworks.processes import Refused
from ..live_models.findings import CannotRun, Finding
from ..live_models.graphs import GraphSide, exporting_side, with_claimed_class
from ..live_models.live_model import Side
from ..live_models.trials import Observed
from ..planning.plan import Plan
from .forward_level import check_forward
from .levels import OTHER_FILES, Levels, folder_findings, obstacles_of, source_of
from .results import CheckRequest, Outcome, not_run


class GraphLevels(Levels):
    """Checks an exported graph, given the plan that loaded the exporting framework's model."""

    def __init__(
        self,
        plan: Plan,
        source: Checkpoint,
        result: Checkpoint,
        framework: str,
        request: CheckRequest,
    ) -> None:
        self._plan, self._path, self._framework = plan, result.paths[0], framework
        self._request = request._replace(models=with_claimed_class(plan, request.models, framework))
        self._of_the_folder = folder_findings(plan, source, result, request)
        self.obstacles = obstacles_of(plan)

    def weights(self) -> Outcome:
        reason = "an exporter folds and renames weights, so none can be compared"
        if self._request.level == "weights":
            raise CannotRun(f"{self._path}: {reason}.", "Use --level forward.")
        return not_run(reason)

    def load(self) -> Outcome:
        try:
            reply = processes.runner(self._framework).ask("run_onnx", path=self._path, device="cpu")
        except Refused as refusal:
            return Outcome("onnxruntime refuses it", [Finding(self._path, refusal.cause)])
        judge = f"onnxruntime {reply['version']}"
        outcome = Outcome(f"{judge} loads it", details={"judge": judge})
        return outcome.also(self._of_the_folder, OTHER_FILES)

    def forward(self) -> Outcome:
        plan, models = self._plan, self._request.models
        exported = None
        if models.target_model or plan.known:
            exported = exporting_side(plan, models, self._framework)
        source: Side | Observed
        has_source = models.source_model or self._request.reference
        has_new_head = plan.known and plan.known.source.head != plan.known.target.head
        if exported and (has_new_head or (models.target_model and not has_source)):
            exported.name = "source"  # no other model gives the graph's outputs
            source = exported
        else:
            source = source_of(plan, self._request)
        graph = GraphSide(plan, self._path, exported.variant if exported else None, self._framework)
        return check_forward(plan, (source, graph), models._replace(dtype=None), {})
