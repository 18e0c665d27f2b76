"""The two live models, as the search uses them: recorded, assigned to and compared."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count
from typing import Any

from ...common.lazy import Array, np
from ...common.records import Json, frozen
from ...frameworks.child.messages import OutputPath
from ...frameworks.processes import Refused
from ...live_models.input_batches import Batch
from ...live_models.live_model import Side
from ...live_models.progress import Progress
from ...planning.links.link import Link, value_of
from ...registry import words
from ...tensors import dtypes
from ...tensors.computed import cast
from ...tensors.statistics import corner_of
from ...tensors.tensor import InMemory, Tensor
from ...tensors.values import Value, tensors_of
from .normed import Normed
from .units import MEAN, Traced, Unit

_FILES = count()


class Watched:
    """One loaded model, and what its runs have shown. With `folds`, its norms are folded."""

    def __init__(
        self, side: Side, other: Side, folder: str, folds: bool, left_out: Collection[str] = ()
    ) -> None:
        self.side, self._folder = side, folder
        self._result = f"{folder}/{side.name}-outputs.npz"
        described = side.ask("describe")
        norm_sizes = _norms(other, other.ask("describe")) - _norms(side, described)
        self.normed = Normed(side.weights, described, folds)
        self.weights, described = tensors_of(self.normed.values), self.normed.plainly(described)
        trained = {name for owner in described["owners"] for name in owner["trained"]}
        buffers = _disputed_buffers(side.weights, other.weights) - trained
        shapes = {
            name: tensor.shape
            for name, tensor in self.weights.items()
            if tensor.count and name not in left_out
            if name in trained or name in buffers or not words.is_buffer(name, tensor)
        }
        self.traced = Traced(described, shapes, side.convention, buffers, norm_sizes)
        self._inputs, self._is_waiting = "", False
        self.paths: list[OutputPath] = []  # of the outputs of its last whole run

    def record(self, batch: Batch) -> None:
        """Run it on a batch, which later runs are fed too."""
        self._inputs = self.side.feed(self._folder, batch)
        reply = self.side.ask("record", inputs=self._inputs, result=self._result)
        self.traced.add_run(list(map(self._plainly, reply["events"])))
        self.paths = [tuple(path) for path in reply["paths"]]

    def record_in_full(self) -> Json:
        """Run it again, with a journal, and with each layer's tensors saved."""
        return self.side.ask(
            "record", inputs=self._inputs, result=self._result, folder=self._folder
        )

    def calls_before_effect(self, name: str, own: Tensor) -> float:
        """Return how many layers run before a NaN in a variable shows. `own` is put back."""
        self.put({name: InMemory(np.full(own.shape, np.nan, "f4"))})
        try:
            result = f"{self._folder}/probed.npz"
            events = self.side.ask("record", inputs=self._inputs, result=result)["events"]
        finally:
            self.put({name: own})
        sums = (event["input"]["sums"][0] for event in events if event.get("input"))
        return next((at for at, total in enumerate(sums) if np.isnan(total)), np.inf)

    def train(self, units: Iterable[Unit]) -> None:
        """Have later runs put the modules around these units in training mode. None ends that."""
        names = [name for unit in units for name in unit.names.values()]
        self.side.ask("train", names=self.normed.stored_names(names))

    def outputs(self) -> list[Array]:
        """Return the outputs of the model's last complete run."""
        with np.load(self._result) as saved:
            return list(saved.values())

    def put(self, tensors: Mapping[str, Tensor]) -> None:
        """Give variables these values."""
        self.side.ask("put", values=self._files(tensors))

    def follow(
        self,
        wanted: Sequence[str],
        quiet: Sequence[str],
        handed: Mapping[int, Json] = frozen({}),
        keeps_journal: bool = False,
    ) -> Json:
        """Start a run that stops before each wanted variable is used. Gives its first event.

        `handed` has the files of values that replace a layer's input or output, by its owner.
        """
        return self._event(
            "follow",
            inputs=self._inputs,
            result=self._result,
            wanted=self.normed.stored_names(wanted),
            quiet=self.normed.stored_names(quiet),
            handed=dict(handed),
            folder=self._folder if keeps_journal else "",
        )

    def run_through(self) -> list[Array]:
        """Run the model with its current values, and return its outputs."""
        self.follow([], [])
        return self.outputs()

    def answer(self, order: str, tensors: Mapping[str, Tensor] = frozen({}), **more: Any) -> Json:
        """Assign values, and then give one of the orders of `frameworks/child/tracing.py`."""
        return self._event("answer", order=order, values=self._files(tensors), **more)

    def stop(self) -> None:
        """End a run that is waiting for an answer."""
        if self._is_waiting:
            self.answer("stop")

    def saved(self, values: Array) -> str:
        """Write an array for the runner, and return its file."""
        np.save(path := f"{self._folder}/{next(_FILES)}.npy", values)
        return path

    def _files(self, tensors: Mapping[str, Tensor]) -> dict[str, str]:
        return {
            part: self.saved(cast(stored, dtypes.FLOAT32, "", True).numpy())
            for name, tensor in tensors.items()
            for part, stored in self.normed.tensors_for(name, tensor).items()
        }

    def _event(self, action: str, **request: Any) -> Json:
        self._is_waiting = False
        event = self.side.ask(action, **request)
        self._is_waiting = "end" not in event
        self.paths = [tuple(path) for path in event.get("paths", self.paths)]
        return self._plainly(event)

    def _plainly(self, event: Json) -> Json:
        plain = self.normed.plain_names.get(event.get("read", ""))
        return {"read": plain} if plain else event


