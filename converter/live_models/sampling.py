"""Puts the samples through the source's tokenizer and preprocessor, and makes batches of them."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from ..common.errors import NotInstalledError, UsageError
from ..common.lazy import Array, np
from ..formats import folder_settings
from ..formats.file_names import SIDE_FILES
from ..frameworks.processes import Refused
from ..registry import libraries, loaders
from ..registry.loaders import Holdings
from . import samples
from .input_batches import Batch, first_row, image_input, token_input
from .inputs import vocabulary_of
from .live_model import Side
from .request import ModelRequest
from .samples import TEXTS, Preprocessed, Samples, Tokenized

_MOST_TOKENS = 512
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_OWN_ARRAYS = "Prepare it yourself, and pass the arrays with --inputs FILE.npz."


class Sample(NamedTuple):
    """One sample as a batch of one row."""

    name: str  # as a report says it
    batch: Batch
    is_the_users: bool


class Sampler:
    """A sample of the user's that cannot be used is an error. A built-in one gets a remark."""

    def __init__(self, source: Side, request: ModelRequest, folder: str) -> None:
        self._source, self._request, self._folder = source, request, folder
        self._runner = source.usual_runner()
        self._preprocessing = folder_settings.preprocessing_in(request.files)
        self._medium = folder_settings.medium_of(self._preprocessing)
        known = source.plan.known
        library = known and libraries.library_of(known.source)
        self._library = library or libraries.library_in(source.framework)
        self.remarks: list[str] = []

    def prepare(self) -> Samples:
        """Run the source's tokenizer and its preprocessor, where it has them."""
        tokenized, preprocessed = self._tokenized(), self._preprocessed()
        if self._request.texts and not tokenized:
            raise UsageError("--text: the source's folder has no tokenizer.", _OWN_ARRAYS)
        if self._request.sounds and not (preprocessed and preprocessed.rate):
            raise UsageError("--audio: the source's folder has no feature extractor.", _OWN_ARRAYS)
        return Samples(tokenized, preprocessed)

    def batches(self, made: Samples, usual: Batch) -> Iterator[Sample]:
        """Yield the samples that the models are fed. Other inputs keep a row of `usual`."""
        request, row = self._request, first_row(usual)
        tokens, image = token_input(usual), image_input(usual)
        for flag, given, name in (
            ("text", request.texts, tokens),
            ("image", request.images, image),
        ):
            if given and not name:
                raise UsageError(f"--{flag}: the source's model takes no {flag}.", _OWN_ARRAYS)
        if made.tokenized and tokens:
            texts, ids = made.tokenized.texts, made.tokenized.made
            for text, result in zip(texts, ids.get("ids", ids["plain"])):
                if result and (text in request.texts or (text == TEXTS[0] and not request.texts)):
                    yield from self._of_tokens(text, result, row, tokens)
        if result := made.preprocessed:
            floats = (name for name, values in row.items() if values.dtype.kind == "f")
            if name := result.input if result.input in row else next(floats, None):
                for label, values in zip(result.given, result.made):
                    is_the_users = bool(request.images + request.sounds)
                    yield Sample(label, _with_masks({**row, name: values}, name), is_the_users)
        if image and not (made.preprocessed and self._medium == "image"):
            for path in request.images:
                picture = _plainly(self._read("image", path), row[image].shape)
                yield Sample(path, {**row, image: picture}, True)

    def _of_tokens(self, text: str, ids: list[int], row: Batch, name: str) -> Iterator[Sample]:
        plan, is_the_users = self._source.plan, bool(self._request.texts)
        positions = plan.known.settings().get("positions") if plan.known else None
        positions = positions or self._request.arguments.config.get("max_position_embeddings")
        most = max(min(_MOST_TOKENS, (positions or _MOST_TOKENS) - 2), 2)
        ids = ids if len(ids) <= most else [*ids[: most - 1], ids[-1]]  # some heads read the last
        # On a GPU, an id past the end of its table would end the process.
        if 0 < (rows := vocabulary_of(plan, self._source)) <= max(ids):
            problem = (
                f"the tokenizer gives the id {max(ids):,}, and the model knows {rows:,} tokens"
            )
            if is_the_users:
                raise UsageError(f"--text: {problem}.", "Check that the two belong together.")
            self.remarks.append(f"The models were not run on a text: {problem}.")
        else:
            yield Sample(f"the text {text!r:.60}", with_tokens(row, name, ids), is_the_users)

    def _tokenized(self) -> Tokenized | None:
        if not self._library or not folder_settings.has_tokenizer(self._request.files):
            return None
        texts = [*TEXTS, *self._request.texts]
        try:
            lines = self._lines(Holdings(True, None))
            return samples.tokenized(self._runner, lines, texts, adds_special=True)
        except (Refused, NotInstalledError) as error:
            self._go_without("tokenizer", error, is_needed=bool(self._request.texts))
            return None

    def _preprocessed(self) -> Preprocessed | None:
        library, medium = self._library, self._medium
        if not library or not medium or medium not in library.about.section("processors"):
            return None
        rate = self._preprocessing.get("sampling_rate")
        paths = self._request.sounds if rate else self._request.images
        given = {path: self._read(medium, path) for path in paths}
        if not given and rate:
            given = {"the sample sound": samples.sample_sound(min(int(rate), 96_000))}
        try:
            lines = self._lines(Holdings(False, medium))
            given = given or {"the sample picture": samples.sample_picture()}
            return samples.preprocessed(self._runner, lines, given, rate, self._folder)
        except (Refused, NotInstalledError) as error:
            self._go_without("preprocessor", error, is_needed=bool(paths))
            return None

    def _go_without(self, what: str, error: Refused | NotInstalledError, is_needed: bool) -> None:
        if is_needed:
            raise error
        cause = " ".join(getattr(error, "cause", error.problem).split())
        cause = cause.replace(f"{self._folder}/source", "its folder")
        self.remarks.append(f"The source's {what} does not run, so none was compared: {cause:.200}")

    def _read(self, medium: str, path: str) -> Array:
        """A user's file, as the framework's Python decodes it."""
        result = f"{self._folder}/sample.npy"
        rate = {"rate": self._preprocessing["sampling_rate"]} if medium == "audio" else {}
        try:
            self._runner.ask(f"read_{medium}", path=path, result=result, **rate)
        except Refused as refusal:
            usual = "WAV or FLAC" if rate else "PNG or JPEG"
            problem = f"--{medium} {path}: it cannot be read ({refusal.cause:.200})."
            raise UsageError(problem, f"Pass a {usual} file.") from None
        values: Array = np.load(result)
        return values

    def _lines(self, holdings: Holdings) -> list[str]:
        """The lines that open a copy of the source's small files, which may lie in an archive."""
        assert self._library
        copy = f"{self._folder}/source"
        for name in (*SIDE_FILES, *libraries.described()["preset_assets"].values()):
            if not os.path.exists(f"{copy}/{name}") and (blob := self._request.files(name)):
                os.makedirs(os.path.dirname(f"{copy}/{name}"), exist_ok=True)
                with open(f"{copy}/{name}", "wb") as file:
                    file.write(blob.read_all())
        return loaders.lines_of(loaders.preparer_of(self._library, holdings), copy)


