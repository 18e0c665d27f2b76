"""Who is asking: a program by its token, or a browser by the cookie that signing in gave it."""

import hashlib
import hmac
import os
import secrets
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.security import HTTPBearer

from . import spec
from .problems import Problem
from .service import Service

_BEARER = HTTPBearer(auto_error=False, description="Needed only where the server was given tokens.")
# A page of another origin cannot send it, and so cannot act with the cookie.
_FROM_THE_PAGE = "weightferry-page"

router = APIRouter()


async def _service(request: Request) -> Service:
    service: Service = request.app.state.started()
    return service


Running = Annotated[Service, Depends(_service)]


def _cookie_name(request: Request) -> str:
    """Browsers share cookies among a host's ports, where other services may run."""
    _, _, port = request.headers.get("host", "").rpartition(":")
    return f"weightferry-{port}" if port.isascii() and port.isdecimal() else "weightferry"


def _cookie(request: Request) -> str:
    return request.cookies.get(_cookie_name(request), "")


def _session(token: bytes, cookie: str) -> str:
    """What the store keeps of a sign-in. It gives away neither part, and ends with the token."""
    return hmac.new(token, cookie.encode(errors="replace"), "sha256").hexdigest()


def _refuse_other_sites(request: Request) -> None:
    if request.method != "GET" and request.headers.get("sec-fetch-site") == "cross-site":
        raise Problem(403, "Another site's page may not use this service.")


async def _token(
    request: Request, service: Running, _: Annotated[object, Depends(_BEARER)]
) -> bytes:
    """The service's token that the request proves to have. It is empty where none is needed."""
    _refuse_other_sites(request)
    if not service.settings.tokens:
        return b""
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    is_bearer = scheme.lower() == "bearer"
    # Most clients send letters beyond ASCII as UTF-8, and some as Latin-1.
    spellings = [bearer.strip(" ").encode(encoding) for encoding in ("latin-1", "utf-8")]
    takes_cookie = request.method in ("GET", "HEAD") or _FROM_THE_PAGE in request.headers
    cookie = _cookie(request) if takes_cookie else ""
    for token in map(os.fsencode, service.settings.tokens):
        if is_bearer and any(hmac.compare_digest(spelling, token) for spelling in spellings):
            return token
        if not is_bearer and cookie and service.store.has_session(_session(token, cookie)):
            return token
    raise Problem(
        401,
        "The token is missing or unknown.\nSend Authorization: Bearer TOKEN.",
        {"WWW-Authenticate": "Bearer"},
    )


_Token = Annotated[bytes, Depends(_token)]


async def _owner(token: _Token) -> str:
    """Who owns the request's jobs: a digest of its token, or "" where none is needed."""
    return hashlib.sha256(token).hexdigest() if token else ""


Owner = Annotated[str, Depends(_owner)]


def _end_session(request: Request, service: Service) -> None:
    for token in service.settings.tokens if _cookie(request) else ():
        service.store.end_session(_session(os.fsencode(token), _cookie(request)))


@router.get("/session", responses=spec.problems(401))
async def show_session(service: Running, token: _Token) -> spec.Session:
    """What a client should know before it uploads. It answers only one that may."""
    return spec.Session(needs_token=bool(token), max_upload=service.settings.max_upload)


@router.post("/session", status_code=204, responses=spec.problems(401, 403))
def sign_in(request: Request, response: Response, service: Running, token: _Token) -> None:
    """Sign a browser in: trade the token for a cookie, which all its tabs and downloads share."""
    cookie = secrets.token_urlsafe(32)
    _end_session(request, service)
    if token:
        service.store.add_session(_session(token, cookie))
    response.set_cookie(
        _cookie_name(request),
        cookie,
        path=None,  # the browser then limits it to a proxy's prefix
        secure=request.url.scheme == "https",
        httponly=True,
        samesite="strict",
    )


@router.post("/sign-out", status_code=204, responses=spec.problems(403))
def sign_out(request: Request, response: Response, service: Running) -> None:
    """End a browser's cookie, and any copy of it. The jobs stay, for whoever has the token."""
    _refuse_other_sites(request)
    _end_session(request, service)
    response.set_cookie(_cookie_name(request), max_age=0, path=None, samesite="strict")
