"""Plans for --stream, whose tensors lie in shards that have yet to arrive."""

from collections.abc import Sequence

from ..common.lazy import hashlib
from ..common.stamps import Stamps, present
from ..common.version import VERSION
from ..planning.plan import Plan
from ..storage.shards import Shard, bytes_by_shard
from ..storage.turns import Turns
from ..tensors.tensor import Tensor


def shards_of(plans: Sequence[Plan]) -> set[Shard]:
    """Return the shards that the plans' outputs come from."""
    values = (value for plan in plans for value in plan.outputs.values())
    return {shard for value in values for shard in bytes_by_shard(value.tensor)}


def turns_for(plans: Sequence[Plan], flags: str, reads: Stamps) -> Turns | None:
    """Return None if nothing has to arrive. Only a run with the same recipe takes over its work."""
    if not (shards := shards_of(plans)):
        return None
    recipe = [
        VERSION,
        flags,
        sorted(shard.address for shard in shards),
        sorted((path, reads[path]) for path in present(reads)),
        [(name, v.sources, v.history, v.tensor) for p in plans for name, v in p.outputs.items()],
    ]
    pairs = [(pair.first.tensor, pair.second.tensor) for plan in plans for pair in plan.equalities]
    compared = [tensor for pair in pairs if pair[0].identity != pair[1].identity for tensor in pair]
    return Turns(hashlib.sha256(repr(recipe).encode()).hexdigest(), compared)


def hash_alike(turns: Turns, first: Tensor, second: Tensor) -> bool:
    """As `are_equal`, for two tensors that were never on the disk together."""
    if (first.dtype, first.shape) != (second.dtype, second.shape):
        return False
    return first.identity == second.identity or turns.hash_of(first) == turns.hash_of(second)
