"""Errors as RFC 9457 problem documents, in the command line's words."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi.responses import JSONResponse

from converter import ConverterError, NotInstalledError, OutputError, UsageError

MEDIA_TYPE = "application/problem+json"
RETRY_SOON = {"Retry-After": "2"}
_TITLES = {413: "Content Too Large", 416: "Range Not Satisfiable", 422: "Unprocessable Content"}


class Problem(Exception):
    """An answer other than success. Raising it sends it."""

    def __init__(
        self,
        status: int,
        detail: str,
        headers: Mapping[str, str] | None = None,
        questions: Sequence[Any] = (),
    ) -> None:
        self.status, self.detail, self.headers = status, detail, dict(headers or {})
        self.questions = questions

    @classmethod
    def of(cls, error: ConverterError) -> Problem:
        """With the status that fits one of the library's errors."""
        if isinstance(error, OutputError) and "Free some" in error.remedy:
            return cls(507, "The service has run out of disk space.\nTry again later.")
        if isinstance(error, UsageError):
            return cls(400, str(error))
        is_missing = isinstance(error, NotInstalledError) and error.lacks_library
        return cls(501 if is_missing else 422, str(error), questions=error.questions)

    @property
    def document(self) -> dict[str, Any]:
        """The body of the answer."""
        document = {
            "type": "about:blank",
            "title": _TITLES.get(self.status) or HTTPStatus(self.status).phrase,
            "status": self.status,
            "detail": self.detail,
            **({"questions": self.questions} if self.questions else {}),
        }
        # A name from a file may hold what UTF-8 cannot.
        return dict(json.loads(json.dumps(document, ensure_ascii=False).encode("utf-8", "replace")))

    def response(self) -> JSONResponse:
        """The whole answer."""
        return JSONResponse(self.document, self.status, self.headers, MEDIA_TYPE)
