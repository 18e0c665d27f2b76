"""What a job's files are called: its download, and its inputs in the command that does the same."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import Any
from unicodedata import category

from .uploads import Form

_SUFFIXES = re.compile(r"(\.data)?(-\d{5}-of-\d{5})?((\.(pth|tar|weights))?\.\w+)?$")
_SAYS_NOTHING = re.compile(r"(\w+_)?model(_state|\.ckpt.*)?")  # any model's folder has such a file


def sent_names(form: Form, folder: Path) -> dict[str, str]:
    """Each part's path as its sender knows it. Several files with no folder of their own are `.`"""
    names: dict[str, str] = {}
    for part in sorted(form.files, key=lambda part: part != "file"):
        name = form.path(part).relative_to(folder / part).as_posix()
        name = form.mapping_name if part == "mapping" else name
        # Two uploads of one name came from different folders, which a browser does not tell.
        names[part] = f"{part}/{name}" if name in names.values() else name
    return names


def title(form: Form, part: str, sent: str) -> str:
    """For a list of jobs."""
    if sent != ".":
        return sent
    return f"{_largest(form, part).name} and {len(form.files[part]) - 1:,} more"


def _largest(form: Form, part: str) -> Path:
    return max(form.files[part], key=lambda path: (path.stat().st_size, path))


def output_stem(form: Form, sent: str, select: str | None) -> str:
    """After the source, and after the model that was chosen in it."""
    path = PurePosixPath(sent)
    stem = path.name
    if sent == "." or len(form.files["file"]) == 1:
        stem = _SUFFIXES.sub("", _largest(form, "file").name, count=1)
        if _SAYS_NOTHING.fullmatch(stem) and (path.parent.name or sent == "."):
            stem = path.parent.name
    chosen = (select or "").replace("/", "-")[-60:]  # its last levels tell the most
    words = [_plain(stem, 150) or "model", _plain(chosen, 80)]
    return "-".join(filter(None, words))


def _plain(text: str, most_bytes: int) -> str:
    """Letters, marks and digits of any script stay."""
    text = "".join(c if category(c)[0] in "LMN" or c in ".-" else "_" for c in text).strip("._-")
    return text.encode()[:most_bytes].decode(errors="ignore")


def apart_from(output: str, inputs: Collection[str]) -> str:
    """Where the command is to write, since it refuses to replace an input."""
    taken = {name.partition("/")[0].casefold() for name in inputs}
    if "." not in taken and output.rstrip("/").casefold() not in taken:
        return output
    folder = "converted"
    while folder in taken:
        folder += "_"
    return f"{folder}/{output}"


def command(action: str, arguments: list[str], options: Mapping[str, Any]) -> str:
    """As it would be typed in the folder that the files were sent from."""
    words = ["weightferry", action, *(f"./{w}" if w.startswith("-") else w for w in arguments)]
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        for one in value if isinstance(value, (tuple, list)) else [value]:
            if one is True:
                words.append(flag)
            elif one is not False:
                words += [f"{flag}={one}"] if one.startswith("-") else [flag, one]
    return shlex.join(words)
