"""Says what a file is instead, when it is no checkpoint."""

import re

from ..common.errors import SourceError
from .known_formats import formats
from .source import Source

_FOREIGN = {b"TFL3": "a TensorFlow Lite model", b"\x89PNG": "an image",
            b"%PDF": "a PDF", b"Rar!": "a RAR archive", b"7z\xbc\xaf": "a 7-Zip archive",
            b"\x28\xb5\x2f\xfd": "a Zstandard archive", b"PK\x05\x06": "an empty zip"}  # fmt: skip


def refuse_known_mistakes(source: Source) -> None:
    """Raise for an empty file, a Git LFS pointer, a web page or a recorded reference."""
    text = source.head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if not source.head and ".data-" not in source.name:
        raise SourceError(f"{source.label}: the file is empty.", "Download or save it again.")
    if text.startswith(b"version https://git-lfs"):
        raise SourceError(
            f"{source.label}: it is a Git LFS pointer, not the weights.",
            "Run `git lfs install` and `git lfs pull` in its repository.",
        )
    if re.match(rb"<(!doctype|html|head|body|\?xml|!--|meta|script|title)", text):
        raise SourceError(
            f"{source.label}: it is an HTML web page, not the weights.",
            "The download saved a login or error page. Use the link to the raw file.",
        )
    if source.head.startswith(b"PK") and source.head[30:].startswith(b"reference.json"):
        raise SourceError(
            f"{source.label}: it is a reference, which holds no weights.",
            "It serves for `weightferry verify --reference FILE.wfref DST`.",
        )


def unknown_format(source: Source) -> SourceError:
    """The error for a file that no format recognises."""
    head = source.head
    found = next((what for start, what in _FOREIGN.items() if start in head[:12]), "")
    if not found and re.fullmatch(rb"[\t\n\r -~\xc2-\xf4\x80-\xbf]+", head):
        found = "text"
    if not found and not head.strip(b"\0"):
        found = "zeros, as an unfinished download leaves"
    names = ", ".join(format.name for format in formats() if "-" not in format.name)
    return SourceError(
        f"{source.label}: it is not a checkpoint in any format that weightferry reads"
        + (f": it looks like {found}." if found else ", or it is cut off in its first bytes."),
        f"The formats are {names}.",
    )
