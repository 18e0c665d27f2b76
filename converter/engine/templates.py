"""Opens the template of `--like`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ..core.errors import UsageError
from ..core.options import Options
from ..core.report import Report
from ..core.selection import AmbiguousSelection
from ..formats import registry
from ..mapping.subject import Subject, Target
from .opened import Opened, open_weights, reads_of

if TYPE_CHECKING:
    from ..mapping.by_template import Referee

_NEED_TEMPLATE = ("pair", "reinit", "fused", "unflatten", "resize")


def _open(options: Options) -> Opened:
    """--select is the source's. It applies to the template if that too holds several models."""
    try:
        return open_weights(options.like or "")
    except AmbiguousSelection:
        if options.select is None:
            raise
        return open_weights(options.like or "", options.select)


def with_format(dst: str, options: Options) -> Options:
    """Where neither --to nor DST's suffix tells the format, the template's is meant."""
    try:
        if not options.to:
            registry.by_suffix(dst)
        return options
    except UsageError:
        return replace(options, to=_open(options).checkpoint.format)


def with_template(target: Target, options: Options, referee: Referee | None) -> Target:
    if not options.like:
        if flag := next((name for name in _NEED_TEMPLATE if getattr(options, name)), None):
            raise UsageError(f"--{flag} needs a template.", "Add --like TEMPLATE.")
        return target
    if options.select == "." or options.add_prefix:
        raise UsageError(
            "--like writes exactly the template's names.", "Leave out --add-prefix and --select ."
        )
    from ..mapping.template import Template

    opened = _open(options)
    template = Template(opened.checkpoint, opened.readable(), options, target.convention)
    return Target(template.convention.name, None, True, template, referee)


def infer(src: str, options: Options, referee: Referee | None) -> Report:
    from ..mapping.by_template import describe_port

    source = open_weights(src, options.select)
    target = with_template(Target(None), options, referee)
    assert target.template is not None
    subject = Subject(source.checkpoint, target, options)
    report = describe_port(subject, target.template, source.selection.tensors)
    report.reads = source.checkpoint.reads | target.template.checkpoint.reads | reads_of(options)
    return report
