"""A framework's recipe.yaml, and which of its builds suits a GPU."""

import re
from typing import NamedTuple, TypedDict

from ..common.errors import NotInstalledError
from ..common.records import Json
from ..registry import documents
from .environments import file_of
from .gpus import Gpu


class InstallRecipe(TypedDict):
    """What is to be installed, as the environment's marker records it."""

    version: int
    python: list[str]  # the versions that will do, the preferred one first
    steps: list[Json]  # one with `unless` is left out if that line of Python runs
    checks: list[str]  # lines of Python, as a user would write them, that must then run


class BuildChoice(NamedTuple):
    """A recipe, and what the user should know of its build."""

    recipe: InstallRecipe
    remark: str = ""


def recipe_for(framework: str, gpu: Gpu | None) -> BuildChoice:
    """With the first CUDA build that suits `gpu`. Raises if there are some, and none does."""
    written = documents.parse(file_of(framework, "recipe.yaml"))
    recipe = InstallRecipe(
        version=1,
        python=written["python"],
        steps=written["steps"],
        checks=written.get("checks", []),
    )
    cuda = written.get("cuda", {})
    if gpu is None:
        return BuildChoice(recipe)
    if "builds" not in cuda:
        return BuildChoice(recipe, cuda.get("remark", "It has no build for CUDA."))
    build = next((build for build in cuda["builds"] if _suits(build, gpu)), None)
    if build is None:
        needs = "; ".join(map(_needs, cuda["builds"]))
        capability = f" and compute capability {gpu.capability}" if gpu.capability else ""
        raise NotInstalledError(
            f"No CUDA build of {framework} suits driver {gpu.driver}{capability}: {needs}.",
            "Update the driver, or pass --cpu.",
        )
    steps = [{key: build[key] for key in ("with", "install") if key in build}]
    for step in recipe["steps"]:
        kept = [
            package
            for package in step["install"]
            if re.split("[<=>;]", package)[0] not in cuda["replaces"]
        ]
        steps += [{**step, "install": kept}] if kept else []
    recipe["steps"] = steps
    origin = build.get("origin", "the usual index")
    return BuildChoice(recipe, f"Its build for CUDA {build['cuda']} comes from {origin}.")


def _suits(build: Json, gpu: Gpu) -> bool:
    lowest, highest = build["capabilities"]
    has_driver = gpu.driver is None or gpu.driver >= build["driver"]
    return has_driver and (gpu.capability is None or lowest <= gpu.capability <= highest)


def _needs(build: Json) -> str:
    lowest, highest = build["capabilities"]
    return f"CUDA {build['cuda']} needs driver {build['driver']} and a GPU of {lowest} to {highest}"
