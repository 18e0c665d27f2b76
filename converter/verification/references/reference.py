"""A reference once it is read: a source that has no values, and the run of its model."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ...checkpoint.weights import Weights
from ...common.names import split_leaf
from ...common.records import Config
from ...formats.folder_settings import FolderSettings
from ...live_models.inputs import channels_first
from ...live_models.trials import Observed
from ...planning.plan import Plan


class Reference(NamedTuple):
    """Its batches lie as the source's model takes them."""

    source: Weights  # its tensors are all `Recorded`
    flags: Config  # those of `record` that say what the source is
    observed: Observed
    layers: Mapping[str, frozenset[str]]  # the stored tensors that each recorded layer holds
    settings: FolderSettings

    def observed_for(self, plan: Plan) -> Observed:
        """Return the recording with its layers named as this plan names them."""
        wanted = [pair.source.module for pair in plan.parity.layers]
        by_tensors = {tensors: name for name, tensors in self.layers.items() if tensors}
        names = {
            by_tensors[tensors]: name
            for name, tensors in tensors_held(plan, wanted).items()
            if name not in self.layers and tensors in by_tensors
        }
        trials = []
        for trial in self.observed.trials:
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
        return self.observed._replace(trials=trials)


def tensors_held(plan: Plan, layers: Iterable[str]) -> dict[str, frozenset[str]]:
    """Return the stored tensors below each layer, by which two plans' spellings are matched."""
    below: dict[str, set[str]] = defaultdict(set)
    for name, value in plan.parity.source_values.items():
        while name:
            below[name].update(value.sources)
            name = split_leaf(name)[0]
    return {layer: frozenset(below.get(layer, ())) for layer in layers}
