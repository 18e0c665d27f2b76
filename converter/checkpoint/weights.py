"""One model's weights: a checkpoint, and the part of it that was selected."""

from typing import NamedTuple

from ..common.remarks import Code, Remark
from ..formats.checkpoint import Checkpoint, Selection
from ..tensors.tensor import Tensor, Unreadable
from .opening import open_checkpoint
from .selection import AmbiguousSelection, select


class Weights(NamedTuple):
    """What `open_weights` gives, and every command starts from."""

    checkpoint: Checkpoint
    selection: Selection
    asked_key: str | None = None  # what --select said, if anything

    @property
    def is_everything(self) -> bool:
        """Whether `--select .` asked for the whole checkpoint, with its nesting."""
        return self.asked_key == "."

    def remarks(self, expected_commit: str | None = None) -> list[Remark]:
        """Return what the user should know of the source, and of how its weights were found."""
        key, part = self.selection.key, self.checkpoint.part
        remarks = [*self.checkpoint.remarks, *self._about_commit(expected_commit)]
        if key in (models := self.checkpoint.other_models):  # the pointer to it has done its job
            remarks = [remark for remark in remarks if models.keys().isdisjoint(remark.subjects)]
        if part:  # planning refuses it, unless the user asks for the part as it is
            remarks.append(Remark(Code.SOURCE, f"{part}.", [self.checkpoint.file_name]))
        if key != ".":
            remarks.append(Remark(Code.SOURCE, f"The weights are under '{key}'.", [key]))
        return remarks

    def readable(self) -> dict[str, Tensor]:
        """The tensors. Raises if one is of a kind that cannot be read."""
        for name, tensor in self.selection.tensors.items():
            if isinstance(tensor, Unreadable):
                raise tensor.error(f"{self.checkpoint.label}: '{name}'")
        return self.selection.tensors

    def _about_commit(self, expected: str | None) -> list[Remark]:
        found = self.checkpoint.provenance.get("commit", "")
        wanted = (expected or "").strip().lower()
        if not wanted or (
            found and (found.lower().startswith(wanted) or wanted.startswith(found.lower()))
        ):
            return []
        actual = f"the run's is {found}" if found else "the run has no .commit marker"
        text = f"Commit {expected} was expected, but {actual}."
        return [Remark(Code.UNEXPECTED_SOURCE, text, ["--expect-commit"])]


def open_weights(path: str, key: str | None = None, streams: bool = False) -> Weights:
    """Open a path or a URL and select its model, reading only indexes."""
    checkpoint, rest_of_key = open_checkpoint(path, key, streams=streams)
    return Weights(checkpoint, select(checkpoint, rest_of_key), key)


def open_counterpart(path: str, key: str | None) -> Weights:
    """A template or an output. The source's `key` applies only if it too holds several models."""
    try:
        return open_weights(path, "." if key == "." else None)
    except AmbiguousSelection:
        if key is None:
            raise
        return open_weights(path, key)
