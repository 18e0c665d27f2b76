"""The source as the options present it: its names, its convention, and what the registry sees."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from ..core.checkpoint import Checkpoint
from ..core.errors import MappingError
from ..core.names import unwrapped
from ..core.options import Options
from ..core.tensor import Tensor
from . import bfloat16, conventions, folding, quantised
from .by_convention import likely_conventions
from .flags import Flags
from .plan import Value
from .recognition import Evidence, Match, recognise
from .registry import Registry
from .rule_file import RuleFile

if TYPE_CHECKING:  # inference is imported only when it is asked for
    from .by_template import Referee
    from .inference.pair_file import PairFile
    from .template import Template


class Target(NamedTuple):
    convention: str | None  # None: whatever the source's is
    layout: str | None = None  # preferred, where the architecture has it
    shares_tensors: bool = True  # False where the format's users leave tied tensors out
    template: Template | None = None
    referee: Referee | None = None


def renamed(values: dict[str, Value], names: list[str]) -> dict[str, Value]:
    return dict(zip(names, values.values())) if len(set(names)) == len(names) else values


def identify(
    checkpoint: Checkpoint, tensors: Mapping[str, Tensor], options: Options | None = None
) -> list[Match]:
    """What the registry makes of a checkpoint."""
    subject = Subject(checkpoint, Target(None), options or Options())
    values = {n: Value(t, (n,)) for n, t in tensors.items() if n not in checkpoint.training_state}
    return subject.recognise(values, under_any_prefix=True)[0]


class Subject:
    def __init__(self, checkpoint: Checkpoint, target: Target, options: Options) -> None:
        self.checkpoint, self.target, self.options = checkpoint, target, options
        self.flags = Flags(options)
        self.source = checkpoint.convention
        if options.source_convention:
            self.source = conventions.convention(options.source_convention.lower()).name
        config = {} if options.mapping == "none" else checkpoint.config
        if target.template and not config:
            config = target.template.checkpoint.config
        self.evidence = Evidence(self.source, config, self.flags.settings, checkpoint.owns_folder)
        self.near_misses: list[str] = []  # why architectures that it resembles were ruled out
        self.registry = Registry()
        self.quantised: quantised.Quantised | None = None  # known once it is prepared
        self.rules: RuleFile | None = None
        self.pairs: PairFile | None = None
        self.architecture: str | None = None
        self.own_layout: str | None = None
        if options.mapping not in ("auto", "none"):
            found = self.registry.resolve(options.mapping)
            if isinstance(found, RuleFile):
                self.rules = found
            elif isinstance(found, tuple):
                self.architecture, self.own_layout = found
            else:
                self.pairs = found
        elif options.mapping == "auto" and options.layout and "/" in options.layout:
            self.architecture = options.layout.partition("/")[0]

    @property
    def shares_convention(self) -> bool:
        wanted = self.target.convention
        return wanted is None or conventions.alike(self.source or "torch", wanted)

    def prepare(
        self, tensors: Mapping[str, Tensor], masks: Mapping[str, Tensor] | None
    ) -> tuple[dict[str, Value], dict[str, Value]]:
        """The source's values, and those that the flags leave for the mapping."""
        checkpoint, options, template = self.checkpoint, self.options, self.target.template
        is_verbatim = (options.mapping == "none" and not template) or options.select == "."
        if (self.source or checkpoint.usual_convention) == "paddle":
            tensors = bfloat16.restored(tensors)
        elif not self.source and not is_verbatim and (name := bfloat16.suspect(tensors)):
            raise MappingError(
                f"{checkpoint.label}: '{name}' is uint16, which is how Paddle stores bfloat16, but "
                "the file does not say which framework stored it.",
                "Pass --source-convention paddle; or another, if these really are integers.",
            )
        self.quantised = quantised.find(tensors, self.evidence.config)
        values = {name: Value(tensor, (name,)) for name, tensor in tensors.items()}
        if not is_verbatim and not options.no_fold:
            values = self._folded(values)
        if masks is not None:
            values = folding.apply_masks(values, masks, options.mask or "")
        is_by_pairs = self.pairs or (template and not self.rules)
        is_respelled = (
            checkpoint.convention != "keras3" if is_by_pairs else not self.shares_convention
        )
        if not is_verbatim and checkpoint.readable_names and is_respelled:
            values = renamed(values, [checkpoint.readable_names.get(n, n) for n in values])
        left_out = {} if is_verbatim else checkpoint.training_state
        if self.shares_convention and not is_by_pairs:  # the object graph still names the copies
            left_out = {n: why for n, why in left_out.items() if n not in checkpoint.copies}
        rest = self.flags.before(values, left_out)
        if template and not (self.rules or self.pairs):
            folding.require_like(rest, template.values, options.no_fold)
        return values, rest

    def _folded(self, values: dict[str, Value]) -> dict[str, Value]:
        values, template = folding.fold_masks(values), self.target.template
        if template:
            keeps_parts = bool(folding.reparametrised(template.values))
        else:  # transformers' own models keep a norm's parts
            keeps_parts = self.shares_convention and "model_type" in self.evidence.config
        if keeps_parts:
            return values
        kind_of = partial(self.flags.value_for, "kind")
        return folding.fold_norms(values, kind_of, is_paddles=self.source == "paddle")

    def recognise(
        self, values: dict[str, Value], under_any_prefix: bool
    ) -> tuple[list[Match], str]:
        """The best matches, and the shared prefix that had to go to find them."""
        spellings = [
            values,
            renamed(values, [self.checkpoint.readable_names.get(n, n) for n in values]),
        ]
        if self.checkpoint.readable_names:
            spellings.append(renamed(values, [value.sources[0] for value in values.values()]))
        names = [name for spelling in spellings for name in spelling]
        layouts = (
            self.registry.layouts(self.architecture)
            if self.architecture
            else list(self.registry.candidates(names))
        )
        if not layouts or not values:
            return [], ""
        for spelling in {tuple(spelling): spelling for spelling in spellings}.values():
            bare, outer = renamed(spelling, unwrapped(list(spelling))), ""
            for _ in range(4 if under_any_prefix else 1):
                if found := recognise(bare, layouts, self.evidence, self.near_misses):
                    return found, outer
                level = next(iter(bare)).partition(".")[0] + "."
                if not all(name.startswith(level) for name in bare):
                    break
                bare, outer = (
                    renamed(bare, unwrapped([n[len(level) :] for n in bare])),
                    outer + level,
                )
        bare = renamed(values, unwrapped(list(values)))
        return (
            recognise(bare, layouts, self.evidence, [], insist=True)[:1]
            if self.architecture
            else []
        ), ""

    def likely_convention(
        self, values: dict[str, Value], wanted: str
    ) -> tuple[str | None, list[str]]:
        """For a container that does not say whose tensors it holds."""
        is_hub_format = self.checkpoint.format == "safetensors"
        likely = likely_conventions(values)
        unsure = "The source does not say which framework stored it"
        if not likely:
            return (
                ("torch", [])
                if is_hub_format
                else (None, [f"{unsure}; --source-convention tells."])
            )
        if (usual := self.checkpoint.usual_convention) in likely:
            if "torch" not in likely:
                return usual, [f"{unsure}; its names and shapes are {usual}'s."]
        elif conventions.alike("torch", wanted):
            looks = (
                f"{unsure}, and it looks like {likely[0]}: --source-convention {likely[0]} "
                "converts it."
            )
            return ("torch", []) if "torch" in likely else (None, [looks])
        elif len(likely) == 1 or (is_hub_format and "torch" in likely) or "paddle" not in likely:
            return likely[0], [f"{unsure}; its names and shapes are {likely[0]}'s."]
        raise MappingError(
            f"{self.checkpoint.label}: it does not say which framework stored it, and its shapes "
            f"fit {' and '.join(likely)}.",
            f"Pass --source-convention {usual or likely[0]} (or another), or --mapping none.",
        )
