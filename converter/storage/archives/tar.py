"""Tar members as blobs. Nothing is extracted, and symbolic links are not followed."""

import tarfile

from ...common import limits
from ...common.errors import SourceError, cut_off
from ...tensors.blobs import Blob
from ..folders import ListedFolder


def read_tar(blob: Blob) -> ListedFolder:
    """The members of an uncompressed tar, which must be whole."""
    folder = ListedFolder(blob.label)
    try:
        with tarfile.open(fileobj=blob.stream(), mode="r:") as archive:
            for count, member in enumerate(archive, 1):
                limits.ENTRIES.check(blob.label, count)
                if member.issparse():
                    raise SourceError(f"{blob.label}: it holds sparse files.", "Unpack it first.")
                if member.isreg():
                    label = f"{blob.label} ({member.name})"
                    folder.add(member.name, blob.window(member.offset_data, member.size, label))
                elif member.islnk() and (same := folder.file(member.linkname)):
                    folder.add(member.name, same)
            end = archive.offset
    except tarfile.TarError as error:
        raise cut_off(blob.label, f"the tar archive is incomplete ({error})") from None
    # tarfile stops in silence at a missing or broken header, which would lose tensors.
    if end + 512 > blob.size or any(blob.read(end, 512)):
        raise cut_off(blob.label, "the tar archive has no end marker")
    return folder
