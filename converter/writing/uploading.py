"""An output behind a URL is made on the local disk, and then sent, its indexes last."""

import os
import tempfile
from collections.abc import Callable
from functools import partial

from ..common.errors import ConverterError, OutputError, ParityError, UsageError
from ..common.records import Json
from ..common.report import Report
from ..common.stamps import files_below, present, stamp_of
from ..formats.file_names import INDEXES
from ..formats.known_formats import BUILT_IN
from ..registry.loaders import lines_of
from ..storage import remote
from ..storage.stalling import Watch
from .destination import Destination, OutputRequest
from .ownership import Footprint, Rights, as_path, clashes, is_a_source

_SMALLEST_PART, _MOST_PARTS = 16 << 20, 10_000  # S3 takes no more parts than that
_PARTS_AT_ONCE = 2


_POINTERS = {name for format in BUILT_IN for name in format.files.pointers}


def part_size(size: int) -> int:
    """Return the size of the parts of a multipart upload."""
    return max(_SMALLEST_PART, -(-size // _MOST_PARTS))


class _Mirror:
    """A local folder with stand-ins for what lies in the store, so that the local rule applies."""

    def __init__(self, url: str, folder: str) -> None:
        self.url, self.folder = url, folder
        self.system, path = remote.filesystem(url)
        self.home, _, self.entry = path.rpartition("/")
        self.base = url.rstrip("/").rpartition("/")[0]
        if not self.home or self.entry in (".", ".."):
            raise UsageError(f"{url}: it names no file or folder in a bucket.")
        self.path = os.path.join(folder, self.entry)
        if url.endswith("/"):  # it asks for a folder
            self.path += "/"
        self.before = self._stored()

    def _stored(self) -> dict[str, Json]:
        """Return the objects that the output could replace, by their names below `home`."""
        stem, found = os.path.splitext(self.entry)[0], {}
        for name, entry in remote.listing(self.system, self.home, self.url).items():
            if entry["type"] == "directory" and name == self.entry:
                search = partial(self.system.find, entry["name"], detail=True)
                found.update(remote.retried(self.url, search))
            elif entry["type"] != "directory" and (name.startswith(stem) or name in _POINTERS):
                found[entry["name"]] = entry
        named = {path[len(self.home) :].lstrip("/"): entry for path, entry in found.items()}
        return {n: e for n, e in named.items() if ".." not in n.split("/") and not n.endswith("/")}

    def lay_out(self, request: OutputRequest, rights: Rights) -> Rights:
        """Make the stand-ins, and give the rights as they apply to those."""
        for name in self.before:
            local = os.path.join(self.folder, name)
            os.makedirs(os.path.dirname(local), exist_ok=True)
            open(local, "w").close()
        footprint, replaceable = Destination(self.path, request).footprint(), {}
        for name, entry in self.before.items():
            local = os.path.join(self.folder, name)
            is_own = rights.written_earlier.get(f"{self.base}/{name}") == remote.version(entry)
            is_compared = rights.may_repeat and not is_own and not rights.force
            if name.rpartition("/")[2] in (*_POINTERS, "modules.json", "config.json") or (
                is_compared and clashes([footprint], [local])
            ):
                watch = Watch(min(entry["size"], _SMALLEST_PART))
                fetch = partial(
                    self.system.get_file, entry["name"], local, callback=remote.reporting_to(watch)
                )
                remote.retried(self.url, fetch, watch=watch)
            os.utime(local, (0, 0))
            replaceable[local] = stamp_of(local) if is_own else None
        return rights._replace(written_earlier=replaceable)

    def send(self, report: Report) -> None:
        """Make the store hold what the local folder now does."""
        after = {os.path.relpath(path, self.folder) for path in files_below(self.folder)}
        new = {name for name in after if os.path.getmtime(os.path.join(self.folder, name))}
        # An old index goes first, so that no mixture of old and new files opens.
        leaving = self.before.keys() - after
        leaving |= {name for name in self.before.keys() & new if name.endswith(INDEXES)}
        touched = [Footprint.of_file(f"{self.base}/{name}", "") for name in leaving | new]
        sources = present(report.reads)
        is_inside = as_path(self.url) in {os.path.dirname(as_path(path)) for path in sources}
        if is_inside or clashes(touched, sources):
            raise is_a_source(self.url)
        try:
            for name in sorted(leaving, key=lambda name: not name.endswith(INDEXES)):
                removal = partial(self.system.rm_file, f"{self.home}/{name}")
                remote.retried(self.url, removal, OutputError)
            for name in sorted(new, key=lambda name: (name.endswith(INDEXES), name)):
                size = os.path.getsize(os.path.join(self.folder, name))
                watch = Watch(min(size, _PARTS_AT_ONCE * part_size(size)))
                remote.retried(self.url, partial(self._put, name, watch), OutputError, watch)
        except FileNotFoundError:
            raise OutputError(f"{self.url}: cannot write it: its bucket does not exist.") from None
        report.update(destination=self.url, files=[f"{self.base}/{name}" for name in sorted(new)])
        if report["loader"]:
            report["verdict"]["lines"] = lines_of(report["loader"], self.url)
        report.writes = {
            f"{self.base}/{name}": remote.version(entry)
            for name, entry in self._stored().items()
            if os.path.join(self.folder, name) in report.writes
        }

    def _put(self, name: str, watch: Watch) -> None:
        """Upload one file. The object appears when its last part has arrived."""
        local, path = os.path.join(self.folder, name), f"{self.home}/{name}"
        if "file" in self.system.protocol:
            self.system.makedirs(path.rpartition("/")[0], exist_ok=True)
        parts = {"chunksize": part_size(os.path.getsize(local)), "max_concurrency": _PARTS_AT_ONCE}
        self.system.put_file(
            local,
            path,
            callback=remote.reporting_to(watch),
            **(parts if "s3" in self.system.protocol else {}),
        )


def convert_to_url(
    url: str, request: OutputRequest, rights: Rights, convert: Callable[[str, Rights], Report]
) -> Report:
    """Have `convert` write to a local path, and upload the result to `url`."""
    with tempfile.TemporaryDirectory(prefix="weightferry-") as folder:
        mirror = _Mirror(url, folder)
        try:
            report = convert(mirror.path, mirror.lay_out(request, rights))
        except ConverterError as error:
            error.problem = error.problem.replace(folder, mirror.base)
            if isinstance(error, ParityError):  # nothing is sent, so nothing there is ours
                error.report.writes = {}
            raise
        mirror.send(report)
    return report
