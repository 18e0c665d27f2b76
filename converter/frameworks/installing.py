"""`envs install`: a virtual environment for each framework, since they cannot share one."""

import glob
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence

from ..common.errors import NotInstalledError, UsageError
from ..registry import documents
from .environments import READY, Interpreter, home, python_in
from .gpus import Gpu
from .install_recipes import BuildChoice, InstallRecipe, recipe_for
from .processes import Runner


def install(frameworks: Sequence[str], force: bool, gpu: Gpu | None, needs_gpu: bool) -> None:
    """Build each one's environment, unless it was built from the same recipe.

    With `needs_gpu`, the usual build is no way out where no CUDA build suits `gpu`.
    """
    choices = {framework: _choice(framework, gpu, needs_gpu) for framework in frameworks}
    for framework, (recipe, remark) in choices.items():
        if remark:
            _say(f"{framework}: {remark}")
        marker = os.path.join(home(framework), READY)
        if (
            not force
            and os.path.exists(marker)
            and documents.read_text(marker) == json.dumps(recipe)
        ):
            _say(f"{framework} is already installed in {home(framework)}")
            continue
        try:
            _build(framework, recipe)
            with open(marker, "w") as file:
                json.dump(recipe, file)
        except BaseException:
            if os.path.exists(os.path.join(home(framework), "pyvenv.cfg")):
                shutil.rmtree(home(framework), ignore_errors=True)
            raise


def _choice(framework: str, gpu: Gpu | None, needs_gpu: bool) -> BuildChoice:
    try:
        return recipe_for(framework, gpu)
    except NotInstalledError as error:
        if needs_gpu:
            raise
        return recipe_for(framework, None)._replace(remark=f"{error.problem} It will use the CPU.")


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _attempt(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )


def _run(*command: str) -> None:
    if (result := _attempt(*command)).returncode:
        tail = "\n".join((result.stdout + result.stderr).splitlines()[-12:])
        raise NotInstalledError(
            f"`{' '.join(command)}` failed:\n{tail}", "Fix that, and run the command again."
        )


def _build(framework: str, recipe: InstallRecipe) -> None:
    """Make the environment, run the recipe's steps, and see that its libraries run."""
    folder = home(framework)
    if os.path.isdir(folder) and os.listdir(folder) and not os.path.exists(f"{folder}/pyvenv.cfg"):
        raise UsageError(
            f"{folder} exists, and is no virtual environment.", "Move it, or set WEIGHTFERRY_ENVS."
        )
    _say(f"Building {framework} in {folder}")
    _run(_base_python(recipe["python"], framework), "-m", "venv", "--clear", folder)
    python = python_in(folder)
    pip = (python, "-m", "pip", "install")
    _run(*pip, "uv")
    for step in recipe["steps"]:
        if "unless" in step and not _attempt(python, "-c", step["unless"]).returncode:
            continue
        _say(f"  {' '.join(step['install'])}")
        # uv is several times faster, but does not read pip's configuration.
        uv = (python, "-m", "uv", "pip", "install", "--python", python, *step["install"])
        if step.get("with") == "uv":
            _run(*uv)
        elif step.get("with") == "pip" or _attempt(*uv).returncode:
            _run(*pip, *step["install"])
    if recipe["checks"]:
        _run(python, "-c", "; ".join(recipe["checks"]))
    Runner(framework, Interpreter(python, "")).close()


def _candidates(version: str, framework: str) -> Iterator[str]:
    yield sys.executable
    yield f"python{version}"
    pyenv = os.environ.get("PYENV_ROOT") or os.path.expanduser("~/.pyenv")
    yield from sorted(glob.glob(f"{glob.escape(pyenv)}/versions/{version}.*/bin/python"))
    yield python_in(f"{home(framework)}-python")


def _fetched(version: str, framework: str) -> Iterator[str]:
    """A Python from whichever installer is at hand."""
    folder = f"{home(framework)}-python"
    if conda := next(filter(shutil.which, ("micromamba", "mamba", "conda")), None):
        _attempt(conda, "create", "-y", "-p", folder, "-c", "conda-forge", f"python={version}")
        yield python_in(folder)
    tools = f"{home(framework)}-uv"
    _attempt(sys.executable, "-m", "venv", tools)
    if os.path.exists(python := python_in(tools)):
        _attempt(python, "-m", "pip", "install", "uv")
        _attempt(python, "-m", "uv", "python", "install", "--no-bin", version)
        found = _attempt(python, "-m", "uv", "python", "find", version).stdout.strip()
        shutil.rmtree(tools, ignore_errors=True)
        yield found


def _base_python(versions: list[str], framework: str) -> str:
    for search, wanted in [*((_candidates, v) for v in versions), (_fetched, versions[0])]:
        for python in filter(shutil.which, search(wanted, framework)):
            if _attempt(
                python, "-c", "import ensurepip, sys; print(sys.version)"
            ).stdout.startswith(f"{wanted}."):
                return python
    raise NotInstalledError(
        f"{framework} needs Python {' or '.join(versions)}, and none was found or could be "
        "fetched.",
        f"Install python{versions[0]}, with its venv module, on the PATH.",
    )
