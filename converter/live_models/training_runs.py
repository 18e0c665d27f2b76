"""Runs a model in training mode, for the backward level. A reference stores what comes of that."""

from collections.abc import Collection, Mapping, Sequence
from itertools import count
from math import sqrt
from typing import NamedTuple

from ..common.lazy import Array, np
from ..common.records import Json, frozen
from ..frameworks import own_process
from ..frameworks.processes import Refused
from ..tensors.boxes import Shape
from ..tensors.values import Value
from .findings import CannotRun
from .input_batches import Batch
from .inputs import accepted_batches, is_given
from .live_model import Run, Side
from .output_pairs import OutputRule, name_of
from .placement import FreeMemory, Placer
from .request import ModelRequest, Trainer
from .trials import Trial

GRADIENT, BUFFER, UPDATE = "gradient", "buffer", "update"
_FILES = count()
_REPEATS = 1e-4  # of the largest value; two runs that differ by more are random


class Sampled(NamedTuple):
    """Some of an array's values, as a reference keeps them."""

    places: Array  # in the flattened array
    values: Array


class Measured(NamedTuple):
    """A gradient, or a change of a variable."""

    values: Array | Sampled
    size: float  # its root mean square
    noise: float = 0.0  # that of how far it moves with weights that are off by a rounding

    def whole(self, shape: Shape) -> Array:
        """Return its values, with NaN for those that were not kept."""
        if not isinstance(self.values, Sampled):
            return self.values.reshape(shape)
        spread = np.full(shape, np.nan, "f4")
        spread.flat[self.values.places] = self.values.values
        return spread


class Pass(NamedTuple):
    """One run forward and backward, or some steps of an optimizer."""

    tensors: Mapping[str, Measured]  # by their kind and name, as in "gradient fc.weight"
    losses: Sequence[float]
    loss_noise: Sequence[float]
    momenta: Mapping[str, float] = frozen({})  # that the variables' layers state
    rate: float = 0.0  # of plain SGD


class Trained(NamedTuple):
    """All that the backward level needs of the source. Its tensors go by their `stored_name`."""

    described: Mapping[str, str]
    trial: Trial
    outputs: Sequence[int]  # those that get a seeded gradient
    seed: int
    trainer: Trainer  # only whether each function was given counts
    backward: Pass
    steps: Pass | None
    channels_last: bool
    is_a_librarys: bool


def stored_name(value: Value) -> str:
    """Return a name for a tensor of the source's model that is the same in every plan."""
    return "+".join(value.sources)


def seeded_array(seed: int, output: int, shape: Shape) -> Array:
    """Return the gradient of an output, which is also its aim in training."""
    # numpy promises that this generator's numbers never change, and references rely on that.
    return np.random.RandomState([seed % 2**32, output]).standard_normal(shape).astype("f4")


def run_in_training(side: Side, folder: str, batch: Batch, layers: Sequence[str]) -> Run:
    """Run a loaded model in training mode, with no dropout. Raises if it is random all the same."""
    side.is_training = True
    try:
        first, second = (side.run(folder, batch, layers) for _ in range(2))
    finally:
        side.is_training = False
    for key in first.arrays:
        a, b = first.array(key), second.array(key) if key in second.arrays else np.zeros(0)
        allowed = _REPEATS * float(np.abs(a.astype("f4")).max(initial=0))
        if a.shape != b.shape or not np.allclose(a, b, 0, allowed, equal_nan=True):
            kind, number = key.split()
            place = first.calls[int(number)] if kind == "layer" else "its output"
            raise CannotRun(
                f"In training mode, the {side.name}'s model is random before {place}, by "
                "something other than a dropout layer or function.",
                "Turn that off in the function that builds it.",
            )
    return first


