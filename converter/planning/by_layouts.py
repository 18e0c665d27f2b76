"""The planners for a model that the registry knows, from one of its layouts to another."""

from collections.abc import Collection

from ..common.errors import MappingError, listed
from ..common.questions import question
from ..common.remarks import Code, Remark
from ..common.text import first_few, flag
from ..formats.checkpoint import Checkpoint
from ..formats.folder_settings import image_size_of, preprocessing_in
from ..registry import conventions
from ..registry.known_model import KnownModel
from ..registry.layouts import Layout
from ..registry.libraries import library_of
from ..registry.settings import MissingSetting
from .conforming import conform
from .draft import Draft
from .layouts import completeness
from .layouts.match import Match
from .layouts.obstacles import about_image_size
from .layouts.translation import LayoutTranslator
from .source_view import SourceView


def by_layouts(view: SourceView) -> Draft | None:
    """Plan to the target's layout, if the registry has one. Raises if it must, but cannot."""
    matches, outer_prefix = view.recognised
    if matches and not view.named.keeps_names and (draft := _plan_matches(view, matches)):
        if outer_prefix:
            draft.remark(Code.MAPPING, f"The prefix '{outer_prefix}' is left off.", outer_prefix)
        return draft
    label, architecture = view.checkpoint.label, view.named.architecture
    if view.target.needs_layout:
        raise MappingError(
            f"{label}: no {view.target.layout} layout is known for this model.",
            f"`weightferry mappings list {view.target.layout}` shows the models that have one. "
            "Port another by --source-model and --target-model.",
        )
    if view.choice.layout or architecture:
        problem = f"its tensors are not those of {architecture or 'any known architecture'}"
        if matches:
            problem += f", or it has no layout for {view.target.convention}"
        raise MappingError(
            " ".join([f"{label}: {problem}.", *view.recogniser.near_misses[:1]]),
            "`weightferry mappings list` shows the architectures and their layouts. "
            "`--mapping ARCH` overrides the model_type of a config.json.",
        )
    return None


def by_template_layout(view: SourceView) -> Draft | None:
    """Plan to the template's layout, if the registry knows both the source and the template."""
    if not view.template or not view.known_layouts:
        return None
    (source, target), flags = view.known_layouts, view.flags
    completeness.require_all_blocks([source], flags)
    if source.variant.head != target.variant.head:
        flags.settings.setdefault("head", "base")
    try:
        translator = LayoutTranslator(
            source, target.variant.layout, flags, False, source.variant.head
        )
        draft = translator.plan(restore_ties=True)
        conform(draft, view.template, target)
    except MappingError as error:
        # A model with layers of its own may have named them differently in each framework.
        if isinstance(error, MissingSetting) or not (source.uncovered or target.uncovered):
            raise
        return None
    view.refuse_template_answers(draft)
    return draft


def _plan_matches(view: SourceView, matches: list[Match]) -> Draft | None:
    """Plan from the best matches, or return None if none has a layout for the target."""
    if wanted := _layout_name(view):
        names_of = view.registry.layout_names
        matches = [m for m in matches if wanted in names_of(m.variant.architecture.name)] or matches
    drafts: dict[str, Draft] = {}
    for match in matches:
        name = match.variant.architecture.name
        if name not in drafts and (layout := _target_layout(view, match)):
            head, is_another = match.variant.head, layout is not match.variant.layout
            if view.target.is_a_graph or (view.target.is_folder and is_another):
                head = _configured_head(match, layout)
            _settle_image_size(match, layout, view.checkpoint)
            planner = LayoutTranslator(
                match, layout, view.flags, bool(view.named.architecture), head
            )
            drafts[name] = planner.plan(restore_ties=view.target.shares_tensors)
    if not drafts:
        return None
    first, *others = drafts.values()
    differ = any(draft.outputs.keys() != first.outputs.keys() for draft in others)
    if others and (view.target.layout or differ):
        answers = (flag("mapping", name) for name in drafts)
        raise MappingError(
            f"{view.checkpoint.label}: its tensors fit several architectures:\n{listed(drafts)}",
            f"Put its config.json beside it, or pass --mapping {next(iter(drafts))}.",
        ).asking(question("The source", "which architecture it is", answers))
    if first.known:
        first.remarks += about_image_size(first.known, view.checkpoint)
    if others:
        rivals = list(drafts)[1:]
        text = f"It could as well be {' or '.join(rivals)}, with the same result."
        first.remark(Code.MAPPING, text, *rivals)
    architecture = matches[0].variant.architecture
    heads = dict.fromkeys(m.variant.head for m in matches if m.variant.architecture is architecture)
    if len(heads) > 1 and first.known:
        first.remarks.append(_about_heads(list(heads), first.known))
    return first


