"""What the user got: a model that loads with some lines, or weights for a port of their own."""

from ..codegen.targets import targets
from ..common.records import Json
from ..planning.plan import Plan
from ..registry import conventions, libraries
from ..registry.loaders import lines_of

_FOR_A_PORT = "These are weights for a port of your own"


def verdict_of(
    loader: Json | None, plan: Plan | None, path: str, target: str | None = None
) -> Json:
    """Return a report's field `verdict`, for the output at `path` in the convention `target`."""
    if loader:
        library, lines = loader["library"], lines_of(loader, path)
        return {
            "kind": "loads",
            "library": library,
            "text": f"It loads in {library}.",
            "lines": lines,
        }
    text = _about_weights(plan)
    if plan and target in targets() and _is_for_another_framework(plan, target):
        text += " With --write-model, the model's code is written too."
    return {"kind": "weights", "library": None, "text": text, "lines": []}


def _is_for_another_framework(plan: Plan, target: str | None) -> bool:
    """Return whether no model of the user's is known to be waiting for the weights."""
    is_by_files = plan.method in ("conventions", "registry", "same")
    return is_by_files and not plan.models and plan.parity.source_convention != target


def verdict_lines(verdict: Json) -> list[str]:
    """Return the end of a conversion's summary."""
    loading = ["Load it with:", *(f"  {line}" for line in verdict["lines"])]
    return [verdict["text"], *(loading if verdict["lines"] else ())]


def _about_weights(plan: Plan | None) -> str:
    if plan and plan.known and (library := libraries.library_of(plan.known.target)):
        return (
            f"{_FOR_A_PORT}, under the names of {library.name}, which opens only its own folders."
        )
    if plan and plan.known:
        return f"{_FOR_A_PORT}, under the names of {plan.known.target}."
    if plan and plan.traits.keeps_tensors:
        return f"{_FOR_A_PORT}, or for the model that saved them."
    if plan and plan.convention and plan.method == "conventions":
        title = conventions.convention(plan.convention).title
        return f"{_FOR_A_PORT} in {title}. No library's model is known to load them."
    return f"{_FOR_A_PORT}."