def passes(
    side: Side,
    folder: str,
    batch: Batch,
    seeded: Mapping[int, Array],
    training: tuple[Trainer, int, float],
) -> tuple[Pass, Pass | None]:
    """Run backward once, and then train. `training` has the number of steps and their rate too."""
    (loss, optimizer), steps, rate = training
    arrays: Json = {str(at): values for at, values in seeded.items()}
    np.savez(path := f"{folder}/{side.name}-seeded.npz", **arrays)
    shared = {
        "inputs": side.feed(folder, batch),
        "seeded": path,
        "loss": own_process.passed_to(side.runner, loss),
        "measures_noise": side.name == "source",
    }

    def ask(action: str, runs: int, **request: object) -> Pass:
        result = f"{folder}/trained-{next(_FILES)}.npz"
        reply = side.ask(action, effort=runs, result=result, **shared, **request)
        with np.load(result) as saved:
            tensors = {
                key: Measured(a, size_of(a), reply["noise"][key] / sqrt(a.size or 1))
                for key, a in saved.items()
            }
        facts = reply.get("momenta", {}), reply.get("rate", 0.0)
        return Pass(tensors, reply["losses"], reply["loss_noise"], *facts)

    backward = ask("backward", 3)
    if not steps:
        return backward, None
    optimizer = own_process.passed_to(side.runner, optimizer)
    return backward, ask("train_steps", 3 * steps, steps=steps, optimizer=optimizer, rate=rate)


def size_of(values: Array) -> float:
    """Return the root mean square."""
    return float(np.linalg.norm(np.ravel(values).astype("f8"))) / sqrt(values.size or 1)


def observe_training(
    source: Side,
    layers: Sequence[str],
    request: ModelRequest,
    folder: str,
    target: Side | None,
    unpaired: Collection[str] | None,
) -> Trained:
    """Build, load, train and free it. `unpaired` are outputs that the target lacks, if known."""

    def work(_: FreeMemory) -> Trained:
        batches, _findings = accepted_batches(source.plan, source, request, folder, target)
        batch = batches[0]
        if not is_given(request, source, target):
            batch = _joined(batches, folder, [source, *filter(None, [target])])
        run = run_in_training(source, folder, batch, layers)
        outputs = _seeded_outputs(run, request, unpaired or ())
        if unpaired is None and source.is_a_librarys:  # another library may lack its further ones
            outputs = outputs[:1]
        seeded = {
            at: seeded_array(request.seed, at, run.array(f"output {at}").shape) for at in outputs
        }
        trainer, steps = request.training.source, request.training.steps
        backward, trained = passes(source, folder, batch, seeded, (trainer, steps, 0.0))
        return Trained(
            {},
            Trial(batch, run),
            outputs,
            request.seed,
            trainer,
            _by_stored_names(backward, source),
            trained and _by_stored_names(trained, source),
            source.convention.channels_last,
            source.is_a_librarys,
        )

    placer = Placer(source, request, work)
    return placer.run()._replace(described=placer.described)


def _joined(batches: list[Batch], folder: str, sides: Sequence[Side]) -> Batch:
    """Return all the batches as one, if the models take that. Two rows make a poor batch norm."""
    if any(batch[name].shape != batches[0][name].shape for batch in batches for name in batch):
        return batches[0]
    joined = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    try:
        for side in sides:
            if not side.variant:
                side.try_inputs(folder, joined)
    except Refused:
        return batches[0]
    return joined


def _seeded_outputs(run: Run, request: ModelRequest, unpaired: Collection[str]) -> list[int]:
    chosen = [choice.partition("=")[0] for choice in request.outputs]
    found = [
        at
        for at, _ in OutputRule(chosen).pair(run.outputs, run.outputs).pairs
        if run.array(f"output {at}").dtype.kind == "f" and run.array(f"output {at}").size
        if name_of(run.outputs[at]) not in unpaired
    ]
    if not found:
        raise CannotRun("In training mode, the source's model returns no floating-point tensor.")
    return found


def _by_stored_names(done: Pass, source: Side) -> Pass:
    names = {name: stored_name(value) for name, value in source.plan.parity.source_values.items()}
    kinds = ((key.partition(" "), tensor) for key, tensor in done.tensors.items())
    return done._replace(
        tensors={f"{kind} {names[name]}": tensor for (kind, _, name), tensor in kinds},
        momenta={names[name]: momentum for name, momentum in done.momenta.items()},
    )
