"""The routes that do work. Each request becomes a job, whether or not its client waits."""

import asyncio
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response
from starlette.requests import ClientDisconnect

import converter

from . import intake, job_orders, spec
from .access import Owner, Running
from .downloads import Download, report_link
from .problems import RETRY_SOON, Problem
from .service import Service
from .spec import JobView, ProblemDocument, Progress
from .store import DONE, Job

router = APIRouter()


async def _answer(request: Request, service: Service, owner: str, action: str) -> Response:
    """Do a job while its client waits, and cancel it if the client hangs up."""
    active = await intake.accept_waiting(request, service, owner, action)
    clear = partial(service.data.clear, active.job.id)
    ended, hung_up = asyncio.wrap_future(active.ended), asyncio.ensure_future(_hang_up(request))
    try:
        either: list[asyncio.Future[Any]] = [ended, hung_up]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not ended.done():
            raise ClientDisconnect
        job = ended.result()
        if job.state != DONE:
            error = job.error or {"status": 503, "detail": "The job was cancelled."}
            questions = error.get("questions", ())
            raise Problem(error["status"], error["detail"], report_link(job), questions)
        if job.result:
            return await asyncio.to_thread(
                Download, job, service.data.folder(job.id), job.report or "", clear
            )
        return Response(job.report, headers=report_link(job), media_type="application/json")
    except BaseException:
        await asyncio.shield(asyncio.to_thread(service.cancel, active))
        await asyncio.shield(asyncio.to_thread(clear))
        raise
    finally:
        hung_up.cancel()


async def _hang_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def _waiting_route(action: str, content: dict[str, Any]) -> Any:
    responses = {200: {"content": content}, **spec.problems(*spec.UPLOADING)}
    return router.post(
        f"/{action}", openapi_extra=spec.form(action), responses=responses, response_class=Response
    )


@_waiting_route("convert", spec.BINARY | spec.REPORT)  # type: ignore[untyped-decorator]
async def convert(request: Request, service: Running, owner: Owner) -> Response:
    """A weight file in, the converted file out. The Link header leads to its report."""
    return await _answer(request, service, owner, "convert")


@_waiting_route("inspect", spec.REPORT)  # type: ignore[untyped-decorator]
async def inspect(request: Request, service: Running, owner: Owner) -> Response:
    """What a checkpoint holds."""
    return await _answer(request, service, owner, "inspect")


@_waiting_route("verify", spec.REPORT)  # type: ignore[untyped-decorator]
async def verify(request: Request, service: Running, owner: Owner) -> Response:
    """Check `converted` against `file` or `reference`. A check that ran answers 200; see `ok`."""
    return await _answer(request, service, owner, "verify")


@router.get("/formats", responses=spec.problems(401))
def formats(owner: Owner) -> dict[str, Any]:
    """What `to` takes."""
    return {"formats": converter.list_formats()}


@router.get("/mappings", responses=spec.problems(401))
def mappings(owner: Owner) -> dict[str, Any]:
    """The registry's architectures with their layouts, and the catalogue's model types."""
    return dict(converter.list_mappings())


def _view(service: Service, job: Job) -> JobView:
    """A job as the API shows it."""
    active, url = service.active.get(job.id), f"/jobs/{job.id}"
    path = service.data.folder(job.id) / job.result if job.result and job.is_kept else None
    size = path.stat().st_size if path and path.exists() else 0
    done, total = active.progress if active and not job.finished else (size, size)
    return JobView.model_validate(
        {
            "id": job.id,
            "action": job.order["action"],
            "state": job.state,
            "progress": Progress(done=done, total=total),
            "created": datetime.fromtimestamp(job.created, timezone.utc),
            "expires": job.finished
            and datetime.fromtimestamp(job.finished + service.settings.keep_seconds, timezone.utc),
            "command": job.order["command"],
            "url": url,
            "report": job.report and f"{url}/report",
            "result": path and f"{url}/result",
            "filename": path and path.name,
            "error": job.error and ProblemDocument(**job.error),
            "dry_run": job.order["options"].get("dry_run", False),
            "name": job.order.get("name") or Path(job.order["arguments"][0]).name,
            "fields": job.order.get("fields", {}),
            "holds": job.holds,
            "source": job.order.get("source"),
            "key": job.order.get("key"),
        }
    )


@router.post(
    "/jobs",
    status_code=202,
    openapi_extra=spec.form(*job_orders.ACTIONS),
    responses=spec.problems(*spec.UPLOADING),
)
async def start_job(
    request: Request,
    response: Response,
    service: Running,
    owner: Owner,
    idempotency_key: Annotated[str, Header(description="A repeat starts no second job.")] = "",
) -> JobView:
    """Accept long work. It survives a restart of the server, and a power cut."""
    view = _view(
        service, await intake.accept_kept(request, service, owner, idempotency_key or None)
    )
    response.headers["Location"] = view.url
    return view


@router.get("/jobs", responses=spec.problems(401))
def list_jobs(service: Running, owner: Owner) -> dict[str, list[JobView]]:
    """This token's jobs, oldest first."""
    return {"jobs": [_view(service, job) for job in service.store.kept(owner)]}


@router.get("/jobs/{id}", responses=spec.problems(401, 404))
def show_job(id: str, service: Running, owner: Owner) -> JobView:
    """A job's state and progress."""
    return _view(service, service.find(id, owner))


@router.delete("/jobs/{id}", status_code=204, responses=spec.problems(401, 403, 404))
def delete_job(id: str, service: Running, owner: Owner) -> None:
    """Cancel a job that has not ended, or remove one that has."""
    service.find(id, owner)
    if active := service.active.get(id):
        service.cancel(active)
    else:
        service.delete(id)


def _lacks(job: Job, what: str) -> Problem:
    return Problem(
        409, f"The job has no {what}: it is {job.state}.", None if job.finished else RETRY_SOON
    )


@router.get(
    "/jobs/{id}/report",
    response_class=Response,
    responses={200: {"content": spec.REPORT}, **spec.problems(401, 404, 409)},
)
def job_report(id: str, service: Running, owner: Owner) -> Response:
    """What the command prints with --json."""
    job = service.find(id, owner)
    if (report := service.store.report(id)) is None:
        raise _lacks(job, "report")
    return Response(report, media_type="application/json")


@router.get(
    "/jobs/{id}/result",
    response_class=Response,
    responses={
        200: {"content": spec.BINARY},
        206: {"content": spec.BINARY},
        **spec.problems(400, 401, 404, 409, 416),
    },
)
@router.head("/jobs/{id}/result", include_in_schema=False)
def job_result(id: str, service: Running, owner: Owner) -> Response:
    """The converted file. A Range header resumes its download."""
    job = service.find(id, owner)
    folder: Path = service.data.folder(id)
    if (
        not job.result
        or not (folder / job.result).exists()
        or not (report := service.store.report(id))
    ):
        raise _lacks(job, "result")
    return Download(job, folder, report)
