"""What a reader returns."""

from __future__ import annotations

import json
from functools import cached_property
from typing import Any

from .errors import SourceError
from .folders import Folder
from .tensor import Tensor

CONFIGS = ("config.json", "model_config.json", "bert_config.json", "albert_config.json",
                 "hparams.json", "params.json")  # fmt: skip


class Checkpoint:
    """A tree of lazy tensors, and what its files say about them."""

    def __init__(self, format: str, tree: Any, convention: str | None) -> None:
        self.format = format
        self.tree = tree
        self.convention = convention  # None where the container does not tell
        self.label = ""
        self.folder: Folder | None = None  # where a config and a tokenizer would lie
        self.is_folder = False  # the user named that folder, not one file in it
        self.files: set[str] = set()  # what was opened on disk
        self.paths: list[str] = []  # what the framework's own loader would be given
        self.code: set[str] = set()  # what an unrestricted unpickler would import
        self.metadata: dict[str, str] = {}
        self.provenance: dict[str, str] = {}
        self.notes: list[str] = []
        # By stored name: why a tensor is no weight, and a name that shows its layer and role.
        self.training_state: dict[str, str] = {}
        self.readable_names: dict[str, str] = {}
        # The framework's own name for a tensor, such as Paddle's linear_0.w_0.
        self.own_names: dict[Tensor, str] = {}
        self.layer_names: list[str] = []  # where the file lists layers, those with no weights too
        # Format-specific: what the writer of the same format needs to keep the file's shape.
        self.structure: Any = None

    @cached_property
    def config(self) -> dict[str, Any]:
        """The model's settings, from a config file beside the weights."""
        for name in CONFIGS:
            if self.folder and (blob := self.folder.file(name)):
                try:
                    config = json.loads(blob.read_all())
                except (ValueError, RecursionError, SourceError) as error:
                    # It may be some other program's file, so it does not stop the conversion.
                    self.notes.append(f"{blob.label} is ignored: it is not valid JSON ({error}).")
                    continue
                if isinstance(config, dict):
                    return config
        return {}
