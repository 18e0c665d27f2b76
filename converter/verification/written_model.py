"""The proof of a written model: loaded as a user would, it agrees with the source's."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from itertools import islice

from ..common.lazy import np
from ..frameworks.processes import Refused
from ..live_models.findings import Finding
from ..live_models.input_batches import Batch, length_of, resized
from ..live_models.inputs import vocabulary_of
from ..live_models.live_model import Side
from ..live_models.memory import Need
from ..live_models.placement import FreeMemory
from ..live_models.request import ModelRequest
from ..live_models.trials import Observed, Trial, reached_experts
from ..live_models.written import other_sizes, resampled
from .comparison import Comparison
from .results import Outcome

# The inputs' shapes at some free sizes, or None where the written model refuses those.
ShapesAt = Callable[[Mapping[str, int]], Sequence[Sequence[int]] | None]
_ATTEMPTS = 4  # sizes that the source may refuse, for each trial
_MOST_DRAWS = 8  # batches of other tokens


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
    if length_of(example):
        trials += _with_other_tokens(source, trials, layers, folder, random)
    return trials


def _with_other_tokens(
    source: Side,
    trials: Sequence[Trial],
    layers: Sequence[str],
    folder: str,
    random: "np.random.Generator",
) -> list[Trial]:
    """Run the source on tokens from its whole vocabulary, until each expert has had one."""
    batches = (trial.batch for trial in trials)
    widest = max(batches, key=lambda batch: next(iter(batch.values())).size)
    shape = len(next(iter(widest.values()))), length_of(widest)
    vocabulary, found = vocabulary_of(source.plan, source), list[Trial]()
    for _ in range(_MOST_DRAWS):
        batch = resized(random, widest, vocabulary, shape)
        try:
            run = source.run(folder, batch, layers, keep_inputs=True)
        except Refused:  # its tokens must fit its other inputs, as where they stand for a picture
            break
        found += [] if run.near_ties else [Trial(batch, run)]  # rounding could pick other experts
        if found and all(map(np.all, reached_experts([own.run for own in (*trials, *found)]))):
            break
    return found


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
