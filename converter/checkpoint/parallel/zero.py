"""DeepSpeed's ZeRO. Each rank's optimizer holds a slice of all float32 weights, laid end to end."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import prod
from typing import Any

from ...common.errors import SourceError
from ...common.lazy import np
from ...common.remarks import Code, Remark
from ...formats.checkpoint import Checkpoint
from ...registry import words
from ...tensors import tree, views
from ...tensors.blobs import Blob, Joined
from ...tensors.boxes import Shape
from ...tensors.computed import cast
from ...tensors.dtypes import FLOAT32, DType
from ...tensors.tensor import Stored, Tensor, checked_shape
from .runs import TrainingRun, two_runs

_STATE = "optimizer_state_dict"
_SLICES = {"single_partition_of_fp32_groups": False, "fp32_flat_groups": True}  # is it stage 3?


def why_partial(root: Any) -> str:
    """For one of its files alone."""
    if not isinstance(root, dict) or "ds_version" not in root:
        return ""
    if isinstance(root.get(_STATE), dict) and _SLICES.keys() & root[_STATE].keys():
        return "is one rank's slice of a ZeRO checkpoint"
    module, shapes = root.get("module"), root.get("param_shapes")
    if isinstance(module, dict) and isinstance(shapes, list):
        trained = (module.get(name) for group in shapes for name in group)
        if any(isinstance(group, Tensor) and group.shape == (0,) for group in trained):
            return "is one rank of ZeRO stage 3, and holds no weights"
    return ""


class Zero:
    """One save: the run of its optimizers' files, and that of its models'."""

    def __init__(
        self,
        optimizers: TrainingRun,
        models: TrainingRun,
        read: Callable[[str], Checkpoint],
        label: str,
    ) -> None:
        self._label, self._read, self._models = label, read, models
        self._names = [name for _, name in sorted(optimizers.names.items())]
        self._roots = [read(name).tree for name in self._names]
        state = self._roots[0][_STATE]
        self._key = next(key for key in _SLICES if key in state)
        count = state["partition_count"]
        self._require_one_run()
        optimizers.require(label, ranks=max(count) if isinstance(count, list) else count)
        models.require(label, ranks=len(self._names) if _SLICES[self._key] else 1)
        self.first = read(models.first)

    def tensors(self) -> dict[str, Tensor]:
        """What DeepSpeed's zero_to_fp32 gives, in the order of the model."""
        root = self.first.tree
        module = {n: tensor for n, tensor in root["module"].items() if isinstance(tensor, Tensor)}
        found = {n: cast(module[n], FLOAT32, n, True) for n in root["buffer_names"] if n in module}
        groups = [self._shapes(group) for group in _listed(root["param_shapes"])]
        if _SLICES[self._key]:
            found.update(self._frozen_of_stage_3(), **dict(self._stage_3(groups)))
        else:
            found.update(self._stage_2(groups, module))
        shared = root.get("shared_params") or {}
        found.update({name: found[other] for name, other in shared.items() if other in found})
        for name in module.keys() - found.keys():  # frozen, where each rank holds all of it
            if module[name].count:
                found[name] = module[name]
        if lost := [name for name in module if name not in found]:
            self.first.remarks.append(self._about_lost(lost))
        return {**{name: found[name] for name in module if name in found}, **found}

    def _about_lost(self, names: list[str]) -> Remark:
        """Return the remark on weights that no rank holds. A tied output layer needs no values."""
        text = f"No rank holds values for {', '.join(names[:5])}"
        if self.first.config.get("tie_word_embeddings") and all(map(words.is_output_layer, names)):
            return Remark(Code.SOURCE, f"{text}, which the config ties to the embedding.", names)
        remedy = "Save the run with its frozen parameters. For a tied layer, add the config.json."
        return Remark(Code.MISSING_TENSORS, f"{text}.", names, remedy)

    def _shapes(self, sizes: Mapping[str, Any]) -> dict[str, Shape]:
        return {
            name: checked_shape(getattr(size, "arguments", [size])[0], self._label)
            for name, size in sizes.items()
        }

    def _require_one_run(self) -> None:
        def described(root: Any) -> dict[str, Any]:
            state = root[_STATE]
            steps = (leaf for path, leaf in tree.leaves(state) if path[-1] == "step")
            step = next(steps, None)
            return {
                "numbers of ranks": state["partition_count"],
                "stages": self._key in state,
                "steps": b"".join(step.blocks()) if isinstance(step, Tensor) else step,
                "versions of DeepSpeed": root.get("ds_version"),
            }

        first = described(self._roots[0])
        for name, root in zip(self._names, self._roots):
            for what, description in described(root).items():
                if description != first[what]:
                    raise two_runs(self._label, f"{self._names[0]} and {name} have other {what}")

    def _slices(self, root: Any) -> list[Blob]:
        """One rank's, for each group of parameters."""
        return [_bytes_of(partition, self._label) for partition in _listed(root[_STATE][self._key])]

    def _stage_2(
        self, groups: list[dict[str, Shape]], module: Mapping[str, Tensor]
    ) -> Iterator[tuple[str, Tensor]]:
        """A group's parameters lie end to end, and the whole is cut into the ranks' slices."""
        by_rank = [self._slices(root) for root in self._roots]
        paddings = self._roots[0][_STATE].get("param_alignment_paddings")
        agreeing: dict[bool, tuple[str, str]] = {}
        for number, shapes in enumerate(groups):
            slices = [rank_state[number] for rank_state in by_rank]
            whole, start = Joined(slices, self._label), 0
            gaps = paddings[number] if paddings else [0] * len(shapes)
            needed, unit = sum(map(prod, shapes.values())) + sum(gaps), 2 * len(slices)
            if -(-needed // unit) != -(-whole.size // 4 // unit) or needed > whole.size // 4:
                raise self._misfit(shapes, needed, whole.size // 4)
            for (name, shape), gap in zip(shapes.items(), gaps):
                tensor = Stored(whole, FLOAT32, shape, 4 * start)
                for rank, agrees in _agreement(tensor, module.get(name), slices):
                    agreeing.setdefault(agrees, (self._names[rank], name))
                yield name, tensor
                start += tensor.count + gap
        if len(agreeing) > 1:
            file, name = agreeing[False]
            raise two_runs(self._label, f"'{name}' differs between {file} and {self._models.first}")

    def _stage_3(self, groups: list[dict[str, Shape]]) -> Iterator[tuple[str, Tensor]]:
        """Each parameter is cut into the ranks' slices, and a rank's slices lie end to end."""
        ranks = [Joined(self._slices(root), self._label) for root in self._roots]
        shapes = {name: shape for group in groups for name, shape in group.items()}
        sizes = [4 * -(-prod(shape) // len(ranks)) for shape in shapes.values()]
        if odd := next((rank for rank in ranks if rank.size != sum(sizes)), None):
            raise self._misfit(shapes, sum(sizes) // 4 * len(ranks), odd.size // 4 * len(ranks))
        start = 0
        for (name, shape), size in zip(shapes.items(), sizes):
            whole = Joined([rank.window(start, size) for rank in ranks], self._label)
            yield name, Stored(whole, FLOAT32, shape)
            start += size

    def _frozen_of_stage_3(self) -> dict[str, Tensor]:
        """These lie in each rank's model file, since no optimizer has them."""
        names = [name for _, name in sorted(self._models.names.items())]
        roots = [self.first.tree, *(self._read(name).tree for name in names[1:])]
        for name, root in zip(names, roots):
            if root.get("global_steps") != roots[0].get("global_steps"):
                raise two_runs(self._label, f"{names[0]} and {name} have other steps")
        frozen: dict[str, Tensor] = {}
        for name, shape in self._shapes(roots[0].get("frozen_param_shapes") or {}).items():
            parts = [root["frozen_param_fragments"][name] for root in roots]
            whole = Joined(
                [_bytes_of(part, self._label, part.dtype) for part in parts], self._label
            )
            frozen[name] = Stored(whole, parts[0].dtype, shape)
        return frozen

    def _misfit(self, shapes: Mapping[str, Shape], needed: int, held: int) -> SourceError:
        first = next(iter(shapes), "")
        return two_runs(
            self._label, f"the parameters from '{first}' on have {needed:,} values, not {held:,}"
        )


def _listed(groups: Any) -> list[Any]:
    """Older saves have one group, in no list."""
    return groups if isinstance(groups, list) else [groups]


def _bytes_of(tensor: Tensor, label: str, dtype: DType = FLOAT32) -> Blob:
    if tensor.dtype != dtype or not (raw := tensor.raw):
        raise SourceError(f"{label}: a rank's slice is {tensor!r}, and not a run of {dtype}.")
    return raw[0].window(raw[1], tensor.nbytes)


def _agreement(
    exact: Stored, copy: Tensor | None, slices: Sequence[Blob]
) -> Iterator[tuple[int, bool]]:
    """For each rank whose slice starts in this tensor: whether the model's own copy is like it."""
    start = -exact.offset // 4
    for rank, rank_slices in enumerate(slices):
        if copy and copy.shape == exact.shape and 0 <= start < exact.count and rank_slices.size:
            box = ((start, min(start + 64, start + rank_slices.size // 4, exact.count)),)
            first, second = (
                cast(views.reshape(t, (t.count,)), FLOAT32, "", True).part(box)
                for t in (exact, copy)
            )
            yield rank, bool(np.allclose(first, second, rtol=0.01, atol=1e-6, equal_nan=True))
        start += rank_slices.size // 4
