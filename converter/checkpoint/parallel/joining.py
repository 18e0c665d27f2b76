"""Reads the folder of a parallel run as the whole model."""

import re
from collections.abc import Callable, Mapping
from functools import cache

from ...common.errors import ConverterError, SourceError
from ...common.records import Config
from ...common.remarks import Code, Remark
from ...formats.checkpoint import Checkpoint
from ...storage.folders import Folder
from ...tensors.tensor import Tensor
from ..selection import select
from . import megatron, shares, zero
from .runs import TrainingRun, two_runs
from .splits import Splits

Tensors = Mapping[str, Tensor]
_DEGREES = ("pipeline_parallel_degree", "tensor_parallel_degree")
_BLOCK = re.compile(r"(?<=layers\.)\d+(?=\.)")


def joined(
    runs: list[TrainingRun], folder: Folder, read: Callable[[str], Checkpoint]
) -> Checkpoint | None:
    """None where the folder's entries are to be taken one by one. `read` opens one of them."""
    read = cache(read)
    slices = [run for run in runs if run.first.endswith("_optim_states.pt")]
    if len(slices) == 1 and len(runs) == 2:
        models = next(run for run in runs if run is not slices[0])
        save = zero.Zero(slices[0], models, read, folder.label)
        return _as_whole(save.first, save.tensors(), len(slices[0].names))
    if len(runs) > 1 or slices:
        _refuse_two_sizes(runs, folder.label)
        return None
    if runs[0].first.startswith("zero_pp_rank") and len(runs[0].names) > 1:
        raise SourceError(
            f"{folder.label}: each rank's *_optim_states.pt is missing, with its weights.",
            "Put all files of the save in one folder.",
        )
    try:
        first = read(runs[0].first)
        tensors = _tensors(first)
    except ConverterError:
        if runs[0].is_certain and len(runs[0].names) > 1:
            raise
        return None
    if not (runs[0].is_certain or shares.rank_count(tensors)):
        return None
    return _Joiner(runs[0], folder.label, read).whole(tensors)


def _refuse_two_sizes(runs: list[TrainingRun], label: str) -> None:
    if len({re.sub(r"world_size_\d+|rank_\d+", "", run.first) for run in runs}) == 1 < len(runs):
        raise two_runs(label, f"it holds both {runs[0].first} and {runs[1].first}")


def _tensors(rank: Checkpoint) -> dict[str, Tensor]:
    if megatron.is_megatron(rank.tree):
        return megatron.tensors_of(rank.tree, rank.label)
    return select(rank, None).tensors


def _as_whole(first: Checkpoint, tensors: Tensors, count: int) -> Checkpoint:
    """The first rank's checkpoint, changed to stand for them all."""
    first.tree, first.part, first.paths = dict(tensors), "", []
    first.structure, first.own_names = None, {}
    first.remarks = [remark for remark in first.remarks if remark.code is not Code.PARTIAL_MODEL]
    first.remarks.append(Remark(Code.SOURCE, f"The files of {count} ranks are read as one model."))
    first.change_config({key: value for key, value in first.config.items() if key not in _DEGREES})
    return first


def stated_size(config: Config) -> list[int | None]:
    """The pipeline stages and the ranks in each, where a config gives more than one."""
    return [
        degree if type(degree) is int and degree > 1 else None
        for degree in map(config.get, _DEGREES)
    ]


class _Joiner:
    """For FSDP's ranks, and for those of tensor and pipeline parallelism."""

    def __init__(self, run: TrainingRun, label: str, read: Callable[[str], Checkpoint]) -> None:
        self._run, self._label, self._read = run, label, read
        self._first = read(run.first)

    def whole(self, of_first: Tensors) -> Checkpoint | None:
        """A rank that lies alone is given as it is, and marked as a part if it is one."""
        run, first = self._run, self._first
        stages, ranks = stated_size(first.config)
        shared_out = shares.rank_count(of_first)
        if len(run.names) == 1:
            count = shared_out or ranks or self._splits(of_first).count
            if lack := run.lack(stages or 1, count or 1):
                first.part = f"{run.first} is a part of a parallel model, whose {lack}"
            return first if lack else None
        run.require(self._label, stages, shared_out or ranks)
        by_rank = {run.names[0, rank]: self._through_stages(rank) for rank in range(run.size[1])}
        self._require_alike(by_rank, compare_shapes=not shared_out)
        if shared_out:
            tensors = shares.joined(by_rank, self._label, first.remarks)
        else:
            splits = self._splits(by_rank[run.first])
            run.require(self._label, stages, ranks or splits.count)
            tensors = splits.joined(by_rank)
        return _as_whole(first, tensors, len(run.names))

    def _splits(self, tensors: Tensors) -> Splits:
        return Splits(tensors, self._first.convention, self._first.config, self._label)

    def _through_stages(self, rank: int) -> Tensors:
        """Where each stage numbers its blocks from 0, they are counted on from the stage before."""
        tensors: dict[str, Tensor] = {}
        for stage in range(self._run.size[0]):
            file = self._run.names[stage, rank]
            self._require_same_step(file)
            rank_tensors, before = _tensors(self._read(file)), _block_numbers(tensors)
            shift = len(before) if before & _block_numbers(rank_tensors) else 0
            for name, tensor in rank_tensors.items():
                tensors.setdefault(_shifted(name, shift), tensor)
        return tensors

    def _require_same_step(self, file: str) -> None:
        roots = [rank_root.tree for rank_root in (self._first, self._read(file))]
        for key in ("iteration", "global_steps", "step", "global_step"):
            steps = [root.get(key) if isinstance(root, dict) else None for root in roots]
            if type(steps[0]) is int and steps[0] != steps[1]:
                evidence = f"{key} is {steps[0]} in {self._run.first}, and {steps[1]} in {file}"
                raise two_runs(self._label, evidence)

    def _require_alike(self, by_rank: Mapping[str, Tensors], compare_shapes: bool) -> None:
        first = by_rank[self._run.first]
        for file, tensors in by_rank.items():
            if odd := first.keys() ^ tensors.keys():
                evidence = f"only one of {self._run.first} and {file} has '{min(odd)}'"
                raise two_runs(self._label, evidence)
            for name, tensor in tensors.items():
                if compare_shapes and repr(tensor) != repr(first[name]):
                    evidence = (
                        f"'{name}' is {first[name]!r} in {self._run.first}, {tensor!r} in {file}"
                    )
                    raise two_runs(self._label, evidence)


def _block_numbers(tensors: Tensors) -> set[int]:
    return {int(found[0]) for found in map(_BLOCK.search, tensors) if found}


def _shifted(name: str, shift: int) -> str:
    return _BLOCK.sub(lambda found: str(int(found[0]) + shift), name, count=1)
