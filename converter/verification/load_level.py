"""The `load` level: the target framework's own loader reads DST, and gives the same bits."""

from functools import partial

from ..common.errors import listed
from ..common.parallel import in_background, run_all
from ..common.text import plural
from ..formats.checkpoint import Checkpoint
from ..formats.known_formats import by_name
from ..frameworks import processes
from ..live_models.findings import CannotRun, Finding
from ..tensors import tree
from ..tensors.statistics import sha256
from ..tensors.tensor import Unreadable
from .results import Outcome

# Some loaders unpickle without restriction, so a file for them may name only these.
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
}


def runner_for(checkpoint: Checkpoint) -> processes.Runner:
    """Return the process of the framework that loads DST. It is started if need be."""
    format = by_name(checkpoint.format)
    return processes.runner(format.loaded_by or format.name)


def check_load(checkpoint: Checkpoint) -> Outcome:
    """Load DST in its framework's process, and compare each tensor's hash with ours."""
    format = by_name(checkpoint.format)
    if not checkpoint.paths:
        raise CannotRun("A framework cannot load from inside an archive.", "Unpack it first.")
    if code := sorted(checkpoint.code - _HARMLESS - set(format.safe_globals)):
        raise CannotRun(
            f"{checkpoint.format}'s loader would run what the file names:\n{listed(code, 4)}",
            "`weightferry repair` removes that.",
        )
    runner = runner_for(checkpoint)
    loading = in_background(
        partial(runner.ask, "load", paths=checkpoint.paths, format=checkpoint.format)
    )
    in_file, hashes = tree.tensors(checkpoint.tree, checkpoint.label), {}

    def add_hash(name: str) -> None:
        hashes[name] = sha256(in_file[name])

    readable = [name for name, tensor in in_file.items() if not isinstance(tensor, Unreadable)]
    run_all(partial(add_hash, name) for name in readable)
    try:
        loaded = loading.result()["tensors"]
    except processes.Refused as refusal:
        return Outcome(
            f"{runner} refuses it",
            [Finding(checkpoint.label, refusal.cause)],
            {"judge": str(runner)},
        )
    paths = getattr(checkpoint.structure, "paths", {})  # HDF5 datasets, by our names for them
    findings = []
    for name in readable:
        tensor, as_loaded = in_file[name], loaded.get(paths.get(name, name))
        want = {"dtype": tensor.dtype.name, "shape": list(tensor.shape), "sha256": hashes[name]}
        if as_loaded is None:
            findings.append(Finding(name, f"{runner} does not find it"))
        elif key := next((key for key in want if want[key] != as_loaded[key]), None):
            findings.append(
                Finding(name, f"{runner} gives the {key} {as_loaded[key]}, not {want[key]}")
            )
    summary = f"{runner} reads {plural(len(in_file) - len(findings), 'tensor')} bit for bit"
    return Outcome(summary, sorted(findings), {"judge": str(runner)})
