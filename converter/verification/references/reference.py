"""A reference once it is read: a source that has no values, and the run of its model."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ...checkpoint.weights import Weights
from ...common.errors import UsageError
from ...common.names import split_leaf
from ...common.records import Config
from ...formats.folder_settings import FolderSettings
from ...live_models.inputs import channels_first
from ...live_models.training_runs import Trained
from ...live_models.trials import Observed, Trial
from ...planning.plan import Plan


class Reference(NamedTuple):
    """Its batches lie as the source's model takes them."""

    source: Weights  # its tensors are all `Recorded`
    flags: Config  # those of `record` that say what the source is
    observed: Observed
    layers: Mapping[str, frozenset[str]]  # the stored tensors that each recorded layer holds
    settings: FolderSettings
    trained: Trained | None = None  # if it was recorded for the backward level

    def observed_for(self, plan: Plan) -> Observed:
        """Return the recording with its layers named as this plan names them."""
        return self.observed._replace(trials=self._renamed(self.observed.trials, plan))

    def trained_for(self, plan: Plan) -> Trained:
        """Return the same of its run in training mode. Raises if it holds none."""
        if self.trained is None:
            raise UsageError(
                f"{self.source.checkpoint.label}: it holds no run in training mode.",
                "Record it again with --level backward.",
            )
        return self.trained._replace(trial=self._renamed([self.trained.trial], plan)[0])

    def _renamed(self, recorded: Iterable[Trial], plan: Plan) -> list[Trial]:
        wanted = [pair.source.module for pair in plan.parity.layers]
        by_tensors = {tensors: name for name, tensors in self.layers.items() if tensors}
        names = {
            by_tensors[tensors]: name
            for name, tensors in tensors_held(plan, wanted).items()
            if name not in self.layers and tensors in by_tensors
        }
        trials = []
        for trial in recorded:
            run = trial.run._replace(
                calls=[names.get(name, name) for name in trial.run.calls],
                epsilons={
                    names.get(name, name): epsilon for name, epsilon in trial.run.epsilons.items()
                },
            )
            is_last = self.observed.takes_channels_last
            batch = {
                name: channels_first(array, plan, is_last) for name, array in trial.batch.items()
            }
            trials.append(trial._replace(batch=batch, run=run))
        return trials


def tensors_held(plan: Plan, layers: Iterable[str]) -> dict[str, frozenset[str]]:
    """Return the stored tensors below each layer, by which two plans' spellings are matched."""
    below: dict[str, set[str]] = defaultdict(set)
    for name, value in plan.parity.source_values.items():
        while name:
            below[name].update(value.sources)
            name = split_leaf(name)[0]
    return {layer: frozenset(below.get(layer, ())) for layer in layers}
