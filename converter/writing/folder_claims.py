"""Keeps a folder from passing for a library's where that library could not load its weights.

A library that finds its own file name and some config fills what is missing with random values.
It may guess the model's type from the folder's name, so both the config and the file name change.
"""

import os

from ..common.records import Json
from ..common.remarks import Code, Remark
from ..formats import config_claims
from ..formats.file_names import MODEL_FILES
from ..planning.plan import Plan
from ..planning.request import Inputs
from ..registry import conventions
from ..registry.index import Registry
from ..registry.known_model import KnownModel
from ..registry.libraries import library_of
from .destination import Destination


def with_true_claims(
    config: Json, plan: Plan, inputs: Inputs, destination: Destination, remarks: list[Remark]
) -> Json:
    """Return the config to write. Where no class could load the folder, also rename its weights."""
    known = plan.known
    if known and (mixed := _about_mixing(known, destination)):
        remarks.append(mixed)
    if _is_a_librarys(config, plan, inputs, destination):
        return config_claims.released(config)
    is_claimed = config_claims.makes_claims(config)
    if is_claimed or known:  # otherwise it is the user's own model, for which no library looks
        destination.name_for_no_library()
    if not is_claimed:
        return config
    text = (
        "config.json has the source's settings, but names no model type or class, since no "
        "library's class is known to load these names."
    )
    remarks.append(Remark(Code.OUTPUT, text, ["config.json"]))
    if convention := config_claims.source_convention(config):
        return config_claims.withheld(config, convention, config_claims.source_layout(config))
    convention = plan.parity.source_convention or conventions.reference()
    return config_claims.withheld(config, convention, known.source.layout.name if known else None)


def _is_a_librarys(config: Json, plan: Plan, inputs: Inputs, destination: Destination) -> bool:
    """Return whether the class that the folder's config names can load its weights."""
    known, checkpoint = plan.known, inputs.source.checkpoint
    wanted = plan.convention or checkpoint.usual_convention or conventions.reference()
    is_sought = os.path.basename(destination.name) in MODEL_FILES  # some library's loader reads it
    if known and (library_of(known.target) or known.target.declared.writes_config):
        return True
    is_misfiled = not conventions.alike(wanted, destination.target.convention or wanted)
    if plan.traits.is_container_only and is_sought and is_misfiled:
        return False  # the tensors stay one framework's, in a file of another
    if home := config_claims.source_convention(config):  # an earlier conversion withheld them
        is_home = home in conventions.names() and conventions.alike(home, wanted)
        layout = config_claims.source_layout(config)
        return is_home and (not known or layout in (None, known.target.layout.name))
    if known:
        return known.source.stores_like(known.target) or not is_sought
    if template := inputs.template:
        if template.checkpoint.owns_folder and template.checkpoint.config:
            return not config_claims.source_convention(template.checkpoint.config)
        if (
            not destination.is_for_a_class
            and plan.outputs.keys() != plan.parity.source_values.keys()
        ):
            return False
    source_convention = plan.parity.source_convention or conventions.reference()
    return (
        destination.is_for_a_class
        or plan.traits.keeps_tensors
        or conventions.alike(source_convention, wanted)
    )


def _about_mixing(known: KnownModel, destination: Destination) -> Remark | None:
    """Return a remark if the user asks for one library's names in another library's folder."""
    name, library = os.path.basename(destination.name), library_of(known.target)
    asked, layout = destination.library_folder, known.target.layout
    if name not in MODEL_FILES or (library and library.reads(name)):
        return None
    if library is None:  # its weights get a plain name, which is not what --to may ask for
        has_asked_layout = asked and asked.layout in Registry().layout_names(
            layout.architecture.name
        )
        if not asked or not has_asked_layout or asked.layout == layout.name:
            return None
    text = (
        f"The folder would have the names of {layout} in a file {name}, which another library "
        "takes for its own, and loads as a model with random weights."
    )
    remedy = "Leave out --layout, or pass the format of that layout's framework with --to."
    return Remark(Code.MIXED_FOLDER, text, [str(layout), name], remedy)
