"""What a job's files are called: its download, and its inputs in the command that does the same."""

import re
import shlex
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import Any
from unicodedata import category

from .uploads import Form

_SUFFIXES = re.compile(r"(\.data)?(-\d{5}-of-\d{5})?((\.(pth|tar|weights))?\.\w+)?$")
_SAYS_NOTHING = re.compile(r"(\w+_)?model(_state|\.ckpt.*)?")  # any model's folder has such a file

_WEIGHTS = re.compile(r"\.(safetensors|bin|pth?|pdparams|ckpt|h5|msgpack|npz|index|index\.json)$")
_NO_MODEL = re.compile(r"optimizer|scheduler|training_args|rng_state")  # a trainer's other files


def sent_names(form: Form, folder: Path) -> dict[str, str]:
    """Each part's path as its sender knows it. Several files with no folder of their own are `.`

    That holds for a part that is sent alone. With others, `.` would hold their files too.
    """
    names: dict[str, str] = {}
    for part in sorted(form.files, key=lambda part: part != "file"):
        name = form.path(part).relative_to(folder / part).as_posix()
        name = form.mapping_name if part == "mapping" else name
        if name == "." and len(form.files) > 1:
            name = _main_file(form, part).relative_to(folder / part).as_posix()
        # Two uploads of one name came from different folders, which a browser does not tell.
        names[part] = f"{part}/{name}" if name in names.values() else name
    return names


def title(form: Form, part: str, sent: str) -> str:
    """For a list of jobs."""
    if sent != ".":
        return sent
    return f"{_largest(form, part).name} and {len(form.files[part]) - 1:,} more"


def _main_file(form: Form, part: str) -> Path:
    """Return the file by which a command finds a part's others: their index, or the weights."""
    weights = [path for path in form.files[part] if _WEIGHTS.search(path.name)]
    return min(
        weights or form.files[part],
        key=lambda path: (
            ".index" not in path.name,
            _NO_MODEL.match(path.name) is not None,
            -path.stat().st_size,
            path,
        ),
    )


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
