"""Move trained weights between frameworks, and prove that the model computes the same thing."""

from typing import TYPE_CHECKING, Any

from .api import (
    architectures,
    assert_parity,
    batch,
    convert,
    diff,
    infer_mapping,
    inspect,
    list_formats,
    list_mappings,
    load,
    output_name,
    repair,
    save,
    verify,
)
from .core.errors import (
    ConverterError,
    LimitError,
    MappingError,
    NotInstalledError,
    OutputError,
    ParityError,
    RunnerError,
    SourceError,
    UsageError,
    WorkerError,
)
from .core.options import Options
from .core.report import Report
from .core.text import parse_size
from .core.version import VERSION as __version__

if TYPE_CHECKING:
    from .batch.worker import Worker

__all__ = [
    "ConverterError",
    "LimitError",
    "MappingError",
    "NotInstalledError",
    "Options",
    "OutputError",
    "ParityError",
    "Report",
    "RunnerError",
    "SourceError",
    "UsageError",
    "Worker",
    "WorkerError",
    "__version__",
    "architectures",
    "assert_parity",
    "batch",
    "convert",
    "diff",
    "infer_mapping",
    "inspect",
    "list_formats",
    "list_mappings",
    "load",
    "output_name",
    "parse_size",
    "repair",
    "save",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name != "Worker":  # imported on first use, since `subprocess` slows every start
        raise AttributeError(f"module 'converter' has no attribute '{name}'")
    from .batch.worker import Worker

    return Worker
