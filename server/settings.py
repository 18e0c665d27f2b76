"""The service's settings. Each is a flag of `serve`, and a WEIGHTFERRY_* variable."""

from __future__ import annotations

import ipaddress
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

from pydantic import ByteSize, TypeAdapter, ValidationError

from converter import UsageError

_SIZES = ("max_upload", "max_disk", "min_free", "max_memory")
_SECONDS = ("max_seconds", "keep_seconds", "stop_seconds")
_LEAST = {"port": 0, "workers": 1, "max_queue": 1}


@dataclass(frozen=True)
class ServiceSettings:
    """Sizes are in bytes."""

    host: str = "127.0.0.1"
    port: int = 8000
    data_dir: str | None = None
    tokens: tuple[str, ...] = ()
    allow_anonymous: bool = False
    workers: int = max(2, min(4, os.cpu_count() or 1))
    max_queue: int = 64
    max_upload: int = 100 * 10**9
    max_disk: int = 0  # no quota
    min_free: int = 100 * 10**6
    max_memory: int = 4 * 10**9
    max_seconds: float = 3600
    keep_seconds: float = 3600
    stop_seconds: float = 30
    allow_hosts: tuple[str, ...] = ()  # further names under which it is reached with no token

    @classmethod
    def of(cls, flags: Mapping[str, Any] | None = None) -> ServiceSettings:
        """Flags come before variables."""
        values = {}
        for field in fields(cls):
            variable = f"WEIGHTFERRY_{field.name.upper()}"
            given, whence = (flags or {}).get(field.name), f"--{field.name.replace('_', '-')}"
            if given is None:
                given, whence = os.environ.get(variable) or None, variable
            if given is None and field.name == "tokens":
                given = os.environ.get("WEIGHTFERRY_TOKEN") or None
            if given is not None:
                values[field.name] = _parsed(field.name, given, whence)
        return cls(**values)

    @property
    def is_on_loopback(self) -> bool:
        """Whether only this machine can reach the service."""
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def check_exposure(self) -> None:
        """Refuse to listen beyond loopback with no token, unless that was asked for."""
        if not (self.is_on_loopback or self.tokens or self.allow_anonymous):
            raise UsageError(
                f"--host {self.host} would let anyone who can reach this machine use the service.",
                "Set WEIGHTFERRY_TOKENS (or --token), or pass --allow-anonymous.",
            )


def _parsed(name: str, given: Any, whence: str) -> Any:
    """One setting's value. `whence` is the flag or the variable that gave it."""
    text = ",".join(given) if isinstance(given, (list, tuple)) else str(given).strip()
    value: Any = text
    if name == "tokens":
        value = tuple(re.findall(r"[^,\s]+", text)) or None
        text, wanted = "", "one or more tokens, with commas between them"
    elif name == "allow_hosts":
        names = tuple(re.findall(r"[^,\s]+", text))
        value = names if all(re.fullmatch(r"[\w.:\[\]-]+", name) for name in names) else None
        wanted = "names such as weights.example.org, with commas between them"
    elif name == "allow_anonymous":
        value = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}.get(
            text.lower()
        )
        wanted = "true or false"
    elif name in _SIZES:
        value, wanted = None, "a size, such as 500MB or 2GiB"
        with suppress(ValidationError):
            value = int(TypeAdapter(ByteSize).validate_python(text))
    elif name in _SECONDS:
        value = (float(text) or None) if re.fullmatch(r"\d{1,9}(\.\d+)?", text) else None
        wanted = "a number of seconds above 0"
    elif name in _LEAST:
        value = (
            int(text)
            if re.fullmatch(r"\d{1,5}", text) and _LEAST[name] <= int(text) < 1 << 16
            else None
        )
        wanted = f"a whole number from {_LEAST[name]} to 65535"
    if value is None:
        raise UsageError(f"{whence} {text}: it must be {wanted}.")
    return value
