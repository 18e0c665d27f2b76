"""Reads a reference. It is data: nothing in it is imported or run."""

from math import prod
from typing import Any, get_args

from ...checkpoint.opening import locate
from ...checkpoint.weights import Weights
from ...common import limits
from ...common.errors import SourceError
from ...common.json_data import json_value
from ...common.lazy import Array, np
from ...common.records import Json
from ...common.remarks import limited_check
from ...common.stamps import Stamps
from ...formats.checkpoint import Checkpoint, Selection
from ...formats.folder_settings import FolderSettings, Vocabulary, no_files, settings_in
from ...formats.not_weights import refuse_known_mistakes
from ...frameworks.child.messages import OutputPath
from ...live_models.fingerprints import Fingerprint
from ...live_models.live_model import Run
from ...live_models.request import Trainer
from ...live_models.samples import Continuation, Preprocessed, Samples, TokenChoice, Tokenized
from ...live_models.sketches import Sketch, count_of_rows
from ...live_models.training_runs import Measured, Pass, Sampled, Trained
from ...live_models.trials import Observed, Purpose, Trial
from ...registry import conventions
from ...tensors.dtypes import DTYPES
from ...tensors.tensor import Tensor, checked_shape
from .digests import Digest, Recorded
from .reference import Reference
from .writing import ARRAYS, DOCUMENT, FACTS, FORMAT_VERSION, KIND, PEAK_STEPS

_AGAIN = "Make it again with `weightferry record SRC -o FILE.wfref`."
_OLD = (
    "A reference of version 1 cannot show nested outputs, the tokenizer, the chat template, the "
    "preprocessor, generation, or a second image size. Record it again to have them checked."
)
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


def read_reference(path: str) -> Reference:
    """Read a reference from a path or a URL."""
    reads: Stamps = {}
    try:
        document, data = _members(path, reads)
    except OSError as error:
        raise SourceError(f"{path}: cannot read it: {error.strerror or error}.") from None
    try:
        reference = _ReferenceReader(path, document, data).reference()
    except _MALFORMED as error:
        problem = f"{error!s:.200}" if type(error) is ValueError else "a field is missing or wrong"
        raise SourceError(f"{path}: the reference is damaged: {problem}.", _AGAIN) from None
    reference.source.checkpoint.reads = reads
    return reference


def _members(path: str, reads: Stamps) -> tuple[Json, bytes]:
    source, document = locate(path, reads), None
    text, arrays = (source.members.file(name) for name in (DOCUMENT, ARRAYS))
    if source.blob and not text:
        refuse_known_mistakes(source)
    if text:
        document = json_value(text.read_all(), path)
    if not isinstance(document, dict) or document.get("kind") != KIND:
        raise SourceError(f"{path}: it is not a reference, which `record` writes.", _AGAIN)
    if (version := document.get("version")) not in (1, FORMAT_VERSION):
        raise SourceError(
            f"{path}: the reference's version {version!r:.20} is unknown.", "Upgrade weightferry."
        )
    data = b"".join(arrays.chunks()) if arrays else b""
    if arrays:
        arrays.check()
    return document, data


def _typed(value: Any, *kinds: type) -> Any:
    if type(value) not in kinds:
        raise ValueError(f"{value!r:.40} cannot stand where it does")
    return value


def _listed(values: Any, kind: type = int) -> list[Any]:
    return [_typed(item, kind) for item in _typed(values, list)]


def _settings(vocabularies: list[Any], **others: Any) -> FolderSettings:
    hashes = [
        Vocabulary(_typed(k, str), _typed(n, int), _typed(h, str)) for k, n, h in vocabularies
    ]
    for settings in (*others.values(), *others["sentences"].values()):
        _typed(settings, dict)
    return FolderSettings(**others, vocabularies=hashes)


def _tokenized(tokenizer: str, texts: list[str], made: Json) -> Tokenized:
    for key in ("plain", "ids") if "ids" in made else ("plain",):
        if len([_listed(ids) for ids in made[key]]) != len(texts):
            raise ValueError("a text has no tokens")
    if "ids" in made:
        _listed(made["inputs"], str)
        _listed([*made["pair"], *(made["pair_types"] or ())])
    _typed(made.get("chat"), str, type(None))
    return Tokenized(_typed(tokenizer, str), [_typed(text, str) for text in texts], made)


