"""Open and select: the first steps of every command."""

from __future__ import annotations

import os
from typing import NamedTuple

from ..core.checkpoint import Checkpoint
from ..core.options import Options
from ..core.selection import Selection, select
from ..core.stamps import Stamps, stamp_of
from ..core.tensor import Tensor, Unreadable
from ..formats.opening import open_checkpoint


class Opened(NamedTuple):
    checkpoint: Checkpoint
    selection: Selection

    @property
    def notes(self) -> list[str]:
        key = self.selection.key
        return [
            *self.checkpoint.notes,
            *([f"{self.checkpoint.part}."] if self.checkpoint.part else []),
            *([] if key == "." else [f"The weights are under '{key}'."]),
        ]

    def readable(self) -> dict[str, Tensor]:
        for name, tensor in self.selection.tensors.items():
            if isinstance(tensor, Unreadable):
                raise tensor.error(f"{self.checkpoint.label}: '{name}'")
        return self.selection.tensors

    def warnings(self, expected_commit: str | None) -> list[str]:
        return [*self.checkpoint.warnings, *self._commit_warnings(expected_commit)]

    def _commit_warnings(self, expected: str | None) -> list[str]:
        found = self.checkpoint.provenance.get("commit", "")
        wanted = (expected or "").strip().lower()
        if not wanted or (
            found and (found.lower().startswith(wanted) or wanted.startswith(found.lower()))
        ):
            return []
        return [
            f"Commit {expected} was expected, but "
            + (f"the run's is {found}." if found else "the run has no .commit marker.")
        ]


def open_weights(path: str, key: str | None = None) -> Opened:
    checkpoint, key = open_checkpoint(path, key)
    return Opened(checkpoint, select(checkpoint, key))


def open_masks(path: str | None) -> dict[str, Tensor] | None:
    return open_weights(path).readable() if path else None


def reads_of(options: Options) -> Stamps:
    """The files that the options name, the template aside."""
    reads: Stamps = {}
    for path in filter(None, (options.mask, options.optimizer, options.inputs)):
        reads.update(open_checkpoint(path)[0].reads)
    models = filter(None, (options.source_model, options.target_model))
    for path in (options.mapping, *(model.rpartition(":")[0] for model in models)):
        if stamp := stamp_of(path):
            reads[os.path.abspath(path)] = stamp
    return reads
