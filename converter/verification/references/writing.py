"""Writes a reference: a zip of one JSON document, and of the bytes of the arrays that it lists."""

import io
import json
import os
import zipfile
from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

from ...checkpoint.views import bfloat16
from ...checkpoint.weights import Weights
from ...common.lazy import Array, hashlib, np
from ...common.parallel import run_all
from ...common.records import Config, Json
from ...common.version import VERSION
from ...formats.folder_settings import settings_in
from ...live_models.live_model import is_image
from ...live_models.samples import Samples
from ...live_models.sketches import Sketch
from ...live_models.training_runs import Pass, Trained
from ...live_models.trials import Observed, Trial
from ...planning.plan import Plan
from ...tensors.tensor import Tensor
from .digests import digests_of, is_vector, kept_boxes
from .reference import tensors_held

KIND, FORMAT_VERSION = "weightferry reference", 2
DOCUMENT, ARRAYS = "reference.json", "arrays.bin"
# What planning reads of a checkpoint, besides its tensors, with the type of each.
FACTS: Mapping[str, tuple[type, ...]] = {
    "format": (str,),
    **dict.fromkeys(("convention", "usual_convention", "assumed_convention"), (str, type(None))),
    **dict.fromkeys(("name_order", "file_name", "part"), (str,)),
    **dict.fromkeys(("owns_folder", "names_parameters"), (bool,)),
    **dict.fromkeys(("config", "training_state", "readable_names", "copies"), (dict,)),
    "layer_names": (list,),
}
PEAK_STEPS = 8  # a column's peak is stored to an eighth of a doubling
_SKETCHED = 600_000  # values of the layers' outputs, in all
_MOST_OF_ONE = 8192
_OF_AN_INPUT = 256  # a layer's input only serves to name a cause
_OF_A_GRADIENT = 128  # of its largest values, and as many again
_WHOLE_VECTORS = 200_000  # values, in all


class _Arrays:
    """The bytes of all arrays, each once."""

    def __init__(self) -> None:
        self.data = bytearray()
        self._starts: dict[bytes, int] = {}

    def add(self, values: Array) -> list[Any]:
        """Append an array, and return its entry in the document: dtype, shape and first byte."""
        data = values.astype(values.dtype.newbyteorder("<")).tobytes()
        if (key := hashlib.sha256(data).digest()) not in self._starts:
            self._starts[key] = len(self.data)
            self.data += data
        return [values.dtype.name, values.shape, self._starts[key]]


def reference_bytes(
    source: Weights, flags: Config, plan: Plan, observed: Observed, trained: Trained | None
) -> bytes:
    """Return a reference's file. The same source, flags and run give the same bytes."""
    arrays, checkpoint = _Arrays(), source.checkpoint
    outputs = sum(len(trial.run.calls) + len(trial.run.outputs) for trial in observed.trials)
    most = min(_MOST_OF_ONE, _SKETCHED // max(outputs, 1))
    layers = tensors_held(plan, (name for trial in observed.trials for name in trial.run.calls))
    document = {
        "kind": KIND,
        "version": FORMAT_VERSION,
        "written_by": f"weightferry {VERSION}",
        "model": dict(observed.described),
        "flags": dict(flags),
        "is_own": observed.is_own,
        "channels_last": observed.channels_last,
        "takes_channels_last": observed.takes_channels_last,
        "is_a_librarys": observed.is_a_librarys,
        "remarks": observed.remarks,
        "folder": settings_in(checkpoint.own_file, checkpoint.config)._asdict(),
        "samples": _samples(observed.samples, arrays),
        "checkpoint": {name: getattr(checkpoint, name) for name in FACTS},
        "tensors": _tensors(source, arrays),
        "layers": {name: sorted(tensors) for name, tensors in layers.items()},
        "trials": [
            {
                "batch": _batch(trial, plan, observed, arrays),
                **_trial(trial, most, arrays, keeps_inputs=not number),
            }
            for number, trial in enumerate(observed.trials)
        ],
    }
    if trained:
        batch = _batch(trained.trial, plan, observed, arrays)
        run = {"batch": batch, **_trial(trained.trial, most, arrays, keeps_inputs=False)}
        document["training"] = _training(trained, run, arrays)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in ((DOCUMENT, json.dumps(document).encode()), (ARRAYS, arrays.data)):
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)  # with no date
    return file.getvalue()


