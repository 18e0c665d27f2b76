"""Runs the target's model on the batches that the source's has had, and compares the two."""

from collections.abc import Collection, Mapping

from ..common.records import Json
from ..common.text import plural
from ..frameworks.processes import Refused
from ..live_models.findings import Finding
from ..live_models.input_batches import length_of
from ..live_models.layer_comparison import Compared, Comparer
from ..live_models.live_model import Run, Side
from ..live_models.output_pairs import OutputPairs, OutputRule, at_the_top, choosing_advice
from ..live_models.placement import FreeMemory
from ..live_models.request import ModelRequest
from ..live_models.trials import Observed, Trial, unreached
from .diagnosis import Diagnosis
from .influence import Influence
from .results import Outcome
from .tolerances import tolerance_for


class Comparison:
    """Compares a built target with the source's runs, except for the outputs in `exempt`."""

    def __init__(
        self,
        source: Observed,
        target: Side,
        request: ModelRequest,
        folder: str,
        exempt: Collection[str] = (),
    ) -> None:
        plan = target.plan
        self._plan, self._source, self._target, self._folder = plan, source, target, folder
        of_libraries = source.is_a_librarys, target.is_a_librarys
        self._rule = OutputRule(request.outputs, plan.parity.outputs, of_libraries, exempt)
        tolerance = tolerance_for(target, request, source.described["dtype"], target.dtype)
        moves_channels = source.channels_last != target.convention.channels_last
        known = plan.known if target.variant and not source.is_own else None
        heads_differ = bool(known and known.source.head != known.target.head)
        self._comparer = Comparer(
            plan, tolerance, moves_channels, heads_differ, target.keeps_output_order
        )
        self._remarks: list[str] = []
        self._worst: dict[tuple[str, str], Compared] = {}  # by the layer's names in the two models
        self._fed: list[Trial] = []
        self._outputs = OutputPairs([])  # of the last batch

    @property
    def tie_margin(self) -> float:
        """The share of the largest logit by which rounding may move two logits apart."""
        tolerance = self._comparer.tolerance
        return (
            2
            * tolerance.widening(len(self._plan.parity.layers))
            * (tolerance.atol + tolerance.rtol)
        )

    def of_all_trials(
        self, free_memory: FreeMemory, causes: Mapping[str, str], counts_influence: bool
    ) -> Outcome:
        """Load the target strictly. Stops at the first batch on which the models differ."""
        source, target = self._source, self._target
        findings = list(source.findings) or target.load(self._folder, source.trials[0].batch)
        if findings:
            return Outcome("the weights do not load strictly", findings, {"layers": []})
        influence, first, remedy = Influence(target), None, None
        for trial in source.trials:
            if (run := self._attempt(trial, free_memory)) is None:
                continue
            compared = self._compared(trial, run)
            if first := next((layer for layer in compared if layer.diverges), None):
                at = compared.index(first)
                findings.append(self._explain(first, compared[:at], trial, causes))
                findings += [] if first.pair else self._of_diverging(compared[at + 1 :])
            if self._rule.forbids(self._outputs):
                findings.append(Finding("(outputs)", self._outputs.lack))
                remedy = choosing_advice(self._outputs, trial.run.outputs)
            if findings:
                break
            influence.add(trial, run, compared)
        findings = findings or self._of_nothing_compared()
        details = self._details()
        if first:
            tensors = list(first.pair.tensors) if first.pair else []
            cause = findings[0].cause
            details["first_divergence"] = {"layer": first.name, "tensors": tensors, "cause": cause}
        if not findings and counts_influence and target.weights:
            details["influence"] = influence.report(self._folder, self._fed[0])
        largest = f"largest error {details['max_error']:.1e}"
        if findings:
            return Outcome(f"differ; {largest}", findings, details, remedy)
        clauses = self._agreement(), largest, self._outputs.lack
        return Outcome("; ".join(filter(None, clauses)), details=details)

    def of_one_trial(self, trial: Trial) -> list[Finding] | None:
        """Compare the loaded target on one batch. Returns None if nothing could be compared."""
        if self._comparer.heads_differ:  # then only layers can be
            run = self._run(trial)
        else:
            run = self._target.run(self._folder, trial.batch, [])
        compared = self._compared(trial, run)
        return self._of_diverging(compared)[:3] if compared else None

    def _run(self, trial: Trial, keep_inputs: bool = False) -> Run:
        layers = [pair.target.module for pair in self._plan.parity.layers]
        return self._target.run(self._folder, trial.batch, layers, keep_inputs, trial.every)

    def _attempt(self, trial: Trial, free_memory: FreeMemory) -> Run | None:
        """Run the target on a batch. An unusual batch that it refuses only gets a remark."""
        if trial.purpose in ("usual", "given"):
            return self._run(trial)
        if not (why := free_memory.lack_for(length_of(trial.batch)) if trial.reaches else ""):
            try:
                return self._run(trial)
            except Refused as refusal:
                why = (
                    f"the target's model refuses the batch ({' '.join(refusal.cause.split()):.200})"
                )
        if trial.purpose in ("size", "sample"):
            self._remarks.append(f"The models were not compared on {trial.reaches}: {why}.")
        else:
            self._remarks += unreached(trial.reaches, why)
        return None

    def _compared(self, trial: Trial, run: Run) -> list[Compared]:
        """Compare one batch's layers and outputs, and keep the worst of each."""
        self._fed.append(trial)
        self._outputs, length = self._output_pairs(trial.run, run), length_of(trial.batch)
        compared = self._comparer.compare(trial.run, run, trial.mask, self._outputs.pairs, length)
        for layer in compared:
            key = layer.name, layer.pair.target.module if layer.pair else ""
            self._worst[key] = max(self._worst.get(key, layer), layer, key=_badness)
        return compared

    def _output_pairs(self, source: Run, target: Run) -> OutputPairs:
        if self._source.has_nested_outputs:
            return self._rule.pair(source.outputs, target.outputs)
        top = at_the_top(list(enumerate(target.outputs)))
        found = self._rule.pair(source.outputs, [path for _, path in top])
        return found._replace(
            pairs=[(source_at, top[target_at][0]) for source_at, target_at in found.pairs]
        )

    @property
    def _counts(self) -> tuple[int, int]:
        """How many layers, and how many outputs, were compared."""
        layers = sum(layer.pair is not None for layer in self._worst.values())
        return layers, len(self._worst) - layers

    def _of_nothing_compared(self) -> list[Finding]:
        layers, outputs = self._counts
        # Links are tried value by value, and need not lead to any layer that can be compared.
        if not layers and self._target.weights and not self._plan.traits.is_learnt:
            problem = (
                "no layer was compared: the models' modules are not named as their tensors are"
            )
            return [Finding("(all)", problem)]
        if not outputs and not self._comparer.heads_differ and not self._rule.exempt:
            return [Finding("(outputs)", "none was compared, since the models return no values")]
        return []

    def _of_diverging(self, compared: list[Compared]) -> list[Finding]:
        return [
            Finding(layer.name, f"it differs: {self._size(layer)}")
            for layer in compared
            if layer.diverges
        ]

    def _size(self, layer: Compared) -> str:
        scale = "root mean square" if self._comparer.tolerance.on_average else "largest value"
        return layer.gap.problem or f"by {layer.gap.error:.2e} of its {scale}"

    def _agreement(self) -> str:
        layers, outputs = self._counts
        ending = {0: "below their different heads", 1: "and the output"}.get(
            outputs, f"and {outputs} outputs"
        )
        clause = f"agree at {plural(layers, 'layer')} {ending}, over {len(self._fed)} batch(es)"
        for trial in self._fed:
            if trial.purpose == "length":
                clause += f" of up to {length_of(trial.batch):,} tokens"
            elif trial.purpose == "size":
                clause += " at two image sizes"
        return clause

    def _details(self) -> Json:
        """Return the report's figures for each layer."""
        tolerance, worst, outputs = self._comparer.tolerance, self._worst, self._outputs
        layers = [
            {
                "layer": name,
                "target": target,
                "error": layer.gap.error,
                "absolute_error": layer.gap.absolute,
                "tolerance": layer.allowed * tolerance.atol,
                "ok": not layer.diverges,
            }
            for (name, target), layer in worst.items()
        ]
        pairs = [(pair.source.module, pair.target.module) for pair in self._plan.parity.layers]
        return {
            "tolerance": tolerance._asdict(),
            "max_error": max((layer.gap.error for layer in worst.values()), default=0.0),
            "compared_layers": self._counts[0],
            "unseen_layers": [pair[0] for pair in pairs if pair not in worst],
            "layers": layers,
            "unpaired_outputs": {"source": outputs.source_only, "target": outputs.target_only},
            "batches": [trial.described() for trial in self._fed],
            "remarks": self._remarks,
            "first_divergence": None,
            "influence": None,
        }

    def _explain(
        self, first: Compared, before: list[Compared], trial: Trial, causes: Mapping[str, str]
    ) -> Finding:
        """Return the finding for the first layer that diverges, with its likely cause."""
        tensors = first.pair.tensors if first.pair else ()
        # A layer that cannot be hooked shows its fault at the next one that can.
        wrong = [name for name in tensors if name in causes] or list(causes)[:1]
        if wrong:
            cause = f"{wrong[0]}: {causes[wrong[0]]}"
        elif trial.purpose == "length":
            past = f", past {trial.reaches}" if "--" not in (trial.reaches or "--") else ""
            cause = (
                f"only a sequence of {length_of(trial.batch):,} tokens shows it{past}, so the "
                "models differ in a sliding window, in their rotary scaling or in their positions"
            )
        elif trial.purpose == "size":
            cause = (
                f"only {trial.reaches} show it, so the models pad, pool or resize a table "
                "differently. If you use one size alone, pass it with --input-shape"
            )
        elif trial.purpose == "experts":
            cause = (
                "only few tokens show it, so the models differ in an expert that is seldom chosen"
            )
        else:
            runs = trial.run, self._run(trial, keep_inputs=True)
            diagnosis = Diagnosis(self._plan, self._comparer)
            cause = diagnosis.cause(first, before, runs, self._target.weights, trial.mask)
        size = self._size(first)
        fed = f"; fed by {', '.join(tensors)}" if tensors else ""
        there = (
            f" ({first.pair.target.module} in the target)"
            if first.pair and first.pair.target.module != first.name
            else ""
        )
        return Finding(first.name + there, f"the first layer that diverges: {size}{fed}", cause)


def _badness(layer: Compared) -> tuple[bool, float]:
    return layer.diverges, layer.gap.excess
