"""`--save-plan` and `--plan`: which options a plan keeps, and which it leaves to the user."""

import os
from collections.abc import Collection

from ..common.errors import OutputError, UsageError, listed
from ..common.names import is_url
from ..common.records import Json
from ..common.stamps import Stamps, present, stamp_of
from ..formats import known_formats
from ..options import Options, Trait, as_flag, names_with
from ..planning.named_mapping import named_mapping
from ..planning.plan import Plan
from ..planning.request import Inputs, MappingChoice, Target
from ..planning.saved.reading import SavedPlan
from ..planning.saved.writing import plan_text
from ..registry import conventions, documents
from ..registry.index import Registry
from ..tensors.operations import PadRows, ReadTemplate
from ..writing.destination import Destination
from ..writing.ownership import Footprint, already_exists, as_path, clashes, refuse_sources
from ..writing.report_files import write_report
from .requests import OPTIMIZER_SETTINGS

_STORED = Trait.FIXED | Trait.REUSED  # the options whose values a plan's file holds


class PlanSaver:
    """Checks the plan's path before the conversion, and writes it afterwards."""

    def __init__(
        self, path: str, plan: Plan, inputs: Inputs, destination: Destination, options: Options
    ) -> None:
        self._path = path
        self._text = plan_text(plan, inputs, _command(path, plan, inputs, destination, options))
        self._check(present(inputs.source.checkpoint.reads), destination)

    def _check(self, sources: set[str], destination: Destination) -> None:
        """Raise if the plan's path is an input, the output, or a file that needs --force."""
        path = self._path
        if not path or "\0" in path or is_url(path):
            raise UsageError(f"--save-plan '{path}': it is not a local path to write to.")
        outputs = [
            destination.footprint(destination.path),
            Footprint.of_file(path, f"the plan {path}"),
        ]
        found = [line for line in clashes(outputs, sources) if f"the plan {path}" in line]
        if as_path(path) == destination.location:
            found.append(f"the plan {path} is the output")
        if found:
            raise UsageError(
                f"The plan cannot be written there:\n{listed(found)}", "Pick another name for it."
            )
        if os.path.isdir(path):
            raise OutputError(f"{path}: it exists, and is a folder.", "Name a file to write.")
        refuse_sources(path, [path], sources)
        if (
            os.path.isfile(path)
            and not destination.rights.allow(os.path.abspath(path))
            and not self._is_there()
        ):
            raise already_exists(path)

    def _is_there(self) -> bool:
        """Return whether the file is empty, or holds this very plan."""
        with open(self._path, "rb") as file:
            return file.read(len(self._text) + 1) in (b"", self._text.encode())

    def write(self) -> Stamps:
        """Write the plan, and return the file's stamp."""
        write_report(self._path, self._text)
        return {os.path.abspath(self._path): stamp_of(self._path)}


def _command(
    path: str, plan: Plan, inputs: Inputs, destination: Destination, options: Options
) -> Json:
    """Return the plan's record of the conversion that made it."""
    given = options.changes()
    flags = options.changes(_STORED)
    files = {}
    for name in options.changes(Trait.PLAN_FILE):
        if name != "mapping" or os.path.exists(given[name]):
            home = os.path.dirname(os.path.abspath(path))
            files[name] = given[name] if is_url(given[name]) else os.path.relpath(given[name], home)
            flags.pop(name, None)
    folder = destination.library_folder
    is_needed = {
        "like": _needs_template(plan, inputs),
        "mapping": plan.known is not None,  # for the config, and for the models of a forward check
    }
    return {
        "to": folder.spellings[0] if folder else destination.format.name,
        "convention": destination.target.convention,
        "flags": flags,
        "files": files,
        "needs": [name for name in files if is_needed.get(name, True)],
    }