class ModelPair:
    """Both running models, and the weights that the source model currently has."""

    def __init__(self, source: Watched, target: Watched, keeps_tensors: bool) -> None:
        """With `keeps_tensors`, each difference holds the two tensors that differ."""
        self.source, self.target, self.keeps_tensors = source, target, keeps_tensors
        self.values = dict(source.normed.values)
        self._held: dict[str, Link] = {}  # what each of the target's variables has now
        self.resized_tables: set[str] = set()
        self.wishes: Mapping[Unit, Unit] = {}  # the sources that some units try first
        self.progress = Progress()

    @property
    def traced(self) -> tuple[Traced, Traced]:
        """What the runs have shown of the source, and of the target."""
        return self.source.traced, self.target.traced

    def add_noise(self, seed: int) -> bool:
        """Put noise into the source's constant parameters. Returns whether it has any.

        A bias of zeros, or a norm of ones, would fit wherever another one belongs, and a gate of
        zeros would hide a whole branch.
        """
        random, changed = np.random.default_rng(seed), {}
        for unit in self.source.traced.units:
            for name in unit.names.values():
                tensor = self.values[name].tensor
                may_change = name in unit.owner.trained or (
                    len(unit.names) > 2 and MEAN in unit.names
                )
                if may_change and name not in changed and (level := _constant(tensor)) is not None:
                    noise = random.uniform(-0.2, 0.2, tensor.shape)
                    noisy = np.array(noise if abs(level) < 0.05 else level * (1 + noise), "f4")
                    self.values[name] = Value.stored(name, InMemory(noisy))
                    changed[name] = self.values[name].tensor
        self.source.put(changed)
        return bool(changed)

    def fits(self, links: Iterable[Link]) -> bool:
        """Return whether each of these links makes a tensor of the right shape."""
        try:
            wanted = self.target.weights
            return all(self._tensor(link).shape == wanted[link.to].shape for link in links)
        except ValueError:
            return False

    def tensors_for(self, links: Iterable[Link]) -> dict[str, Tensor]:
        """Return the tensor of each link whose values the target does not have yet."""
        new = [link for link in links if self._held.get(link.to) != link]
        self._held.update((link.to, link) for link in new)
        return {link.to: self._tensor(link) for link in new}

    def put_first_rows(self, links: Iterable[Link]) -> None:
        """Give resized embeddings the source's rows, repeated where the target has more."""
        for link in links:
            rows = cast(self._tensor(link), dtypes.FLOAT32, "", True).numpy()
            resized = np.resize(rows, self.target.weights[link.to].shape)
            self.target.put({link.to: InMemory(resized)})
            self.resized_tables.add(link.to)

    def outputs_fed_by(self, names: Collection[str]) -> set[int] | None:
        """Return the outputs that change when these variables are NaN, or None if the run fails."""
        shapes = {name: self.target.weights[name].shape for name in names}
        before, paths = self.target.run_through(), self.target.paths
        self.target.put(
            {name: InMemory(np.full(shape, np.nan, "f4")) for name, shape in shapes.items()}
        )
        try:
            after = self.target.run_through()
            changed = {
                at for at, outputs in enumerate(zip(before, after)) if not np.array_equal(*outputs)
            }
            return changed if self.target.paths == paths else None
        except Refused:
            return None
        finally:
            held = [self._held.pop(name, Link(name)) for name in names]
            self.target.put(self.tensors_for(held))

    def _tensor(self, link: Link) -> Tensor:
        if not link.sources and link.fill is None:
            return self.target.weights[link.to]
        return value_of(link, self.values).tensor


def _norms(side: Side, described: Json) -> Counter[int]:
    """Count, by their size, a model's layers that hold several tensors of one size."""
    found: Counter[int] = Counter()
    for owner in described["owners"]:
        held = (side.weights[name] for name in owner["variables"].values() if name in side.weights)
        sizes = [tensor.count for tensor in held if tensor.shape]
        if owner["is_layer"] and len(sizes) > 1 and len(set(sizes)) == 1:
            found[sizes[0]] += 1
    return found


def _disputed_buffers(source: Mapping[str, Tensor], target: Mapping[str, Tensor]) -> set[str]:
    """Return the computed buffers that the two models hold with different values.

    ESM, for one, was trained with its rotary frequencies rounded.
    """
    source_buffers, target_buffers = (
        {name: t for name, t in side.items() if t.dtype.is_float and words.is_buffer(name, t)}
        for side in (source, target)
    )
    sums: dict[int, list[float]] = {}
    for tensor in target_buffers.values() if source_buffers else ():
        sums.setdefault(tensor.count, []).append(_sum(tensor))
    return {
        name
        for name, tensor in source_buffers.items()
        if tensor.count in sums and not np.isclose(sums[tensor.count], _sum(tensor), 1e-6).any()
    }


def _sum(tensor: Tensor) -> float:
    return float(cast(tensor, dtypes.FLOAT32, "", True).numpy().sum(dtype="f8"))


def _constant(tensor: Tensor) -> float | None:
    """Return the one value that fills a tensor, or None if its values differ."""
    corner, size = corner_of(tensor), tensor.dtype.size
    if corner[size:] != corner[:-size]:
        return None
    values = tensor.numpy().astype("f4")
    return float(values.flat[0]) if values.min() == values.max() else None
