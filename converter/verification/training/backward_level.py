"""The `backward` level: in training mode, both models get the same gradients and buffers."""

import logging
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing

from ...common.errors import UsageError
from ...common.lazy import np
from ...common.records import Json
from ...common.text import first_few, plural
from ...live_models.findings import CannotRun, Finding
from ...live_models.layer_comparison import Compared, Comparer, Tolerance
from ...live_models.live_model import Run, Side, build_both
from ...live_models.memory import Need
from ...live_models.output_pairs import OutputRule, Pairs, name_of
from ...live_models.placement import FreeMemory, Placer
from ...live_models.request import ModelRequest
from ...live_models.training_runs import (
    BUFFER,
    GRADIENT,
    UPDATE,
    Pass,
    Trained,
    observe_training,
    passes,
    run_in_training,
    seeded_array,
)
from ..forward_level import SMALL
from ..results import Outcome
from ..tolerances import tolerance_for
from . import dropouts
from .tensors import Row, TensorComparison, buffer_findings, gradient_findings, update_findings

# docs/training.md explains these.
_IN_TRAINING = 10  # times the forward level's tolerance, since a batch's statistics add noise
_OF_GRADIENTS, _OF_UPDATES = 1e-2, 5e-2
_OF_A_LOSS, _OF_ITS_CHANGE, _NOISE = 1e-4, 1e-2, 5


def check_backward(
    sides: tuple[Side | Trained, Side], request: ModelRequest, unpaired: Collection[str]
) -> Outcome:
    """Compare the target with the source's model or its recording. `unpaired` are outputs."""
    source, target = sides
    if request.dtype not in (None, "float32"):
        raise UsageError("The backward level computes in float32.", "Leave out --compute-dtype.")
    logging.getLogger("weightferry").info("Running the models in training mode.")
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="weightferry-"))
        stack.enter_context(closing(target))
        if isinstance(source, Side):
            live = stack.enter_context(closing(source))
            if is_small := Need.of(target.plan).weights("float32") < SMALL:
                build_both(live, target)
            layers = [pair.source.module for pair in target.plan.parity.layers]
            built = target if is_small else None
            source = observe_training(live, layers, request, folder, built, unpaired)
            target.offered_form = live.form
        _require_alike(source, request)
        trained = source

        def work(_: FreeMemory) -> Outcome:
            return _Check(trained, target, request, folder).outcome()

        placer = Placer(target, request, work)
        outcome = placer.run()
    models = {"source": dict(trained.described), "target": placer.described}
    remarks = [*placer.remarks, *outcome.details.get("remarks", ())]
    return outcome._replace(details={**models, **outcome.details, "remarks": remarks})


def _require_alike(source: Trained, request: ModelRequest) -> None:
    """Raise unless the target is to be trained as the source was."""
    steps, recorded = request.training.steps, len(source.steps.losses) - 1 if source.steps else 0
    if steps not in (0, recorded):
        raise UsageError(
            f"--steps {steps}: the reference holds {plural(recorded, 'step')}.",
            "Pass the same number to `record` and to `verify`.",
        )
    for name, ours, theirs in zip(source.trainer._fields, source.trainer, request.training.target):
        if bool(ours) != bool(theirs) and (steps or name == "loss"):
            has, lacks = ("source", "target") if ours else ("target", "source")
            raise UsageError(f"--{has}-{name} needs --{lacks}-{name}.", "Name one for each model.")