def _needs_template(plan: Plan, inputs: Inputs) -> bool:
    """Return whether running the plan takes values or a file's structure from the template."""
    takes_values = any(value.has((ReadTemplate, PadRows)) for value in plan.outputs.values())
    return takes_values or bool(inputs.template and inputs.template.checkpoint.structure)


def with_plan(path: str, options: Options, dst: str) -> tuple[SavedPlan, Options]:
    """Open a saved plan, and return it with the options that it completes."""
    saved = SavedPlan(path)
    with saved.checked():
        flags, paths = saved.command["flags"], saved.command["files"]
        then = Options.of({name: flags[name] for name in flags.keys() & names_with(_STORED)})
        files = {name: str(paths[name]) for name in paths.keys() & names_with(Trait.PLAN_FILE)}
        needs, to = set(saved.command["needs"]), str(saved.command["to"])
    _refuse_changes(options, then, files, path)
    given = options.changes()
    values = {name: getattr(then, name) for name in names_with(Trait.REUSED)}
    values.update(given, set=(*then.set, *options.set), accept=(*then.accept, *options.accept))
    if then.dequantize or "merge_lora" in files:  # these compute weights in the plan's dtype
        values.update(dtype=then.dtype, allow_overflow=then.allow_overflow)
    if values["with_optimizer"] or "optimizer" in {*given, *files}:
        needs.add("like")  # some frameworks find an optimizer's state by the template's own names
    for name in needs & files.keys() - given.keys():
        values[name] = _located(name, files[name], path)
    if not options.to and not known_formats.tells_format(dst):
        values["to"] = to
    return saved, Options.of(values)


def _refuse_changes(options: Options, then: Options, files: Collection[str], path: str) -> None:
    """Raise if an option differs from `then`, the options with which the plan was made."""
    for name, value in options.changes().items():
        if name == "set":  # what is said of an optimizer is not the plan's affair
            entries = set(value) - set(then.set)
            differs = any(
                entry.partition("=")[0].strip() not in OPTIMIZER_SETTINGS for entry in entries
            )
        elif name in files:
            differs = False  # the file may have moved
        else:
            differs = name in ("like", "mask", "merge_lora") or (
                name in names_with(Trait.FIXED) and value != getattr(then, name)
            )
        if differs:
            raise UsageError(
                f"{as_flag(name)} would change the plan {path}, which is already made.",
                "Leave the flag out, or convert with it and without --plan.",
            )


def _located(name: str, stored: str, plan_path: str) -> str:
    """Return the path of a file that the plan needs. An uploaded plan may name none."""
    if documents.is_untrusted(plan_path):
        raise UsageError(f"The plan needs the file '{name}'.", f"Send it, as in -F {name}=@FILE.")
    if is_url(stored):
        return stored
    path = os.path.normpath(os.path.join(os.path.dirname(plan_path), stored))
    if not any(os.path.exists(path + suffix) for suffix in ("", ".index", ".index.json")):
        raise UsageError(
            f"{plan_path}: the plan needs {path}, which is not there.",
            f"Pass {as_flag(name)} with the place where it is now.",
        )
    return path


def bound(saved: SavedPlan, inputs: Inputs, target: Target, options: Options) -> Plan:
    """Bind a saved plan to these files. Raises if the output has another convention."""
    known = Registry()
    named_mapping(MappingChoice(options.mapping), known)  # adds the user's own architecture
    plan = saved.bound_to(inputs, known)
    with saved.checked():
        made_for = [
            convention_name
            for convention_name in (saved.command["convention"], plan.convention)
            if convention_name
        ]
        wanted = target.convention
        fits = not wanted or any(
            conventions.alike(wanted, convention_name) for convention_name in made_for
        )
    if not fits and not plan.traits.is_container_only:
        raise UsageError(
            f"{saved.path}: the plan is for {saved.command['to']}, and stores the tensors as "
            f"{plan.convention or 'the source'} does. This output needs them as {wanted} does.",
            "Use an output of the plan's format, or convert without --plan.",
        )
    return plan
