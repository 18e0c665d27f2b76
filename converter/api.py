"""The public functions. Each imports its machinery when called, so that starting stays quick."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from .core.errors import ParityError, UsageError
from .core.lazy import Array
from .core.names import is_url
from .core.options import Options, non_negative
from .core.report import Report

if TYPE_CHECKING:
    from .batch.reports import Batch
    from .engine.ownership import Rights

# Importing these packages later would rebind the functions of the same names.
importlib.import_module(".verify", __package__)
importlib.import_module(".batch", __package__)

StrPath: TypeAlias = str | os.PathLike[str]


def _options(options: Options | None, changes: Mapping[str, Any]) -> Options:
    return Options.of({**(vars(options) if options else {}), **changes})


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
    return convert_with_rights(os.fspath(src), os.fspath(dst), options, progress, None)


def convert_with_rights(
    src: str,
    dst: str,
    options: Options,
    progress: Callable[[int, int], None] | None,
    rights: Rights | None,
) -> Report:
    """`convert` for a batch, which knows what it wrote there before."""
    if options.like:
        from .engine.templates import with_format

        options = with_format(dst, options)
    if not is_url(dst):
        return _convert(src, options, progress, dst, rights)
    from .engine.uploading import convert_to_url

    return convert_to_url(dst, options, rights, partial(_convert, src, options, progress))


def _convert(
    src: str,
    options: Options,
    progress: Callable[[int, int], None] | None,
    dst: str,
    rights: Rights | None,
) -> Report:
    from .engine import conversion
    from .engine.destination import Destination
    from .engine.idle_options import idle_options

    wants_check, referee = options.verify or options.level, None
    if wants_check or (options.like and options.source_model):
        from .verify.checking import check_options
        from .verify.refereeing import referee_for

        check_options(options)
        referee = referee_for(options)
    if is_export := Destination(dst, options).format.writer is None:
        from .verify.onnx_export import export

        report = export(src, dst, options, rights)
    else:
        report = conversion.convert(src, dst, options, progress, referee, rights)
    runs_forward = bool(wants_check) and options.level in (None, "forward")
    report["warnings"] += idle_options(options, runs_forward, bool(referee) or is_export)
    if wants_check and not options.dry_run:
        report["verification"] = verify(src, dst, options=options)
        report["ok"] = report["verification"]["ok"]
        if not report:
            raise ParityError(str(report), report=report)
    return report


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
    from .batch import running

    several = [sources] if isinstance(sources, (str, os.PathLike)) else sources
    folder = None if out is None else os.fspath(out)
    flags = {**flags, **({"to": to} if to else {})}
    reports = {kind: os.fspath(path) for kind, path in (("junit", junit), ("csv", csv)) if path}
    paths = [os.fspath(path) for path in several]
    return running.run(paths, folder, flags, reports, jobs, ray, progress)


def infer_mapping(
    src: StrPath, template: StrPath, *, options: Options | None = None, **flags: Any
) -> Report:
    """What `like=template` would pair. The report's `mapping` is the text of a mapping file."""
    from .engine import templates
    from .verify.checking import check_options
    from .verify.refereeing import referee_for

    options = _options(options, {**flags, "like": template})
    check_options(options)
    return templates.infer(os.fspath(src), options, referee_for(options))


def inspect(
    src: StrPath,
    select: str | None = None,
    *,
    hash: bool = False,
    stats: bool = False,
    mask: StrPath | None = None,
    expect_commit: str | None = None,
) -> Report:
    """The format, tree, tensors and architecture of `src`."""
    from .engine import inspection

    masks = None if mask is None else os.fspath(mask)
    return inspection.inspect(os.fspath(src), select, hash, stats, masks, expect_commit)


def load(src: StrPath, select: str | None = None) -> Mapping[str, Array]:
    """The weights of `src` as stored: a lazy mapping from names to numpy arrays."""
    from .engine.arrays import Weights
    from .engine.opened import open_weights

    return Weights(open_weights(os.fspath(src), select))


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
    from .engine import arrays

    options = Options.of(
        {"to": to, "dtype": dtype, "max_shard_size": max_shard_size, "force": force}
    )
    if not isinstance(dst, (str, os.PathLike)):
        raise UsageError("save() takes a mapping from names to arrays, and then the path.")
    arrays.save(tensors, os.fspath(dst), options)


def diff(
    a: StrPath,
    b: StrPath,
    rtol: float = 0.0,
    atol: float = 0.0,
    *,
    select: str | None = None,
    select_a: str | None = None,
    select_b: str | None = None,
) -> Report:
    """Compare two checkpoints name by name. The report is true if they are the same."""
    from .engine import diffing

    tolerances = non_negative("rtol", rtol), non_negative("atol", atol)
    return diffing.diff(
        os.fspath(a), os.fspath(b), *tolerances, select_a or select, select_b or select
    )


def repair(src: StrPath, dst: StrPath | None = None, *, force: bool = False) -> Report:
    """Rewrite `src` without the code that it names, by default as `src` + ".repaired"."""
    from .engine import repairing

    return repairing.repair(os.fspath(src), None if dst is None else os.fspath(dst), force)


def verify(
    src: StrPath,
    dst: StrPath,
    level: str | None = None,
    *,
    options: Options | None = None,
    **flags: Any,
) -> Report:
    """Check `dst` against `src`. A failed check raises nothing: the report is false."""
    from .verify import checking

    options = _options(options, {**flags, **({"level": level} if level else {})})
    return checking.verify(os.fspath(src), os.fspath(dst), options)


def assert_parity(src: StrPath, dst: StrPath, level: str | None = None, **flags: Any) -> Report:
    """As `verify`, but a failed check raises ParityError, and a level that did not run warns."""
    __tracebackhide__ = True
    report = verify(src, dst, level, **flags)
    if not report:
        raise ParityError(str(report), report=report)
    if report["level"] != "forward" and not level:
        import warnings

        warnings.warn(f"Checked to the level '{report['level']}' only.\n{report}", stacklevel=2)
    return report


def output_name(stem: str, to: str, like: StrPath | None = None) -> str:
    """A usual name for an output of the format `to`. It ends in a slash for a folder."""
    from .formats import registry

    return registry.output_name(stem, to, None if like is None else os.fspath(like))


def list_formats() -> list[dict[str, Any]]:
    """Each format that `to` takes: its name, other spellings, suffixes and kind of output."""
    from .formats import registry

    return registry.listing()


def list_mappings() -> Report:
    """What `weightferry mappings list` prints."""
    from .mapping import catalogue

    return catalogue.listing()


def architectures() -> list[str]:
    """The names that `mapping=` takes, besides "auto", "none" and a file."""
    from .mapping.registry import Registry

    return Registry().names()
