"""Move trained weights between frameworks, and prove that the model computes the same thing."""

from .api import (
    architectures,
    assert_parity,
    convert,
    diff,
    infer_mapping,
    inspect,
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
)
from .core.options import Options
from .core.report import Report
from .core.version import VERSION as __version__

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
    "__version__",
    "architectures",
    "assert_parity",
    "convert",
    "diff",
    "infer_mapping",
    "inspect",
    "load",
    "output_name",
    "repair",
    "save",
    "verify",
]
