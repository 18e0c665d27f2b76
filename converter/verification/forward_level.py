"""The `forward` level: both models, strictly loaded, agree on the same inputs, layer by layer."""

from __future__ import annotations

import logging
from collections.abc import Collection, Mapping
from contextlib import ExitStack, closing

from ..common.lazy import tempfile
from ..common.records import Json
from ..common.text import byte_size, plural
from ..frameworks import environments
from ..frameworks.processes import Refused
from ..live_models.batches import length_of
from ..live_models.findings import Finding
from ..live_models.layer_comparison import Compared, Comparer, Tolerance
from ..live_models.live_model import Run, Side, build_both
from ..live_models.memory import Need
from ..live_models.output_pairs import OutputPairs, OutputRule, at_the_top, choosing_advice
from ..live_models.placement import Placer, Room, require_a_gpu
from ..live_models.reach import MOST_TOKENS, reaches
from ..live_models.request import ModelRequest
from ..live_models.trials import Observed, Trial, observe, unreached
from ..planning.plan import Plan
from .diagnosis import Diagnosis
from .influence import Influence
from .results import Outcome
from .usage import OpenedFolder, Usage

# docs/verification.md explains these. By the narrowest dtype that DST's weights were rounded to:
_OF_WEIGHTS = {"float16": 1e-2, "bfloat16": 8e-2, "float8_e4m3fn": 0.5, "float8_e5m2": 0.5}
# By the narrowest that either model computes in. These hold on average, since outliers are noisy:
_OF_COMPUTING = {"float16": 5e-2, "bfloat16": 0.2}
_FLOAT32 = 1e-5
_SMALL = 1_000_000_000  # bytes of a model that may be built beside the other


def tolerance_for(plan: Plan, target: Side, request: ModelRequest, *dtypes: str) -> Tolerance:
    """The user's, or one that allows for the narrowest cast, and for computing in `dtypes`."""
    stored = {value.sources: value.tensor.dtype for value in plan.parity.source_values.values()}
    default = max(_OF_COMPUTING.get(dtype, _FLOAT32) for dtype in dtypes)
    is_narrow = default != _FLOAT32
    for name, tensor in target.weights.items():
        value = plan.outputs.get(name)
        if not value or not value.sources:
            continue
        is_cast = stored.get(value.sources, stored.get(value.sources[:1])) != tensor.dtype
        if is_cast or value.tensor.largest_update:  # a merge is rounded anew each time
            default = max(default, _OF_WEIGHTS.get(tensor.dtype.name, _FLOAT32))
    rtol, atol = request.rtol, request.atol
    if rtol is None and atol is None:
        return Tolerance(default, default, default == _FLOAT32, on_average=is_narrow)
    return Tolerance(default if rtol is None else rtol, default if atol is None else atol, False)


def announced_memory(plan: Plan, request: ModelRequest, length: int | None = None) -> Json:
    """Tell the user what running a model will take, and give that as the report's field."""
    if length is None:
        most = request.sequence_length or MOST_TOKENS
        length = max(
            (own.length for own in reaches(plan, request) if own.length <= most), default=0
        )
    need, dtype = Need.of(plan), request.dtype or "float32"
    short, long, disk = need.in_all(dtype), need.in_all(dtype, length), need.weights("float32")
    more = f", or {byte_size(long)} for its {length:,} tokens" if long > 1.1 * short else ""
    logging.getLogger("weightferry").info(
        f"Running a model in {dtype} takes about {byte_size(short)} of memory{more}, and "
        f"{byte_size(disk)} of temporary files. One model runs at a time."
    )
    return {"bytes": short, "with_long_sequence": long, "temporary_files": disk}


