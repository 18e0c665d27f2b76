"""`repair`: the same checkpoint, less whatever needs code that may no longer exist."""

from ..checkpoint.opening import open_checkpoint
from ..common.errors import SourceError
from ..common.remarks import Code, Remark, report_fields
from ..common.stamps import present
from ..formats.known_formats import by_name
from ..formats.portable import Portable
from ..reports.repair import Repair
from ..tensors import tree
from ..tensors.tensor import Tensor, Unreadable
from ..writing import writer
from ..writing.destination import Destination, OutputRequest
from ..writing.ownership import Rights
from ..writing.staging import staged


def repair(src: str, dst: str | None, force: bool) -> Repair:
    """Write the whole checkpoint again, in its own format."""
    checkpoint, _ = open_checkpoint(src)
    format = by_name(checkpoint.format)
    if not format.holds_tree:
        raise SourceError(
            f"{src}: {checkpoint.format} holds no pickled code, so there is nothing to repair."
        )
    repaired_format = format.hook("repaired_format")
    request = OutputRequest(repaired_format(checkpoint) if repaired_format else format.name)
    destination = Destination(dst or f"{src.rstrip('/')}.repaired", request, Rights(force))
    sources = present(checkpoint.reads)
    destination.check(sources)
    portable = Portable(checkpoint.tree, format.name)
    if portable.tree is tree.REMOVE:
        raise SourceError(f"{src}: it holds nothing but code ({portable.removed['.']}).")
    tensors = {"/".join(path): v for path, v in tree.leaves(portable.tree) if isinstance(v, Tensor)}
    for name, tensor in tensors.items():
        if isinstance(tensor, Unreadable):
            raise tensor.error(f"{src}: '{name}'")
    writer.check_dtypes(tensors, destination)
    with staged(destination, sources, sum(t.nbytes for t in tensors.values())) as output:
        if write_repaired := format.hook("write_repaired"):
            notes = write_repaired(checkpoint, portable.tree, output)
            checkpoint.remarks += [Remark(Code.OUTPUT, note) for note in notes]
        else:
            writer.write(portable.tree, destination, output)
    return Repair(
        source=src,
        destination=destination.path,
        format=checkpoint.format,
        tensors=len(tensors),
        removed=portable.removed,
        changed=portable.changed,
        **report_fields(checkpoint.remarks),
    )
