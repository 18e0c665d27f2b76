"""The `forward` level: both models, strictly loaded, agree on the same inputs, layer by layer."""

import logging
import tempfile
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, closing

from ..common.parallel import in_background
from ..common.records import Json
from ..common.text import byte_size
from ..frameworks import environments, own_process
from ..live_models.input_batches import length_of
from ..live_models.live_model import Side, build_both
from ..live_models.memory import Need
from ..live_models.placement import FreeMemory, Placer, require_a_gpu
from ..live_models.reach import MOST_TOKENS, reaches
from ..live_models.request import ModelRequest
from ..live_models.trials import Observed, observe
from ..planning.plan import Plan
from .comparison import Comparison
from .results import Outcome
from .usage import OpenedFolder, Usage

SMALL = 1_000_000_000  # bytes of a model that may be built beside the other


def announced_memory(plan: Plan, request: ModelRequest, length: int | None = None) -> Json:
    """Tell the user what running a model will take, and give that as the report's field."""
    if length is None:
        most = request.sequence_length or MOST_TOKENS
        length = max(
            (reach.length for reach in reaches(plan, request) if reach.length <= most), default=0
        )
    need, dtype = Need.of(plan), request.dtype or "float32"
    short, long, disk = need.in_all(dtype), need.in_all(dtype, length), need.weights("float32")
    more = f", or {byte_size(long)} for its {length:,} tokens" if long > 1.1 * short else ""
    logging.getLogger("weightferry").info(
        f"Running a model in {dtype} takes about {byte_size(short)} of memory{more}, and "
        f"up to {byte_size(disk)} of temporary files. One model runs at a time."
    )
    return {"bytes": short, "with_long_sequence": long, "temporary_files": disk}


def head_start(
    plan: Plan, sides: tuple[Side | Observed, Side], request: ModelRequest, stack: ExitStack
) -> Future[Observed] | None:
    """Start both frameworks, so that they get ready while the earlier levels run.

    A small source is run too, if the target has no say in its inputs. Returns that run.
    """
    source, target = sides
    live = [side for side in sides if isinstance(side, Side)]
    if any(own_process.held_for(side.spec["model"]) for side in live):
        return None  # the user's objects stay on the user's thread
    _require_frameworks(live)
    in_background(target.start_framework)
    if not isinstance(source, Side):
        return None
    is_apart = target.variant and source.framework != target.framework
    if not (is_apart and _is_small(plan)) or request.needs_gpu:
        in_background(source.start_framework)
        return None
    # After Ctrl-C, the run may still be writing there.
    temporary = tempfile.TemporaryDirectory(prefix="weightferry-", ignore_cleanup_errors=True)
    folder = stack.enter_context(temporary)

    def run() -> Observed:
        source.start_framework()
        return observe(source, _source_layers(plan), request, folder, None)

    return in_background(run)


def _require_frameworks(sides: list[Side]) -> None:
    """The source's run would be in vain without both."""
    for side in sides:
        if not own_process.held_for(side.spec["model"]):
            environments.find(side.framework)


def _is_small(plan: Plan) -> bool:
    return Need.of(plan).weights("float32") < SMALL


def _source_layers(plan: Plan) -> list[str]:
    return [pair.source.module for pair in plan.parity.layers]


def check_forward(
    plan: Plan,
    sides: tuple[Side | Observed, Side],
    request: ModelRequest,
    causes: Mapping[str, str],
    counts_influence: bool = True,
    exempt: Collection[str] = (),
    opened: OpenedFolder | None = None,
) -> Outcome:
    """Compare the target with the source's model or its recording. `causes` are known faults.

    The outputs in `exempt` are not compared. A folder that has `opened` is also put to use.
    """
    source, target = sides
    live = [side for side in sides if isinstance(side, Side)]
    _require_frameworks(live)
    if request.needs_gpu:
        require_a_gpu(request.device, [side.framework for side in live])
    recorded = None if isinstance(source, Side) else max(length_of(t.batch) for t in source.trials)
    memory = announced_memory(plan, request, recorded)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="weightferry-"))
        stack.enter_context(closing(target))
        if isinstance(source, Side):
            stack.enter_context(closing(source))
            if is_small := _is_small(plan):
                build_both(source, target)
            beside = target if is_small else None
            observed = observe(source, _source_layers(plan), request, folder, beside)
            target.offered_form = source.form
        else:
            observed = source

        def work(free_memory: FreeMemory) -> Outcome:
            comparison = Comparison(observed, target, request, folder, exempt)
            return comparison.of_all_trials(free_memory, causes, counts_influence)

        placer = Placer(target, request, work)
        outcome = placer.run()
        models = {"source": dict(observed.described), "target": placer.described}
        both = " and ".join(map(_in_a_word, models.values()))
        remarks = [*observed.remarks, *placer.remarks, *outcome.details.get("remarks", ())]
        details = {
            **models,
            **outcome.details,
            "memory": memory,
            "remarks": [*dict.fromkeys(remarks)],
        }
        summary = f"{both} {outcome.summary}" if details["layers"] else outcome.summary
        outcome = outcome._replace(summary=summary, details=details)
        if opened and not outcome.findings:
            return Usage(opened, observed, target, request, folder).added_to(outcome)
    return outcome


def _in_a_word(model: Mapping[str, str]) -> str:
    facts = [model["framework"], model["device"]]
    facts += [model["dtype"]] if model["dtype"] != "float32" else []
    facts += ["recorded"] if "reference" in model else []
    return f"{model['model']} ({', '.join(facts)})"
