"""The public functions. Each checks its arguments, and hands them to one command.

Each imports its command when it is called, so that a program pays only for those that it uses.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from .checkpoint.viewing import Views
from .common import system
from .common.errors import ParityError, UsageError
from .common.lazy import Array
from .common.records import Json
from .common.report import Report, issue_warnings
from .formats import known_formats
from .options import Options, non_negative
from .storage.durability import sync_tree
from .tensors.dtypes import parse_cast_target

if TYPE_CHECKING:
    from .reports.batch import Batch

StrPath: TypeAlias = str | os.PathLike[str]
_AnyReport = TypeVar("_AnyReport", bound=Report)


def _options(options: Options | None, changes: Mapping[str, Any]) -> Options:
    return Options.of({**(vars(options) if options else {}), **changes})


def _warned(report: _AnyReport) -> _AnyReport:
    """Return a report, after passing its warnings to `warnings.warn`."""
    issue_warnings(report.open_warnings())
    return report


def _views(dequantize: bool, merge_lora: StrPath | None, dtype: str | None) -> Views:
    adapter = None if merge_lora is None else os.fspath(merge_lora)
    return Views(dequantize, adapter, parse_cast_target(dtype) if dtype else None)


def convert(
    src: StrPath,
    dst: StrPath,
    to: str | None = None,
    *,
    options: Options | None = None,
    progress: Callable[[int, int], None] | None = None,
    **flags: Any,
) -> Report:
    """Convert `src` into `dst`. `flags` are the command's, as in `drop=["cls.*"]`.

    `progress` is called with the bytes done and in all. With `verify=True`, a failed check raises
    ParityError, whose `report` is the whole report.
    """
    options = _options(options, {**flags, **({"to": to} if to else {})})
    from .commands import convert as command

    return _warned(command.convert(os.fspath(src), os.fspath(dst), options, progress))


def batch(
    sources: StrPath | Sequence[StrPath],
    out: StrPath | None = None,
    to: str | Sequence[str] | None = None,
    *,
    jobs: int | None = None,
    ray: str | None = None,
    junit: StrPath | None = None,
    csv: StrPath | None = None,
    progress: Callable[[int, int], None] | None = None,
    **flags: Any,
) -> Batch:
    """Convert a manifest's items, or what globs and folders hold. Items that are done are skipped.

    A failed item raises nothing: the report is false. `junit` and `csv` name reports to write.
    """
    several = [sources] if isinstance(sources, (str, os.PathLike)) else sources
    folder = None if out is None else os.fspath(out)
    flags = {**flags, **({"to": to} if to else {})}
    reports = {kind: os.fspath(path) for kind, path in (("junit", junit), ("csv", csv)) if path}
    paths = [os.fspath(path) for path in several]
    from .batches import run as command

    return _warned(command.run(paths, folder, flags, reports, jobs, ray, progress))


def infer_mapping(
    src: StrPath, template: StrPath, *, options: Options | None = None, **flags: Any
) -> Report:
    """What `like=template` would pair. The report's `mapping` is the text of a mapping file."""
    options = _options(options, {**flags, "like": template})
    from .commands import infer_mapping as command

    return _warned(command.infer(os.fspath(src), options))


def learn_mapping(
    src: StrPath,
    source_model: str,
    target_model: str,
    *,
    options: Options | None = None,
    **flags: Any,
) -> Report:
    """What running both models shows. The report's `mapping` is the text of a mapping file."""
    models = {"source_model": source_model, "target_model": target_model}
    from .commands import learn_mapping as command

    return _warned(command.learn(os.fspath(src), _options(options, {**flags, **models})))


def inspect(
    src: StrPath,
    select: str | None = None,
    *,
    hash: bool = False,
    stats: bool = False,
    mask: StrPath | None = None,
    expect_commit: str | None = None,
    dequantize: bool = False,
    merge_lora: StrPath | None = None,
    show_config: bool = False,
) -> Report:
    """The format, tree, tensors and architecture of `src`. `show_config` adds its run's config."""
    masks = None if mask is None else os.fspath(mask)
    views = _views(dequantize, merge_lora, None)[:2]
    from .commands import inspect as command

    return _warned(
        command.inspect(
            os.fspath(src), select, hash, stats, masks, expect_commit, *views, show_config
        )
    )


