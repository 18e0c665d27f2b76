"""Keeps other sites' pages away from a service that has no token to do so.

A page can post to any address, and can read the answers once its own name resolves to this
machine (DNS rebinding). Its browser then sends that name as `Host`, or the page's as `Origin`.
"""

import ipaddress
import socket
from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from .problems import Problem
from .settings import ServiceSettings


class OwnOriginOnly:
    """Middleware that refuses a request for another host's name, or from another origin."""

    def __init__(self, app: ASGIApp, settings: Callable[[], ServiceSettings]) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (problem := _refusal(scope, self._settings())):
            await Problem(403, problem).response()(scope, receive, send)
        else:
            await self._app(scope, receive, send)


def _refusal(scope: Scope, settings: ServiceSettings) -> str:
    """Return why a request is refused, or "" if it is not."""
    if settings.tokens:
        return ""
    headers = Headers(scope=scope)
    host, origin = headers.get("host", "localhost").lower(), headers.get("origin", "").lower()
    allowed = [_name_in(name) for name in settings.allow_hosts]
    listening_at = (scope.get("server") or [""])[0]
    if (name := _name_in(host)) not in (*allowed, listening_at) and not _is_ours(name, settings):
        return (
            f"The service does not answer to the name '{name:.80}'.\n"
            "Use localhost, or start the service with --allow-host NAME, or with a token."
        )
    if origin and (page := origin.partition("://")[2]) != host and _name_in(page) not in allowed:
        return (
            f"A page of {origin:.80} may not use this service.\n"
            "If it is yours, start the service with --allow-host NAME."
        )
    return ""


def _name_in(host: str) -> str:
    """Return the name or the address in `host[:port]`. A malformed one is returned whole."""
    try:
        return (urlsplit(f"//{host}").hostname or host).rstrip(".") if "@" not in host else host
    except ValueError:
        return host


def _is_ours(name: str, settings: ServiceSettings) -> bool:
    """Return whether no other site could make a browser use this name for the service."""
    try:
        return ipaddress.ip_address(name).is_loopback or not settings.is_on_loopback
    except ValueError:
        is_local = name == "localhost" or name.endswith(".localhost")
        return is_local or name in (settings.host.lower(), socket.gethostname().lower())
