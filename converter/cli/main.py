"""Parses the command, and turns errors and signals into messages and exit codes."""

import argparse
import atexit
import gc
import importlib
import json
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from types import FrameType
from typing import Any, NoReturn

from ..common.errors import ConverterError, UsageError
from ..common.lazy import RARE_COLLECTIONS
from ..common.names import printable
from ..common.remarks import ConversionWarning
from ..common.system import stop_signals
from ..common.version import VERSION
from ..tensors import kernel

# The commands, each with the examples that its --help ends with.
_COMMANDS = {
    "convert": (
        "convert model.pt model.pdparams",
        "convert hf://google-bert/bert-base-uncased bert.pdparams --verify",
        "convert model.pt port.weights.h5 --like fresh.weights.h5",
    ),
    "inspect": ("inspect model.pt --stats",),
    "diff": ("diff old.safetensors new.safetensors --rtol 1e-3",),
    "verify": ("verify bert/ converted/ --level forward", "verify a.pt b.npz --plan plan.json"),
    "record": ("record bert/ -o bert.wfref",),
    "repair": ("repair old.pt",),
    "batch": ("batch 'runs/*.pt' --out converted --to safetensors",),
    "mappings": ("mappings list qwen", "mappings infer model.pt fresh.pdparams -o port.yaml"),
    "envs": ("envs install all",),
    "serve": ("serve --port 8000",),
}
_FIRST_STEPS = (
    "convert model.pt model.pdparams",
    "verify model.pt model.pdparams",
    "inspect model.pt",
)
_EXIT_CODES = "exit codes: 0 done, 1 a check failed, 2 bad input or usage, 3 not installed"


def _examples(lines: Sequence[str]) -> str:
    return "examples:" + "".join(f"\n  weightferry {line}" for line in lines)


class _Parser(argparse.ArgumentParser):
    """Reports a mistake as our other errors do."""

    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(
            allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **settings
        )

    def error(self, message: str) -> NoReturn:
        """Raise instead of exiting."""
        raise UsageError(f"{message}.", f"See `{self.prog} --help`.")


class _Signalled(KeyboardInterrupt):
    """A signal came. Its number is the argument."""


def _stop(number: int, frame: FrameType | None) -> None:
    for ignored in (signal.SIGINT, signal.SIGTERM):  # a second one must not cut the clean-up short
        signal.signal(ignored, signal.SIG_IGN)
    raise _Signalled(number)


def build_parser(only: str = "") -> argparse.ArgumentParser:
    """With the command known, the others' flags need not be built."""
    parser = _Parser(
        prog="weightferry",
        description=(
            "Move trained weights between frameworks, and prove that the model computes the same."
        ),
        epilog=f"{_EXIT_CODES}\n\n{_examples(_FIRST_STEPS)}",
    )
    parser.add_argument(
        "--version", action="store_true", help="show the version and the kernel in use"
    )
    commands = parser.add_subparsers(metavar="COMMAND")
    for name in [only] if only in _COMMANDS else _COMMANDS:
        module = importlib.import_module(f".{name}", __package__)
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.epilog = "\n\n".join(filter(None, (command.epilog, _examples(_COMMANDS[name]))))
        command.set_defaults(run=module.run)
    return parser


def _run(arguments: Sequence[str]) -> int:
    parser = build_parser(arguments[0] if arguments else "")
    parsed = parser.parse_args(arguments)
    if parsed.version:
        slow = " (no compiler was found at install time: transposes are slower)"
        print(
            f"weightferry {VERSION}\nkernel: {kernel.name}{slow if kernel.name == 'numpy' else ''}"
        )
        return 0
    if "run" not in parsed:
        parser.print_help(sys.stderr)
        return 2
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConversionWarning)  # the command prints them itself
        code = int(parsed.run(parsed))
    sys.stdout.flush()
    return code


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit code. With no arguments, it is the whole process."""
    if arguments is None:
        arguments = sys.argv[1:]
        for number in stop_signals():
            signal.signal(number, _stop)
        # numpy's idle threads would each spin for 2^28 cycles as it starts, while ours need cores.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
        gc.set_threshold(*RARE_COLLECTIONS)
        atexit.register(gc.freeze)  # or the exit goes through every object once more
        for stream in (sys.stdout, sys.stderr):
            getattr(stream, "reconfigure", lambda **_: None)(errors="backslashreplace")
    try:
        return _run(arguments)
    except ConverterError as error:
        details = {
            "questions": error.questions,
            "remarks": error.remarks,
            "differences": error.differences,
        }
        return _fail(str(error), error.exit_code, arguments, **details)
    except KeyboardInterrupt as stop:
        number = stop.args[0] if isinstance(stop, _Signalled) else signal.SIGINT
        left = "Run it again to go on" if "--stream" in arguments else "No partial output is left"
        return _fail(f"Interrupted. {left}.", 128 + int(number), arguments)
    except BrokenPipeError:  # as in `inspect FILE | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (OSError, MemoryError) as error:
        return _fail(str(error) or "Out of memory.", 2, arguments)


def _fail(message: str, code: int, arguments: Sequence[str], **details: Sequence[object]) -> int:
    print(f"error: {printable(message)}", file=sys.stderr)
    if "--json" in arguments:
        asked = {name: entries for name, entries in details.items() if entries}
        print(json.dumps({"ok": False, "error": message, "exit_code": code, **asked}))
    return code
