"""Move trained weights between frameworks, and prove that the model computes the same thing."""

import importlib
from typing import TYPE_CHECKING, Any

from .api import (
    architectures,
    assert_parity,
    batch,
    convert,
    copy_weights,
    diff,
    infer_mapping,
    inspect,
    learn_mapping,
    list_formats,
    list_mappings,
    load,
    output_name,
    record,
    repair,
    save,
    sync,
    verify,
)
from .common.errors import (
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
from .common.remarks import ConversionWarning
from .common.report import Report
from .common.version import VERSION as __version__
from .options import Options

if TYPE_CHECKING:
    from .batches.worker import Worker

__all__ = [
    "ConversionWarning",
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
    "copy_weights",
    "diff",
    "infer_mapping",
    "inspect",
    "learn_mapping",
    "list_formats",
    "list_mappings",
    "load",
    "output_name",
    "record",
    "repair",
    "save",
    "sync",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name != "Worker":  # imported on first use, since `subprocess` slows every start
        raise AttributeError(f"module 'converter' has no attribute '{name}'")
    return importlib.import_module(f"{__name__}.batches.worker").Worker
