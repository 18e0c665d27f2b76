"""Who is asking."""

from __future__ import annotations

import hashlib
import hmac
from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from .problems import Problem
from .service import Service

_BEARER = HTTPBearer(auto_error=False, description="Needed only where the server was given tokens.")


async def _service(request: Request) -> Service:
    service: Service = request.app.state.started()
    return service


Running = Annotated[Service, Depends(_service)]


async def _owner(
    request: Request,
    service: Running,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)],
) -> str:
    """Who owns the request's jobs: a digest of its token, or "" where none is needed."""
    if request.method != "GET" and request.headers.get("sec-fetch-site") == "cross-site":
        raise Problem(403, "Another site's page may not use this service.")
    if not service.settings.tokens:
        return ""
    # A link cannot carry a header, so the page's downloads come with a cookie.
    cookie = (
        unquote(request.cookies.get("weightferry_token", "")) if request.method == "GET" else ""
    )
    offered = (bearer.credentials if bearer else cookie).encode()
    if not any(hmac.compare_digest(offered, token.encode()) for token in service.settings.tokens):
        raise Problem(
            401,
            "The token is missing or unknown.\nSend Authorization: Bearer TOKEN.",
            {"WWW-Authenticate": "Bearer"},
        )
    return hashlib.sha256(offered).hexdigest()


Owner = Annotated[str, Depends(_owner)]
