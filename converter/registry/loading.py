"""How transformers renames and joins a file's tensors as it loads them, from the catalogue.

An adapter names the layers of the model in memory, which need not be those of its base's file.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ..common.records import Config
from . import catalogue


class LoadingStep(NamedTuple):
    """One change to the tensors whose names match any of `sources`."""

    # stack: each source is a layer of every expert, and their stacks are joined along `axis`.
    # split: the tensor is cut along `axis`, into one part for each target.
    action: Literal["rename", "stack", "split", "other"]
    sources: Sequence[str]
    targets: Sequence[str]
    axis: int = 0
    scopes: Sequence[str] = ("",)  # it applies only below one of these prefixes

    def match(self, name: str) -> StepMatch | None:
        """Return what the step makes of a stored name, if it applies to that."""
        scope = next((scope for scope in self.scopes if name.startswith(scope)), None)
        if scope is None:
            return None
        rest = name[len(scope) :]
        for source in sorted(self.sources, key=len, reverse=True):
            if found := re.search(source, rest):
                caught = (found[1] or "") if found.groups() else ""
                start, end = scope + rest[: found.start()], rest[found.end() :]
                names = [start + target.replace(r"\1", caught) + end for target in self.targets]
                return StepMatch(self, self.sources.index(source), names)
        return None


class StepMatch(NamedTuple):
    """What one step does to one stored tensor."""

    step: LoadingStep
    source: int  # which of the step's sources it is
    names: list[str]  # in memory


def steps_by_class(config: Config) -> list[list[LoadingStep]]:
    """Return each distinct list of steps that a class of the config's model type has."""
    table = catalogue.table("loading")
    classes = table["types"].get(config.get("model_type"), {}).get("classes", [])
    shared = [LoadingStep(**step) for step in table["shared"]]
    return [*([LoadingStep(**step) for step in steps] + shared for steps in classes), shared]


def has_transposed_experts(config: Config) -> bool:
    """Return whether the model's class marks its stacked experts as (experts, in, out)."""
    about = catalogue.table("loading")["types"].get(config.get("model_type"), {})
    return bool(about.get("has_transposed_experts"))
