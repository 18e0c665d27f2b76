"""A written model as a live one, and the fresh inputs on which it is proved."""

from collections.abc import Iterator, Mapping, Sequence

from ..common.lazy import Array, np
from ..frameworks import environments, processes
from ..planning.plan import Plan
from .findings import Finding
from .input_batches import Batch
from .live_model import Side

_NOISE = 0.5  # of an input's spread


class WrittenSide(Side):
    """It loads its own weights, in a process that has run nothing else."""

    def __init__(self, plan: Plan, file: str, runner: processes.Runner) -> None:
        weights = plan.tensors if plan.parity.layers else {}
        super().__init__("target", plan, f"{file}:load", plan.convention, weights)
        self.framework, self._clean = runner.framework, runner

    def usual_runner(self) -> processes.Runner:
        return self._clean

    def load(self, folder: str, inputs: Mapping[str, Array]) -> list[Finding]:
        return []


def clean_runner(framework: str) -> processes.Runner:
    """Start a framework anew."""
    return processes.Runner(framework, environments.find(framework))


def other_sizes(traced: Mapping[str, int]) -> Iterator[list[dict[str, int]]]:
    """Yield for each trial the free sizes to try, the most different from the traced ones first."""
    steps = (32, 64, 16, 28, 56, 14, 8, 96, 112, 128, 4, 2, 224, 256)

    def larger(name: str, size: int, attempt: int) -> int:
        if "batch" in name:
            return size + 1
        if "height" in name or "width" in name:
            return size + steps[attempt % len(steps)] * (1 + ("width" in name and attempt < 14))
        return [size + 5 + size // 4, size + 3, 2 * size, size + 2, size - 2, size - 1][attempt % 6]

    def smaller(name: str, size: int, attempt: int) -> int:
        if "batch" in name:
            return 1 if attempt < 14 else size + 2
        if "height" in name or "width" in name:
            return (
                size - (5 if "width" in name else 3) if not attempt else size - steps[attempt % 14]
            )
        return [size // 2 + 1, size - 1, size // 2, size - 3][attempt % 4]

    def least(name: str, size: int, attempt: int) -> int:
        return 1 if "length" in name and (not attempt or "decoder" in name) else size

    is_image = {name: "height" in name or "width" in name for name in traced}
    for change in (larger, smaller, least):
        tried = [{n: change(n, size, at) for n, size in traced.items()} for at in range(28)]
        tried += [{n: traced[n] if is_image[n] else own[n] for n in traced} for own in tried]
        tried += [{n: own[n] if "batch" in n else traced[n] for n in traced} for own in tried]
        distinct = {tuple(own.values()): own for own in tried if own != traced}
        yield [own for own in distinct.values() if min(own.values()) > 0]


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