def load(
    src: StrPath,
    select: str | None = None,
    *,
    dequantize: bool = False,
    merge_lora: StrPath | None = None,
    dtype: str | None = None,
) -> Mapping[str, Array]:
    """The weights of `src`: a lazy mapping from names to numpy arrays.

    They are as stored, but for what `dequantize` and `merge_lora` compute, in `dtype` if given.
    """
    from .commands import arrays as command

    return command.load(os.fspath(src), select, _views(dequantize, merge_lora, dtype))


def save(
    tensors: Mapping[str, Any],
    dst: StrPath,
    to: str | None = None,
    *,
    dtype: str | None = None,
    max_shard_size: str | int | None = None,
    force: bool = False,
) -> None:
    """Write arrays under their names, with no mapping."""
    options = Options.of(
        {"to": to, "dtype": dtype, "max_shard_size": max_shard_size, "force": force}
    )
    if not isinstance(dst, (str, os.PathLike)):
        raise UsageError("save() takes a mapping from names to arrays, and then the path.")
    from .commands import arrays as command

    command.save(tensors, os.fspath(dst), options)


def diff(
    a: StrPath,
    b: StrPath,
    rtol: float = 0.0,
    atol: float = 0.0,
    *,
    select: str | None = None,
    select_a: str | None = None,
    select_b: str | None = None,
    dequantize: bool = False,
    merge_lora: StrPath | None = None,
    dtype: str | None = None,
) -> Report:
    """Compare two checkpoints name by name. The report is true if they are the same.

    `dequantize` applies to both, and `merge_lora` to `a`. What they compute is rounded to `dtype`.
    """
    tolerances = non_negative("rtol", rtol), non_negative("atol", atol)
    views = _views(dequantize, merge_lora, dtype)
    from .commands import diff as command

    first = command.DiffSide(os.fspath(a), select_a or select, views)
    second = command.DiffSide(os.fspath(b), select_b or select, views._replace(adapter=None))
    return _warned(command.diff(first, second, *tolerances))


def repair(src: StrPath, dst: StrPath | None = None, *, force: bool = False) -> Report:
    """Rewrite `src` without the code that it names, by default as `src` + ".repaired"."""
    from .commands import repair as command

    return _warned(command.repair(os.fspath(src), None if dst is None else os.fspath(dst), force))


def record(src: StrPath, out: StrPath, *, options: Options | None = None, **flags: Any) -> Report:
    """Run the model of `src`, and store in `out` what `verify(dst, reference=out)` needs of it."""
    from .commands import record as command

    return _warned(command.record(os.fspath(src), os.fspath(out), _options(options, flags)))


def verify(
    src: StrPath | None = None,
    dst: StrPath | None = None,
    level: str | None = None,
    *,
    options: Options | None = None,
    **flags: Any,
) -> Report:
    """Check `dst` against `src`. A failed check raises nothing: the report is false.

    With `reference=`, which is a file that `record` wrote, `dst` alone is enough.
    """
    options = _options(options, {**flags, **({"level": level} if level else {})})
    first, second = (None if path is None else os.fspath(path) for path in (src, dst))
    from .commands import verify as command

    return _warned(command.verify(first, second, options))


def assert_parity(
    src: StrPath | None = None, dst: StrPath | None = None, level: str | None = None, **flags: Any
) -> Report:
    """As `verify`, but a failed check raises ParityError, and a level that did not run warns."""
    __tracebackhide__ = True
    report = verify(src, dst, level, **flags)
    if not report:
        raise ParityError(str(report), report=report)
    if report["level"] != "forward" and not level:
        warnings.warn(f"Checked to the level '{report['level']}' only.\n{report}", stacklevel=2)
    return report


def output_name(stem: str, to: str, like: StrPath | None = None) -> str:
    """A usual name for an output of the format `to`. It ends in a slash for a folder."""
    return known_formats.output_name(stem, to, None if like is None else os.fspath(like))


def sync(path: StrPath) -> None:
    """Wait until a file or a whole folder is on the disk, and its name too. It raises OSError."""
    sync_tree(os.fspath(path))
    system.sync(os.path.dirname(os.path.abspath(path)))


def list_formats() -> list[Json]:
    """Each format that `to` takes: its name, other spellings, suffixes and kind of output."""
    return known_formats.listing()


def list_mappings(search: str = "") -> Report:
    """What `weightferry mappings list` prints; with `search`, only what has those words."""
    from .commands import mappings as command

    return command.listing(search)


def architectures() -> list[str]:
    """The names that `mapping=` takes, besides "auto", "kinds", "none" and a file."""
    from .commands import mappings as command

    return command.architectures()
