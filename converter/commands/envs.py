"""`envs`: list and install the frameworks' environments."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from ..common.errors import ConverterError, UsageError
from ..common.records import Json
from ..formats import registry
from ..frameworks import environments, installing
from ..frameworks.environments import FRAMEWORKS
from ..frameworks.processes import Runner
from ..registry import conventions
from ..reports.environments import Environments


def list_environments() -> Environments:
    """Each framework is started, since an interpreter that exists may not work."""
    with ThreadPoolExecutor(len(FRAMEWORKS)) as pool:
        return Environments(frameworks=dict(zip(FRAMEWORKS, pool.map(_probe, FRAMEWORKS))))


def _probe(framework: str) -> Json:
    try:
        interpreter = environments.find(framework)
        runner = Runner(framework, interpreter)
    except ConverterError as error:
        return {"found": False, "problem": str(error)}
    runner.close()
    found = {"version": runner.version, "cuda": runner.has_cuda}
    return {"found": True, **interpreter._asdict(), **found}


def install_environments(names: Sequence[str], force: bool) -> None:
    """`names` may be "all", and may use any spelling of a framework's format."""
    installing.install(FRAMEWORKS if "all" in names else list(map(_framework, names)), force)


def _framework(name: str) -> str:
    framework = name
    with suppress(ConverterError):
        framework = conventions.convention(registry.by_name(name).convention or "").framework
    if framework not in FRAMEWORKS:
        raise UsageError(
            f"'{name}' is not a framework.", f"Use one of {', '.join(FRAMEWORKS)}, or all."
        )
    return framework
