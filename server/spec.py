"""What the OpenAPI document says of forms and answers."""

from dataclasses import fields
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

import converter
from converter import Options

from .job_orders import JOB_ACTIONS, LOCAL
from .problems import MEDIA_TYPE
from .uploads import FILE_PARTS


class Choice(BaseModel):
    """One answer to a question."""

    label: str
    effect: str = Field(description="What it does.")
    flags: str = Field(description="As the command takes it.")
    options: list[list[str]] = Field(description="As a form takes it: pairs of a name and a value.")
    blank: str | None = Field(description="A last word of the values, to replace with your own.")


class Question(BaseModel):
    """Something that the files leave open, for one pattern of names."""

    subject: str
    question: str
    choices: list[Choice]


class Session(BaseModel):
    """What holds for a client."""

    needs_token: bool
    max_upload: int = Field(description="In bytes.")


class ProblemDocument(BaseModel):
    """An error, as RFC 9457 has it."""

    type: str
    title: str
    status: int
    detail: str = Field(description="What the command would have printed.")
    questions: list[Question] = Field([], description="Where options would settle it, the choices.")


class Progress(BaseModel):
    """How far a job has got."""

    done: int = Field(description="Bytes written so far.")
    total: int


class JobView(BaseModel):
    """A job's state, and where its report and its result are."""

    id: str
    action: Literal["convert", "inspect", "verify", "upload"]
    state: Literal["queued", "running", "done", "failed", "cancelled"]
    progress: Progress
    created: datetime
    expires: datetime | None
    command: str = Field(description="The same thing on the command line.")
    url: str
    report: str | None = Field(description="Where its report is.")
    result: str | None = Field(description="Where its output is.")
    filename: str | None
    error: ProblemDocument | None
    dry_run: bool
    name: str = Field(description="What was uploaded, as its sender knows it.")
    fields: dict[str, list[str]] = Field(description="The form's text fields, as they were sent.")
    holds: str | None = Field(description="The part that it keeps for `reuse`.")
    source: str | None = Field(description="The job whose upload it reused as `file`.")
    key: str | None = Field(description="The Idempotency-Key that it was sent with.")


_MEANINGS = {
    400: "The form or an option is wrong.",
    401: "The token is missing or unknown.",
    403: "Another site's page sent it.",
    404: "There is no such job for this token, or it has expired.",
    408: "The upload stalled.",
    409: "The job has nothing of the kind, or not yet.",
    413: "The upload is too large.",
    416: "The range lies outside the file.",
    422: "The file cannot be converted, or failed its check.",
    429: "The queue is full. See Retry-After.",
    501: "The server lacks a framework.",
    503: "The service is stopping, or its disk is full.",
    507: "The service has no disk space for it.",
}
UPLOADING = (400, 401, 403, 404, 408, 413, 422, 429, 501, 503, 507)
BINARY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
REPORT = {"application/json": {"schema": {"type": "object"}}}


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The description of these error statuses."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDocument"}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def _file(about: str) -> dict[str, Any]:
    return {"type": "string", "format": "binary", "description": about}


def _text(about: str, choices: Any = ()) -> dict[str, Any]:
    return {"type": "string", "description": about, **({"enum": list(choices)} if choices else {})}


def _options() -> dict[str, Any]:
    """A field of the form for each option that the service takes."""
    found: dict[str, Any] = {}
    for option in fields(Options):
        about = option.metadata["help"]
        if option.name in LOCAL and option.name in FILE_PARTS:
            found[option.name] = _file(about)
        elif option.name in LOCAL:
            continue
        elif isinstance(option.default, tuple):
            found[option.name] = {
                "type": "array",
                "items": {"type": "string"},
                "description": about,
            }
        else:
            found[option.name] = {
                "type": "boolean" if option.default is False else "string",
                "description": about,
            }
    found["to"] = _text(
        "the format to write (default: the template's)",
        [format["name"] for format in converter.list_formats()],
    )
    return {**found, "mapping": _text("auto, none, an architecture, or a mapping file as a file")}


def form(*actions: str) -> dict[str, Any]:
    """The body of a route that does these actions."""
    properties = {
        "file": _file("the checkpoint, or a zip or tar of one; several parts make one source")
    }
    required = ["file"]
    if "inspect" in actions:
        shared = ("select", "mask", "expect_commit", "dequantize", "merge_lora")
        properties |= {name: _options()[name] for name in shared}
        properties["hash"] = {
            "type": "boolean",
            "description": "inspect: add each tensor's SHA-256",
        }
        properties["stats"] = {
            "type": "boolean",
            "description": "inspect: add NaN, infinities and ranges",
        }
        properties["show_config"] = {
            "type": "boolean",
            "description": "inspect: add the text of the run's config.yml",
        }
    if "convert" in actions:
        properties |= {
            **_options(),
            "save_plan": {"type": "boolean", "description": "send plan.json with the output"},
            "folder": {
                "type": "boolean",
                "description": "write a folder, with the config and the tokenizer",
            },
            "archive": _text("how several files come back", ("zip", "tar")),
        }
    if "verify" in actions:
        properties |= {**_options(), "converted": _file("verify: the checkpoint to check")}
        required = ["converted"]  # `reference` may stand in for `file`
    if len(actions) > 1:
        properties["action"] = _text("what to do (default: convert)", JOB_ACTIONS)
        properties["reuse"] = {
            "type": "array",
            "items": {"type": "string"},
            "description": "inspect or upload jobs, whose files stand in for their parts",
        }
        required = []
    schema = {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }
    return {
        "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}
    }
