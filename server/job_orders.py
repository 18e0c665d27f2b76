"""Turns a form into an order for a worker. No text of a client's ever becomes a path or code."""

from dataclasses import fields
from pathlib import Path
from typing import Any, TypedDict

import converter
from converter import Options, UsageError

from . import job_names
from .uploads import FILE_PARTS, Form

ACTIONS = ("convert", "inspect", "verify")
UPLOAD = "upload"  # it only keeps a file, for later jobs to reuse
JOB_ACTIONS = (*ACTIONS, UPLOAD)
LOCAL = {option.name for option in fields(Options) if option.metadata.get("local")}
REPEATABLE = {option.name for option in fields(Options) if isinstance(option.default, tuple)}
SAVED_PLAN = "out/plan.json"
_INSPECTING = ("select", "hash", "stats", "expect_commit", "dequantize", "show_config")


class _Work(TypedDict):
    """Paths are relative to the job's folder."""

    action: str
    arguments: list[str]
    options: dict[str, Any]
    uploads: dict[str, str]  # the options that are files
    archive: str  # zip or tar, for an output of several files
    command: str


class Order(_Work, total=False):
    """A job that an earlier release stored lacks these."""

    name: str
    sent: dict[str, str]  # each part's path, as its sender knows it
    stem: str  # of the output's name
    is_folder: bool  # the output is, with its config and tokenizer
    fields: dict[str, list[str]]
    source: str | None
    key: str | None


def held_part(order: Order) -> str | None:
    """The part that stays when the job has ended, since more jobs are likely to follow with it."""
    if order["action"] == UPLOAD:
        return next(iter(order["uploads"]))
    return "file" if order["action"] == "inspect" else None


def take(form: Form, name: str, choices: tuple[str, ...]) -> str:
    """Remove a field from the form. It must be one of `choices`, and is the first by default."""
    word = form.texts.pop(name, [choices[0]])[-1]
    if word not in choices:
        raise UsageError(f"'{name}' is '{word:.80}'.", f"Use one of {', '.join(choices)}.")
    return word


def order_of(action: str, form: Form, folder: Path) -> Order:
    """Check a form that has arrived in `folder`, and say what a worker is to do."""
    if action == UPLOAD:
        return _upload(form, folder)
    archive = take(form, "archive", ("zip", "tar"))
    saves_plan, is_folder = (
        action == "convert" and _switch(name, form.texts.pop(name, ["no"])[-1])
        for name in ("save_plan", "folder")
    )
    options = _inspecting(form) if action == "inspect" else _options(form, action)
    needed: tuple[str, ...] = ("file", "converted") if action == "verify" else ("file",)
    if action == "verify" and "reference" in form.files and "file" not in form.files:
        needed = ("converted",)
    for part in needed:
        if part not in form.files:
            raise UsageError(
                f"The part '{part}' is missing.", f"Add it, as in -F {part}=@model.pt."
            )
    taken = (*needed, *(("mask", "merge_lora") if action == "inspect" else FILE_PARTS[2:]))
    if extra := form.files.keys() - set(taken):
        raise UsageError(f"{action} takes no part '{min(extra)}'.")
    paths, sent = _paths(form, folder), job_names.sent_names(form, folder)
    order = Order(
        action=action,
        arguments=[paths.pop(part) for part in needed],
        options=options,
        uploads=paths | ({"save_plan": SAVED_PLAN} if saves_plan else {}),
        archive=archive,
        command="",
        name=job_names.title(form, needed[0], sent[needed[0]]),
        sent=sent,
    )
    if action == "convert":
        order["stem"] = job_names.output_stem(form, sent["file"], options.get("select"))
        order["is_folder"] = is_folder or bool(options.get("write_model"))
        return with_format(order, options.get("to"))
    order["command"] = _command(order)
    return order


def with_format(order: Order, to: str | None) -> Order:
    """A conversion with its output's name. Only a worker can tell a template's format."""
    name, order = order["stem"], order.copy()
    if to:
        name = converter.output_name(name, to, order["uploads"].get("like"))
        order["options"] = {**order["options"], "to": to}
        if order.get("is_folder"):
            name = f"{order['stem']}/"
    order["arguments"] = [order["arguments"][0], f"out/{name}"]
    order["command"] = _command(order)
    return order


def _upload(form: Form, folder: Path) -> Order:
    if len(form.files) != 1 or form.texts:
        raise UsageError("upload takes one part with files, and no option.")
    ((part, sent),) = job_names.sent_names(form, folder).items()
    return Order(
        action=UPLOAD,
        arguments=[],
        options={},
        uploads=_paths(form, folder),
        archive="zip",
        command="",
        name=job_names.title(form, part, sent),
    )


def _paths(form: Form, folder: Path) -> dict[str, str]:
    return {part: form.path(part).relative_to(folder).as_posix() for part in form.files}


def shown(order: Order, path: str) -> str:
    """One of an order's paths, as its command has it."""
    part, _, rest = path.partition("/")
    sent = order.get("sent", {})
    return job_names.apart_from(rest, sent.values()) if part == "out" else sent[part]


def _command(order: Order) -> str:
    files = {name: shown(order, path) for name, path in order["uploads"].items()}
    arguments = [shown(order, path) for path in order["arguments"]]
    return job_names.command(order["action"], arguments, order["options"] | files)


def _options(form: Form, action: str) -> dict[str, Any]:
    """The form's options, none of which may name anything on this machine."""
    values: dict[str, Any] = {}
    for name, texts in form.texts.items():
        if name in LOCAL:
            how = (
                f"Send it as a file, as in -F {name}=@FILE."
                if name in FILE_PARTS
                else "Use the command for that."
            )
            raise UsageError(f"The service does not take '{name}' as text.", how)
        if name not in FILE_PARTS or name == "mapping":
            values[name] = texts if name in REPEATABLE else texts[-1]
    options = Options.of(values)
    if "mapping" in values and "mapping" in form.files:
        raise UsageError("'mapping' is given both as a file and as a word.", "Leave one out.")
    if action == "convert" and not options.to and "like" not in form.files:
        raise UsageError("The field 'to' is missing.", "Add it, as in -F to=paddle.")
    # Any other mapping would be read as a path on the server.
    if (
        options.mapping not in ("auto", "kinds", "none")
        and options.mapping not in converter.architectures()
    ):
        raise UsageError(
            f"'{options.mapping:.80}' is not a mapping.",
            f"Send a file, or use auto, kinds, none, {', '.join(converter.architectures())}.",
        )
    return options.changes()


def _inspecting(form: Form) -> dict[str, Any]:
    values: dict[str, Any] = {
        name: texts[-1] for name, texts in form.texts.items() if name != "file"
    }
    if unknown := values.keys() - set(_INSPECTING):
        raise UsageError(
            f"'{min(unknown):.80}' is not an option of inspect.",
            f"Its options are {', '.join(_INSPECTING)}.",
        )
    for name in values.keys() & {"hash", "stats", "dequantize", "show_config"}:
        values[name] = _switch(name, values[name])
    return values


def _switch(name: str, text: str) -> bool:
    """True or false, in any of the spellings that `Options` takes."""
    try:
        return Options.of({"verify": text}).verify
    except UsageError as error:
        raise UsageError(f"{name} is '{text:.80}'.", error.remedy) from None
