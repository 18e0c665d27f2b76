"""The second half of the `load` level: the library's own Auto classes open the whole folder."""

import json
import os
import re

from ..common.names import matches
from ..common.records import Config
from ..formats.checkpoint import Checkpoint
from ..formats.config_claims import is_narrow
from ..formats.folder_settings import has_tokenizer, medium_in
from ..frameworks import processes
from ..live_models.findings import Finding
from ..registry import documents, loaders
from ..registry.known_model import KnownModel
from ..registry.loaders import Holdings
from .results import Outcome

# With these in its config, a library may fetch and run code.
_FETCHING = re.compile(r'"(\w*implementation\w*|\w*kernels|backbone)": "(?!eager"|sdpa")')


def with_library(
    outcome: Outcome, known: KnownModel, result: Checkpoint, config: Config
) -> Outcome:
    """Open the folder with its library's Auto class, and add the result to `outcome`."""
    target, folder = known.target, folder_of(result)
    files = result.own_file
    holdings = Holdings(has_tokenizer(files), medium_in(files), is_narrow(config))
    loader = loaders.loader_of(known, result.file_name, holdings)
    if loader is None or outcome.findings or documents.is_untrusted(target.layout.place):
        return outcome
    call = f"{loader['model']}.{loader['method']}"
    if _FETCHING.search(json.dumps(config, default=str)):
        return _said(outcome, f"{call} was not tried, since the config could make it fetch code")
    runner = processes.runner(target.convention.framework)
    try:
        reply = runner.ask("open_folder", folder=folder, loader=loader)
    except processes.Refused as refusal:
        finding = Finding(result.label, f"{loader['library']} refuses it: {refusal.cause:.600}")
        return outcome.also([finding], f"{loader['library']} cannot open the folder")
    if "lacks" in reply:
        return _said(outcome, f"{call} was not tried, since {reply['lacks']} is not installed")
    spare = _spare_names(known)
    findings = [
        Finding(name, f"{call} {problem}")
        for key, problem in (
            ("missing", "finds no value for it"),
            ("unexpected", "does not use it"),
        )
        for name in reply[key]
        if not any(matches(name, glob) for glob in spare)
    ]
    if findings:
        return outcome.also(findings, f"{loader['library']} does not load it strictly")
    opened = f"{call} opens it as {reply['model']}"
    opened += f", with {reply['tokenizer']}" if reply["tokenizer"] else ""
    return _said(outcome, opened)._replace(details={**outcome.details, "opened_with": loader})


def folder_of(result: Checkpoint) -> str:
    """Return the path of the folder in which DST's weights lie."""
    return os.path.dirname(os.path.abspath(result.paths[0]))


def _said(outcome: Outcome, clause: str) -> Outcome:
    return outcome._replace(summary=f"{outcome.summary}; {clause}")


def _spare_names(known: KnownModel) -> list[str]:
    """Return globs for what either side may have alone: constants and unread modules."""
    target = known.target
    globs = [*target.declared.ignore, *target.declared.may_lack, *target.declared.may_skip]
    for binding in target.bindings:
        module = binding.modules[0]
        if module.name in target.unused or (module.optional and "{" not in module.name):
            globs.append("*" + target.scoped(binding.stored_module or binding.rule.name) + "*")
    return globs
