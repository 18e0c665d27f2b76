"""`envs`: list and install the frameworks' environments."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from ..common.errors import ConverterError, RunnerError, UsageError
from ..common.records import Json
from ..formats import known_formats
from ..frameworks import environments, gpus, installing, processes
from ..frameworks.environments import FRAMEWORKS
from ..frameworks.gpus import Gpu
from ..frameworks.processes import Runner
from ..registry import conventions
from ..reports.environments import Environments


def list_environments() -> Environments:
    """Start each framework and report on it, since an interpreter may exist and not work."""
    with ThreadPoolExecutor(len(FRAMEWORKS)) as pool:
        return Environments(frameworks=dict(zip(FRAMEWORKS, pool.map(_probe, FRAMEWORKS))))


def _probe(framework: str) -> Json:
    try:
        interpreter = environments.find(framework)
        runner = Runner(framework, interpreter)
    except ConverterError as error:
        return {"found": False, "problem": str(error)}
    runner.close()
    problem = _kernel_problem(framework) if runner.has_cuda else runner.cuda_problem
    found = {"version": runner.version, "cuda": runner.has_cuda and not problem}
    return {"found": True, **interpreter._asdict(), **found, "cuda_problem": problem}


def _kernel_problem(framework: str) -> str:
    """Return why a framework cannot compute on the first GPU, or "" if it can."""
    try:
        processes.runner_on(framework, [*gpus.visible_gpus(), Gpu("0")][0]).close()
    except RunnerError as error:
        return error.problem
    return ""


def install_environments(
    names: Sequence[str], force: bool, wants_gpu: bool | None = None, driver: int | None = None
) -> None:
    """Install the environments of the named frameworks, or of "all".

    With `wants_gpu` None, CUDA builds are taken if there is a GPU, or if a `driver` is stated.
    """
    frameworks = FRAMEWORKS if "all" in names else list(map(_framework, names))
    if driver is not None and wants_gpu is False:
        raise UsageError("--driver is for the CUDA builds.", "Leave out either it or --cpu.")
    found = next((gpu for gpu in gpus.visible_gpus() if gpu.name), Gpu(""))
    needs_gpu, gpu = bool(wants_gpu or driver), None
    if needs_gpu or (wants_gpu is None and found.name):
        gpu = found._replace(driver=driver or found.driver)
    installing.install(frameworks, force, gpu, needs_gpu)


def _framework(name: str) -> str:
    framework = name
    with suppress(ConverterError):
        framework = conventions.convention(known_formats.by_name(name).convention or "").framework
    if framework not in FRAMEWORKS:
        raise UsageError(
            f"'{name}' is not a framework.", f"Use one of {', '.join(FRAMEWORKS)}, or all."
        )
    return framework
