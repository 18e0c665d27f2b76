"""The process in which h5py reads a file. `reader.py` starts it, and hands it the bytes.

On a damaged file the HDF5 library may crash, or spin where no signal reaches it. So the process
ends itself whenever the library goes a few seconds with nothing to show.
"""

import faulthandler
import pickle
import sys
import time
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ...common import limits
from ...common.errors import ConverterError, SourceError, cut_off, damaged
from ...common.lazy import h5py, np
from ...tensors import dtypes
from ...tensors.blobs import Blob
from .parts import Attribute, Attributes, Dataset, Hdf5Listing

_PATIENCE = 4  # seconds
_SLOWEST_DECODING = 5 << 20  # bytes a second
_PAGE = 1 << 14  # bytes


def _send(kind: str, content: Any) -> Any:
    """Send a message, and return the next one. Waiting does not count against the library."""
    faulthandler.cancel_dump_traceback_later()
    pickle.dump((kind, content), sys.stdout.buffer)
    sys.stdout.buffer.flush()
    return pickle.load(sys.stdin.buffer)


class _ParentsFile(Blob):
    """The file, which may lie in an archive or behind a URL."""

    def __init__(self, label: str, size: int) -> None:
        self.label, self.size, self.patience = label, size, float(_PATIENCE)
        self.waiting_since = 0.0
        # The library returns to the same few pages of its index again and again.
        self._page = lru_cache(256)(lambda at: self._fetch(at, min(_PAGE, size - at)))

    def read_into(self, offset: int, out: memoryview) -> None:
        if len(out) > _PAGE:
            out[:] = self._fetch(offset, len(out))
            return
        skipped = offset % _PAGE
        pages = map(self._page, range(offset - skipped, offset + len(out), _PAGE))
        out[:] = b"".join(pages)[skipped : skipped + len(out)]

    def _fetch(self, offset: int, count: int) -> bytes:
        data: bytes = _send("read", (offset, count))
        self.note_progress()
        return data

    def note_progress(self) -> None:
        """Start the wait anew, after which a thread outside Python ends the process."""
        self.waiting_since = time.monotonic()
        faulthandler.dump_traceback_later(self.patience, exit=True)


def serve() -> None:
    """List the file, and then decode each part of a dataset that is asked for."""
    blob = _ParentsFile(*pickle.load(sys.stdin.buffer))
    try:
        file = h5py.File(blob.stream(), "r")
        request = _send("done", _listing(file, blob))
        while True:
            path, slices = request
            dataset = file[path]
            chunk = np.prod(dataset.chunks or 1) * dataset.dtype.itemsize
            blob.patience = _PATIENCE + float(chunk) / _SLOWEST_DECODING
            blob.note_progress()
            request = _send("done", dataset[slices])
    except EOFError:
        return
    except ConverterError as error:
        _send("error", error)
    except Exception as error:  # h5py raises any of Python's errors for one of the library's
        if "truncated" in str(error):
            _send("error", cut_off(blob.label, "the HDF5 file ends early"))
        _send("error", damaged(blob.label, f"HDF5 cannot read it ({error!s:.200})"))


def _listing(file: Any, blob: _ParentsFile) -> Hdf5Listing:
    found = Hdf5Listing({"": _attributes(file)}, {})
    for path, item in _walk(file, "", set(), blob.label):
        if time.monotonic() > blob.waiting_since + 0.1:  # each new wait starts a thread
            blob.note_progress()
        if isinstance(item, h5py.Group):
            found.groups[path] = _attributes(item)
        elif isinstance(item, h5py.Dataset):
            found.datasets[path] = _dataset(item, blob.label)
        elif "/vars/" in f"/{path}":  # Keras stores nothing but datasets there
            raise damaged(blob.label, f"'{path}' is no dataset")
        limits.ENTRIES.check(blob.label, len(found.groups) + len(found.datasets))
    return found


def _attributes(group: Any) -> Attributes:
    return {name: _attribute(group, name) for name in group.attrs}


def _attribute(group: Any, name: str) -> Attribute:
    stored = group.attrs.get_id(name)
    text, kind, shape = h5py.check_string_dtype(stored.dtype), stored.get_type(), stored.shape
    if text and text.length is None:
        values = () if shape is None else np.ravel(np.array(group.attrs[name], object))
        strings = tuple(value.encode("utf-8", "surrogateescape") for value in values)
        return Attribute.of_strings(strings, shape, text.encoding == "utf-8")
    if stored.dtype.hasobject:  # it points to other places in its own file
        return Attribute(b"", shape, b"")
    data = np.zeros((0,) if shape is None else shape, f"V{kind.get_size()}")
    if data.size:
        stored.read(data, mtype=kind)
    return Attribute(kind.encode()[2:], shape, data.tobytes())  # two bytes precede the message


def _walk(group: Any, path: str, seen: set[Any], label: str) -> Iterator[tuple[str, Any]]:
    """Hard links only: the other kinds may lead to other files."""
    limits.NESTING.check(label, path.count("/"))
    for name in group:
        if not isinstance(group.get(name, getlink=True), h5py.HardLink):
            raise SourceError(
                f"{label}: '{path}{name}' is a link, which may lead outside the file."
            )
        item = group[name]
        yield path + name, item
        if isinstance(item, h5py.Group) and item.id not in seen:
            seen.add(item.id)
            yield from _walk(item, f"{path}{name}/", seen, label)


def _dataset(dataset: Any, label: str) -> Dataset:
    if dataset.external or dataset.is_virtual:
        raise SourceError(f"{label}: '{dataset.name}' keeps its data outside the file.")
    kind = dataset.dtype
    text = h5py.check_string_dtype(kind)
    # One wrong bit makes floats text of a fixed length, which Keras never saves as a variable.
    is_text = text is not None and (text.length is None or "/vars/" not in dataset.name)
    name = dtypes.BFLOAT16.name if kind.str == "|V2" and not kind.names else kind.name
    return Dataset(
        "" if is_text or dataset.shape is None else name,
        dataset.shape or (),
        dataset.id.get_offset(),
        dataset.id.get_storage_size(),
        kind.byteorder == ">",
    )
