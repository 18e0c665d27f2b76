"""PEFT's LoRA: an adapter's own file, or a whole model that was saved with its wrappers on."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ...common.errors import SourceError
from ...common.json_data import typed
from ...common.records import Config
from ...tensors.tensor import Tensor
from .adapter import (
    Adapter,
    Rows,
    Update,
    half_missing,
    rank_of,
    refuse_options,
    scale_of,
    unimplemented,
)
from .patterns import LayerPatterns

CONVENTION = "torch"
IS_FOR_PIPELINES = False
_KNOWN = (
    # Merging follows these.
    "peft_type", "r", "lora_alpha", "rank_pattern", "alpha_pattern", "use_rslora", "use_dora",
    "fan_in_fan_out", "modules_to_save", "init_lora_weights", "lora_bias", "target_parameters",
    "trainable_token_indices", "ensure_weight_tying", "modules_to_tie", "target_modules_to_tie",
    # The tensors show what these did.
    "target_modules", "exclude_modules", "layers_to_transform", "layers_pattern", "bias",
    # These are about training or loading, or count only beside an option that is refused.
    "task_type", "auto_mapping", "peft_version", "base_model_name_or_path", "revision",
    "inference_mode", "lora_dropout", "megatron_core", "qalora_group_size", "eva_config",
    "runtime_config", "merge_weights",
)  # fmt: skip
_LEAVE_THE_BASE_ALONE = (True, False, None, "gaussian", "eva", "orthogonal")
_PART = re.compile(
    r"(?P<layer>.+)\.lora_(?P<part>A|B|embedding_A|embedding_B|magnitude_vector)"
    r"(?:\.(?!weight$|bias$)(?P<adapter>[^.]+))?(?:\.weight|\.(?P<bias>bias))?"
)
_COPY = re.compile(r"(?P<layer>.+)\.modules_to_save\.(?:(?P<adapter>[^.]+)\.)?(?P<leaf>.+)")
_TOKENS = re.compile(r"(?P<layer>.+)\.trainable_tokens_delta(?:\.(?P<adapter>[^.]+))?")
_WRAPPER = re.compile(r"(?<![^.])(?:base_model\.model|base_layer|original_module|token_adapter)\.")
# Early releases copied a task's head without listing it in `modules_to_save`.
_HEADS = {
    "SEQ_CLS": ("classifier", "score"),
    "TOKEN_CLS": ("classifier", "score"),
    "QUESTION_ANS": ("qa_outputs",),
}


@dataclass(frozen=True)
class PeftOptions:
    """The entries of `adapter_config.json` that merging reads."""

    r: int | None = None
    lora_alpha: float | None = None
    rank_pattern: dict[str, int] | None = None
    alpha_pattern: dict[str, float] | None = None
    use_rslora: bool | None = False
    use_dora: bool | None = False
    fan_in_fan_out: bool | None = False
    ensure_weight_tying: bool | None = False
    task_type: str | None = None
    peft_version: str | None = None
    modules_to_save: list[str] | None = None
    target_modules: list[str] | str | None = None
    target_parameters: list[str] | None = None
    exclude_modules: list[str] | str | None = None
    layers_to_transform: list[int] | int | None = None
    trainable_token_indices: list[int] | dict[str, list[int]] | None = None

    @cached_property
    def ranks(self) -> LayerPatterns[int]:
        """Of the layers that differ from `r`."""
        return LayerPatterns(self.rank_pattern)

    @cached_property
    def alphas(self) -> LayerPatterns[float]:
        """Of the layers that differ from `lora_alpha`."""
        return LayerPatterns(self.alpha_pattern)

    def is_copied(self, name: str) -> bool:
        """An adapter's file lists the copies of modules under the plain modules' names."""
        modules = (*(self.modules_to_save or ()), *_HEADS.get(self.task_type or "", ()))
        return any(f"{module}." in name for module in modules)

    def ties(self, modules: list[str] | str | None) -> bool:
        """PEFT heeds `ensure_weight_tying` only where the modules have one of two usual names."""
        names = (
            {name.rpartition(".")[2] for name in modules} if isinstance(modules, list) else set()
        )
        return bool(self.ensure_weight_tying and names & {"embed_tokens", "lm_head"})

    def targets_of_every_block(self) -> tuple[str, ...]:
        """Return the last levels of the layers that are adapted wherever they occur."""
        is_partial = self.layers_to_transform is not None or self.exclude_modules
        targets = self.target_modules
        return tuple(targets) if isinstance(targets, list) and not is_partial else ()

    def parameters_of(self, layer: str) -> list[str]:
        """Return the bare parameters that `target_parameters` would name, if a layer had them."""
        names = {
            f"{layer}.{parameter.rpartition('.')[2]}": None
            for parameter in self.target_parameters or ()
        }
        endings = tuple(f".{target}" for target in self.target_parameters or ())
        return [name for name in names if f".{name}".endswith(endings)]

    def turns_stacks_if_marked(self) -> tuple[bool, ...]:
        """PEFT first took all experts for (experts, in, out), and 0.19.0 misread the mark."""
        release = [int(part) for part in re.findall(r"\d{1,9}", self.peft_version or "")[:3]]
        return (True, False) if release < [0, 19] else (release != [0, 19, 0],)


def read(tensors: Mapping[str, Tensor], config: Config, label: str, has_base: bool) -> Adapter:
    """With `has_base`, the tensors are a whole wrapped model's."""
    check_options(config, label, has_base)
    options, name = typed(PeftOptions, config, label), _adapter_name(tensors, label)
    # A module with two adapted parameters is wrapped twice, so the depth tells them apart.
    layers: dict[tuple[str, int], dict[str, Tensor]] = {}
    shared, copies, rows, unused = {}, {}, {}, {}
    for stored, tensor in tensors.items():
        plain = _WRAPPER.sub("", stored if name else stored.replace(".modules_to_save.", "."))
        is_original = ".original_module." in stored
        if ".lora_" in plain:
            plain = plain.replace(f".modules_to_save.{name}.", ".")
        found = _PART.fullmatch(plain) or _COPY.fullmatch(plain) or _TOKENS.fullmatch(plain)
        if found and found["adapter"] not in (None, name):
            unused[stored] = f"it belongs to the adapter '{found['adapter']}'"
        elif found and is_original:
            unused[stored] = "its module was trained as a copy"
        elif found and found.re is _COPY:
            copies[f"{found['layer']}.{found['leaf']}"] = tensor
        elif found and found.re is _TOKENS:
            rows[found["layer"]] = tensor
        elif found:
            parts = layers.setdefault((found["layer"], stored.count(".base_layer.")), {})
            parts[found["bias"] or found["part"]] = tensor
        elif ".trainable_tokens_original." in plain:
            unused[stored] = "the table holds it too"
        elif re.search(r"(^|\.)(lora_|ia3_|trainable_tokens)", plain):
            raise unimplemented(label, "a tensor", stored)
        elif not has_base and not is_original and options.is_copied(plain):
            copies[plain] = tensor
        else:
            shared[plain] = tensor
    updates, of_parameters = [], []
    for (layer, _), parts in layers.items():
        if choices := _updates_of_parameters(layer, parts, options, label):
            of_parameters.append(choices)
        else:
            updates.append(update_of(layer, parts, options, options.lora_alpha, label))
    return Adapter(
        updates,
        shared,
        copies,
        unused,
        turns_squares=bool(options.fan_in_fan_out),
        targets=options.targets_of_every_block(),
        of_parameters=of_parameters,
        rows=_trained_rows(rows, options, label),
        ties_copies=options.ties(options.modules_to_save),
        ties_updates=options.ties(options.target_modules),
        turns_stacks_if_marked=options.turns_stacks_if_marked(),
    )


