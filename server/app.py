"""The FastAPI app, and `serve`."""

import asyncio
import logging
import os
import signal
import socket
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.routing import Match

import converter
from converter import ConverterError, UsageError

from . import access, routes, spec
from .access import Running
from .origins import OwnOriginOnly
from .problems import RETRY_SOON, Problem
from .service import Service
from .settings import ServiceSettings
from .telemetry import JsonFormatter, Metrics, ObservedApp, log

_PAGE = Path(__file__).parent / "page"
_open = APIRouter()  # these need no token
_ROUTERS = (routes.router, access.router, _open)


@_open.get("/healthz")
async def healthz() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@_open.get("/readyz", responses=spec.problems(503))
async def readyz(service: Running) -> dict[str, str]:
    """It would take a job."""
    if service.stopping.is_set() or service.data.spare <= 0:
        raise Problem(503, "The service is stopping, or its disk is full.", RETRY_SOON)
    return {"status": "ready"}


@_open.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(request: Request, service: Running) -> Response:
    """For Prometheus."""
    collected: Metrics = request.app.state.metrics
    collected.active.set(service.data.active)
    collected.disk.set(service.data.used)
    return Response(generate_latest(collected.registry), media_type=CONTENT_TYPE_LATEST)


@_open.get("/", include_in_schema=False)
async def home() -> Response:
    """The web page."""
    return FileResponse(_PAGE / "index.html")


@_open.get("/docs", include_in_schema=False)
async def docs() -> Response:
    """Our own, because FastAPI's loads scripts from other hosts."""
    return FileResponse(_PAGE / "docs.html")


async def _as_problem(request: Request, error: Exception) -> Response:
    """Every error is answered with a problem document."""
    if isinstance(error, ConverterError):
        error = Problem.of(error)
    elif isinstance(error, HTTPException):
        headers = dict(error.headers or {})
        if error.status_code == 405:  # Starlette names only the first route's methods
            own = (
                r
                for router in _ROUTERS
                for r in router.routes
                if r.matches(request.scope)[0] != Match.NONE
            )
            headers["Allow"] = (
                ", ".join(sorted({m for r in own for m in getattr(r, "methods", ())})) or "GET"
            )
        error = Problem(error.status_code, error.detail, headers)
    assert isinstance(error, Problem)
    return error.response()


def create_app(settings: ServiceSettings | None = None) -> FastAPI:
    """With no settings, they are read from the environment when the service starts."""
    services: list[Service] = []
    starting = threading.Lock()

    def started() -> Service:
        with starting:
            if not services:
                services.append(Service(settings or ServiceSettings.of(), app.state.metrics))
            return services[0]

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        started()
        yield
        await asyncio.to_thread(services.pop().stop)

    app = FastAPI(
        title="weightferry",
        version=converter.__version__,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
    )
    app.state.started, app.state.metrics = started, Metrics()
    for router in _ROUTERS:
        app.include_router(router)
    app.mount("/page", StaticFiles(directory=_PAGE))
    app.add_middleware(OwnOriginOnly, settings=lambda: started().settings)
    app.add_middleware(ObservedApp, metrics=app.state.metrics)
    for kind in (Problem, ConverterError, HTTPException):
        app.add_exception_handler(kind, _as_problem)
    return app


app = create_app()


def serve(host: str | None = None, port: int | None = None, **flags: Any) -> None:
    """Run the service until a signal comes. `flags` are its settings."""
    settings = ServiceSettings.of({"host": host, "port": port, **flags})
    settings.check_exposure()
    address = f"[{settings.host}]" if ":" in settings.host else settings.host
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=512)
    except (OSError, UnicodeError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        raise UsageError(
            f"Cannot listen on {address}:{settings.port}: "
            f"{os.strerror(number) if number > 0 else error}.",
            "Pick another --host or --port.",
        ) from None
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    log.setLevel(logging.INFO)
    application = create_app(settings)
    service: Service = application.state.started()  # here, where a wrong folder is a plain error
    config = uvicorn.Config(
        application,
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=round(settings.stop_seconds),
    )
    server = uvicorn.Server(config)
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn passes them on once it has stopped
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    print(f"Listening on http://{address}:{listener.getsockname()[1]}", flush=True)
    log.info(
        "started",
        extra={"fields": {"data_dir": str(service.data.root), "workers": settings.workers}},
    )
    server.run([listener])
    log.info("stopped")