def _settle_image_size(match: Match, layout: Layout, source: Checkpoint) -> None:
    """Give a model that is built for one image size the size of the source's preprocessor."""
    if name := layout.declared.resized_to:
        size = image_size_of(preprocessing_in(source.own_file), source.config)
        if size and size[0] == size[1]:
            match.settings.configured[name] = size[0]


def _about_heads(heads: list[str], known: KnownModel) -> Remark:
    """Return the remark on task heads of the same names. A new config would claim the first."""
    text = f"The names fit the heads {', '.join(heads)}. The first is taken."
    remedy = "--set head=NAME says which it is."
    is_copied = known.config and known.source.layout is known.target.layout
    is_harmless = len(set(heads) - {"base"}) < 2  # a head that the trunk's names fit is a tied one
    if is_copied or is_harmless or not library_of(known.target):
        return Remark(Code.MAPPING, f"{text} {remedy}", heads)
    asked = question(
        "The head", "which task it is for", [flag("set", f"head={h}") for h in heads], heads
    )
    return Remark(Code.GUESSED_HEAD, text, heads, remedy, [asked], without_config="note")


def about_renaming(known: KnownModel, planned: set[str], written: Collection[str]) -> list[Remark]:
    """Return a remark if flags changed a library's names, so that its class would not find them."""
    if not library_of(known.target):
        return []
    prefixes = known.target.declared.prefixes  # a loader finds a trunk under any of them
    lost = [
        name
        for name in sorted(planned.difference(written))
        if not any(
            prefix + name.removeprefix(known.target_prefix) in written for prefix in prefixes
        )
    ]
    if not lost:
        return []
    text = f"The model of {known.target} will not find {first_few(lost, 3)} under the new names."
    remedy = "Leave out --rename and --add-prefix, or write a single file."
    return [Remark(Code.MIXED_FOLDER, text, lost, remedy, without_config="note")]


def _configured_head(match: Match, layout: Layout) -> str:
    """Return the head that the config names, if it is tied to a bare trunk, as GPT-2's is."""
    source, architecture = match.variant, layout.architecture
    if source.head != "base":
        return source.head
    for head in source.layout.heads.keys() & layout.heads.keys():
        variant = source.layout.variant(head, source.choices)
        is_tied = all(
            f"{module}.weight" in architecture.ties
            and not architecture.modules[module].needs("bias")
            for module in variant.needed
        )
        is_named = match.config.get("architectures") == [variant.worded("{class}")]
        is_untied = match.settings.configured.get("tied") is False
        if is_named and is_tied and not is_untied and library_of(layout.variant(head, {})):
            return str(head)
    return source.head


def _layout_name(view: SourceView) -> str:
    """Return the value of --layout without its architecture."""
    return (view.choice.layout or "").rpartition("/")[2]


def _target_layout(view: SourceView, match: Match) -> Layout | None:
    """Return the layout to write: the user's, the format's, or the convention's default."""
    source, registry, wanted = match.variant.layout, view.registry, view.target.convention
    architecture = source.architecture.name
    named_layout = view.named.layout if view.named.layout != source.name else None
    if name := _layout_name(view) or named_layout:
        return registry.layout(architecture, name)
    if view.target.layout and view.target.layout in registry.layout_names(architecture):
        asked = registry.layout(architecture, view.target.layout)
        is_another_form = asked.convention.name != wanted and not library_of(next(asked.variants()))
        return _of_a_library(registry.layouts(architecture), wanted) if is_another_form else asked
    if wanted is None or source.convention.name == wanted:
        return source
    if view.target.needs_layout:
        return None
    default = registry.default_layout(architecture, wanted)
    # A model that comes from a library's folder goes into one.
    if view.target.is_folder and match.config and library_of(match.variant):
        layouts = [*filter(None, [default]), *registry.layouts(architecture)]
        default = _of_a_library(layouts, wanted) or default
    return default or (source if conventions.alike(source.convention.name, wanted) else None)


def _of_a_library(layouts: list[Layout], convention: str | None) -> Layout | None:
    """Return the first layout of this convention whose folders a library opens."""
    own = (layout for layout in layouts if layout.convention.name == convention)
    return next((layout for layout in own if library_of(next(layout.variants()))), None)
