"""The template of `--like`: its tensors, its convention, and those that the flags exempt."""

import re
from functools import cached_property

from ..checkpoint.views import bfloat16
from ..checkpoint.weights import Weights
from ..common.errors import UsageError, nearest
from ..common.names import matches, unwrapped
from ..registry import conventions
from ..tensors.values import stored_values
from .layers.guessing import likely_conventions, lookalikes
from .layers.model import FileModel
from .request import Casting, TemplateFit


class Template:
    """A fresh save of the target's model."""

    def __init__(
        self, opened: Weights, fit: TemplateFit, casting: Casting, usual: str | None
    ) -> None:
        """Open a template. `usual` is the convention to assume if it does not tell its own."""
        checkpoint = self.checkpoint = opened.checkpoint
        stored_by = checkpoint.convention or checkpoint.usual_convention
        tensors = self.tensors = bfloat16.restored_tensors(opened.readable(), stored_by)
        self.casting = casting
        # Where layers are numbered, the framework goes by their stored paths.
        names = (
            {} if conventions.numbers_layers(checkpoint.convention) else checkpoint.readable_names
        )
        weights = {n: t for n, t in tensors.items() if n not in checkpoint.training_state}
        self.values = dict(
            zip(
                unwrapped([names.get(n, n) for n in weights]),
                stored_values(weights).values(),
            )
        )
        likely = (
            [checkpoint.convention] if checkpoint.convention else likely_conventions(self.values)
        )
        if checkpoint.usual_convention in likely:
            usual = checkpoint.usual_convention
        expected = usual or conventions.reference()
        fitting = [name for name in likely if conventions.alike(name, expected)]
        self.convention = conventions.convention(next(iter(fitting or likely), expected))
        is_told = bool(usual or checkpoint.assumed_convention)
        # Conventions that it could have as well, and that would store some tensors otherwise.
        self.rivals = [] if is_told else lookalikes(likely[1:])
        self.reinit = self._named_by("reinit", fit.reinit)
        self.resize = self._named_by("resize", fit.resize)

    def name_parts(self) -> None:
        """Name the parts of composite layers as layers of their own. Call it before `model`."""
        parts = self.checkpoint.part_names
        self.values = {parts.get(name, name): value for name, value in self.values.items()}
        self.reinit = {parts.get(name, name) for name in self.reinit}
        self.resize = {parts.get(name, name) for name in self.resize}

    @cached_property
    def model(self) -> FileModel:
        """The template's layers and ties."""
        return FileModel(self.checkpoint, self.values, self.convention, is_template=True)

    @cached_property
    def readable_names(self) -> dict[str, str]:
        """The names of `values`, by those that the file stores."""
        return {value.sources[0]: name for name, value in self.values.items()}

    def _named_by(self, option: str, globs: tuple[str, ...]) -> set[str]:
        found: set[str] = set()
        for glob in globs:
            hits = {
                name
                for name in self.values
                if any(matches(spelling, glob) for spelling in self._spellings(name))
            }
            if not hits:
                raise UsageError(
                    f"--{option} {glob} matches no tensor of the template.",
                    f"{nearest(glob, self.values)}`weightferry inspect` lists the names.",
                )
            found |= hits
        return found

    def _spellings(self, name: str) -> list[str]:
        value = self.values[name]
        names = [name, value.sources[0], self.checkpoint.own_names.get(value.tensor, name)]
        return [*names, *(re.sub(r"(/vars)?[./][^./]*$", "", name) for name in names)]
