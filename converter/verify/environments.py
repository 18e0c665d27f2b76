"""Which interpreter runs each framework."""

from __future__ import annotations

import glob
import os
import shutil
import sys
from importlib.util import find_spec
from typing import NamedTuple

from ..core.errors import NotInstalledError
from ..core.lazy import ONE_THREAD
from ..core.report import Report
from ..core.text import table

FRAMEWORKS = ("torch", "paddle", "tensorflow", "oneflow", "mindspore")
READY = "weightferry-recipe.json"  # written last, so a half-built environment is never used


class Interpreter(NamedTuple):
    python: str
    origin: str

    def variables(self) -> dict[str, str]:
        """The child's environment: quiet, deterministic, and with pip's CUDA libraries in reach."""
        prefix = os.path.dirname(os.path.dirname(self.python))
        libraries = sorted(
            glob.glob(f"{glob.escape(prefix)}/lib/python*/site-packages/nvidia/*/lib")
        )
        paths = [*libraries, *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        return {
            "TF_CPP_MIN_LOG_LEVEL": "2",
            "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
            **{
                k: v
                for k, v in os.environ.items()
                if (k, v) != ("OPENBLAS_NUM_THREADS", ONE_THREAD)
            },
            "NVIDIA_TF32_OVERRIDE": "0",
            **({"LD_LIBRARY_PATH": os.pathsep.join(paths)} if paths else {}),
        }


def home(framework: str) -> str:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = os.environ.get("WEIGHTFERRY_ENVS") or os.path.join(cache, "weightferry", "envs")
    return os.path.abspath(os.path.join(root, framework))


def python_in(folder: str) -> str:
    return os.path.join(folder, "Scripts/python.exe" if os.name == "nt" else "bin/python")


def not_installed(framework: str, problem: str = "") -> NotInstalledError:
    return NotInstalledError(
        problem or f"{framework} is not installed.",
        f"Run `weightferry envs install {framework}`, or set "
        f"WEIGHTFERRY_PYTHON_{framework.upper()} "
        "to a Python that has it.",
    )


def find(framework: str) -> Interpreter:
    variable = f"WEIGHTFERRY_PYTHON_{framework.upper()}"
    if named := os.environ.get(variable):
        if (python := shutil.which(os.path.expanduser(named))) is None:
            raise not_installed(framework, f"{variable} names {named}, which is not a program.")
        return Interpreter(os.path.abspath(python), variable)
    if os.path.exists(os.path.join(home(framework), READY)):
        return Interpreter(python_in(home(framework)), "envs install")
    if find_spec(framework):
        return Interpreter(sys.executable, "the current Python")
    raise not_installed(framework)


class Environments(Report):
    def lines(self) -> list[str]:
        return table([
            [name, e["version"], "cuda" if e["cuda"] else "cpu", e["python"], f"({e['origin']})"]
            if e["found"] else [name, "-", "-", e["problem"].splitlines()[0], ""]
            for name, e in self["frameworks"].items()
        ], "")  # fmt: skip


def listing() -> Environments:
    """Each framework is started, since an interpreter that exists may not work."""
    from concurrent.futures import ThreadPoolExecutor

    from ..core.errors import ConverterError
    from .processes import Runner

    def entry(framework: str) -> dict[str, object]:
        try:
            interpreter = find(framework)
            runner = Runner(framework, interpreter)
        except ConverterError as error:
            return {"found": False, "problem": str(error)}
        runner.close()
        return {
            "found": True,
            **interpreter._asdict(),
            "version": runner.version,
            "cuda": runner.has_cuda,
        }

    with ThreadPoolExecutor(len(FRAMEWORKS)) as pool:
        return Environments(frameworks=dict(zip(FRAMEWORKS, pool.map(entry, FRAMEWORKS))))
