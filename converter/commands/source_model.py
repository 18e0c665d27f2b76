"""Finds the source's model where the output keeps the source's names, and so has no layout."""

from dataclasses import replace

from ..common.errors import UsageError
from ..options import Options
from ..planning.plan import Plan
from ..planning.request import Inputs, Target
from ..registry import conventions
from ..registry.loaders import claimed_class
from .prepare import Settled, plan_for


def source_model_of(inputs: Inputs, options: Options) -> tuple[Plan, str | None]:
    """Return the plan that loads it, and what builds it: the user's code, or its config's class.

    With neither, the plan has a layout that builds it.
    """
    model = options.source_model or claimed_class(inputs.source.checkpoint.config)
    mapping = "kinds" if model else options.mapping.replace("kinds", "auto")
    as_stored = replace(options, mapping=mapping, kind=(), keep=(), transpose=(), dtype=None)
    as_stored = replace(as_stored, no_fold=options.no_fold or bool(model))
    plan = plan_for(inputs, Target(conventions.reference(), is_a_graph=True), Settled(as_stored))
    if not (model or plan.known):
        raise UsageError(
            "--write-model needs the model's code, and no config names a library's class for it.",
            "Pass --source-model FILE.py:FUNCTION, or a library's own as PACKAGE:NAME.",
        )
    return plan, model
