"""The two live models, as the search uses them: recorded, assigned to and compared."""

from collections.abc import Collection, Iterable, Mapping
from itertools import count
from typing import Any

from ...common.lazy import Array, np
from ...common.records import Json
from ...frameworks.child.messages import OutputPath
from ...frameworks.processes import Refused
from ...live_models.input_batches import Batch
from ...live_models.live_model import Side
from ...planning.links.link import Link, value_of
from ...registry import words
from ...tensors import dtypes
from ...tensors.computed import cast
from ...tensors.statistics import corner_of
from ...tensors.tensor import InMemory, Tensor
from ...tensors.values import Value
from .units import MEAN, Traced, Unit


class Watched:
    """One loaded model, and what its runs have shown."""

    def __init__(
        self, side: Side, other: Side, folder: str, left_out: Collection[str] = ()
    ) -> None:
        self.side, self._folder = side, folder
        self._result = f"{folder}/{side.name}-outputs.npz"
        described = side.ask("describe")
        trained = {name for owner in described["owners"] for name in owner["trained"]}
        buffers = _disputed_buffers(side.weights, other.weights) - trained
        shapes = {
            name: tensor.shape
            for name, tensor in side.weights.items()
            if tensor.count and name not in left_out
            if name in trained or name in buffers or not words.is_buffer(name, tensor)
        }
        self.traced = Traced(described, shapes, side.convention, buffers)
        self._inputs, self._is_waiting = "", False
        self.paths: list[OutputPath] = []  # of the outputs of its last whole run

    def record(self, batch: Batch) -> None:
        """Run it on a batch, which later runs are fed too."""
        self._inputs = self.side.feed(self._folder, batch)
        reply = self.side.ask("record", inputs=self._inputs, result=self._result)
        self.traced.add_run(reply)
        self.paths = [tuple(path) for path in reply["paths"]]

    def train(self, units: Iterable[Unit]) -> None:
        """Have later runs put the modules around these units in training mode. None ends that."""
        self.side.ask("train", names=[name for unit in units for name in unit.names.values()])

    def outputs(self) -> list[Array]:
        """Return the outputs of the model's last complete run."""
        with np.load(self._result) as saved:
            return list(saved.values())

    def put(self, files: Mapping[str, str]) -> None:
        """Give variables the arrays in these files."""
        self.side.ask("put", values=files)

    def follow(self, wanted: list[str], quiet: list[str]) -> Json:
        """Start a run that stops before each wanted variable is used. Gives its first event."""
        files = {"inputs": self._inputs, "result": self._result}
        return self._event("follow", wanted=wanted, quiet=quiet, **files)

    def run_through(self) -> list[Array]:
        """Run the model with its current values, and return its outputs."""
        self.follow([], [])
        return self.outputs()

    def answer(self, order: str, files: Mapping[str, str]) -> Json:
        """Assign values, and then "try" the layer or "go on"."""
        return self._event("answer", order=order, values=files)

    def stop(self) -> None:
        """End a run that is waiting for an answer."""
        if self._is_waiting:
            self.answer("stop", {})

    def _event(self, action: str, **request: Any) -> Json:
        self._is_waiting = False
        event = self.side.ask(action, **request)
        self._is_waiting = "end" not in event
        self.paths = [tuple(path) for path in event.get("paths", self.paths)]
        return event


class ModelPair:
    """Both running models, and the weights that the source model currently has."""

    def __init__(self, source: Watched, target: Watched, folder: str) -> None:
        self.source, self.target, self._folder = source, target, folder
        self.values = {
            name: Value.stored(name, tensor) for name, tensor in source.side.weights.items()
        }
        self._held: dict[str, Link] = {}  # what each of the target's variables has now
        self._numbers = count()
        self.resized_tables: set[str] = set()

    @property
    def traced(self) -> tuple[Traced, Traced]:
        """What the runs have shown of the source, and of the target."""
        return self.source.traced, self.target.traced

    def add_noise(self, seed: int) -> bool:
        """Put noise into the source's constant parameters. Returns whether it has any.

        A bias of zeros, or a norm of ones, would fit wherever another one belongs, and a gate of
        zeros would hide a whole branch.
        """
        random, files = np.random.default_rng(seed), {}
        for unit in self.source.traced.units:
            for name in unit.names.values():
                tensor = self.values[name].tensor
                may_change = name in unit.owner.trained or (
                    len(unit.names) > 2 and MEAN in unit.names
                )
                if may_change and name not in files and (level := _constant(tensor)) is not None:
                    noise = random.uniform(-0.2, 0.2, tensor.shape)
                    noisy = np.array(noise if abs(level) < 0.05 else level * (1 + noise), "f4")
                    self.values[name] = Value.stored(name, InMemory(noisy))
                    files[name] = self._file(self.values[name].tensor)
        self.source.put(files)
        return bool(files)

    def fits(self, links: Iterable[Link]) -> bool:
        """Return whether each of these links makes a tensor of the right shape."""
        try:
            wanted = self.target.side.weights
            return all(self._tensor(link).shape == wanted[link.to].shape for link in links)
        except ValueError:
            return False

    def files_for(self, links: Iterable[Link]) -> dict[str, str]:
        """Write a file for each link whose values the target does not have yet."""
        new = [link for link in links if self._held.get(link.to) != link]
        self._held.update((link.to, link) for link in new)
        return {link.to: self._file(self._tensor(link)) for link in new}

    def put_first_rows(self, links: Iterable[Link]) -> None:
        """Give resized embeddings the source's rows, repeated where the target has more."""
        for link in links:
            rows = cast(self._tensor(link), dtypes.FLOAT32, "", True).numpy()
            resized = np.resize(rows, self.target.side.weights[link.to].shape)
            self.target.put({link.to: self._file(InMemory(resized))})
            self.resized_tables.add(link.to)

    def outputs_fed_by(self, names: Collection[str]) -> set[int] | None:
        """Return the outputs that change when these variables are NaN, or None if the run fails."""
        shapes = {name: self.target.side.weights[name].shape for name in names}
        before, paths = self.target.run_through(), self.target.paths
        self.target.put(
            {
                name: self._file(InMemory(np.full(shape, np.nan, "f4")))
                for name, shape in shapes.items()
            }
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
            self.target.put(self.files_for(held))

    def _tensor(self, link: Link) -> Tensor:
        if not link.sources and link.fill is None:
            return self.target.side.weights[link.to]
        return value_of(link, self.values).tensor

    def _file(self, tensor: Tensor) -> str:
        path = f"{self._folder}/{next(self._numbers)}.npy"
        np.save(path, cast(tensor, dtypes.FLOAT32, "", True).numpy())
        return path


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