def check_options(config: Config, label: str, has_base: bool) -> None:
    """Raise if the config has an option that merging does not follow."""
    if config.get("peft_type", "LORA") != "LORA":
        raise unimplemented(label, "peft_type", config["peft_type"])
    # PiSSA and its like change the base as they start. A whole model holds the changed one.
    start = config.get("init_lora_weights")
    if start not in _LEAVE_THE_BASE_ALONE and not has_base:
        raise unimplemented(label, "init_lora_weights", start)
    refuse_options(config, _KNOWN, label)


def _adapter_name(tensors: Mapping[str, Tensor], label: str) -> str | None:
    names = {found["adapter"] for name in tensors if (found := _PART.fullmatch(name))}
    if len(names) > 1 and "default" not in names:
        raise SourceError(
            f"{label}: it holds the adapters {', '.join(sorted(map(str, names)))}.",
            "Save the one that you mean with save_pretrained, and merge that.",
        )
    return "default" if "default" in names else next(iter(names), None)


def _trained_rows(
    values: Mapping[str, Tensor], options: PeftOptions, label: str
) -> dict[str, Rows]:
    """Return the trained tokens of each table. One list of places is for the input embedding."""
    stated, rows = options.trainable_token_indices, {}
    by_table = stated if isinstance(stated, dict) else {"": stated or []}
    if stated and not values:
        raise half_missing(label, "the embedding", "trainable_tokens_delta")
    for layer, tensor in values.items():
        places = next((ids for table, ids in by_table.items() if layer.endswith(table)), None)
        if places is None:  # a head that is tied to a listed table
            places = next(iter(by_table.values()), [])
        rows[f"{layer}.weight"] = Rows(places, tensor)
    return rows


