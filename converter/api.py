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
Weights: TypeAlias = Any  # a path, a state dict, or a model of any of the frameworks
_AnyReport = TypeVar("_AnyReport", bound=Report)
_TAKE_OBJECTS = {"inputs", "target_inputs", "like"} | {
    f"{side}_{part}" for side in ("source", "target") for part in ("model", "loss", "optimizer")
}


def _path(dst: StrPath) -> str:
    if not isinstance(dst, (str, os.PathLike)):
        raise UsageError(
            f"The output must be a path, and not a {type(dst).__name__}.",
            "copy_weights() fills a live model.",
        )
    return os.fspath(dst)


def _options(options: Options | None, changes: Mapping[str, Any]) -> Options:
    return Options.of({**(vars(options) if options else {}), **changes})


def _staged(
    run: Callable[..., _AnyReport],
    sources: Sequence[Weights],
    options: Options | None = None,
    flags: Mapping[str, Any] | None = None,
) -> _AnyReport:
    """Call `run` with a path for each source, and with the options. Objects get temporary files.

    `flags` are None for a command that builds no models.
    """
    plans, flags = flags is not None, flags or {}
    takes_objects = [value for name, value in flags.items() if name in _TAKE_OBJECTS]
    if all(x is None or isinstance(x, (str, os.PathLike)) for x in (*sources, *takes_objects)):
        paths = (None if path is None else os.fspath(path) for path in sources)
        return _warned(run(*paths, _options(options, flags)))
    from .commands.in_memory import is_a_model, staging

    models = {
        f"{side}_model": held
        for side, held in zip(("source", "target"), sources)
        if is_a_model(held)
    }
    are_run = plans and ("target_model" in {*models, *flags} or "inputs" in flags)
    flags = {**models, **flags} if are_run else flags
    with staging() as stage:
        files = [
            None if held is None else stage.path_of(held, plans and not are_run) for held in sources
        ]
        saved = (files[-1] or "") if "target_model" in models else ""
        report = run(*files, _options(options, stage.flags(flags, saved)))
        stage.relabel(report)
    return _warned(report)


def _warned(report: _AnyReport) -> _AnyReport:
    """Return a report, after passing its warnings to `warnings.warn`."""
    issue_warnings(report.open_warnings())
    return report


def _views(dequantize: bool, merge_lora: StrPath | None, dtype: str | None) -> Views:
    adapter = None if merge_lora is None else os.fspath(merge_lora)
    return Views(dequantize, adapter, parse_cast_target(dtype) if dtype else None)


def convert(
    src: Weights,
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
    from .commands import convert as command

    def run(path: str, given: Options) -> Report:
        return command.convert(path, _path(dst), given, progress)

    return _staged(run, [src], options, {**flags, **({"to": to} if to else {})})


def copy_weights(
    source: Any, target: Any, *, options: Options | None = None, **flags: Any
) -> Report:
    """Port the weights of one live model into another, and prove that the two then agree.

    `inputs=` is an example of the source's arguments, and `target_inputs=` of the target's if they
    differ. If the models differ, it raises MappingError, and the target is as it was.
    """
    from .commands import copy_weights as command
    from .commands.in_memory import framework_convention, is_a_model

    if not (is_a_model(source) and is_a_model(target)) or source is target:
        raise UsageError("copy_weights() takes two live models.", "For files, use convert().")

    def run(path: str, given: Options) -> Report:
        return command.copy_weights(path, framework_convention(target) or "", given)

    return _staged(run, [source], options, {**flags, "target_model": target})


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
    src: Weights,
    source_model: Any,
    target_model: Any,
    *,
    options: Options | None = None,
    **flags: Any,
) -> Report:
    """What running both models shows. The report's `mapping` is the text of a mapping file."""
    models = {"source_model": source_model, "target_model": target_model}
    from .commands import learn_mapping as command

    return _staged(command.learn, [src], options, {**flags, **models})


def inspect(
    src: Weights,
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

    def run(path: str, _: Options) -> Report:
        return command.inspect(path, select, hash, stats, masks, expect_commit, *views, show_config)

    return _staged(run, [src])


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
    tensors: Any,
    dst: StrPath,
    to: str | None = None,
    *,
    dtype: str | None = None,
    max_shard_size: str | int | None = None,
    force: bool = False,
) -> None:
    """Write arrays, a state dict or a model's weights under their names, with no mapping."""
    options = Options.of(
        {"to": to, "dtype": dtype, "max_shard_size": max_shard_size, "force": force}
    )
    if not isinstance(dst, (str, os.PathLike)):
        raise UsageError("save() takes a mapping from names to arrays, and then the path.")
    from .commands import arrays as command
    from .commands.in_memory import framework_convention, staging

    if not framework_convention(tensors):
        command.save(tensors, os.fspath(dst), options)
        return
    with staging() as stage:
        command.save(command.load(stage.path_of(tensors), ".", Views()), os.fspath(dst), options)


def diff(
    a: Weights,
    b: Weights,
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

    def run(path: str, other: str, _: Options) -> Report:
        first = command.DiffSide(path, select_a or select, views)
        second = command.DiffSide(other, select_b or select, views._replace(adapter=None))
        return command.diff(first, second, *tolerances)

    return _staged(run, [a, b])


def repair(src: StrPath, dst: StrPath | None = None, *, force: bool = False) -> Report:
    """Rewrite `src` without the code that it names, by default as `src` + ".repaired"."""
    from .commands import repair as command

    return _warned(command.repair(os.fspath(src), None if dst is None else os.fspath(dst), force))


def record(src: Weights, out: StrPath, *, options: Options | None = None, **flags: Any) -> Report:
    """Run the model of `src`, and store in `out` what `verify(dst, reference=out)` needs of it."""
    from .commands import record as command

    def run(path: str, given: Options) -> Report:
        return command.record(path, _path(out), given)

    return _staged(run, [src], options, flags)


def verify(
    src: Weights = None,
    dst: Weights = None,
    level: str | None = None,
    *,
    options: Options | None = None,
    **flags: Any,
) -> Report:
    """Check `dst` against `src`. A failed check raises nothing: the report is false.

    With `reference=`, which is a file that `record` wrote, `dst` alone is enough. Two live models
    are compared with the weights that they have, and are left as they were.
    """
    from .commands import verify as command

    if src is dst and callable(src):
        raise UsageError("The source and the target are one model.", "Pass two.")
    flags = {**flags, **({"level": level} if level else {})}
    return _staged(command.verify, [src, dst], options, flags)


def assert_parity(
    src: Weights = None, dst: Weights = None, level: str | None = None, **flags: Any
) -> Report:
    """As `verify`, but a failed check raises ParityError, and a level that did not run warns."""
    __tracebackhide__ = True
    report = verify(src, dst, level, **flags)
    if not report:
        raise ParityError(str(report), report=report)
    if report["level"] in ("weights", "load") and not level:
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