def _dropout(entry: Json) -> Json:
    kinds = {"name": str, "place": str, "rate": float, "scale": float, "together": int}
    if seen := entry["input"]:
        _listed([seen["lowest"], seen["highest"], *seen["sums"]], float)
        Fingerprint.of(seen).rectified()
    if not entry["scale"] > 0:
        raise ValueError("a dropout has no scale")
    return {"input": seen, **{key: _typed(entry[key], kind) for key, kind in kinds.items()}}


class _ReferenceReader:
    """Turns the document into records. Whatever does not fit raises."""

    def __init__(self, path: str, document: Json, data: bytes) -> None:
        self._path, self._document, self._data = path, document, data

    def reference(self) -> Reference:
        """Build the reference from the document."""
        document = self._document
        is_old = document["version"] == 1
        described = {key: _typed(text, str) for key, text in document["model"].items()}
        if not {"model", "library", "framework", "device", "dtype"} <= described.keys():
            raise ValueError("it does not say which model was run")
        trials = [self._trial(trial_entry) for trial_entry in document["trials"]]
        if not trials or trials[0].purpose != "usual":
            raise ValueError("it holds no run")
        observed = Observed(
            {**described, "reference": self._path},
            trials,
            _typed(document["is_own"], bool),
            _typed(document["channels_last"], bool),
            _typed(document["takes_channels_last"], bool),
            remarks=[f"As it was recorded: {text}" for text in document["remarks"]],
        )
        layers = {name: frozenset(map(str, names)) for name, names in document["layers"].items()}
        source, flags = self._source(), _typed(document["flags"], dict)
        if is_old:
            source.checkpoint.remarks += limited_check([_OLD])
            observed = observed._replace(
                remarks=[*observed.remarks, _OLD],
                is_a_librarys=not observed.is_own or bool(described["library"]),
                has_nested_outputs=False,
            )
            stated = settings_in(no_files, source.checkpoint.config)
            return Reference(source, flags, observed, layers, stated._replace(generation=None))
        observed = observed._replace(
            is_a_librarys=_typed(document["is_a_librarys"], bool),
            samples=self._samples(**document["samples"]),
        )
        trained = (
            self._trained(observed, **document["training"]) if "training" in document else None
        )
        return Reference(source, flags, observed, layers, _settings(**document["folder"]), trained)

    def _trained(self, observed: Observed, run: Json, dropouts: list[Json], **rest: Any) -> Trained:
        trial = self._trial(run)
        if not set(_listed(rest["outputs"])) <= set(range(len(trial.run.outputs))):
            raise ValueError("a gradient is of no output")
        return Trained(
            observed.described,
            trial._replace(run=trial.run._replace(dropouts=list(map(_dropout, dropouts)))),
            rest["outputs"],
            abs(_typed(rest["seed"], int)),
            Trainer(*_listed(rest["trainer"], str)),
            self._pass(**rest["backward"]),
            None if rest["steps"] is None else self._pass(**rest["steps"]),
            observed.channels_last,
            observed.is_a_librarys,
        )

    def _pass(self, tensors: Json, losses: Any, loss_noise: Any, momenta: Json, rate: Any) -> Pass:
        measured = {}
        for key, (places, values, *sizes) in tensors.items():
            kept = Sampled(self._array(places).astype("i8"), self._array(values).astype("f4"))
            stored = self._document["tensors"][key.split(" ", 1)[1].split("+")[0]]
            is_inside = all(0 <= at < prod(stored["shape"]) for at in kept.places)
            if kept.places.shape != kept.values.shape or not is_inside:
                raise ValueError("a gradient does not fit its tensor")
            measured[key] = Measured(kept, *_listed(sizes, float))
        if not 0 < len(_listed(losses, float)) == len(_listed(loss_noise, float)):
            raise ValueError("a loss is missing")
        stated = {name: _typed(momentum, float) for name, momentum in momenta.items()}
        return Pass(measured, losses, loss_noise, stated, _typed(rate, float, int))

    def _samples(self, tokenized: Any, preprocessed: Any, continuation: Any) -> Samples:
        if tokenized is not None:
            tokenized = _tokenized(**tokenized)
        if preprocessed is not None:
            given = {name: self._array(entry) for name, entry in preprocessed["given"].items()}
            made = [self._array(array_entry) for array_entry in preprocessed["made"]]
            names = (_typed(preprocessed[key], str) for key in ("processor", "input"))
            rate = _typed(preprocessed["rate"], int, type(None))
            preprocessed = Preprocessed(next(names), next(names), rate, given, made)
        if continuation is not None:
            choices = [
                TokenChoice(_listed(tokens), _listed(behind, float))
                for tokens, behind in continuation["choices"]
            ]
            if not all(0 < len(choice.tokens) == len(choice.behind) for choice in choices):
                raise ValueError("a greedy token is missing")
            continuation = Continuation(_listed(continuation["prompt"]), choices)
        return Samples(tokenized, preprocessed, continuation)

    def _array(self, entry: list[Any]) -> Array:
        dtype, shape, start = DTYPES[entry[0]], checked_shape(entry[1], self._path), entry[2]
        values: Array = np.frombuffer(self._data, dtype.numpy, prod(shape), start)
        return values.reshape(shape)

    def _source(self) -> Weights:
        limits.ENTRIES.check(self._path, len(self._document["tensors"]))
        tensors: dict[str, Tensor] = {}
        checkpoint = Checkpoint("", tensors, None)
        checkpoint.label = self._path
        for name, kinds in FACTS.items():
            setattr(checkpoint, name, fact := _typed(self._document["checkpoint"][name], *kinds))
            if name.endswith("convention") and fact not in (None, *conventions.names()):
                raise ValueError(f"the convention '{fact:.40}' is unknown")
        for texts in (checkpoint.readable_names.values(), checkpoint.layer_names):
            for text in texts:
                _typed(text, str)
        for name, entry in self._document["tensors"].items():
            tensors[name] = self._tensor(entry)
            if entry["own_name"]:
                checkpoint.own_names[tensors[name]] = str(entry["own_name"])
        return Weights(checkpoint, Selection(".", tensors, tensors, {}))

    def _tensor(self, entry: Json) -> Recorded:
        digests = {
            DTYPES[dtype].name: Digest(_typed(sha256, str), _typed(total, int))
            for dtype, (sha256, total) in entry["digests"].items()
        }
        if not digests:
            raise ValueError("a tensor has no hash")
        return Recorded(
            DTYPES[entry["dtype"]],
            checked_shape(entry["shape"], self._path),
            digests,
            self._array(entry["kept"]),
            _typed(entry["is_whole"], bool),
            _typed(entry["first_name"], str),
            _typed(entry.get("largest_update", 0.0), float),
        )

    def _trial(self, entry: Json) -> Trial:
        batch = {name: self._array(array) for name, array in entry["batch"].items()}
        sketches: dict[str, Array | Sketch] = {}
        run = Run(
            sketches,
            [_typed(name, str) for name in entry["calls"]],
            self._paths(entry),
            {name: _typed(epsilon, float) for name, epsilon in entry["epsilons"].items()},
            self._document["model"]["device"],
            experts=[
                self._array(block).astype(bool).ravel().tolist() for block in entry["experts"]
            ],
        )
        if (
            entry["purpose"] not in get_args(Purpose)
            or not batch
            or _typed(entry["every"], int) < 1
        ):
            raise ValueError("a batch is not one that `record` makes")
        trial = Trial(batch, run, entry["purpose"], _typed(entry["reaches"], str), entry["every"])
        for key, sketch in entry["sketches"].items():
            sketches[key] = self._sketch(sketch, trial.mask)
        if not all(f"output {at}" in sketches for at in range(len(run.outputs))):
            raise ValueError("an output is missing")
        return trial

    def _paths(self, trial: Json) -> list[OutputPath]:
        """Return the paths of a run's outputs. Version 1 only counted them."""
        if self._document["version"] == 1:
            count = min(_typed(trial["outputs"], int), len(trial["sketches"]) + 1)
            return [(at,) for at in range(count)]
        if not all(_typed(path, list) for path in trial["outputs"]):
            raise ValueError("an output has no name")
        return [tuple(_typed(key, str, int) for key in path) for path in trial["outputs"]]

    def _sketch(self, entry: Json, mask: Array | None) -> Sketch:
        shape, rows = checked_shape(entry["shape"], self._path), self._array(entry["rows"])
        peaks = float(entry["peak"]) * 2.0 ** (-1.0 * self._array(entry["below_peak"]) / PEAK_STEPS)
        width, count = shape[-1:] or (1,), count_of_rows(shape, mask)
        if (rows.shape[1:], peaks.shape) != (width, width) or not min(count, 1) <= len(
            rows
        ) <= count:
            raise ValueError("a layer's values do not fit its shape")
        return Sketch(shape, rows, peaks)
