"""Request ids, logs as lines of JSON, and Prometheus metrics."""

import json
import logging
import re
import secrets
import time
from datetime import datetime, timezone

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .problems import Problem

log = logging.getLogger("weightferry")
_BUCKETS = (0.01, 0.05, 0.25, 1, 5, 30, 120, 600, 3600)
_METHODS = ("GET", "HEAD", "POST", "DELETE")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # nothing of a job may stay in a browser that has signed out
}


class JsonFormatter(logging.Formatter):
    """Writes each log record as one line of JSON."""

    def format(self, record: logging.LogRecord) -> str:
        """The record's own `fields` are added to its line."""
        line = {
            "time": datetime.fromtimestamp(record.created, timezone.utc).isoformat(
                "T", "milliseconds"
            ),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        return json.dumps(
            {**line, "error": self.formatException(record.exc_info)} if record.exc_info else line
        )


class Metrics:
    """The counters and gauges that /metrics shows."""

    def __init__(self) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "weightferry_requests",
            "Requests answered",
            ("method", "route", "status"),
            registry=registry,
        )
        self.request_seconds = Histogram(
            "weightferry_request_seconds",
            "Time to answer",
            ("route",),
            buckets=_BUCKETS,
            registry=registry,
        )
        self.active = Gauge(
            "weightferry_active_jobs", "Jobs uploading, queued or running", registry=registry
        )
        self.disk = Gauge(
            "weightferry_disk_bytes",
            "Disk space that jobs hold or were promised",
            registry=registry,
        )
        self._jobs = Counter(
            "weightferry_jobs", "Jobs ended", ("action", "state"), registry=registry
        )
        self._job_seconds = Histogram(
            "weightferry_job_seconds",
            "From acceptance to the end",
            ("action",),
            buckets=_BUCKETS,
            registry=registry,
        )

    def count_job(self, action: str, state: str, seconds: float) -> None:
        """Note that a job has ended."""
        self._jobs.labels(action, state).inc()
        self._job_seconds.labels(action).observe(seconds)


class ObservedApp:
    """Middleware that gives each request an id, a line in the log, and its counts."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        offered = Headers(scope=scope).get("x-request-id", "")
        id = offered if re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", offered) else secrets.token_hex(8)
        started, status = time.perf_counter(), 0

        async def observed(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update({**_HEADERS, "X-Request-ID": id})
            await send(message)

        try:
            await self._app(scope, receive, observed)
        except ClientDisconnect:
            status = 499
        except Exception:
            log.exception("request crashed", extra={"fields": {"request_id": id}})
            if not status:
                await Problem(500, f"The service failed. Its log has request {id}.").response()(
                    scope, receive, observed
                )
        seconds, route = time.perf_counter() - started, getattr(scope.get("route"), "path", "other")
        self._metrics.requests.labels(
            scope["method"] if scope["method"] in _METHODS else "other", route, status
        ).inc()
        self._metrics.request_seconds.labels(route).observe(seconds)
        fields = {
            "request_id": id,
            "method": scope["method"],
            "path": scope["path"],
            "status": status,
            "seconds": round(seconds, 4),
        }
        log.info(
            "request",
            extra={"fields": {**fields, **({"job": scope["job"]} if "job" in scope else {})}},
        )