def check_forward(
    plan: Plan,
    sides: tuple[Side | Observed, Side],
    request: ModelRequest,
    causes: Mapping[str, str],
    counts_influence: bool = True,
    exempt: Collection[str] = (),
    opened: OpenedFolder | None = None,
) -> Outcome:
    """The source is a model, or a reference's record of one. `causes` are the weights level's.

    The outputs in `exempt` are not compared. A folder that has `opened` is also put to use.
    """
    source, target = sides
    frameworks = [side.framework for side in sides if isinstance(side, Side)]
    for framework in frameworks:
        environments.find(framework)  # the source's run would be in vain without the target's
    if request.needs_gpu:
        require_a_gpu(request.device, frameworks)
    recorded = None if isinstance(source, Side) else max(length_of(t.batch) for t in source.trials)
    memory = announced_memory(plan, request, recorded)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="weightferry-"))
        stack.enter_context(closing(target))
        if isinstance(source, Side):
            stack.enter_context(closing(source))
            if is_small := Need.of(plan).weights("float32") < _SMALL:
                build_both(source, target)
            layers = [pair.source.module for pair in plan.parity.layers]
            source = observe(source, layers, request, folder, target if is_small else None)
        observed = source

        def check_of(side: Side) -> _Check:
            dtypes = observed.described["dtype"], side.dtype
            tolerance = tolerance_for(plan, side, request, *dtypes)
            of_libraries = observed.is_a_librarys, side.is_a_librarys
            rule = OutputRule(request.outputs, plan.parity.outputs, of_libraries, exempt)
            return _Check(observed, side, tolerance, rule, folder)

        placer = Placer(
            target, request, lambda room: check_of(target).run(room, causes, counts_influence)
        )
        outcome = placer.run()
        models = {"source": dict(observed.described), "target": placer.described}
        if outcome.details["layers"]:
            both = " and ".join(map(_in_a_word, models.values()))
            outcome = outcome._replace(summary=f"{both} {outcome.summary}")
        remarks = [*observed.remarks, *placer.remarks, *outcome.details.get("remarks", ())]
        used: list[str] = []
        if opened and not outcome.findings:
            usage = Usage(opened, observed, target, folder)
            findings = usage.check(lambda loaded, trial: check_of(loaded).of_outputs(trial))
            outcome, remarks = outcome.also(findings, "in use it differs"), remarks + usage.remarks
            if not findings and (used := usage.done):
                in_use = f"the printed lines agree too: {', '.join(used)}"
                outcome = outcome._replace(summary=f"{outcome.summary}; {in_use}")
    details = {**models, **outcome.details, "memory": memory, "remarks": [*dict.fromkeys(remarks)]}
    return outcome._replace(details={**details, "in_use": used})


def _in_a_word(model: Mapping[str, str]) -> str:
    facts = [model["framework"], model["device"]]
    facts += [model["dtype"]] if model["dtype"] != "float32" else []
    facts += ["recorded"] if "reference" in model else []
    return f"{model['model']} ({', '.join(facts)})"


