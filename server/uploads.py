"""Reads a multipart form as it arrives. Each file goes straight to its place on the disk."""

import asyncio
import errno
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import BinaryIO

from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import ClientDisconnect

from converter import Options

from .problems import Problem

_FILE_OPTIONS = [option.name for option in fields(Options) if option.metadata["upload"]]
FILE_PARTS = ("file", "converted", *_FILE_OPTIONS)
_SPELLINGS = {"src": "file", "source": "file", "dst": "converted", "template": "like"}
_BATCH = 1 << 20  # handed to a thread at a time
_MOST_TEXT, _MOST_PARTS, _MOST_HEADER = 1 << 20, 50_000, 16 << 10
_IDLE_SECONDS = 120


@dataclass
class Form:
    """What has arrived: the text fields, and the paths of the files."""

    texts: dict[str, list[str]] = field(default_factory=dict)
    files: dict[str, list[Path]] = field(default_factory=dict)
    mapping_name: str = "mapping.yaml"  # as it was sent; it is stored under another

    def path(self, part: str) -> Path:
        """Several files make one checkpoint: the folder that holds them all."""
        return Path(os.path.commonpath(self.files[part]))


def _safe_path(filename: str) -> Path:
    """A client's name is only ever a place below the job's own folder."""
    levels = [re.sub(r"[\0-\x1f\x7f:]", "_", level) for level in re.split(r"[/\\]", filename)]
    kept = [level.encode()[-200:].decode(errors="ignore") for level in levels if level.strip(".")]
    return Path(*kept[-12:] or ["model"])


class _Reader:
    """Takes the parser's callbacks."""

    def __init__(self, boundary: bytes, folder: Path) -> None:
        self.form, self.is_whole, self._folder = Form(), False, folder
        self._headers = bytearray()
        self._name, self._text, self._text_size, self._parts = "", bytearray(), 0, 0
        self._file: BinaryIO | None = None
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header,
                "on_header_value": self._on_header,
                "on_header_end": lambda: self._headers.extend(b"\n"),
                "on_headers_finished": self._begin,
                "on_part_data": self._on_data,
                "on_part_end": self._end,
                "on_end": lambda: setattr(self, "is_whole", True),
            },
        )

    def feed(self, chunks: list[bytes]) -> None:
        """Parse more of the body."""
        try:
            for chunk in chunks:
                self._parser.write(chunk)
        except FormParserError:
            raise Problem(400, "The body is not a valid multipart form.") from None
        except (FileExistsError, NotADirectoryError):
            raise Problem(
                400, "Two files have the same name.\nSend a folder as a zip or tar."
            ) from None
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise Problem(
                    507, "The service has run out of disk space.\nTry again later."
                ) from None
            raise

    def _on_header(self, data: bytes, start: int, end: int) -> None:
        self._headers += data[start:end]
        if len(self._headers) > _MOST_HEADER:
            raise Problem(400, "A part's headers are too long.")

    def _begin(self) -> None:
        """A part's headers have ended, so open its file if it is one."""
        found = re.search(rb"(?im)^content-disposition(.*)$", self._headers)
        _, parameters = parse_options_header(bytes(found[1]) if found else b"")
        self._headers, self._text, self._parts = bytearray(), bytearray(), self._parts + 1
        name = parameters.get(b"name", b"").decode(errors="replace").replace("-", "_")
        self._name, filename = _SPELLINGS.get(name, name), parameters.get(b"filename")
        if self._parts > _MOST_PARTS:
            raise Problem(
                413,
                f"The form has more than {_MOST_PARTS:,} parts.\nSend a folder as a zip or tar.",
            )
        if not filename:  # a browser sends an input with no file chosen as a nameless one
            return
        if self._name not in FILE_PARTS:
            raise Problem(
                400,
                f"The service does not take '{name:.80}' as a file.\nThe files are "
                f"{', '.join(FILE_PARTS)}.",
            )
        safe_name = _safe_path(filename.decode(errors="replace"))
        if self._name == "mapping":  # its own name could shadow one of the registry's
            self.form.mapping_name, safe_name = str(safe_name), Path("uploaded.yaml")
        path = self._folder / self._name / safe_name
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("xb")
        self.form.files.setdefault(self._name, []).append(path)

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        if self._file:
            view = memoryview(data)
            for at in range(start, end, 1 << 17):  # larger writes are slower into the page cache
                self._file.write(view[at : min(end, at + (1 << 17))])
            return
        self._text += data[start:end]
        self._text_size += end - start
        if self._text_size > _MOST_TEXT:
            raise Problem(
                413,
                f"The field '{self._name:.80}' is too long.\nSend a file with a file name, as in "
                "-F file=@model.pt.",
            )

    def _end(self) -> None:
        if not self._file and self._text:  # a form sends its blank fields too
            self.form.texts.setdefault(self._name, []).append(self._text.decode(errors="replace"))
        self.close()

    def close(self) -> None:
        """Close the file that is being written, if any."""
        file, self._file = self._file, None
        if file:
            file.close()


async def receive(request: Request, folder: Path, admit: Callable[[int], None]) -> Form:
    """`admit` is told the size so far, and may refuse it."""
    kind, parameters = parse_options_header(request.headers.get("content-type"))
    if (
        kind.lower() != b"multipart/form-data"
        or not 0 < len(parameters.get(b"boundary", b"")) <= 200
    ):
        raise Problem(
            400, "The part 'file' is missing.\nSend a multipart form, as in -F file=@model.pt."
        )
    reader, loop = _Reader(parameters[b"boundary"], folder), asyncio.get_running_loop()
    writing: asyncio.Future[None] | None = None
    size, has_more = 0, True
    try:
        while has_more:  # one batch arrives while the one before it is written
            chunks, has_more = await asyncio.wait_for(_batch(request), _IDLE_SECONDS)
            size += sum(map(len, chunks))
            admit(size)
            if writing:
                await writing
            writing = loop.run_in_executor(None, reader.feed, chunks)
        if writing:
            await writing
    except asyncio.TimeoutError:
        raise Problem(408, f"Less than a megabyte arrived in {_IDLE_SECONDS} s.") from None
    finally:
        if writing:
            await asyncio.gather(writing, return_exceptions=True)
        reader.close()
    if not reader.is_whole:
        raise Problem(400, "The form is cut off.\nSend it again.")
    return reader.form


async def _batch(request: Request) -> tuple[list[bytes], bool]:
    chunks, size = [], 0
    while size < _BATCH:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        if not message.get("more_body"):
            return chunks, False
    return chunks, True