def with_tokens(row: Batch, name: str, ids: list[int]) -> Batch:
    """Return a batch of one row with these ids as its input `name`, and a mask to match."""
    made = {**row, name: np.array([ids], row[name].dtype)}
    for other, values in row.items():
        if other != name and values.shape == row[name].shape and "decoder" not in other:
            made[other] = np.full((1, len(ids)), "mask" in other, values.dtype)
    return made


def _with_masks(row: Batch, name: str) -> Batch:
    """Return the batch with masks that fit its picture or its sound, and hide none of it."""
    shape = row[name].shape
    if "pixel_mask" in row:
        return {**row, "pixel_mask": np.ones((1, *shape[2:]), "i8")}
    if "attention_mask" in row and "input_ids" not in row and len(shape) == 2:
        return {**row, "attention_mask": np.ones(shape, row["attention_mask"].dtype)}
    return row


def _plainly(picture: Array, shape: tuple[int, ...]) -> Array:
    """Stand in for a preprocessor: resize a picture, and normalise it as for ImageNet."""
    rows, columns = (np.arange(new) * old // new for old, new in zip(picture.shape, shape[2:]))
    scaled = (picture[rows][:, columns] / 255 - _IMAGENET[0]) / _IMAGENET[1]
    channels: Array = np.moveaxis(scaled, -1, 0)[np.arange(shape[1]) % 3][None].astype("f4")
    return channels