def _matrices(layer: str, parts: Mapping[str, Tensor], kind: str, label: str) -> list[Tensor]:
    for part in (f"{kind}A", f"{kind}B"):
        if part not in parts:
            raise half_missing(label, layer, f"lora_{part}")
    return [parts[f"{kind}A"], parts[f"{kind}B"]]


def _scale(layer: str, rank: int, alpha: float | None, options: PeftOptions, label: str) -> float:
    alpha = options.alphas.get(layer, alpha, label)
    return scale_of(layer, rank, alpha, bool(options.use_rslora), label)


def update_of(
    layer: str, parts: Mapping[str, Tensor], options: PeftOptions, alpha: float | None, label: str
) -> Update:
    """Return a layer's update, from its tensors by what follows `lora_` in their names.

    `alpha` holds unless a pattern gives another.
    """
    kind = "embedding_" if {"embedding_A", "embedding_B"} & parts.keys() else ""
    down, up = _matrices(layer, parts, kind, label)
    magnitude = parts.get("magnitude_vector")
    if options.use_dora and magnitude is None:
        raise half_missing(label, layer, "lora_magnitude_vector")
    rank = rank_of(layer, down, options.ranks.get(layer, options.r, label), label)
    is_turned = True if kind else False if len(down.shape) > 2 else None
    scale = _scale(layer, rank, alpha, options, label)
    return Update(layer, down, up, scale, is_turned, magnitude, parts.get("bias"))


def _updates_of_parameters(
    layer: str, parts: Mapping[str, Tensor], options: PeftOptions, label: str
) -> list[Update]:
    """Return an update for each bare parameter of a layer that these matrices may be for."""
    # Beside the experts' `down_proj`, a dense block may have a linear layer of that name.
    if f".{layer}".endswith(tuple(f".{target}" for target in options.target_modules or ())):
        return []
    updates = []
    for name in options.parameters_of(layer):
        down, up = _matrices(layer, parts, "", label)
        rank = options.ranks.get(name, options.r, label)
        if not rank or rank < 0 or len(down.shape) != 2 or up.shape[1:] != down.shape[:1]:
            raise SourceError(f"{label}: the matrices of '{name}' do not fit its config's r.")
        scale = _scale(name, rank, options.lora_alpha, options, label)
        updates.append(Update(name, down, up, scale, None, rank=rank))
    return updates
