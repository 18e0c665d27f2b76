"""How much memory a model needs to be checked. docs/measurements.md has the measurements."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import NamedTuple

from ..planning.plan import Plan
from ..tensors.dtypes import DTYPES

_FRAMEWORK = 1_000_000_000  # its own code and buffers, or its context on a GPU
_HEAD_SIZE = 64  # where a model does not say how many heads it has


class Need(NamedTuple):
    """Of one of the two models, since they run one after the other."""

    parameters: int
    largest: int  # the count of one tensor's values
    widest: int  # of any layer's output, which is usually the vocabulary
    heads: int

    @classmethod
    def of(cls, plan: Plan) -> Need:
        """From the shapes of the source's tensors."""
        tensors = {
            value.tensor.identity: value.tensor for value in plan.parity.source_values.values()
        }
        counts = [tensor.count for tensor in tensors.values()]
        matrices = [tensor.shape for tensor in tensors.values() if len(tensor.shape) == 2]
        heads = plan.known and plan.known.settings().get("heads")
        heads = max(heads, default=0) if isinstance(heads, list) else heads  # one for each stage
        heads = heads or max(map(min, matrices), default=0) // _HEAD_SIZE + 1
        return cls(sum(counts), max(counts, default=0), max(map(max, matrices), default=0), heads)

    def weights(self, dtype: str) -> int:
        """In bytes."""
        return self.parameters * DTYPES[dtype].size

    def in_all(self, dtype: str, length: int = 0) -> int:
        """In bytes, with a sequence of so many tokens. A tensor is copied as it is loaded."""
        # Eager attention holds its scores three times: as they are, masked, and as weights.
        running = 2 * length * self.widest + 3 * self.heads * length**2
        return _FRAMEWORK + self.weights(dtype) + 4 * max(2 * self.largest, running)


def available() -> int | None:
    """The bytes of the host's memory that can still be had, within a container's limit too."""
    found = []
    with suppress(OSError), open("/proc/meminfo") as file:
        found += [int(kb) << 10 for kb in re.findall(r"MemAvailable: +(\d+)", file.read())]
    with suppress(OSError, ValueError), open("/sys/fs/cgroup/memory.max") as file:
        found.append(int(file.read()))
    return min(found, default=None)