class _Check:
    """Runs a built target as the source was run, and compares the two."""

    def __init__(self, source: Trained, target: Side, request: ModelRequest, folder: str) -> None:
        self._source, self._target, self._request, self._folder = source, target, request, folder
        usual = tolerance_for(target, request, "float32")
        wider = _IN_TRAINING if usual.grows else 1
        tolerance = Tolerance(wider * usual.rtol, wider * usual.atol, usual.grows)
        moves_channels = source.channels_last != target.convention.channels_last
        self._comparer = Comparer(target.plan, tolerance, moves_channels)
        # The user's, or for weights that were cast.
        self._slack = 0.0 if usual.grows else usual.rtol
        self._layers = [pair.target.module for pair in target.plan.parity.layers]

    def outcome(self) -> Outcome:
        """Compare the runs in training mode, and if they agree, all that follows from them."""
        source, target, batch = self._source, self._target, self._source.trial.batch
        if findings := target.load(self._folder, batch):
            return Outcome("the weights do not load strictly", findings)
        run = run_in_training(target, self._folder, batch, self._layers)
        pairs, findings = self._output_pairs(run)
        compared = self._comparer.compare(source.trial.run, run, source.trial.mask, pairs)
        findings += [self._in_training(layer, run) for layer in compared if layer.diverges][:1]
        if findings:
            details = {"first_divergence": findings[0].tensor}
            return Outcome("the models compute something else in training mode", findings, details)
        seeded = {}
        for at, other in pairs:
            ours, theirs = source.trial.run.arrays[f"output {at}"], run.array(f"output {other}")
            gradient = seeded_array(source.seed, at, ours.shape)
            seeded[other] = self._comparer.as_the_target_holds(gradient, ours, theirs)
        training = self._request.training
        rate = source.steps.rate if source.steps else 0.0
        done = passes(target, self._folder, batch, seeded, (training.target, training.steps, rate))
        return self._of_passes(run, *done)

    def _output_pairs(self, run: Run) -> tuple[Pairs, list[Finding]]:
        source, ours = self._source, self._source.trial.run.outputs
        of_libraries = source.is_a_librarys, self._target.is_a_librarys
        rule = OutputRule(self._request.outputs, self._target.plan.parity.outputs, of_libraries)
        found = rule.pair(ours, run.outputs)
        pairs = [pair for pair in found.pairs if pair[0] in source.outputs]
        if rule.forbids(found):
            return pairs, [Finding("(outputs)", f"in training mode, {found.lack}")]
        if lacking := [name_of(ours[at]) for at in source.outputs if at not in dict(pairs)]:
            raise CannotRun(
                f"The source's gradients start from {first_few(lacking, 4)}, which the target's "
                "model does not return, or --outputs leaves out."
            )
        return pairs, []

    def _in_training(self, first: Compared, run: Run) -> Finding:
        """Return the finding for a layer that agrees in evaluation, and not in training."""
        source, key = self._source.trial, f"layer {first.target_call}"
        evaluated, cause = self._target.run(self._folder, source.batch, self._layers), ""
        if first.pair and evaluated.calls == run.calls and first.pair.kind.endswith("norm"):
            runs = {
                "target": run.array(key),
                "source": source.run.arrays[f"layer {first.source_call}"],
            }
            for side, values in runs.items():
                if self._comparer.gap(values, evaluated.array(key), None).excess <= first.allowed:
                    cause = f"only the {side}'s norm keeps to its running statistics in training"
        size = first.gap.problem or f"by {first.gap.error:.2g} of its largest value"
        return Finding(first.name, f"the first layer that differs in training mode: {size}", cause)

    def _of_passes(self, run: Run, backward: Pass, steps: Pass | None) -> Outcome:
        source, both = self._source, (self._source.backward, backward)
        comparison = TensorComparison(self._target, source.trial.run)
        gradients = comparison.rows(GRADIENT, both, max(_OF_GRADIENTS, 10 * self._slack))
        buffers = comparison.rows(BUFFER, both, max(_OF_GRADIENTS, self._slack))
        paired = dropouts.paired(source.trial.run.dropouts, run.dropouts, self._slack)
        findings = [
            *(self._about_losses(*both) if source.trainer.loss else ()),
            *gradient_findings(gradients, source.backward),
            *buffer_findings(buffers, both),
            *dropouts.dropout_findings(paired),
        ]
        agreeing = [row for row in gradients if row.status == "agrees"]
        if not agreeing and not findings:
            raise CannotRun("No gradient could be compared: none arrives, or all are too noisy.")
        details: Json = {
            "first_divergence": next((r.layer for r in gradients if r.status == "differs"), None),
            "gradients": [row.as_json() for row in gradients],
            "buffers": [row.as_json() for row in buffers],
            "dropouts": [{"source": ours, "target": theirs} for ours, theirs in paired],
            "remarks": [*_about_unchecked(gradients)],
            "notes": comparison.remarks,
        }
        counts = [plural(len(agreeing), "gradient"), plural(len(buffers), "buffer")]
        counts.append(plural(len(paired), "dropout"))
        if steps and source.steps:
            details["losses"] = {"source": source.steps.losses, "target": steps.losses}
            details["learning_rate"] = source.steps.rate or None
            findings += self._about_losses(source.steps, steps)
            updates = comparison.rows(
                UPDATE, (source.steps, steps), max(_OF_UPDATES, 10 * self._slack)
            )
            findings += [] if details["first_divergence"] else update_findings(updates, gradients)
            counts.append(f"{plural(len(steps.losses) - 1, 'step')} of training")
        if findings:
            return Outcome("the models train differently", findings, details)
        largest = max(row.error for row in agreeing)
        summary = f"{', '.join(counts[:-1])} and {counts[-1]} agree; largest error {largest:.1e}"
        if noisy := sum(row.status == "noisy" for row in gradients):
            summary += f"; {plural(noisy, 'gradient')} too noisy to check"
        return Outcome(summary, details=details)

    def _about_losses(self, source: Pass, target: Pass) -> list[Finding]:
        ours, theirs = np.array(source.losses), np.array(target.losses)
        moved, noise = map(np.maximum.accumulate, (np.abs(ours - ours[0]), source.loss_noise))
        allowed = (
            max(_OF_A_LOSS, self._slack) * np.abs(ours) + _OF_ITS_CHANGE * moved + _NOISE * noise
        )
        for step in np.flatnonzero(~(np.abs(ours - theirs) <= allowed))[:1]:
            when = f"after {plural(int(step), 'step')}, " if len(ours) > 1 else ""
            values = f"{ours[step]:.6g} in the source, and {theirs[step]:.6g} in the target"
            return [Finding("(loss)", f"{when}it is {values}")]
        return []


def _about_unchecked(gradients: list[Row]) -> Iterator[str]:
    if noisy := [row.tensor for row in gradients if row.status == "noisy"]:
        yield (
            f"The gradients of {first_few(noisy, 4)} were not checked: the source's own change "
            "too much with the rounding of its weights. A larger batch, by --inputs, may help."
        )
