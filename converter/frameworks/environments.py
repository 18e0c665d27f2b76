"""Which interpreter runs each framework."""

import glob
import os
import shutil
import sys
from importlib.util import find_spec
from typing import NamedTuple

from ..common.errors import NotInstalledError
from ..common.system import PYTHON_OF_A_VENV

_HERE = os.path.dirname(os.path.abspath(__file__))


def file_of(framework: str, name: str) -> str:
    """The path of a file in a framework's folder."""
    return os.path.join(_HERE, framework, name)


def frameworks_with(name: str) -> tuple[str, ...]:
    """The frameworks whose folders hold a file of this name."""
    return tuple(
        framework_name
        for framework_name in sorted(os.listdir(_HERE))
        if os.path.isfile(file_of(framework_name, name))
    )


FRAMEWORKS = frameworks_with("recipe.yaml")
READY = "weightferry-recipe.json"  # written last, so a half-built environment is never used


class Interpreter(NamedTuple):
    """A Python that has a framework, and how it was found."""

    python: str
    origin: str

    def variables(self) -> dict[str, str]:
        """The child's environment: deterministic, and with pip's CUDA libraries in reach."""
        prefix = os.path.dirname(os.path.dirname(self.python))
        libraries = sorted(
            glob.glob(f"{glob.escape(prefix)}/lib/python*/site-packages/nvidia/*/lib")
        )
        paths = [*libraries, *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        return {
            "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
            **os.environ,
            "NVIDIA_TF32_OVERRIDE": "0",
            **({"LD_LIBRARY_PATH": os.pathsep.join(paths)} if paths else {}),
        }


def cache_folder(*levels: str) -> str:
    """A folder among the user's caches."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(cache, "weightferry", *levels)


def home(framework: str) -> str:
    """The folder of the environment that `envs install` builds."""
    root = os.environ.get("WEIGHTFERRY_ENVS") or cache_folder("envs")
    return os.path.abspath(os.path.join(root, framework))


def python_in(folder: str) -> str:
    """The interpreter of a virtual environment."""
    return os.path.join(folder, PYTHON_OF_A_VENV)


def not_installed(framework: str, problem: str = "") -> NotInstalledError:
    """The error for a framework that cannot be started."""
    if framework not in FRAMEWORKS and not problem:
        return NotInstalledError(
            f"weightferry cannot run models in {framework}.",
            "Check the weights with --level load, and compare the models' outputs yourself.",
        )
    return NotInstalledError(
        problem or f"{framework} is not installed.",
        f"Run `weightferry envs install {framework}`, or set "
        f"WEIGHTFERRY_PYTHON_{framework.upper()} "
        "to a Python that has it.",
    )


def find(framework: str) -> Interpreter:
    """The one that a variable names, or that `envs install` built, or else our own."""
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
