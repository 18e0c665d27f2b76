"""From a request to a job: its upload, the files that it reuses, and its order."""

import asyncio
import os
import secrets
import shutil
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from fastapi import Request

import converter

from . import job_orders, uploads
from .problems import RETRY_SOON, Problem
from .service import Active, Service
from .store import Job

_Accepted = TypeVar("_Accepted")
_EXPIRED = "The job to reuse has expired.\nSend its files again."


async def accept_waiting(request: Request, service: Service, owner: str, action: str) -> Active:
    """A job whose client waits for the answer."""

    def submit(id: str, form: uploads.Form) -> Active:
        order = job_orders.order_of(action, form, service.data.folder(id))
        return service.submit(Job(id, owner, order, is_kept=False, created=time.time()))

    return await _accept(request, service, submit)


async def accept_kept(request: Request, service: Service, owner: str, key: str | None) -> Job:
    """A job that its client comes back to. All of it is on the disk when this returns."""

    def submit(id: str, form: uploads.Form) -> Job:
        fields, folder = dict(form.texts), service.data.folder(id)
        reused = _reuse(service, owner, form, id)
        action = job_orders.take(form, "action", job_orders.JOB_ACTIONS)
        order = job_orders.order_of(action, form, folder)
        order.update({"fields": fields, "source": reused.get("file"), "key": key})
        try:
            converter.sync(folder)
        except OSError as error:
            raise Problem(507, f"The service cannot store the upload: {error.strerror}.") from None
        return service.submit_once(Job(id, owner, order, is_kept=True, created=time.time()))

    return await _accept(request, service, submit)


async def _accept(
    request: Request, service: Service, submit: Callable[[str, uploads.Form], _Accepted]
) -> _Accepted:
    if service.stopping.is_set():
        raise Problem(503, "The service is stopping.", RETRY_SOON)
    id = request.scope["job"] = secrets.token_hex(16)
    folder, length = service.data.folder(id), request.headers.get("content-length", "")
    service.data.admit(id, int(length) if length.isdecimal() else 0)
    try:
        form = await uploads.receive(request, folder, partial(service.data.admit, id))
        return await asyncio.to_thread(submit, id, form)
    except BaseException:
        await asyncio.shield(asyncio.to_thread(service.data.clear, id))
        raise


def _reuse(service: Service, owner: str, form: uploads.Form, id: str) -> dict[str, str]:
    """Add the files of the jobs that the form names. Gives those jobs' ids by their parts."""
    named = [service.find(reuse_text, owner) for reuse_text in form.texts.pop("reuse", ())]
    earlier = {job.holds or "": job for job in named}
    if "" in earlier or earlier.keys() & form.files.keys():
        raise Problem(400, "'reuse' takes an inspect or upload job, and stands in for its part.")
    size = sum(
        service.data.size_of(job_id) for job_id in (id, *(job.id for job in earlier.values()))
    )
    service.data.admit(id, size)
    for part, job in earlier.items():
        old, new = (service.data.folder(job_id) / part for job_id in (job.id, id))
        service.store.renew(job.id, time.time())
        try:
            shutil.copytree(old, new, copy_function=_link)
        except OSError:
            raise Problem(404, _EXPIRED) from None
        if not service.store.find(job.id, owner):  # it was being removed, so files may be missing
            raise Problem(404, _EXPIRED)
        form.files[part] = [path for path in new.rglob("*") if path.is_file()]
        if part == "mapping":
            form.mapping_name = job.order["name"]
    return {part: job.id for part, job in earlier.items()}


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
