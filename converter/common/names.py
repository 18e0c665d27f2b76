"""Tensor names: globs, renames, wrappers and order."""

import os
import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from fnmatch import filter as filter_names
from fnmatch import fnmatchcase
from typing import Any

WRAPPERS = ("module.", "_orig_mod.", "_fsdp_wrapped_module.", "_forward_module.", "_layers.")
_INNER_WRAPPERS = re.compile(
    r"\.(?:_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module)(?=\.)"
)
NUMBER = re.compile(r"([0-9]{1,18})")
_ZEROS = str.maketrans("123456789", "000000000")

# Its files' own addresses, with `resolve`, are ordinary URLs.
_HUB_PAGE = (
    r"(?:https?://)?(?:www\.)?(?:huggingface|hf)\.co/(?P<model>[\w.-]+(?:/[\w.-]+)??)"
    r"(?:/(?:tree|blob)/(?P<revision>refs/pr/\d+|[^/?#]+)(?P<path>/[^?#]*)?)?/?(?:[?#].*)?"
)


def is_url(path: str) -> bool:
    """Whether it starts with a scheme, as in `s3://`."""
    return "://" in path and bool(re.match(r"[A-Za-z][\w+.-]+://", path))


def as_hub_url(path: str) -> str:
    """Return the address of a page on the hub as `hf://...`. Any other path stays as it is."""
    page = re.fullmatch(_HUB_PAGE, path.strip()) if ".co/" in path else None
    if page is None or os.path.lexists(path):
        return path
    from urllib.parse import unquote

    revision = f"@{page['revision']}" if page["revision"] not in (None, "main") else ""
    return f"hf://{page['model']}{revision}{unquote(page['path'] or '').rstrip('/')}"


def matches(name: str, glob: str) -> bool:
    """A whole name matches itself even where it holds brackets or stars."""
    return name == glob or fnmatchcase(name, glob)


def starting(names: Sequence[str], *starts: str) -> list[str]:
    """Return those of some sorted names that have one of these starts."""
    found: list[str] = []
    for start in starts:
        at = bisect_left(names, start)
        while at < len(names) and names[at].startswith(start):
            found.append(names[at])
            at += 1
    return found


def escape(name: str) -> str:
    """A glob that matches only `name`."""
    return re.sub(r"([*?[])", r"[\1]", name)


def globs_for(names: list[str], among: Collection[str]) -> list[str]:
    """One glob for names that differ only in numbers, if it meets no other; else the names."""
    columns = list(zip(*(NUMBER.split(name) for name in names)))
    if len(names) > 1:
        for star in ("*", "[0-9]*"):
            glob = "".join(
                escape(column[0]) if len(set(column)) == 1 else star for column in columns
            )
            if set(filter_names(among, glob)) == set(names):
                return [glob]
    return names


def natural(name: str) -> list[str | int]:
    """A sort key that puts `layer.2` before `layer.10`."""
    parts: list[Any] = NUMBER.split(name)
    parts[1::2] = map(int, parts[1::2])
    return parts


def changed_together(names: Collection[str], change: Callable[[str], str]) -> list[str]:
    """Each name after a change that works line by line. One call for all is many times faster."""
    lines = change("\n".join(names)).split("\n")
    return lines if len(lines) == len(names) else [change(name) for name in names]


def outlines(names: Collection[str]) -> list[str]:
    """Each name with a 0 for every digit.

    A model has few outlines however many tensors it has, so that whatever does not depend on
    numbers is worked out once for each.
    """
    return changed_together(names, lambda text: text.translate(_ZEROS))


def unwrapped(names: list[str]) -> list[str]:
    """The names without the levels that DataParallel, torch.compile and FSDP add."""
    result = names
    if "._" in "".join(names):
        result = changed_together(names, lambda text: _INNER_WRAPPERS.sub("", text))
    while result:
        wrapper = next((w for w in WRAPPERS if all(name.startswith(w) for name in result)), None)
        if wrapper is None:
            break
        result = [name[len(wrapper) :] for name in result]
    return result if result is names or len(set(result)) == len(names) else names


def split_leaf(name: str) -> tuple[str, str]:
    """A name's layer and its last level."""
    layer, _, leaf = name.rpartition(".")
    if "/" in leaf:
        layer, _, leaf = name.rpartition("/")
    return layer, leaf


class Rename:
    """Replaces OLD where it stands as whole words; with a `*`, OLD must match the whole name."""

    def __init__(self, old: str, new: str) -> None:
        self.old, self.new = old, new
        if "*" in old:
            if new.count("*") > old.count("*") or old.count("*") > 3:
                raise ValueError("OLD may hold up to three '*', and NEW no more than OLD")
            pattern = r"\A" + "(.*?)".join(map(re.escape, old.split("*"))) + r"\Z"
        else:
            before = r"(?<!\w)" if old[:1].isalnum() else ""
            after = r"(?!\w)" if old[-1:].isalnum() else ""
            pattern = before + re.escape(old) + after
        self._pattern = re.compile(pattern, re.DOTALL)

    def hits(self, name: str) -> bool:
        """Whether it would change this name."""
        return bool(self._pattern.search(name))

    def __call__(self, name: str) -> str:
        return self._pattern.sub(self._replacement, name)

    def _replacement(self, match: re.Match[str]) -> str:
        if not match.groups():
            return self.new
        first, *rest = self.new.split("*")
        return first + "".join(found + text for found, text in zip(match.groups(), rest))


def printable(text: str) -> str:
    """Text from a file, with nothing in it that a terminal would obey."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def is_library(reference: str | None) -> bool:
    """Whether a model is named by a module that can be imported, and not by a file."""
    return bool(reference and not reference.rpartition(":")[0].endswith(".py"))
