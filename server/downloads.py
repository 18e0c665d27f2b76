"""Sends a job's result."""

import json
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

import anyio
from fastapi.responses import FileResponse
from starlette.types import Message, Receive, Scope, Send

from .problems import Problem
from .store import Job


def report_link(job: Job) -> dict[str, str]:
    """The header that leads to a job's report, if it has one."""
    return {"Link": f'</jobs/{job.id}/report>; rel="describedby"'} if job.report else {}


def _summary(report: str) -> dict[str, str]:
    found = json.loads(report)
    headers = {
        "Weightferry-Mapping": found["mapping"]["description"],
        "Weightferry-Counts": ", ".join(f"{n} {word}" for word, n in found["counts"].items() if n),
        "Weightferry-Discarded": ", ".join(found.get("discarded", ())),
        "Weightferry-Warnings": " ".join(found["warnings"]),
    }
    return {
        name: ascii(" ".join(text.split())[:1000].strip())[1:-1]
        for name, text in headers.items()
        if text
    }


class Download(FileResponse):
    """Stops when the client hangs up, and then always calls `afterwards`."""

    chunk_size = 1 << 20

    def __init__(
        self, job: Job, folder: Path, report: str, afterwards: Callable[[], None] | None = None
    ) -> None:
        path = folder / (job.result or "")
        headers = report_link(job) | _summary(report)
        if not path.name.isascii():  # curl -J reads only the plain form, and takes its bytes as is
            plain = path.name.encode().decode("latin-1")
            encoded = f"filename*=utf-8''{quote(path.name)}"
            headers["Content-Disposition"] = f'attachment; filename="{plain}"; {encoded}'
        super().__init__(
            path,
            headers=headers,
            media_type="application/octet-stream",
            filename=path.name,
            stat_result=path.stat(),
        )
        self._afterwards = afterwards

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal: Problem | None = None

        async def sending(message: Message) -> None:
            nonlocal refusal
            if message.get("status", 200) >= 400:
                whole = {"Content-Range": f"bytes */{self.headers['content-length']}"}
                refusal = Problem(
                    message["status"], "The Range header does not fit the file.", whole
                )
            if not refusal:
                await send(message)

        async def watch(cancel: Callable[[], None]) -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            cancel()

        try:
            async with anyio.create_task_group() as group:
                group.start_soon(watch, group.cancel_scope.cancel)
                await super().__call__(scope, receive, sending)
                group.cancel_scope.cancel()
            if refusal:
                await refusal.response()(scope, receive, send)
        finally:
            if self._afterwards:
                with anyio.CancelScope(shield=True):
                    await anyio.to_thread.run_sync(self._afterwards)
