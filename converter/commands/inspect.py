"""`inspect`: what a checkpoint holds."""

from collections.abc import Mapping
from functools import partial

from ..checkpoint import selection
from ..checkpoint.opening import open_checkpoint
from ..checkpoint.selection import AmbiguousSelection
from ..checkpoint.viewing import Views, viewed
from ..checkpoint.views import folding
from ..checkpoint.weights import Weights, open_weights
from ..common import limits
from ..common.errors import ConverterError
from ..common.parallel import run_all
from ..common.records import Json
from ..common.remarks import Code, Remark, report_fields
from ..common.text import decode
from ..formats.checkpoint import Checkpoint
from ..planning.identifying import identify
from ..planning.refusals import about_lora_wrappers
from ..reports.inspection import Inspection, outline
from ..tensors.statistics import sha256, statistics
from ..tensors.tensor import Tensor, Unreadable
from ..tensors.values import stored_values


def _sparsity(tensors: Mapping[str, Tensor], mask: str | None) -> Json | None:
    values = folding.fold_masks(stored_values(tensors))
    if mask:
        values = folding.apply_masks(values, open_weights(mask).readable(), mask)
    pruned = {
        name: value.tensor for name, value in values.items() if value.history and value.tensor.count
    }
    if not pruned:
        return None
    zeros = {name: statistics(tensor).zeros for name, tensor in pruned.items()}
    return {
        "tensors": {name: zeros[name] / tensor.count for name, tensor in pruned.items()},
        "total": sum(zeros.values()) / sum(tensor.count for tensor in pruned.values()),
        "of_model": sum(zeros.values()) / sum(value.tensor.count for value in values.values()),
    }


def inspect(
    src: str,
    select: str | None = None,
    hash: bool = False,
    stats: bool = False,
    mask: str | None = None,
    expect_commit: str | None = None,
    dequantize: bool = False,
    merge_lora: str | None = None,
    show_config: bool = False,
) -> Inspection:
    """Describe a checkpoint. Tensor data is read only for `hash`, `stats` and masks."""
    checkpoint, key = open_checkpoint(src, select, index_only=not (hash or stats))
    candidates = []
    try:
        source = Weights(checkpoint, selection.select(checkpoint, key))
    except AmbiguousSelection as question:
        if hash:  # hashes identify one model
            raise
        source, candidates = Weights(checkpoint, selection.select(checkpoint, ".")), question.keys
    source = viewed(source, Views(dequantize, merge_lora))
    tensors = source.selection.tensors
    about = {
        name: tensor.kind for name, tensor in tensors.items() if isinstance(tensor, Unreadable)
    }
    about.update({n: why for n, why in checkpoint.training_state.items() if n in tensors})

    problems = []
    try:
        matches = identify(checkpoint, tensors)
    except ConverterError as error:
        matches, problems = [], [Remark(Code.UNEXPECTED_SOURCE, error.problem)]
    distinct = {
        t.identity: t for name, t in tensors.items() if name not in checkpoint.training_state
    }
    return Inspection(
        source=checkpoint.label,
        format=checkpoint.format,
        convention=checkpoint.convention,
        selected=source.selection.key,
        candidates=candidates,
        architecture=" or ".join(dict.fromkeys(m.variant.architecture.name for m in matches))
        or None,
        layout=matches[0].variant.layout.name if matches else None,
        head=matches[0].variant.head if matches else None,
        tree=outline(checkpoint.tree),
        tensors=_entries(source, hash, stats),
        about=about,
        parameters=sum(tensor.count for tensor in distinct.values()),
        bytes=sum(tensor.nbytes for tensor in tensors.values()),
        sparsity=_sparsity(tensors, mask),
        metadata=checkpoint.metadata,
        provenance={**checkpoint.provenance, **_run_config(checkpoint, show_config)},
        **report_fields([*source.remarks(expect_commit), *about_lora_wrappers(tensors), *problems]),
    )


def _run_config(checkpoint: Checkpoint, is_asked_for: bool) -> dict[str, str]:
    """Return the text of the run's config, if the user asks for it and there is one."""
    if not is_asked_for or checkpoint.run_config is None:
        return {}
    limits.HEADER.check(checkpoint.run_config.label, checkpoint.run_config.size)
    return {"config": decode(checkpoint.run_config.read_all()).text}


def _entries(source: Weights, hash: bool, stats: bool) -> dict[str, Json]:
    """Return each tensor's dtype and shape, with its hash and statistics if asked for."""
    tensors = source.selection.tensors
    entries: dict[str, Json] = {
        name: {"dtype": tensor.dtype.name, "shape": list(tensor.shape)}
        for name, tensor in tensors.items()
    }

    def measure(name: str, tensor: Tensor) -> None:
        if hash:
            entries[name]["sha256"] = sha256(tensor)
        if stats:
            entries[name].update(statistics(tensor)._asdict())

    if hash or stats:
        run_all(partial(measure, name, tensor) for name, tensor in source.readable().items())
    return entries
