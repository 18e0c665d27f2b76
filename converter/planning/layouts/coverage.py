"""Whether a recognised source is whole, and what becomes of tensors that its layout lacks."""

import shlex

from ...common.errors import MappingError, UsageError, listed, nearest
from ...common.questions import question
from ...common.remarks import Code, Remark
from ...common.text import flag
from ...registry.conventions import Convention
from ...registry.layouts import Layout
from ...tensors import boxes
from ...tensors.values import Value
from .. import discarding
from ..doubts import Doubt, questions_about
from ..draft import Draft
from ..flags import Flags
from ..layers import by_convention, catalogue_lookup
from . import completeness
from .match import Match


def check_settings(match: Match, layout: Layout, flags: Flags) -> None:
    """Raise if --set names an unknown setting, or contradicts the shapes."""
    architecture, measured = layout.architecture, match.settings.measured
    known = [*architecture.setting_names, *layout.switches, *architecture.options]
    for name, value in flags.settings.items():
        if name not in known:
            raise UsageError(
                f"--set {name}: {architecture.name} has no such setting.",
                f"{nearest(name, known)}It has {', '.join(known)}.",
            )
        if measured.get(name, value) != value:
            raise UsageError(f"--set {name}={value}: the shapes say {measured[name]}.")


def check_whole(match: Match, flags: Flags, allow_missing: bool) -> list[Remark]:
    """Raise unless the source is whole or its gaps are allowed, and return a remark on those."""
    if match.misfits:
        raise MappingError(
            f"It is named like {match.variant}, but:\n{listed(match.misfits)}",
            "Check the file. If it is another model, pass --mapping none.",
        )
    if not (missing := completeness.missing(match)):
        return []
    problem = f"It is {match.variant}, but these tensors are missing:\n{listed(missing)}"
    if not allow_missing and not any(map(flags.excuses, missing)):
        raise _under_another_prefix(match, missing[0], problem) or MappingError(
            problem, completeness.remedy(missing[0])
        )
    remedy = (
        "A folder's config names a class that needs them. Convert a whole model, or write a "
        "single file."
    )
    return [Remark(Code.MISSING_TENSORS, problem, missing, remedy, without_config="warning")]


def _under_another_prefix(match: Match, missing: str, problem: str) -> MappingError | None:
    """Return the error for a tensor that only seems missing because of its prefix."""
    bare = missing.removeprefix(match.prefix)
    name = next((name for name in match.uncovered if name.endswith(f".{bare}")), None)
    if not name:
        return None
    strip = flag("strip-prefix", name.removesuffix(bare))
    asked = question(name, f"it is the missing {missing}, but for a prefix", [strip])
    return MappingError(problem, f"It has '{name}'. Pass {strip}").asking(asked)


def _uncovered(name: str, value: Value) -> Doubt:
    flags = ["--keep {}"]
    if len(value.tensor.shape) == 2:
        flags.append("--transpose {}")
    if not discarding.changes_a_weight(name):
        flags.append("--drop {}")
    return Doubt(name, value.tensor.shape, "no rule of the architecture covers it", tuple(flags))


def plan_extras(match: Match, target: Convention, flags: Flags, same: bool, strict: bool) -> Draft:
    """Plan the tensors that the layout lacks: unchanged, or else as whole layers."""
    values = {name: match.values[name] for name in match.uncovered}
    flagged = {n: value for n, value in values.items() if flags.matches("transpose", n, value)}
    unsettled = [name for name in values if name not in flagged]
    draft, architecture = Draft(), match.variant.architecture.name
    if unsettled and same and not strict:
        flagged, more = values, " and more" if unsettled[5:] else ""
        text = (
            f"Not part of {architecture}, and left as they are: {', '.join(unsettled[:5])}{more}."
        )
        draft.remark(Code.MAPPING, text, *unsettled)
    elif unsettled:
        if not strict:
            draft, unsettled = _as_layers(match, unsettled, target, flags)
        if unsettled:
            lines = (f"{name} ({boxes.show(values[name].tensor.shape)})" for name in unsettled)
            raise MappingError(
                f"It is {match.variant}, but no rule covers these tensors:\n{listed(lines, 40)}",
                f"Pass --keep {shlex.quote(unsettled[0])} to carry one over as it is, or "
                "--transpose for a linear layer's weight. "
                + discarding.drop_advice(unsettled, "--drop leaves one out."),
            ).asking(*questions_about((_uncovered(n, values[n]) for n in unsettled), match.values))
        modules = [pair.source.module for pair in draft.layers]
        text = f"Not part of {architecture}, and converted by convention:\n{listed(modules)}"
        draft.remark(Code.EXTRA_LAYERS, text, *modules)
    for name, value in flagged.items():
        draft.add(name, value)
    return draft


def _as_layers(
    match: Match, names: list[str], target: Convention, flags: Flags
) -> tuple[Draft, list[str]]:
    """Plan extra tensors by the conventions, and return the names that stay open too."""
    values = {name: match.values[name] for name in names}
    try:
        source = match.variant.convention
        known = catalogue_lookup.consult(match.values, match.config, source)
        layers = catalogue_lookup.without_answered(known, match.values, flags).layers
        draft = by_convention.ByConvention(values, source, target, flags, layers).plan()
    except MappingError:
        return Draft(), names
    in_layers = {name for pair in draft.layers for name in pair.tensors}
    loose = {value.sources for name, value in draft.outputs.items() if name not in in_layers}
    return draft, [name for name in names if values[name].sources in loose and name not in layers]