class _Check:
    """Runs the target's model on the batches that the source's has had."""

    def __init__(
        self, source: Observed, target: Side, tolerance: Tolerance, rule: OutputRule, folder: str
    ) -> None:
        plan, self._rule = target.plan, rule
        self._plan, self._source, self._target, self._folder = plan, source, target, folder
        moves_channels = source.channels_last != target.convention.channels_last
        known = plan.known if target.variant and not source.is_own else None
        heads_differ = bool(known and known.source.head != known.target.head)
        self._comparer = Comparer(plan, tolerance, moves_channels, heads_differ)
        self._remarks: list[str] = []

    def _run(self, trial: Trial, keep_inputs: bool = False) -> Run:
        layers = [pair.target.module for pair in self._plan.parity.layers]
        return self._target.run(self._folder, trial.batch, layers, keep_inputs, trial.every)

    def _attempt(self, trial: Trial, room: Room) -> Run | None:
        """The target need not take every batch beyond the usual ones, but the report says so."""
        if trial.purpose == "usual":
            return self._run(trial)
        if not (why := room.lack_for(length_of(trial.batch)) if trial.reaches else ""):
            try:
                return self._run(trial)
            except Refused as refusal:
                why = f"the target's model refuses the batch ({refusal.cause:.200})"
        if trial.purpose in ("size", "sample"):
            self._remarks.append(f"The models were not compared on {trial.reaches}: {why}.")
        else:
            self._remarks += unreached(trial.reaches, why)
        return None

    def _output_pairs(self, source: Run, target: Run) -> OutputPairs:
        if self._source.has_nested_outputs:
            return self._rule.pair(source.outputs, target.outputs)
        top = at_the_top(list(enumerate(target.outputs)))
        found = self._rule.pair(source.outputs, [path for _, path in top])
        return found._replace(pairs=[(ours, top[theirs][0]) for ours, theirs in found.pairs])

    def of_outputs(self, trial: Trial) -> tuple[list[Finding], float]:
        """Run a loaded model. Return the findings on its outputs, and their tolerance."""
        run = self._target.run(self._folder, trial.batch, [])
        pairs = self._output_pairs(trial.run, run).pairs
        compared = self._comparer.compare(trial.run, run, trial.mask, pairs)
        findings = [Finding(own.name, self._off_by(own)) for own in compared if own.diverges]
        widening = max((own.allowed for own in compared), default=1.0)
        tolerance = self._comparer.tolerance
        return findings, 2 * widening * (tolerance.atol + tolerance.rtol)

    def _off_by(self, layer: Compared) -> str:
        scale = "root mean square" if self._comparer.tolerance.on_average else "largest value"
        return layer.gap.problem or f"it is off by {layer.gap.error:.2e} of its {scale}"

    def run(self, room: Room, causes: Mapping[str, str], counts_influence: bool) -> Outcome:
        """Stops at the first batch on which a layer diverges."""
        source, target = self._source, self._target
        findings = list(source.findings) or target.load(self._folder, source.trials[0].batch)
        if findings:
            return Outcome("the weights do not load strictly", findings, {"layers": []})
        worst: dict[tuple[str, str], Compared] = {}  # by the layer's names in the two models
        influence, fed, first = Influence(target), [], None
        outputs, remedy = OutputPairs([]), None
        for trial in source.trials:
            if (run := self._attempt(trial, room)) is None:
                continue
            fed.append(trial)
            length, outputs = length_of(trial.batch), self._output_pairs(trial.run, run)
            compared = self._comparer.compare(trial.run, run, trial.mask, outputs.pairs, length)
            for layer in compared:
                key = layer.name, layer.pair.target.module if layer.pair else ""
                worst[key] = max(worst.get(key, layer), layer, key=_badness)
            if first := next((layer for layer in compared if layer.diverges), None):
                before = compared[: compared.index(first)]
                findings.append(self._explain(first, before, trial, causes))
                if not first.pair:
                    later = compared[compared.index(first) + 1 :]
                    findings += [Finding(c.name, self._off_by(c)) for c in later if c.diverges]
            if self._rule.forbids(outputs):
                findings.append(Finding("(outputs)", outputs.lack))
                remedy = choosing_advice(outputs, trial.run.outputs)
            if findings:
                break
            influence.add(trial, run, compared)
        count = sum(layer.pair is not None for layer in worst.values())
        # Links are tried value by value, and need not lead to any layer that can be compared.
        if not findings and not count and target.weights and self._plan.method != "flow":
            problem = (
                "no layer was compared: the models' modules are not named as their tensors are"
            )
            findings.append(Finding("(all)", problem))
        if (
            not findings
            and not self._comparer.heads_differ
            and len(worst) == count
            and not self._rule.exempt
        ):
            findings.append(Finding("(outputs)", "none was compared: the models return no values"))
        details = self._details(worst, count)
        details["unpaired_outputs"] = {"source": outputs.source_only, "target": outputs.target_only}
        details.update(batches=[own.described() for own in fed], remarks=self._remarks)
        details.update(first_divergence=None, influence=None)
        if first:
            tensors = list(first.pair.tensors) if first.pair else []
            cause = findings[0].cause
            details["first_divergence"] = {"layer": first.name, "tensors": tensors, "cause": cause}
        if not findings and counts_influence and target.weights:
            details["influence"] = influence.report(self._folder, fed[0])
        longest = max((length_of(own.batch) for own in fed if own.purpose == "length"), default=0)
        output = (
            "and the output" if len(worst) == count + 1 else f"and {len(worst) - count} outputs"
        )
        output = output if len(worst) > count else "below their different heads"
        agree = f"agree at {plural(count, 'layer')} {output}, over {len(fed)} batch(es)"
        agree += f" of up to {longest:,} tokens" if longest else ""
        largest = f"largest error {details['max_error']:.1e}"
        largest += f"; {outputs.lack}" if outputs.lack and not findings else ""
        return Outcome(f"{'differ' if findings else agree}; {largest}", findings, details, remedy)

    def _details(self, worst: dict[tuple[str, str], Compared], count: int) -> Json:
        """The report's figures for each layer."""
        tolerance = self._comparer.tolerance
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
            "compared_layers": count,
            "unseen_layers": [pair[0] for pair in pairs if pair not in worst],
            "layers": layers,
        }

    def _explain(
        self, first: Compared, before: list[Compared], trial: Trial, causes: Mapping[str, str]
    ) -> Finding:
        """The finding for the first layer that diverges, with its likely cause."""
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
        scale = "root mean square" if self._comparer.tolerance.on_average else "largest value"
        size = first.gap.problem or f"by {first.gap.error:.2e} of its {scale}"
        fed = f"; fed by {', '.join(tensors)}" if tensors else ""
        there = (
            f" ({first.pair.target.module} in the target)"
            if first.pair and first.pair.target.module != first.name
            else ""
        )
        return Finding(first.name + there, f"the first layer that diverges: {size}{fed}", cause)


def _badness(layer: Compared) -> tuple[bool, float]:
    return layer.diverges, layer.gap.excess