def _tensors(source: Weights, arrays: _Arrays) -> Json:
    checkpoint, tensors = source.checkpoint, source.readable()
    meant = bfloat16.restored_tensors(tensors, checkpoint.convention or checkpoint.usual_convention)
    whole = _kept_whole(tensors)
    first_names: dict[Hashable, str] = {}
    entries: Json = {}
    for name, tensor in tensors.items():
        parts = [tensor.part(box).ravel() for box in kept_boxes(tensor.shape, name in whole)]
        entries[name] = {
            "dtype": tensor.dtype.name,
            "shape": tensor.shape,
            "first_name": first_names.setdefault(tensor.identity, name),
            "own_name": checkpoint.own_names.get(tensor),
            "is_whole": name in whole,
            "kept": arrays.add(np.concatenate(parts).view("u1")),
        }
        if update := tensor.largest_update:
            entries[name]["largest_update"] = update

    def add_digests(name: str) -> None:
        entries[name]["digests"] = digests_of(meant[name])

    run_all(partial(add_digests, name) for name in tensors)
    return entries


def _kept_whole(tensors: Mapping[str, Tensor]) -> set[str]:
    """Return the vectors that the reference holds whole, from the smallest up."""
    found, left = set(), _WHOLE_VECTORS
    for name in sorted(tensors, key=lambda name: tensors[name].count):
        if is_vector(tensors[name].shape) and (left := left - tensors[name].count) >= 0:
            found.add(name)
    return found | {name for name, tensor in tensors.items() if tensor.count < 2}


def _batch(trial: Trial, plan: Plan, observed: Observed, arrays: _Arrays) -> Json:
    """Store a batch as the source's model takes it, which is the same for every plan."""
    entries = {}
    for name, values in trial.batch.items():
        is_last = observed.takes_channels_last and is_image(values, plan)
        entries[name] = arrays.add(np.moveaxis(values, 1, -1) if is_last else values)
    return entries


def _trial(trial: Trial, most: int, arrays: _Arrays, keeps_inputs: bool) -> Json:
    run, sketches = trial.run, {}
    for key in run.arrays:
        if keeps_inputs or not key.startswith("input"):
            size = _OF_AN_INPUT if key.startswith("input") else most
            sketches[key] = _sketch(Sketch.of(run.array(key), trial.mask, size), arrays)
    return {
        "purpose": trial.purpose,
        "reaches": trial.reaches,
        "every": trial.every,
        "calls": run.calls,
        "outputs": run.outputs,
        "epsilons": {name: epsilon for name, epsilon in run.epsilons.items() if epsilon},
        "experts": [arrays.add(np.array(block)) for block in run.experts],
        "sketches": sketches,
    }


def _training(trained: Trained, run: Json, arrays: _Arrays) -> Json:
    return {
        "run": run,
        "dropouts": [
            {**dropout, "place": os.path.basename(dropout["place"])}
            for dropout in trained.trial.run.dropouts
        ],
        "outputs": trained.outputs,
        "seed": trained.seed,
        "trainer": [function.rpartition(":")[2] for function in trained.trainer],
        "backward": _pass(trained.backward, arrays),
        "steps": trained.steps and _pass(trained.steps, arrays),
    }


def _pass(done: Pass, arrays: _Arrays) -> Json:
    """Keep each tensor's largest values, since an embedding's are mostly 0, and some others."""
    tensors = {}
    for key, (values, size, noise) in sorted(done.tensors.items()):
        flat = np.ravel(values)
        largest = np.argsort(np.abs(flat), kind="stable")[-_OF_A_GRADIENT:]
        others = np.random.RandomState(0).randint(0, max(flat.size, 1), _OF_A_GRADIENT)
        places = np.union1d(largest, others[: flat.size]).astype("i8")
        tensors[key] = [arrays.add(places), arrays.add(flat[places].astype("f4")), size, noise]
    return {**done._asdict(), "tensors": tensors}


def _samples(samples: Samples, arrays: _Arrays) -> Json:
    tokenized, preprocessed, continuation = samples
    entries: Json = {"tokenized": tokenized and tokenized._asdict(), "preprocessed": None}
    if preprocessed:
        entries["preprocessed"] = {
            **preprocessed._asdict(),
            "given": {name: arrays.add(array) for name, array in preprocessed.given.items()},
            "made": [
                arrays.add(array) for array in preprocessed.made
            ],  # the batches hold these too
        }
    return {**entries, "continuation": continuation and continuation._asdict()}


def _sketch(sketch: Sketch, arrays: _Arrays) -> Json:
    """Store a sketch. The columns' peaks only scale a fused layer's parts, so a byte will do."""
    peak = float(np.nan_to_num(sketch.peaks).max(initial=0))
    with np.errstate(all="ignore"):
        below = np.nan_to_num(PEAK_STEPS * np.log2(peak / sketch.peaks), nan=255)
    return {
        "shape": sketch.shape,
        "rows": arrays.add(sketch.rows),
        "peak": peak,
        "below_peak": arrays.add(below.clip(0, 255).astype("u1")),
    }
