"""POST /convert: a weight file in, the converted file out."""

from __future__ import annotations

import os
import re
import shutil
import socket
import tempfile
import zipfile
from dataclasses import fields
from pathlib import Path

import python_multipart  # noqa: F401  Starlette would notice its absence only at the first upload
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse, Response
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException

import converter
from converter import ConverterError, Options, UsageError

# The interactive docs are off because they load scripts from other hosts.
app = FastAPI(title="weightferry", version=converter.__version__, docs_url=None, redoc_url=None)

_LOCAL = {option.name for option in fields(Options) if option.metadata.get("local")}
_REPEATABLE = {option.name for option in fields(Options) if isinstance(option.default, tuple)}
_TITLES = {400: "Bad Request", 422: "Unprocessable Content", 501: "Not Implemented"}


def _problem(status: int, detail: str) -> Response:
    body = {
        "title": _TITLES.get(status, detail),
        "status": status,
        "detail": detail.encode("utf-8", "replace").decode(),
    }
    return JSONResponse(body, status, media_type="application/problem+json")


@app.exception_handler(HTTPException)
def _http_error(request: Request, error: HTTPException) -> Response:
    return _problem(error.status_code, error.detail)


@app.post("/convert")
async def convert(request: Request) -> Response:
    """Multipart `file` and `to`, plus the command's options under the same names."""
    folder = Path(tempfile.mkdtemp(prefix="weightferry-"))
    try:
        async with request.form() as form:
            response = await run_in_threadpool(_convert, form, folder)
    except ConverterError as error:
        status = 400 if isinstance(error, UsageError) else 501 if error.exit_code == 3 else 422
        response = _problem(
            status, re.sub(re.escape(str(folder)) + r"(/(in|out)/?)?", "", str(error))
        )
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    response.background = BackgroundTask(shutil.rmtree, folder, ignore_errors=True)
    return response


def _options(form: FormData) -> Options:
    values: dict[str, object] = {}
    for key in form.keys() - {"file"}:
        name, texts = key.replace("-", "_"), form.getlist(key)
        if name in _LOCAL or not all(isinstance(text, str) for text in texts):
            raise UsageError(f"The service does not take '{key}'.", "Use the command for that.")
        given = [text for text in texts if text]  # a form sends its blank fields too
        values[name] = given if name in _REPEATABLE else given[-1] if given else None
    options = Options.of(values)
    if not options.to:
        raise UsageError("The field 'to' is missing.", "Add it, as in -F to=paddle.")
    # Any other mapping would be read as a path on the server.
    if options.mapping not in (known := ("auto", "none", *converter.architectures())):
        raise UsageError(
            f"'{options.mapping}' is not a mapping.", f"Use one of {', '.join(known)}."
        )
    return options


def _store(form: FormData, folder: Path) -> Path:
    """Several parts make one source: a TensorFlow index with its data, or shards."""
    uploads = [part for part in form.getlist("file") if isinstance(part, UploadFile)]
    if not uploads:
        raise UsageError("The part 'file' is missing.", "Add it, as in -F file=@model.pt.")
    folder.mkdir()
    for upload in uploads:
        name = re.sub(r"[^\w.=+@, -]", "_", re.split(r"[/\\]", upload.filename or "")[-1])
        path = folder / (
            name.encode()[-200:].decode(errors="ignore") if name.strip(".") else "model"
        )
        if path.exists():
            raise UsageError(
                f"Two files are named '{path.name}'.", "Send a folder as a zip or tar."
            )
        with path.open("wb") as file:
            shutil.copyfileobj(upload.file, file, 1 << 20)
    return path if len(uploads) == 1 else folder


def _convert(form: FormData, folder: Path) -> Response:
    options = _options(form)
    source = _store(form, folder / "in")
    stem = re.sub(r"(\.(pth|tar|weights))?\.\w+$", "", source.name) if source.is_file() else ""
    stem = re.sub(r"[^A-Za-z0-9._-]", "_", stem).strip("._-") or "model"
    name = converter.output_name(stem, options.to or "")
    report = converter.convert(source, f"{folder}/out/{name}", options=options)
    if options.dry_run:
        report.update(source=source.name, destination=name)
        return Response(report.to_json(), media_type="application/json")
    result = folder / "out" / name
    if not result.is_file():
        result = _zipped(folder / "out", folder / f"{stem}.zip")
    headers = {
        "Weightferry-Mapping": report["mapping"]["description"],
        "Weightferry-Counts": ", ".join(
            f"{count} {word}" for word, count in report["counts"].items() if count
        ),
    }
    if warnings := " ".join(" ".join(report["warnings"]).split()):
        headers["Weightferry-Warnings"] = ascii(warnings[:1000])[1:-1]
    return FileResponse(
        result, filename=result.name, media_type="application/octet-stream", headers=headers
    )


def _zipped(folder: Path, archive: Path) -> Path:
    with zipfile.ZipFile(archive, "w") as packed:
        for path in sorted(folder.rglob("*")):
            packed.write(path, path.relative_to(folder))
    return archive


def serve(host: str, port: int) -> None:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise UsageError(
            f"Cannot listen on {host}:{port}: {reason}.", "Pick another --host or --port."
        ) from None
    print(f"Listening on http://{host}:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app)).run([listener])
