"""Writes a library's random model with --write-model, for the survey and for its seeded sample."""

import io
import shlex
import shutil
import tempfile
import time
import traceback
import warnings
import zlib
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

import weightferry
from converter.cli import main
from converter.frameworks import processes
from support.frameworks import CHECKOUT, run_script

TARGETS = ("paddle", "oneflow", "mindspore", "keras", "nnx")
COMPILING = {"keras": ("tensorflow", "jax", "torch"), "nnx": ("jax",)}  # with their backends


class Cell(NamedTuple):
    outcome: str  # proved, refused, unbuilt, uncompiled, WRONG or CRASHED
    detail: str = ""
    seconds: float = 0.0
    lines: int = 0


def is_set_aside(label):
    return zlib.crc32(label.encode()) % 3 == 0


def labels():
    return saved([], tempfile.gettempdir())


def saved(chosen, folder):
    """For each label, the flags that convert its model; None if no small one runs."""
    return run_script("torch", "save_models_to_write.py", folder, *chosen, PYTHONPATH=CHECKOUT)


def written(label, flags, to, folder, level=None, compiles=False):
    """With `level`, `verify` must then agree. It draws other inputs than the proof does."""
    if flags is None:
        return Cell("unbuilt")
    source, out, started = str(folder / label), folder / "out", time.perf_counter()
    shutil.rmtree(out, ignore_errors=True)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            report = weightferry.convert(source, f"{out}/", to=to, write_model=True, **flags)
    except weightferry.ConverterError as error:
        return Cell("refused", " ".join(str(error).split())[:900])
    except Exception:
        return Cell("CRASHED", traceback.format_exc()[-900:])
    seconds = round(time.perf_counter() - started, 1)
    if level and (problem := _verified(report, level)):
        return Cell("WRONG", problem, seconds)
    if compiles and to in COMPILING and (problem := _when_compiled(to, flags, folder)):
        return Cell("uncompiled", str(problem)[-900:], seconds)
    return Cell("proved", "", seconds, len((out / "model.py").read_text().splitlines()))


def differences_when_compiled(to, inputs, folders, backend):
    """For each folder, the outputs that compiling changes, or else the error that it raises."""
    framework = "jax" if to == "nnx" or backend == "jax" else "tensorflow"
    return run_script(framework, "run_compiled.py", to, inputs, *folders, KERAS_BACKEND=backend)


def _when_compiled(to, flags, folder):
    if not (inputs := flags.get("inputs")):
        shape = [*map(int, flags["input_shape"].split(","))]
        np.savez(inputs := folder / "x.npz", np.random.default_rng(0).standard_normal(shape, "f4"))
    for backend in COMPILING[to][:2]:
        [problem] = differences_when_compiled(to, inputs, [folder / "out"], backend).values()
        if problem:
            return f"on {backend}: {problem}"
    return ""


def verify_command(report):
    return shlex.split(str(report).partition("To check it again: ")[2].splitlines()[0])[1:]


def _verified(report, level):
    """Returns what the printed command finds, with a seed that the proof has not had."""
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
        status = main([*verify_command(report), "--level", level, "--seed", "7"])
    return printed.getvalue()[-1500:] if status else ""


class _KeptRunner:
    def __init__(self, framework):
        self.runner = processes.runner(framework)

    def __getattr__(self, name):
        return getattr(self.runner, name)

    def close(self):
        pass


def keeping_the_targets():
    """Meanwhile proofs share one process of each target, whose start outlasts a small proof."""
    return patch("converter.commands.model_job.clean_runner", _KeptRunner)
