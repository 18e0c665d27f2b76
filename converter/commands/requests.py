"""Splits `Options` into the small, parsed record that planning and writing each take."""

from ..checkpoint.viewing import Views
from ..common.errors import UsageError
from ..common.names import is_library
from ..common.records import Json, frozen
from ..options import Options
from ..planning.request import Answers, Casting, MappingChoice, NameEdits, Request, TemplateFit
from ..registry.settings import parse_value
from ..tensors.dtypes import parse_cast_target
from ..writing.destination import OutputRequest
from ..writing.jobs import OptimizerRequest

# What --set may say of an optimizer, since some frameworks' files hold none of it.
OPTIMIZER_SETTINGS = ("lr", "momentum", "nesterov", "weight_decay", "eps", "beta1", "beta2")


def carries_optimizer(options: Options) -> bool:
    """Return whether training state is to be converted too."""
    return bool(options.with_optimizer or options.optimizer)


def _settings(options: Options) -> Json:
    return {name.strip(): parse_value(value.strip()) for name, value in options.pairs("set")}


def planning_request(options: Options) -> Request:
    """For `planning`."""
    settings = _settings(options)
    if carries_optimizer(options):
        settings = {
            name: value for name, value in settings.items() if name not in OPTIMIZER_SETTINGS
        }
    choice = MappingChoice(
        options.mapping,
        options.layout,
        options.source_convention,
        frozen(settings),
        options.harmless,
    )
    renames = tuple(options.pairs("rename"))
    names = NameEdits(options.strip_prefix, renames, options.drop, options.add_prefix or "")
    with_values = {name: tuple(options.pairs(name)) for name in Answers._fields[2:]}
    answers = Answers(options.keep, options.transpose, **with_values)
    dtype = parse_cast_target(options.dtype) if options.dtype else None
    casting, fit = (
        Casting(dtype, options.allow_overflow),
        TemplateFit(options.reinit, options.resize),
    )
    return Request(choice, names, answers, casting, fit, folds=not options.no_fold)


def views_request(options: Options) -> Views:
    """For `checkpoint`."""
    dtype = parse_cast_target(options.dtype) if options.dtype else None
    return Views(options.dequantize, options.merge_lora, dtype, options.allow_overflow)


def output_request(options: Options) -> OutputRequest:
    """For `writing`."""
    is_for_a_class = is_library(options.target_model)
    return OutputRequest(
        options.to,
        options.shard_bytes,
        options.fsync,
        carries_optimizer(options),
        is_for_a_class,
        options.write_model,
        repr(options.shaping_changes()) if options.stream else "",
    )


def optimizer_request(options: Options) -> OptimizerRequest | None:
    """For `writing`, if training state is to be carried."""
    if not carries_optimizer(options):
        return None
    given = {
        name: value for name, value in _settings(options).items() if name in OPTIMIZER_SETTINGS
    }
    for name, value in given.items():
        if isinstance(value, str):
            raise UsageError(f"--set {name}={value}: it must be a number, true or false.")
    return OptimizerRequest(options.optimizer, frozen(given))
