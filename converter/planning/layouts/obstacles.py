"""Reasons why two libraries' models may compute otherwise, though their weights agree."""

from collections.abc import Iterator

from ...common.questions import question
from ...common.records import Config
from ...common.remarks import Code, Remark
from ...common.text import flag
from ...formats.checkpoint import Checkpoint
from ...formats.folder_settings import image_size_of, preprocessing_in
from ...registry import conventions
from ...registry.known_model import KnownModel
from ...registry.layouts import Variant
from ...registry.model_options import ModelOption, about_unknown_keys, options_of, unknown_keys
from .match import Match

_BY_KINDS = "--mapping kinds"
_ELSEWHERE = f"Convert it for another library, or with {_BY_KINDS} for a model of your own."
_LONGEST_INPUT = "max_position_embeddings"


def obstacles(
    match: Match, target: Variant, known: Config, trusted: tuple[str, ...]
) -> list[Remark]:
    """Return a remark for each reason why the target's model may compute something else."""
    source, remarks = match.variant, []
    if match.foreign:
        text = (
            f"The config names the type '{match.foreign:.60}', which has not been tested to "
            f"compute what {source.architecture.name} does."
        )
        remarks.append(Remark(Code.UNKNOWN_SETTING, text, ["model_type"], "Leave out --mapping."))
    libraries = [(v.layout.declared.model, v.choices) for v in (source, target)]
    is_same_library = libraries[0] == libraries[1] and (
        libraries[0][0] or source.layout is target.layout
    )
    if not is_same_library:
        remarks += _lost_settings(match, target, known)
        unknown = unknown_keys(source, match.config, match.settings, known)
        remarks += about_unknown_keys(unknown, "The config", trusted)
    if not source.stores_like(target):
        return remarks
    # The tensors stay as they are, so only another library's model can compute otherwise.
    if is_same_library or not target.declared.model:
        return [remark._replace(lowered_to="warning") for remark in remarks]
    if target.layout.convention.name == conventions.reference():  # as any .safetensors file has
        return [remark._replace(without_config="warning") for remark in remarks]
    return remarks


def about_image_size(known: KnownModel, source: Checkpoint) -> Iterator[Remark]:
    """Yield a remark if one model is exact at a single size, and the preprocessor gives another."""
    if known.source.layout is known.target.layout:
        return
    for variant in (known.source, known.target):
        if name := variant.declared.exact_at:
            size = image_size_of(preprocessing_in(source.own_file), source.config)
            if (side := known.settings().get(name)) and size and size != (side, side):
                text = (
                    f"The model of {variant} agrees with the others only on pictures of {side} "
                    f"pixels a side, but the preprocessor gives {size[0]} x {size[1]}."
                )
                remedy = f"Set that size in preprocessor_config.json.\n{_ELSEWHERE}"
                yield _lost(name, text, remedy, [_BY_KINDS])


def _lost_settings(match: Match, target: Variant, known: Config) -> Iterator[Remark]:
    """Yield a remark for each setting that only one of the two models obeys."""
    source, settings = match.variant, match.settings
    if not source.stores_like(target):
        for condition, reason in target.declared.no_parity_when.items():
            if match.holds(condition):
                text = f"No setting makes {target} compute the same: {reason}."
                yield _lost(condition, text, _ELSEWHERE, [_BY_KINDS])
    for source_option, target_option in zip(
        options_of(source, settings), options_of(target, settings)
    ):
        name, value = source_option.name, known[source_option.name]
        if not target_option.can_be(value, known):
            text = f"{target} cannot express {name} = {value}, so its model computes otherwise."
            if source_option.advice:
                yield Remark(Code.LOST_SETTING, text, [name], source_option.advice)
            elif _is_a_window(target_option, known):
                shorter = flag("set", f"{_LONGEST_INPUT}={value}")
                remedy = f"If no input is longer than {value:,} tokens, pass {shorter}"
                yield _lost(name, text, f"{remedy}\n{_ELSEWHERE}", [shorter, _BY_KINDS])
            else:
                yield _lost(name, text, _ELSEWHERE, [_BY_KINDS])
        elif name not in settings.given and not source_option.can_be(value, known):
            text = (
                f"The model of {source} does not obey {name} = {value}, but that of {target} "
                "does, so the two compute otherwise."
            )
            usual = flag("set", f"{name}={source_option.usual(known)}")
            yield _lost(name, text, f"To go by the source's model, pass {usual}", [usual])


def _lost(setting: str, text: str, remedy: str, answers: list[str]) -> Remark:
    asked = question(setting, f"{text}\n{remedy}", answers)
    return Remark(Code.LOST_SETTING, text, [setting], remedy, [asked])


def _is_a_window(option: ModelOption, known: Config) -> bool:
    """Return whether an option is a length that changes nothing for inputs which fit into it."""
    value = known[option.name]
    is_a_length = type(value) is int and _LONGEST_INPUT in known
    return is_a_length and option.can_be(value, {**known, _LONGEST_INPUT: value})
