"""The proof of a written model: loaded as a user would, it agrees with the source's."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from itertools import islice

from ..common.lazy import np
from ..frameworks.processes import Refused
from ..live_models.findings import Finding
from ..live_models.input_batches import Batch
from ..live_models.live_model import Side
from ..live_models.memory import Need
from ..live_models.placement import FreeMemory
from ..live_models.request import ModelRequest
from ..live_models.trials import Observed, Trial
from ..live_models.written import other_sizes, resampled
from .comparison import Comparison
from .results import Outcome

# The inputs' shapes at some free sizes, or None where the written model refuses those.
ShapesAt = Callable[[Mapping[str, int]], Sequence[Sequence[int]] | None]
_ATTEMPTS = 4  # sizes that the source may refuse, for each trial


def fresh_trials(
    source: Side,
    example: Batch,
    traced: Mapping[str, int],
    shapes_at: ShapesAt,
    layers: Sequence[str],
    folder: str,
    seed: int,
) -> list[Trial]:
    """Run the loaded source at the `traced` sizes, and at larger and smaller ones."""
    random = np.random.default_rng([seed, 4])
    first = resampled(example, [values.shape for values in example.values()], random)
    trials = [Trial(first, source.run(folder, first, layers, keep_inputs=True))]
    for candidates in other_sizes(traced):
        for shapes in islice(filter(None, map(shapes_at, candidates)), _ATTEMPTS):
            batch = resampled(example, shapes, random)
            with suppress(Refused):
                trials.append(Trial(batch, source.run(folder, batch, layers, keep_inputs=True)))
                break
    return trials


def check_written(
    source: Side, trials: Sequence[Trial], target: Side, request: ModelRequest, folder: str
) -> Outcome:
    """Compare a written model with the source's runs."""
    is_own = not source.variant
    observed = Observed({"dtype": "float32"}, trials, is_own, False, False)
    target.offered_form = source.form
    with closing(target):
        try:
            target.build()
            comparison = Comparison(observed, target, request, folder)
            return comparison.of_all_trials(
                FreeMemory(Need.of(target.plan), "float32", None), {}, counts_influence=False
            )
        except Refused as refusal:
            return Outcome("it does not run", [Finding("model.py", refusal.problem)])
