"""The `load` level: the target framework's own loader reads DST, and gives the same bits."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..core import tree
from ..core.checkpoint import Checkpoint
from ..core.errors import listed
from ..core.tensor import Unreadable
from ..core.text import plural
from ..engine.inspection import sha256
from ..engine.parallel import run_all
from . import processes
from .results import CannotRun, finding, outcome

_JUDGES = {"safetensors": "torch", "keras": "tensorflow", "npz": "numpy"}
# Paddle and OneFlow unpickle without restriction, so a file for them may name only these.
_HARMLESS = {
    *(
        f"numpy.{core}.multiarray.{name}"
        for core in ("core", "_core")
        for name in ("_reconstruct", "scalar")
    ),
    "numpy.ndarray",
    "numpy.dtype",
    "_codecs.encode",
    "collections.OrderedDict",
    "collections.Counter",
    "builtins.tuple",
    "builtins.set",
    "builtins.bytes",
    "builtins.complex",
    "oneflow.Tensor",
    "oneflow.nn.Parameter",
    "oneflow._oneflow_internal.dtype",
    "oneflow.cast",
    "oneflow.bfloat16",
}


def judge_of(checkpoint: Checkpoint) -> str:
    return _JUDGES.get(checkpoint.format, checkpoint.format)


def check_load(checkpoint: Checkpoint) -> dict[str, Any]:
    if not checkpoint.paths:
        raise CannotRun("A framework cannot load from inside an archive.", "Unpack it first.")
    if code := sorted(checkpoint.code - _HARMLESS):
        raise CannotRun(
            f"{checkpoint.format}'s loader would run what the file names:\n{listed(code, 4)}",
            "`weightferry repair` removes that.",
        )
    runner = processes.runner(judge_of(checkpoint))
    try:
        loaded = runner.ask("load", paths=checkpoint.paths, format=checkpoint.format)["tensors"]
    except processes.Refused as refusal:
        return outcome(
            [finding(checkpoint.label, refusal.cause)], f"{runner} refuses it", judge=str(runner)
        )
    ours = tree.tensors(checkpoint.tree, checkpoint.label)
    paths = getattr(checkpoint.structure, "paths", {})  # HDF5 datasets, by our names for them
    findings = []

    def compare(name: str) -> None:
        tensor, theirs = ours[name], loaded.get(paths.get(name, name))
        want = {"dtype": tensor.dtype.name, "shape": list(tensor.shape), "sha256": sha256(tensor)}
        if theirs is None:
            findings.append(finding(name, f"{runner} does not find it"))
        elif key := next((key for key in want if want[key] != theirs[key]), None):
            findings.append(
                finding(name, f"{runner} gives the {key} {theirs[key]}, not {want[key]}")
            )

    run_all(
        partial(compare, name)
        for name, tensor in ours.items()
        if not isinstance(tensor, Unreadable)
    )
    summary = f"{runner} reads {plural(len(ours) - len(findings), 'tensor')} bit for bit"
    return outcome(sorted(findings, key=lambda found: found["tensor"]), summary, judge=str(runner))
