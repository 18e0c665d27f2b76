"""A written model as a live one, and the fresh inputs on which it is proved."""

from collections.abc import Iterator, Mapping, Sequence

from ..common.lazy import Array, np
from ..frameworks import environments, processes
from ..planning.plan import Plan
from .findings import Finding
from .input_batches import Batch
from .live_model import Side

_STEPS = (32, 64, 16, 28, 56, 14, 8, 96, 112, 128, 4, 2, 224, 256)  # by which a picture may grow
_LONG = (131, 67)
_NOISE = 0.5  # of an input's spread


class WrittenSide(Side):
    """It loads its own weights, in a process that has run nothing else."""

    def __init__(self, plan: Plan, file: str, runner: processes.Runner) -> None:
        weights = plan.tensors if plan.parity.layers else {}
        super().__init__("target", plan, f"{file}:load", plan.convention, weights)
        self.keeps_output_order = True
        self.framework, self._clean = runner.framework, runner

    def usual_runner(self) -> processes.Runner:
        return self._clean

    def load(self, folder: str, inputs: Mapping[str, Array]) -> list[Finding]:
        if self.channels_last:  # such a runner must first find the model's layers
            self.ask("make_ready", inputs=self.feed(folder, inputs))
        return []


def clean_runner(framework: str) -> processes.Runner:
    """Start a framework anew."""
    return processes.Runner(framework, environments.find(framework))


def other_sizes(traced: Mapping[str, int]) -> Iterator[list[dict[str, int]]]:
    """Yield for each trial the free sizes to try. The first that both models take is used."""
    for choices in (_larger, _smaller, _shortest, _long):
        each = {name: choices(name, size) for name, size in traced.items()}
        tried = [
            {n: own[at % len(own)] for n, own in each.items()} for at in range(2 * len(_STEPS))
        ]
        for kept in (_is_a_side, lambda name: "batch" not in name):
            tried += [{n: traced[n] if kept(n) else own[n] for n in traced} for own in tried]
        distinct = {tuple(own.values()): own for own in tried if own != traced}
        yield [own for own in distinct.values() if min(own.values()) > 0]


def _is_a_side(name: str) -> bool:
    return name.endswith(("height", "width"))


def _larger(name: str, size: int) -> list[int]:
    """A picture is first tried wider than it is high."""
    if _is_a_side(name):
        factors = (2, 1) if name.endswith("width") else (1, 1)
        return [size + factor * step for factor in factors for step in _STEPS]
    return [size + 1] if "batch" in name else [size + 5 + size // 4, size + 3, 2 * size, size - 1]


def _smaller(name: str, size: int) -> list[int]:
    """A picture is first tried at a size that no stride divides."""
    if _is_a_side(name):
        return [size - (5 if name.endswith("width") else 3), *(size - step for step in _STEPS)]
    return [1] if "batch" in name else [size // 2 + 1, size - 1, size // 2, size - 3]


def _shortest(name: str, size: int) -> list[int]:
    """A decoder starts with one token."""
    return [size] if "length" not in name else [1] if "decoder" in name else [1, size]


def _long(name: str, size: int) -> list[int]:
    """Far positions may share a bucket, or lie outside a window."""
    return [max(size, length) for length in _LONG] if "length" in name else [size]


def resampled(
    example: Batch, shapes: Sequence[Sequence[int]], random: "np.random.Generator"
) -> Batch:
    """Return fresh inputs of these shapes, drawn from the example's own values.

    Each axis keeps its order and its two ends, so padding and special tokens stay in place.
    """
    places: dict[tuple[int, int], Array] = {}
    batch = {}
    for (name, values), shape in zip(example.items(), shapes):
        for axis, (old, new) in enumerate(zip(values.shape, shape)):
            if old != new:
                drawn = np.sort(random.integers(old > 2, max(old - (old > 2), 1), new))
                drawn[0], drawn[-1] = 0, (old - 1) * (new > 1)
                values = values.take(places.setdefault((old, new), drawn), axis)
        if values.dtype.kind == "f" and len(np.unique(values.flat[:99])) > 2:
            noise = random.standard_normal(values.shape) * _NOISE * values.std()
            values = np.clip(values + noise, values.min(), values.max()).astype(values.dtype)
        batch[name] = values
    return batch
