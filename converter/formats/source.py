"""What a format's module is asked to sniff and read: one file with its siblings, or one folder."""

from functools import cached_property

from ..storage.archives import zip as archives_zip
from ..storage.folders import Folder, ListedFolder
from ..storage.spool import Spool
from ..tensors.blobs import Blob
from .pickles import parser

_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_OLD_PICKLE_STARTS = (b"(dp", b"(lp", b"}q", b"]q", b"ccollections\n", b"ccopy_reg\n", b"L1195470")


class Source:
    """`head` holds a file's first bytes, so that sniffing reads nothing more."""

    def __init__(self, item: Blob | Folder, name: str, parent: Folder | None, spool: Spool) -> None:
        self.blob = item if isinstance(item, Blob) else None
        self.label, self.name, self.parent, self.spool = item.label, name, parent, spool
        self.head = self.blob.read(0, min(1024, self.blob.size)) if self.blob else b""
        self._item = item

    @property
    def path(self) -> str:
        """Where it lies on disk; "" inside an archive."""
        return str(getattr(self._item, "path", ""))

    @property
    def file(self) -> Blob:
        """Its bytes. Raises for a folder."""
        if self.blob is None:
            raise TypeError("a folder stands where a file belongs")
        return self.blob

    @cached_property
    def members(self) -> Folder:
        """The contents of a folder, zip or tar; empty for any other file."""

        if isinstance(self._item, Folder):
            return self._item
        if self.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            return archives_zip.ZipFolder(self._item, self.spool)
        if self.head[257:262] == b"ustar":
            from ..storage.archives import tar

            return tar.read_tar(self._item)
        return ListedFolder(self.label)

    @cached_property
    def is_pickle(self) -> bool:
        """By its first opcodes."""
        return (
            self.head.startswith(_PICKLE_STARTS + _OLD_PICKLE_STARTS) and not self.has_json_header
        )

    @property
    def has_json_header(self) -> bool:
        """As safetensors has. Its length may happen to spell another format's first bytes."""
        return self.head[4:9] == b"\0\0\0\0{"

    @cached_property
    def pickle(self) -> parser.Pickle:
        """Parsed once, for all the formats that look at it."""

        return parser.Pickle(self.file)

    def sibling(self, name: str) -> Blob | None:
        """A file of this name beside it."""
        return self.parent.file(name) if self.parent else None
