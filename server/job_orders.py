"""Turns a form into an order for a worker. No text of a client's ever becomes a path or code."""

from __future__ import annotations

import re
import shlex
from dataclasses import fields
from pathlib import Path
from typing import Any, TypedDict
from unicodedata import category

import converter
from converter import Options, UsageError

from .uploads import FILE_PARTS, Form

ACTIONS = ("convert", "inspect", "verify")
LOCAL = {option.name for option in fields(Options) if option.metadata.get("local")}
REPEATABLE = {option.name for option in fields(Options) if isinstance(option.default, tuple)}
SAVED_PLAN = "out/plan.json"
_INSPECTING = ("select", "hash", "stats", "expect_commit", "dequantize")


class Order(TypedDict):
    """Paths are relative to the job's folder."""

    action: str
    arguments: list[str]
    options: dict[str, Any]
    uploads: dict[str, str]  # the options that are files
    archive: str  # zip or tar, for an output of several files
    command: str


def take(form: Form, name: str, choices: tuple[str, ...]) -> str:
    """Remove a field from the form. It must be one of `choices`, and is the first by default."""
    word = form.texts.pop(name, [choices[0]])[-1]
    if word not in choices:
        raise UsageError(f"'{name}' is '{word:.80}'.", f"Use one of {', '.join(choices)}.")
    return word


def order_of(action: str, form: Form, folder: Path) -> Order:
    """Check a form that has arrived in `folder`, and say what a worker is to do."""
    archive = take(form, "archive", ("zip", "tar"))
    saves_plan = action == "convert" and _switch(
        "save_plan", form.texts.pop("save_plan", ["no"])[-1]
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
    paths = {part: str(form.path(part).relative_to(folder)) for part in form.files}
    arguments = [paths.pop(part) for part in needed]
    if action == "convert":
        arguments.append(f"out/{_output_name(form, options['to'], paths.get('like'))}")
    if saves_plan:
        paths["save_plan"] = SAVED_PLAN
    return Order(
        action=action,
        arguments=arguments,
        options=options,
        uploads=paths,
        archive=archive,
        command=_command(
            action, arguments, {**options, **{k: _shown(v) for k, v in paths.items()}}
        ),
    )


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
    if action == "convert" and not options.to:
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
    for name in values.keys() & {"hash", "stats", "dequantize"}:
        values[name] = _switch(name, values[name])
    return values


def _switch(name: str, text: str) -> bool:
    """True or false, in any of the spellings that `Options` takes."""
    try:
        return Options.of({"verify": text}).verify
    except UsageError as error:
        raise UsageError(f"{name} is '{text:.80}'.", error.remedy) from None


def _output_name(form: Form, to: str, like: str | None) -> str:
    source = form.path("file")
    stem = (
        re.sub(r"(\.(pth|tar|weights))?\.\w+$", "", source.name)
        if len(form.files["file"]) == 1
        else ""
    )
    # Letters, marks and digits of any script stay. A name's limit is in bytes.
    stem = "".join(c if category(c)[0] in "LMN" or c in ".-" else "_" for c in stem).strip("._-")
    stem = stem.encode()[:150].decode(errors="ignore") or "model"
    return converter.output_name(stem, to, like)


def _shown(path: str) -> str:
    """As its sender knows it."""
    part, _, rest = path.partition("/")
    if part == "mapping":
        return "mapping.yaml"
    name = rest if part == "out" else Path(rest).name or "."
    return f"./{name}" if name.startswith("-") else name


def _command(action: str, arguments: list[str], options: dict[str, Any]) -> str:
    words = ["weightferry", action, *map(_shown, arguments)]
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        for one in value if isinstance(value, tuple) else [value]:
            if one is True:
                words.append(flag)
            elif one is not False:
                words += [f"{flag}={one}"] if one.startswith("-") else [flag, one]
    return shlex.join(words)
